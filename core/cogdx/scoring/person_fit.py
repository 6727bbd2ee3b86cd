"""Person fit: how surprising a person's answers are for somebody of their most probable profile.

Surprise is minus the log-likelihood. Standardized, it is the l_z index, whose normal tail is far too thin, so its tail
is taken from the gamma distribution with the same mean, variance and skewness.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogdx.common.caching import once_per_object
from cogdx.common.types import Floats, Ints
from cogdx.engine.person_fit_kernels import fill_p_values, tabulate_surprises
from cogdx.model.answers import Answers
from cogdx.model.calibration import Calibration

LEVEL = 0.01
"""Answers with a smaller p-value are flagged."""


def p_values(calibration: Calibration, answers: Answers, profiles: Ints) -> Floats:
    """(persons,) from answers whose columns are the design's items, and (persons, attributes) int8 levels."""
    found = np.empty(len(answers))
    fill_p_values(*_surprises(calibration), calibration.design.item_attributes, *answers.arrays, profiles, found)
    return found


def columns(p_values: Floats) -> dict[str, NDArray[Any]]:
    """As `Profiles.extra` holds them."""
    return {"person_fit": p_values, "misfit": p_values < LEVEL}


@once_per_object
def _surprises(calibration: Calibration) -> tuple[Floats, Ints]:
    tables = calibration.probabilities
    return tabulate_surprises(np.concatenate(tables, axis=None), np.array([each.shape for each in tables]))
