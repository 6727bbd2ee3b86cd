"""Persons and their answers, drawn from a calibration."""

import numpy as np
from numpy.typing import NDArray

from cogdx.common import radix
from cogdx.common.types import Floats, Ints
from cogdx.engine.sampling_kernels import draw_answers
from cogdx.io.reading.names import numbered
from cogdx.model.answers import Answers
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses, Sample

BLOCK_CELLS = 1 << 18
"""How many random numbers are held at a time."""


def draw_sample(
    calibration: Calibration, persons: int, rng: np.random.Generator, missing: float = 0.0
) -> tuple[Sample, Ints]:
    """The sample, and its (persons,) true profiles. Each answer is missing with the probability `missing`."""
    profiles = draw_profiles(calibration.pooled_weights, persons, rng)
    q_matrix = calibration.design.q_matrix
    answers = Answers.from_dense(draw_scores(calibration, profiles, rng, missing))
    responses = Responses(tuple(q_matrix.items), numbered("p", persons), answers)
    return Sample(responses, q_matrix), profiles


def draw_profiles(weights: Floats, persons: int, rng: np.random.Generator) -> Ints:
    """(persons,) profiles, drawn in proportion to their weights."""
    bounds = weights.cumsum()
    return bounds.searchsorted(rng.random(persons) * bounds[-1], side="right")


def draw_scores(
    calibration: Calibration, profiles: Ints, rng: np.random.Generator, missing: float = 0.0
) -> NDArray[np.int8]:
    """(persons, items) scores of persons with these profiles."""
    design, tables = calibration.design, calibration.probabilities
    shapes, needs = np.array([table.shape for table in tables]), design.item_attributes
    probabilities = np.concatenate(tables, axis=None)
    scores = np.empty((len(profiles), len(tables)), np.int8)
    size = max(BLOCK_CELLS // len(tables), 1)
    for first in range(0, len(profiles), size):
        block = scores[first : first + size]
        uniforms = rng.random(block.shape[::-1])
        digits = radix.digits(design.levels)[profiles[first : first + size]]
        draw_answers(probabilities, shapes, needs, digits, uniforms, float(missing), block)
    return scores
