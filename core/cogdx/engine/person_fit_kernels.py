"""The p-values of `scoring.person_fit`. An answer's surprise is minus the log of its probability."""

import math

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine.jit import inner, kernel

SURPRISE, MEAN, VARIANCE, THIRD = range(4)
"""The columns of the table: an answer's surprise, and the cumulants of its item's surprise."""


@kernel
def tabulate_surprises(probabilities: Floats, shapes: Ints, cells: int) -> tuple[Floats, Ints]:
    """The `table` and `items` of `fill_p_values`, from the items' flattened (reduced profiles, scores) probabilities.

    `shapes` holds the shape of each item's probabilities, and `cells` is the total of their rows.
    """
    table, items, row = np.zeros((len(probabilities) + cells, 4)), np.empty_like(shapes), 0
    place = 0
    for j in range(len(shapes)):
        scores = shapes[j, 1]
        items[j, 0], items[j, 1] = row + 1, scores + 1
        for _ in range(shapes[j, 0]):
            mean = variance = third = 0.0
            for x in range(scores):
                table[row + 1 + x, SURPRISE] = -math.log(max(probabilities[place + x], 1e-300))
                mean += probabilities[place + x] * table[row + 1 + x, SURPRISE]
            for x in range(scores):
                excess = table[row + 1 + x, SURPRISE] - mean
                variance += probabilities[place + x] * excess**2
                third += probabilities[place + x] * excess**3
            for x in range(row + 1, row + 1 + scores):
                table[x, MEAN], table[x, VARIANCE], table[x, THIRD] = mean, variance, third
            place += scores
            row += scores + 1
    return table, items


@inner
def _p_value(surprise: float, mean: float, variance: float, third: float) -> float:
    """The upper tail of the gamma distribution with these cumulants, by Wilson and Hilferty's approximation.

    The pattern's own probability is added, because the distribution is coarse when there are few items.
    """
    if variance < 1e-200:
        return 1.0
    deviation = math.sqrt(variance)
    skewness = max(third / (variance * deviation), 1e-3)
    ratio = 1 + (surprise - mean) / deviation * skewness / 2
    if ratio <= 0:
        return 1.0
    z = (math.exp(math.log(ratio) / 3) - 1) * 6 / skewness + skewness / 6
    return min(math.erfc(z / math.sqrt(2)) / 2 + math.exp(-surprise), 1.0)


@kernel
def fill_p_values(
    table: Floats, items: Ints, masks: Ints, columns: Ints, scores: Ints, profiles: Ints, p_values: Floats
) -> None:
    """Fill the (persons,) `p_values`, with NaN for a person with no answers.

    `table` has, for each item and reduced profile, a row of zeros for a missing answer and then a row for each score.
    `items` holds each item's row for score 0 in its first profile, and its rows for each profile.
    """
    # Persons far outnumber the profiles that they are given, so each profile's rows are found once.
    slots = 256 if len(profiles) > 256 else 1
    held, rows = np.full(slots, -1), np.empty((slots, len(items)), np.int64)
    for i in range(len(profiles)):
        slot = profiles[i] & (slots - 1)
        if held[slot] != profiles[i]:
            held[slot] = profiles[i]
            for j in range(len(items)):
                rest, row, stride = masks[j], items[j, 0], items[j, 1]
                while rest:
                    row += stride * (profiles[i] & rest & -rest > 0)
                    rest, stride = rest & (rest - 1), 2 * stride
                rows[slot, j] = row
        surprise = mean = variance = third = 0.0
        for j in range(len(items)):
            if columns[j] >= 0:
                at = np.uint64(rows[np.uint64(slot), j] + scores[i, np.uint64(columns[j])])
                surprise += table[at, SURPRISE]
                mean += table[at, MEAN]
                variance += table[at, VARIANCE]
                third += table[at, THIRD]
        p_values[i] = _p_value(surprise, mean, variance, third) if mean else np.nan
