"""Linking: the expected counts of an earlier cohort, moved to the ability of a new one.

Where ability is continuous, a stronger cohort does not only have more masters. Its masters are stronger masters, and
its non-masters are nearer to mastery, so every item looks easier in every profile. That is no drift.

An attribute's effect on an item measures how far apart its non-masters and masters stand. In the new cohort, each of
the two moves by a share of that distance: non-masters by a * gap, and masters by b * gap, where the gap is the rise in
the attribute's mastery rate in probits. The numbers a and b are common to all items and attributes. For each item they
are fitted to the other items by least squares. So no item explains its own drift away, and with no change in the
mastery rates nothing moves.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from cogdx.common import radix
from cogdx.common.types import Bools, Floats, Ints
from cogdx.estimation import units
from cogdx.model import links
from cogdx.model.calibration import Calibration
from cogdx.model.shape import Shape

MAX_MOVE = 0.6
"""The bound on a and b, which are not negative. A normal ability that is cut at its mean gives about 0.25."""
LINKING_ERROR = 0.4
"""Two numbers cannot place every cell exactly. A cell's error is taken as this share of its item's typical shift."""


def linked(
    live: Calibration,
    before: Sequence[Floats],
    after: Sequence[Floats],
    mastery: tuple[Floats, Floats],
    suspects: Bools,
) -> list[Floats]:
    """The counts `before`, as they would be in the cohort whose counts are `after`.

    Counts are (items, cells, scores) for each of the design's batches. `mastery` holds the two cohorts' rates. The
    (items,) `suspects` are moved too, but have no say in how far.
    """
    design, gaps = live.design, np.diff(ndtri(np.clip(mastery, 0.01, 0.99)), axis=0)[0]
    slopes = [
        _logit_slopes(shape, live.coefficients[columns], gaps[attributes])
        for (shape, _, columns), attributes in zip(design.batches, design.batch_attributes, strict=True)
    ]
    positions, equations = [js for _, js, _ in design.batches], np.empty((len(suspects), 2, 3))
    marks = [shape.marks for shape, _, _ in design.batches]
    for js, earlier, later, own, scores in zip(positions, before, after, slopes, marks, strict=True):
        equations[js] = _normal_equations(earlier, later, own, scores)
    equations[suspects] = 0
    others = equations.sum(axis=0) - equations
    moves = np.linalg.solve(others[..., :2] + np.eye(2) / MAX_MOVE**2, others[..., 2:]).clip(0, MAX_MOVE)
    batches = zip(positions, before, slopes, marks, strict=True)
    return [_moved(counts, own @ moves[js], scores) for js, counts, own, scores in batches]


def _normal_equations(before: Floats, after: Floats, slopes: Floats, scores: Ints) -> Floats:
    """(items, 2, 3) each one's part in the regression of the changes in the cells' mean scores on a and b."""
    counts = np.stack([before, after]) + 1e-9
    persons = counts.sum(axis=-1)
    means = counts @ scores / persons
    variances = (counts @ scores**2 / persons - means**2).mean(axis=0).clip(0.01)
    # A small shift in the logits moves the mean score by the variance times as much.
    rows = np.dstack([variances[..., None] * slopes, means[1] - means[0]])
    return rows[..., :2].mT / (variances * (1 / persons).sum(axis=0))[:, None] @ rows


def _logit_slopes(shape: Shape, coefficients: Floats, gaps: Floats) -> Floats:
    """(items, cells, 2) the derivatives of the logits by a and b, from the (items, attributes) gaps."""
    tables, held = links.score_probabilities(shape, coefficients).clip(0.01), radix.fractions(shape.levels)
    top, lowest = (tables @ (shape.marks == mark) for mark in (shape.marks[-1], 0))
    logits, centred = np.log(top / lowest) / shape.marks[-1], held - 0.5
    rises = logits @ centred / (centred**2).sum(axis=0) * gaps
    held = held[units.whole(shape).examples].T
    return np.dstack([rises @ (1 - held), rises @ held])


def _moved(counts: Floats, shifts: Floats, scores: Ints) -> Floats:
    """Raise the log odds of each score over the one below by the (items, cells, 1) shifts, and allow for their error.

    That error adds to the variance of a cell's logit, which is the same as having fewer persons in the cell.
    """
    persons = counts.sum(axis=-1)
    shares = counts * np.exp(shifts * scores)
    shares /= shares.sum(axis=-1, keepdims=True) + 1e-300
    variances, errors = shares @ scores**2 - (shares @ scores) ** 2, np.mean((LINKING_ERROR * shifts) ** 2, axis=1)
    return shares * (persons / (1 + persons * variances * errors))[..., None]
