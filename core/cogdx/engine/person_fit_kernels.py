"""The p-values of `scoring.person_fit`. An answer's surprise is minus the log of its probability."""

import math

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine.item_attributes import ItemAttributes, reduced_profile
from cogdx.engine.jit import inner, kernel_in_place

SURPRISE, MEAN, VARIANCE, THIRD = range(4)
"""The columns of the table: an answer's surprise, and the cumulants of its item's surprise."""


def tabulate_surprises(probabilities: Floats, shapes: Ints) -> tuple[Floats, Ints]:
    """The `table` and `items` of `fill_p_values`, from the items' flattened (reduced profiles, scores) probabilities.

    `shapes` holds the shape of each item's probabilities.
    """
    widths = np.repeat(shapes[:, 1], shapes[:, 0])
    firsts, surprises = widths.cumsum() - widths, -np.log(np.maximum(probabilities, 1e-300))

    def expected(values: Floats) -> Floats:
        return np.repeat(np.add.reduceat(probabilities * values, firsts), widths)

    mean, sizes = expected(surprises), shapes.prod(axis=1)
    squares = (surprises - mean) ** 2
    table = np.column_stack([surprises, mean, expected(squares), expected(squares * (surprises - mean))])
    return table, np.column_stack([sizes.cumsum() - sizes, shapes[:, 1]])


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


@kernel_in_place
def fill_p_values(
    table: Floats,
    items: Ints,
    needs: ItemAttributes,
    starts: Ints,
    answered: Ints,
    scores: Ints,
    profiles: Ints,
    p_values: Floats,
) -> None:
    """Fill the (persons,) `p_values` at the (persons, attributes) `profiles`, with NaN for a person with no answers.

    `table` has a row for each item, reduced profile and score. `items` holds each item's first row and its number of
    scores. `starts`, `answered` and `scores` are the arrays of the persons' `Answers`.
    """
    for i in range(len(profiles)):
        surprise = mean = variance = third = 0.0
        for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            j = np.uint32(answered[entry])
            at = np.uint64(items[j, 0] + items[j, 1] * reduced_profile(needs, j, profiles, i) + scores[entry])
            surprise += table[at, SURPRISE]
            mean += table[at, MEAN]
            variance += table[at, VARIANCE]
            third += table[at, THIRD]
        p_values[i] = _p_value(surprise, mean, variance, third) if mean else np.nan
