"""The shares of the population from which growth is read: the masters at an occasion, and those at both of two.

Such a share is the likelihood of an imaginary person who is known to be a master at those occasions, and of whom
nothing else is known. So forward-backward gives it, and that person's score vector is the gradient of its log.
"""

from typing import TYPE_CHECKING

import numpy as np

from cogdx.common import radix
from cogdx.common.types import Floats, Ints
from cogdx.engine.forward_backward import infer_block, make_slots
from cogdx.engine.lanes import WIDTH
from cogdx.model.calibration import Calibration
from cogdx.model.transitions import Markov, first_level_rates

if TYPE_CHECKING:
    from cogdx.statistics.path_information import PathCoordinates


def occasion_pairs(occasions: int) -> Ints:
    """(pairs, 2) each occasion with itself, then each with the next, and last the first with the last."""
    each = np.arange(occasions)
    return np.column_stack([[*each, *each[:-1], 0], [*each, *each[1:], each[-1]]])


def master_shares(calibration: Calibration, occasions: int, coordinates: "PathCoordinates | None" = None) -> Floats:
    """(groups, attributes, `occasion_pairs`, 1) the masters at both. With coordinates, the gradient follows each."""
    own = calibration.transitions
    if isinstance(own, Markov) and not any(own.prerequisites) and not coordinates:
        return _of_independent_chains(own, first_level_rates(calibration), occasions)[..., None]
    return np.array(
        [_of_group(calibration, group, occasions, coordinates) for group in range(len(calibration.weights))]
    )


def _of_independent_chains(chain: Markov, first: Floats, occasions: int) -> Floats:
    """The closed form, which needs nothing of the size of the profiles."""
    attributes, tops = np.arange(len(chain.levels)), np.array(chain.levels) - 1
    masters = chain.level_rates(first, occasions)[:, :, attributes, tops]
    stays = chain.tables[:, :, attributes, tops, tops][:, np.arange(occasions - 1).clip(max=chain.tables.shape[1] - 1)]
    first_masters = first * (np.arange(first.shape[2]) == tops[:, None])
    at_both_ends = chain.level_rates(first_masters, occasions)[:, -1:, attributes, tops]
    return np.concatenate([masters, masters[:, :-1] * stays, at_both_ends], axis=1).mT


def _of_group(calibration: Calibration, group: int, occasions: int, coordinates: "PathCoordinates | None") -> Floats:
    own, design, pairs = calibration.transitions, calibration.design, occasion_pairs(occasions)
    assert own
    attribute, pair = np.divmod(np.arange(len(design.attributes) * len(pairs)), len(pairs))
    slots, at_top, found = make_slots(own.chain, occasions), radix.at_top(design.levels), []
    known = slots[: occasions * len(at_top) * WIDTH].reshape(occasions, -1, WIDTH)
    for first in range(0, len(pair), WIDTH):
        persons = np.arange(first, first + WIDTH) % len(pair)
        known[:] = design.allowed[:, None]
        for ends in pairs[pair[persons]].T:
            known[ends, :, np.arange(WIDTH)] *= at_top[:, attribute[persons]].T
        loglik, moves = infer_block(own.chain, own.flat[group], calibration.weights[group], occasions, slots)
        scores = coordinates.population_scores(group, known[0].T, moves.T) if coordinates else np.zeros((WIDTH, 0))
        found.append(np.exp(loglik)[:, None] * np.column_stack([np.ones(WIDTH), scores]))
    return np.concatenate(found)[: len(pair)].reshape(len(design.attributes), len(pairs), -1)
