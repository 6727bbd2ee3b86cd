"""The prior of `map` on items whose effects add on the probability or the log scale: pseudo-counts of scores.

A test has one pseudo-person for each reduced profile, spread evenly over the scores. In an item bank that would be a
large part of ten answers, and would pull every item towards a half. So there the pseudo-persons answer as persons do on
the items of the same shape and family, and their number is learned from how alike those items are (empirical Bayes).
"""

import numpy as np
from scipy.special import gammaln

from cogdx.common.types import Floats, Ints
from cogdx.engine.tree import PLACE
from cogdx.estimation.objective import Objective

PSEUDO_PERSONS = 1.0
STRENGTHS = 2.0 ** np.arange(5)
"""The numbers of pseudo-persons for each cell that a bank chooses from. Expected counts vary less than real ones would,
so without a top the items would look more alike than they are."""
ITEM_PERSONS, FAMILY_PERSONS = 16.0, 32.0
"""In a family's shares, a popular item weighs at most the first, and the rest of the bank weighs the second."""


def even_counts(objective: Objective) -> Floats:
    """(places,) the pseudo-counts of a test."""
    tables = {}
    for shape, positions, _ in objective.design.batches:
        if shape.rule.is_bounded:
            scores = len(shape.steps) + 1
            tables.update(dict.fromkeys(positions, np.full((len(shape.allowed), scores), PSEUDO_PERSONS / scores)))
    return objective.layout.counts_of(tables)[0]


def borrowed_counts(objective: Objective, expected: Floats) -> Floats:
    """(places,) the pseudo-counts of a bank, from the expected counts of a pilot fit."""
    layout, counts = objective.layout, np.zeros(objective.layout.places)
    for shape, unit, positions, numbers in layout.batches:
        if shape.rule.is_bounded:
            places = layout.table[numbers, PLACE, None] + np.arange(unit.cells * (len(unit.steps) + 1))
            seen = expected[places].reshape(len(places), unit.cells, -1)
            borrowed = _borrowed(seen, objective.design.scopes.of_item[positions])
            # Items that share their parameters have borrowed already.
            strength = PSEUDO_PERSONS if shape.rule.shares else _likeliest_strength(seen, borrowed)
            counts[places] = strength * borrowed.reshape(places.shape)
    return counts


def _borrowed(seen: Floats, families: Ints) -> Floats:
    """(items, cells, scores) the scores' shares in the rest of an item's family, shrunk to those of all other items."""
    seen = seen * (ITEM_PERSONS / (ITEM_PERSONS + seen.sum(axis=2, keepdims=True)))
    family = np.unique(families, return_inverse=True)[1]
    by_family = np.zeros((family.max() + 1, *seen.shape[1:]))
    np.add.at(by_family, family, seen)
    overall = _shares(seen.sum(axis=0) - seen + PSEUDO_PERSONS / seen.shape[2])
    return _shares((by_family[family] - seen).clip(0) + FAMILY_PERSONS * overall)


def _likeliest_strength(seen: Floats, means: Floats) -> float:
    """The one of `STRENGTHS` under which the counts have the highest Dirichlet-multinomial likelihood."""

    def loglik(strength: float) -> float:
        by_score = gammaln(seen + strength * means) - gammaln(strength * means)
        return float(by_score.sum() - (gammaln(seen.sum(axis=2) + strength) - gammaln(strength)).sum())

    return float(max(STRENGTHS, key=loglik))


def _shares(counts: Floats) -> Floats:
    return counts / counts.sum(axis=-1, keepdims=True)
