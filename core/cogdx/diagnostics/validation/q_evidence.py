"""What one fit says about each q-vector: the PVAF of every candidate, and Wald tests between the candidates.

A step is a 0/1 outcome among the persons who meet it. Given their answers to the other items, its probability is
linear in the probabilities of its cells. So one scoring step from the fit is a weighted regression. Its cross products
are summed once, and every candidate q-vector is then tested with no further pass over the persons.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import pairwise

import numpy as np
from scipy.special import chdtri, chndtr

from cogdx.common import bits
from cogdx.common.progress import Progress
from cogdx.common.types import Floats, Ints
from cogdx.diagnostics.significance import ChiSquare, chi_square
from cogdx.diagnostics.steps import step_outcomes
from cogdx.engine import validation_kernels as kernels
from cogdx.engine.person_lanes import PersonLanes, to_lanes
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.statistics.matrices import ratio
from cogdx.statistics.observed import Observed

SHORTLIST = 6
"""How many attributes are candidates for a q-vector: its stated ones, and those that add most to its PVAF."""
MAX_STATED = 8
"""A q-vector with more attributes is not examined."""
MAX_INFORMATION = 10
"""The most that an answer counts for on average when power is judged, as one does at a probability of 0.11 or 0.89.
The fit of a small sample puts many probabilities at 0 or 1, and would claim far more."""


@dataclass
class Evidence:
    """The evidence on a step's q-vector, or on an item's under an item-level Q-matrix. Masks are of all attributes."""

    position: int
    """The item's position in the design."""
    steps: tuple[int, ...]
    """The steps that have this q-vector, counted from 0."""
    stated: int
    """The attributes that they need under the user's Q-matrix."""
    outcomes: Ints
    """Their rows of `step_outcomes`."""
    shortlist: tuple[int, ...]
    pvafs: dict[int, float]
    """The proportion of variance accounted for by each subset of the shortlist."""
    persons: float
    """How many persons meet the steps, summed over the steps."""
    variance: float
    """The variance of the probability of passing over all profiles, of which a PVAF is a share."""
    products: Floats | None = None
    """The cross products that the tests need. They are costly, so `add_products` sums them only when asked."""
    _tests: dict[int, dict[int, ChiSquare]] = field(default_factory=dict)

    def tests(self, mask: int) -> dict[int, ChiSquare]:
        """For each attribute of the shortlist, the Wald test of whether it matters given the others of the mask."""
        assert self.products is not None
        if mask not in self._tests:
            found = kernels.wald_tests(self.products, _subsets(self.shortlist)[mask], len(self.shortlist))
            rows = zip(self.shortlist, found.tolist(), strict=True)
            self._tests[mask] = {k: chi_square(statistic, int(df)) for k, (statistic, df) in rows}
        return self._tests[mask]

    def powers(self, mask: int, alpha: float) -> dict[int, float]:
        """For each attribute of the shortlist, the chance that its test would detect a moderate effect.

        A moderate effect adds to the probability of passing the standard deviation of that probability over the mask's
        profiles. For a step with one attribute, that is about half of that attribute's effect.
        """
        assert self.products is not None
        information = self.products[:, 0, :-1, :-1].sum()
        scale = self.variance * self.pvafs[mask] * min(MAX_INFORMATION * self.persons / (information + 1e-9), 1)
        unit = kernels.noncentralities(self.products, _subsets(self.shortlist)[mask], len(self.shortlist))
        dfs = np.array([max(test.df, 1) for test in self.tests(mask).values()])
        powers = 1 - chndtr(chdtri(dfs, alpha), dfs, (scale * unit).clip(0, 1e4))
        return dict(zip(self.shortlist, powers.tolist(), strict=True))


class Posteriors:
    """A fit's posteriors, batch by batch, laid out for the kernels."""

    def __init__(self, calibration: Calibration, responses: Responses, progress: Progress) -> None:
        self.observed, self._progress = Observed(calibration, responses), progress

    def __iter__(self) -> Iterator[tuple[PersonLanes, Floats]]:
        """Each batch of persons, with each profile's share of its class in their group."""
        observed, scorer, done = self.observed, self.observed.scorer, 0
        for block in observed.blocks():
            weights = (scorer.profile_weights[block.group] + 1e-30) * observed.design.allowed
            shares = ratio(weights, np.bincount(scorer.class_of + 1, weights).astype(float)[scorer.class_of + 1])
            for rows, posterior in observed.posteriors(block):
                self._progress({"stage": "validating", "done": done + rows.start, "total": observed.persons})
                yield to_lanes(posterior, block.scores[rows], block.weights[rows]), shares
            done += len(block.rows)


@lru_cache(maxsize=256)
def _subsets(attributes: tuple[int, ...]) -> dict[int, int]:
    """For each subset of these attributes, from its mask of all attributes to its mask of just these."""
    masks = bits.digits(np.arange(1 << len(attributes)), len(attributes)) @ (1 << np.array(attributes))
    return {mask: own for own, mask in enumerate(masks.tolist())}


def gather(posteriors: Posteriors, stated: list[tuple[int, ...]]) -> list[Evidence]:
    """The PVAFs of every q-vector. `stated` holds, for each item, what each step needs under the user's Q-matrix."""
    design, found = posteriors.observed.design, []
    for position, (item, counts) in enumerate(zip(design.items, _score_counts(posteriors), strict=True)):
        model, every = item.shape.model, tuple(range(item.top_score))
        # A saturated item is the same model under every link, and the continuation link's steps are independent.
        table = step_outcomes("continuation" if model.q_level == "item" else model.link, item.top_score)
        by_step = (table[:, None, 1:] == np.arange(2)[:, None]) @ counts
        for steps in [every] if model.q_level == "item" else [(t,) for t in every]:
            own, span = stated[position][steps[0]], slice(steps[0], steps[-1] + 1)
            if own.bit_count() <= MAX_STATED:
                outcomes = by_step[span]
                found.append(
                    Evidence(position, steps, own, table[span], *_shortlisted(outcomes, own), *_spread(outcomes))
                )
    return found


def _score_counts(posteriors: Posteriors) -> list[Floats]:
    """For each item, the (scores, profiles) expected counts of persons."""
    design, class_of = posteriors.observed.design, posteriors.observed.scorer.class_of
    edges = np.cumsum([0, *(item.top_score + 1 for item in design.items)])
    counts = np.zeros((edges[-1], len(class_of)))
    for persons, shares in posteriors:
        counts += kernels.score_counts(persons, edges).take(class_of, axis=1) * shares
    return [counts[first:end] for first, end in pairwise(edges.tolist())]


def _spread(counts: Floats) -> tuple[float, float]:
    """The `persons` and `variance` of `Evidence`, from the (steps, 2, profiles) expected persons who fail and pass."""
    met, passed = counts.sum(axis=1), counts[:, 1]
    deviations = ratio(passed, met) - ratio(passed.sum(axis=1), met.sum(axis=1))[:, None]
    return float(met.sum()), float((met * deviations**2).sum() / (met.sum() + 1e-9))


def _shortlisted(counts: Floats, stated: int) -> tuple[tuple[int, ...], dict[int, float]]:
    """The shortlist and its PVAFs, from the (steps, 2, profiles) expected persons who fail and who pass."""
    chosen = every = counts.shape[2] - 1
    size = max(SHORTLIST, stated.bit_count() + 1)
    if every.bit_length() > size:
        chosen = stated
        while chosen.bit_count() < size:
            masks = [chosen | 1 << k for k in bits.members(every & ~chosen)]
            chosen = masks[kernels.pvafs(counts, np.array([*masks, every])).argmax()]
    shortlist = bits.members(chosen)
    subsets = _subsets(shortlist)
    return shortlist, dict(zip(subsets, kernels.pvafs(counts, np.array([*subsets, every])).tolist(), strict=True))


def add_products(posteriors: Posteriors, found: list[Evidence]) -> None:
    """Sum the cross products of all the evidence that lacks them, in one pass over the persons."""
    found = [each for each in found if each.products is None]
    if not found:
        return
    observed = posteriors.observed
    tables, profiles = observed.calibration.probabilities, np.flatnonzero(observed.design.allowed)
    classes, reduced = observed.scorer.class_of[profiles], cache(partial(bits.reduce, profiles))
    sums = [np.zeros((len(each.steps), 1 + observed.weighted, *[len(each.pvafs) + 1] * 2)) for each in found]
    for persons, every in posteriors:
        shares = every[profiles]
        for each, totals in zip(found, sums, strict=True):
            j = each.position
            places = classes, reduced(observed.design.items[j].attributes), reduced(each.shortlist)
            kernels.add_products(persons, j, each.outcomes, tables[j], shares, places, totals)
    for each, totals in zip(found, sums, strict=True):
        each.products = totals
