"""The means and covariances of the items' scores, from which the factor models of DIF and of discovery start."""

from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats
from cogdx.statistics.matrices import ratio
from cogdx.statistics.observed import Observed


class ScoreMoments(NamedTuple):
    answered: Floats
    """(groups, items) the weight of the persons who answered."""
    means: Floats
    """(groups, items)"""
    pairs: Floats
    """(items, items) the weight of the persons who answered both."""
    covariances: Floats
    """(items, items) within groups."""


def score_moments(observed: Observed) -> ScoreMoments:
    groups, items = len(observed.calibration.weights), len(observed.design.items)
    answered, totals = np.zeros((2, groups, items))
    for block in observed.blocks():
        answered[block.group] += block.weights @ (block.scores >= 0)
        totals[block.group] += block.weights @ block.scores.clip(0)
    means, (pairs, products) = ratio(totals, answered), np.zeros((2, items, items))
    for block in observed.blocks():
        seen, deviations = block.seen, (block.scores - means[block.group]) * (block.scores >= 0)
        pairs += seen.T * block.weights @ seen
        products += deviations.T * block.weights @ deviations
    return ScoreMoments(answered, means, pairs, ratio(products, pairs))
