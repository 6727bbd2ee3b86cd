"""Linking: the expected counts of an earlier cohort, moved to the ability of a new one.

Where ability is continuous, a stronger cohort does not only have more masters. Its masters are stronger masters, and
its non-masters are nearer to mastery, so every item looks easier in every profile. That is no drift.

An attribute's effect on an item measures how far apart its non-masters and masters stand. In the new cohort, each of
the two moves by a share of that distance: non-masters by a * gap, and masters by b * gap, where the gap is the rise in
the attribute's mastery rate in probits. The numbers a and b are common to all items and attributes. For each item they
are fitted to the other items by least squares. So no item explains its own drift away, and with no change in the
mastery rates nothing moves.
"""

from collections.abc import Collection, Mapping

import numpy as np
from scipy.special import ndtri

from cogdx.common import bits
from cogdx.common.types import Floats
from cogdx.model.calibration import Calibration
from cogdx.scoring.posterior import scorer_of

MAX_MOVE = 0.6
"""The bound on a and b, which are not negative. A normal ability that is cut at its mean gives about 0.25."""
LINKING_ERROR = 0.4
"""Two numbers cannot place every cell exactly. A cell's error is taken as this share of its item's typical shift."""


def linked(
    live: Calibration,
    before: Mapping[str, Floats],
    after: Mapping[str, Floats],
    mastery: tuple[Floats, Floats],
    suspects: Collection[str],
) -> dict[str, Floats]:
    """The (cells, scores) counts `before`, as they would be in the cohort whose counts are `after`.

    `mastery` holds the two cohorts' rates. The `suspects` are moved too, but have no say in how far.
    """
    gaps = np.diff(ndtri(np.clip(mastery, 0.01, 0.99)), axis=0)[0]
    slopes = {item.name: _logit_slopes(live, j, gaps) for j, item in enumerate(live.design.items) if item.name in after}
    equations = np.array(
        [_normal_equations(before[name], after[name], own) * (name not in suspects) for name, own in slopes.items()]
    )
    others = equations.sum(axis=0) - equations
    moves = np.linalg.solve(others[..., :2] + np.eye(2) / MAX_MOVE**2, others[..., 2:])[..., 0].clip(0, MAX_MOVE)
    return {name: _moved(before[name], own @ move) for (name, own), move in zip(slopes.items(), moves, strict=True)}


def _normal_equations(before: Floats, after: Floats, slopes: Floats) -> Floats:
    """(2, 3) one item's part in the regression of the changes in the cells' mean scores on a and b."""
    counts = np.stack([before, after]) + 1e-9
    persons, scores = counts.sum(axis=2), np.arange(counts.shape[2])
    means = counts @ scores / persons
    variances = (counts @ scores**2 / persons - means**2).mean(axis=0).clip(0.01)
    # A small shift in the logits moves the mean score by the variance times as much.
    rows = np.c_[variances[:, None] * slopes, means[1] - means[0]]
    return rows[:, :2].T / (variances * (1 / persons).sum(axis=0)) @ rows


def _logit_slopes(live: Calibration, position: int, gaps: Floats) -> Floats:
    """(cells, 2) the derivatives of an item's logits by a and b."""
    item, table = live.design.items[position], live.probabilities[position].clip(0.01)
    digits = bits.digits(np.arange(len(table)), len(item.attributes))
    logits = np.log(table[:, -1] / table[:, 0]) / item.top_score
    effects = logits @ (2 * digits - 1) / (len(table) / 2)
    held, rises = digits[scorer_of(live).units[position].examples], effects * gaps[list(item.attributes)]
    return np.c_[(1 - held) @ rises, held @ rises]


def _moved(counts: Floats, shifts: Floats) -> Floats:
    """Raise the log odds of each score over the one below by the cell's shift, and allow for the linking error.

    That error adds to the variance of a cell's logit, which is the same as having fewer persons in the cell.
    """
    persons, scores = counts.sum(axis=1), np.arange(counts.shape[1])
    shares = counts * np.exp(shifts[:, None] * scores)
    shares /= shares.sum(axis=1, keepdims=True) + 1e-300
    variances = shares @ scores**2 - (shares @ scores) ** 2
    return shares * (persons / (1 + persons * variances * np.mean((LINKING_ERROR * shifts) ** 2)))[:, None]
