"""Classifying a few persons at a time, where a table of all persons by all attributes would be too large."""

from collections.abc import Iterator

import numpy as np

from cogdx.common.types import Bools, Floats, Ints
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring.classify import classify
from cogdx.scoring.profiles import Profiles

BLOCK_CELLS = 2**21


def person_numbers(responses: Responses) -> Ints:
    """(rows,) each row's person, numbered from 0. Without occasions every row is a person of its own."""
    if responses.occasions is None:
        return np.arange(len(responses.answers))
    return np.unique(np.array(responses.persons, object), return_inverse=True)[1]


def row_blocks(responses: Responses, attributes: int) -> Iterator[Ints]:
    """The rows in blocks, each of which holds all the rows of its persons."""
    persons = person_numbers(responses)
    order = persons.argsort(kind="stable")
    firsts = np.unique(persons[order].searchsorted(persons[order][:: max(BLOCK_CELLS // attributes, 1)]))
    return iter(np.split(order, firsts[1:]))


def mean_levels(calibration: Calibration, responses: Responses, wanted: Bools) -> Floats:
    """(attributes, most levels) the mean probability of each level in the wanted rows."""
    levels = calibration.design.levels
    total = np.zeros((len(levels), max(levels)))
    for rows in row_blocks(responses, len(levels)):
        total += level_sums(classify(calibration, responses.take(rows)), wanted[rows].astype(float))
    return total / wanted.sum()


def level_sums(profiles: Profiles, weights: Floats) -> Floats:
    """(attributes, most levels) the probabilities of each level, summed with the (persons,) weights."""
    if profiles.level_probabilities is not None:
        return np.tensordot(weights, profiles.level_probabilities, 1)
    masters = weights @ profiles.mastery
    return np.column_stack([weights.sum() - masters, masters])
