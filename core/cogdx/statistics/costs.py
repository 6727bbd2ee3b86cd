"""What each statistic costs, and so what the default report holds. Sizes decide it, never a clock."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from cogdx.model.data import Responses
from cogdx.model.design import Design

CHEAP_MEMORY = 300e6
"""Bytes, for one statistic of the default report."""
MOST_MEMORY = 4e9
"""Bytes, for one statistic that is asked for by name."""
MOST_OPERATIONS = 1e14
"""For one statistic that is asked for by name: about an hour of one core."""
MANY_PARAMETERS = 5_000


class Cost(NamedTuple):
    operations: float
    """Floating-point operations in matrix products, of which a core does some 3e10 a second."""
    memory: float

    def is_cheap(self, persons: int, classes: int) -> bool:
        """Whether it takes under about a second, plus a part of what the fit itself took."""
        return self.memory <= CHEAP_MEMORY and self.operations <= 3e10 + persons * (4e5 + 1e3 * classes)

    @property
    def is_possible(self) -> bool:
        return self.memory <= MOST_MEMORY and self.operations <= MOST_OPERATIONS


def criteria_are_cheap(parameters: int, persons: int) -> bool:
    """They need a fit with no prior. With many parameters and fewer persons, that takes hundreds of slow iterations."""
    return parameters <= max(MANY_PARAMETERS, persons)


def standard_errors(design: Design, persons: int, classes: int, parameters: int) -> Cost:
    tables = len(design.items) * classes
    slopes = sum([3 * shape.matrix.size * len(positions) for shape, positions, _ in design.batches])
    return Cost(
        persons * (parameters**2 + 6 * tables) + 2 * parameters**3,
        8 * (7 * parameters**2 + 3 * min(persons * parameters, 2048 * max(parameters, 3000)) + 2 * tables + 3 * slopes),
    )


def item_pairs(design: Design, persons: int, classes: int, groups: int) -> Cost:
    items = len(design.items)
    return Cost(items**2 * (10 * persons + 2 * groups * classes), 8 * items * ((20 + groups) * items + 5 * classes))


def item_rmsea(design: Design, persons: int, classes: int) -> Cost:
    scores = sum([item.top_score + 1 for item in design.items])
    return Cost(4 * persons * classes * scores, 8 * scores * (4 * classes + 2 * min(persons, 2048)))


def m2(design: Design, moments: int, classes: int, groups: int, booklets: int) -> Cost:
    columns = design.size + groups * min(classes, moments)
    return Cost(
        moments**2 * (moments / 3 + columns + 3 * groups * classes + booklets) + 6 * moments * columns**2,
        8 * (moments * (4 * moments + 5 * columns + 2048) + 5 * len(design.items) * classes),
    )


def regression(design: Design, persons: int, terms: int, groups: int) -> Cost:
    """With the covariance of the calibration, which it needs. Work that is no matrix product counts tenfold."""
    attributes, profiles = len(design.levels), design.profile_count
    steps, pairs = sum(design.levels) - attributes, attributes * (attributes - 1) // 2
    size = steps * terms + pairs
    weights = groups * len(design.structure.terms) or min(groups * profiles, 4 * persons)
    own = standard_errors(design, persons, profiles, design.size + weights)
    by_cell = 40 * steps**2 + 10 * (steps + pairs) * (10 + len(design.items))
    return Cost(
        own.operations + persons * (profiles * by_cell + 40 * size**2),
        own.memory + 8 * (8 * persons * size + 8 * profiles * size + 20 * size**2) + 60e6,
    )


def memory_needed(design: Design, responses: Responses, asked: Collection[str] | None) -> int:
    """The report's peak in bytes, as far as it can be told before the fit."""
    if asked is not None and not asked:
        return 0
    persons, items = responses.answers.shape
    classes, groups, moments = design.profile_count, len(responses.group_names) or 1, items * (items + 1) // 2
    pairs = item_pairs(design, persons, classes, groups)
    if asked and "m2" in asked and pairs.is_cheap(persons, classes):
        seen = (responses.answers.take(np.arange(0, persons, persons // 10_000 + 1)).dense() >= 0).astype(np.float32)
        moments = (int(np.count_nonzero(seen.T @ seen)) + items) // 2
    parameters = design.size + min(groups * classes, persons)
    peaks = {
        "standard_errors": standard_errors(design, persons, classes, parameters).memory,
        "item_fit": pairs.memory + item_rmsea(design, persons, classes).memory,
        "m2": pairs.memory + m2(design, moments, classes, groups, 1).memory,
    }
    peak = max([memory for name, memory in peaks.items() if asked is None or name in asked], default=0)
    return int(min(peak, CHEAP_MEMORY if asked is None else MOST_MEMORY)) + 40 * persons


def approximate_memory(design: Design, persons: int, answers: int, groups: int) -> int:
    """The peak in bytes of a fit by approximate inference, with its report and its model document."""
    batches = [(shape, len(positions)) for shape, positions, _ in design.batches]
    cells = sum([len(shape.allowed) * (len(shape.steps) + 1) * items for shape, items in batches])
    widths = sum([len(shape.levels) * items for shape, items in batches]) / len(design.item_names)
    for_items = 2_000 * len(design.item_names) + 600 * design.size + 150 * cells
    return int(100e6 + (50 + 30 * widths) * answers + 200 * persons + for_items + 2_000 * groups * sum(design.levels))
