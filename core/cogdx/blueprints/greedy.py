"""A greedy first blueprint that needs no simulation. With many attributes, local search is too noisy to find it."""

import numpy as np

from cogdx.blueprints.feasibility import LinearConstraints
from cogdx.blueprints.pool import Pool
from cogdx.common import bits
from cogdx.common.types import Floats, Ints


def greedy_blueprint(pool: Pool, constraints: LinearConstraints, weights: Floats, minutes: Floats) -> Ints:
    """While no upper limit is passed, add the item that for its time most lowers the attributes' weighted errors.

    An error is taken to be its Bhattacharyya bound, as if items were independent given that one attribute.
    """
    overlaps = np.ones((len(pool), len(pool.attributes)))
    for j, (item, table) in enumerate(zip(pool.design.items, pool.tables, strict=True)):
        shares = np.bincount(pool.reduced(j), pool.weights)
        has = bits.digits(np.arange(len(table)), len(item.attributes)).T
        masters, others = (side * shares @ table for side in (has, 1 - has))
        scale = np.sqrt(masters.sum(1) * others.sum(1)).clip(1e-300)
        overlaps[j, list(item.attributes)] = np.sqrt(masters * others).sum(1) / scale
    rates = pool.weights @ bits.digits(np.arange(len(pool.weights)), len(pool.attributes))
    errors = weights * np.sqrt((rates * (1 - rates)).clip(0))
    counts: Ints = np.zeros(len(pool), int)
    while len(candidates := constraints.within_upper_limits(counts)):
        best = candidates[np.argmax((1 - overlaps[candidates]) @ errors / minutes[candidates])]
        counts[best] += 1
        errors *= overlaps[best]
    return counts
