"""The shares of the population from which growth is read: the masters at an occasion, and those at both of two.

Such a share is the likelihood of an imaginary person who is known to be a master at those occasions, and of whom
nothing else is known. So forward-backward gives it, and that person's score vector is the gradient of its log.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from cogdx.common import radix
from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine.path_inference import infer_persons
from cogdx.model.calibration import Calibration
from cogdx.model.transitions import Markov
from cogdx.statistics.growth.path_information import PathCoordinates


def occasion_pairs(occasions: int) -> Ints:
    """(pairs, 2) each occasion with itself, then each with the next, and last the first with the last."""
    each = np.arange(occasions)
    return np.column_stack([[*each, *each[:-1], 0], [*each, *each[1:], each[-1]]])


def master_shares(calibration: Calibration, occasions: int, coordinates: PathCoordinates | None = None) -> Floats:
    """(groups, attributes, `occasion_pairs`, 1) the masters at both. With coordinates, the gradient follows each."""
    own = calibration.transitions
    if isinstance(own, Markov) and not any(own.prerequisites) and not coordinates:
        return _of_independent_chains(own, calibration.level_rates, occasions)[..., None]
    return np.array(
        [_of_group(calibration, group, occasions, coordinates) for group in range(len(calibration.weights))]
    )


def _of_independent_chains(chain: Markov, first: Floats, occasions: int) -> Floats:
    """The closed form, which needs nothing of the size of the profiles."""
    attributes, tops = np.arange(len(chain.levels)), np.array(chain.levels) - 1
    masters = chain.level_rates(first, occasions)[:, :, attributes, tops]
    stays = chain.tables[:, :, attributes, tops, tops][:, chain.table_steps(occasions)]
    first_masters = first * (np.arange(first.shape[2]) == tops[:, None])
    at_both_ends = chain.level_rates(first_masters, occasions)[:, -1:, attributes, tops]
    return np.concatenate([masters, masters[:, :-1] * stays, at_both_ends], axis=1).mT


def _of_group(calibration: Calibration, group: int, occasions: int, coordinates: PathCoordinates | None) -> Floats:
    own, design, pairs = calibration.transitions, calibration.design, occasion_pairs(occasions)
    assert own

    def likelihoods() -> Iterator[Bools]:
        for is_master, pair in product(radix.at_top(design.levels).T, pairs):
            known = np.tile(design.allowed, (occasions, 1))
            known[pair] &= is_master
            yield known

    model, found = (own.chain, own.flat[group], calibration.weights[group]), []
    for loglik, first, moves in infer_persons(*model, occasions, likelihoods()):
        scores = [coordinates.population_scores(group, first, moves)] if coordinates else []
        found.append(np.exp(loglik)[:, None] * np.column_stack([np.ones(len(loglik)), *scores]))
    return np.concatenate(found).reshape(len(design.attributes), len(pairs), -1)
