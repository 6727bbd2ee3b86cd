"""A calibration's transitions, taken together with its first occasion, its groups and its draws."""

from dataclasses import replace

import numpy as np

from cogdx.common.types import Floats
from cogdx.model.calibration import Calibration
from cogdx.model.transitions import Pooled, assumed_chain


def with_assumed_transitions(calibration: Calibration) -> Calibration:
    """A calibration that follows a person through any number of attempts: by its own rates if it has some.

    An approximate one under a hierarchy cannot, and is returned as it is.
    """
    own, design = calibration.transitions, calibration.design
    if (own and own.is_open_ended) or (any(design.prerequisites) and not calibration.is_exact):
        return calibration
    chain = own.as_chain() if own else assumed_chain(design.levels, design.prerequisites, len(calibration.weights))
    draws = calibration.draws and calibration.draws._replace(tables=None)
    return replace(calibration, transitions=Pooled.from_chain(chain, ()), draws=draws)


def tables_with_draws(calibration: Calibration) -> Floats:
    """(versions, groups, ...) the estimated tables, then each draw's. With several groups, their mixture is last."""
    own, draws = calibration.transitions, calibration.draws
    assert own
    versions = np.repeat(own.tables[None], 1 + (len(draws.shifts) if draws else 0), axis=0)
    if draws and draws.tables is not None:
        logits = own.logits.ravel() + draws.tables
        versions[1:] = own.tables_at(logits.reshape(-1, len(own.splits))).reshape(versions[1:].shape)
    if len(own.tables) == 1:
        return versions
    shares = np.einsum("g,g...->g...", calibration.group_shares, origins(calibration)) + 1e-300
    return np.concatenate([versions, (versions * shares).sum(axis=1, keepdims=True) / shares.sum(axis=0)], axis=1)


def origins(calibration: Calibration) -> Floats:
    """`Transitions.origins`, for a calibration that has them."""
    assert calibration.transitions
    return calibration.transitions.origins(calibration.weights, calibration.level_rates)
