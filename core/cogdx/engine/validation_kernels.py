"""The loops of Q-matrix validation: over persons, and over the candidate q-vectors of a step."""

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine import lanes
from cogdx.engine.jit import inner, kernel
from cogdx.engine.lanes import TALLY, WIDTH, load, maximum, splat, store, tally, total, where_code
from cogdx.engine.person_lanes import PersonLanes

LEAST_VARIANCE = 0.005
"""A floor on the variance of an outcome, without which one answer could decide a test at estimates of 0 or 1."""
DEPENDENT = 1e-7
"""A cell of whose information the others leave less than this share cannot be told from them."""
LEAST_INFORMATION = 0.5
"""A cell with less information, which is about a tenth of one person's, is not tested."""
BATCH = 4
"""How many slots of persons have their regressors multiplied at a time."""


@kernel
def score_counts(persons: PersonLanes, edges: Ints) -> Floats:
    """(all items' scores, classes) expected persons. Item j's scores are the rows from `edges[j]`."""
    counts, slots = np.zeros((edges[-1], persons.classes)), len(persons.weights) // WIDTH
    # A few slots at a time, so that their posteriors stay in the first cache.
    for first in range(0, slots, BATCH):
        for j in range(len(edges) - 1):
            for row in range(edges[j], edges[j + 1]):
                for c in range(persons.classes):
                    count, score = splat(0.0), np.uint8(row - edges[j])
                    for slot in range(first, min(first + BATCH, slots)):
                        weights = where_code(persons.scores[j], slot, score, load(persons.weights, slot), splat(0.0))
                        count = count + weights * load(persons.posterior, slot * persons.classes + c)
                    counts[row, c] += total(count)
    return counts


def add_products(
    persons: PersonLanes,
    item: int,
    outcomes: Ints,
    table: Floats,
    shares: Floats,
    places: tuple[Ints, Ints, Ints],
    sums: Floats,
) -> None:
    """Add to `sums` the cross products of each step's regressors, weighted by each person's information.

    The regressors are the probability of each cell given the other items, and last the outcome. `sums` is (steps, 1,
    regressors, regressors), or has a second matrix for each step, with the persons' weights squared. `outcomes` is
    (steps, scores + 1): for each score from MISSING up, 1 if it passes, 0 if it fails and -1 if it does not meet the
    step. `table` holds the item's (reduced profiles, scores) probabilities. `shares` holds each profile's share of its
    class, and `places` its class, reduced profile and cell.
    """
    scratch = lanes.empty(BATCH * (sums.shape[2] + sums.shape[1]) + len(table))
    for step in range(len(sums)):
        _add_step_products(persons, item, outcomes[step], table, shares, places, scratch, sums[step])


@kernel
def _add_step_products(
    persons: PersonLanes,
    item: int,
    outcomes: Ints,
    table: Floats,
    shares: Floats,
    places: tuple[Ints, Ints, Ints],
    scratch: Floats,
    sums: Floats,
) -> None:
    """`scratch` has BATCH slots for each regressor and each matrix of `sums`, and one for each reduced profile."""
    size, scores, slots = sums.shape[1], persons.scores[item], len(persons.weights) // WIDTH
    (classes, reduced, cells), first_factor = places, BATCH * (size + len(sums))
    factors, passes = np.empty(table.shape), np.empty(len(table))
    _condition(table, outcomes, factors, passes)
    tallies, zero = np.zeros((len(sums), TALLY * size * (size + 1) // 2)), splat(0.0)
    for slot in range(slots):
        if slot % BATCH == 0 and slot + BATCH > slots:  # the last batch is short
            scratch[: first_factor * WIDTH] = 0.0
        for u in range(len(table)):
            factor = zero
            for x in range(table.shape[1]):
                factor = where_code(scores, slot, np.uint8(x), splat(factors[u, x]), factor)
            store(scratch, first_factor + u, factor)
        place, normalizer, expected, outcome = slot % BATCH, zero, zero, zero
        for cell in range(size - 1):
            store(scratch, BATCH * cell + place, zero)
        for p in range(len(cells)):
            chance = load(persons.posterior, slot * persons.classes + classes[p]) * shares[p]
            chance = chance * load(scratch, first_factor + reduced[p])
            store(scratch, BATCH * cells[p] + place, load(scratch, BATCH * cells[p] + place) + chance)
            normalizer, expected = normalizer + chance, expected + chance * passes[reduced[p]]
        for x in range(table.shape[1]):
            if outcomes[x + 1] > 0:
                outcome = where_code(scores, slot, np.uint8(x), normalizer, outcome)
        store(scratch, BATCH * (size - 1) + place, outcome)
        # The regressors are still `normalizer` times too large, and all 0 for a person who did not meet the step.
        weight = 1.0 / (maximum(expected * (normalizer - expected), normalizer * normalizer * LEAST_VARIANCE) + 1e-200)
        for power in range(len(sums)):
            weight = weight * load(persons.weights, slot)
            store(scratch, BATCH * (size + power) + place, weight)
            if place == BATCH - 1 or slot == slots - 1:
                _tally_batch(scratch, size, BATCH * (size + power), tallies[power])
    for power in range(len(sums)):
        for a in range(size):
            for b in range(a + 1):
                for lane in range(TALLY):
                    sums[power, a, b] += tallies[power, TALLY * (a * (a + 1) // 2 + b) + lane]
                sums[power, b, a] = sums[power, a, b]


@inner
def _condition(table: Floats, outcomes: Ints, factors: Floats, passes: Floats) -> None:
    """Fill `passes` with the probability of passing the step once it is met, and `factors` with what turns the
    posterior given an answer into the posterior given only that the step was met.

    `table` must hold exactly the probabilities that entered the posterior, none of which is 0.
    """
    for u in range(len(table)):
        met = passed = 0.0
        for x in range(table.shape[1]):
            met += table[u, x] * (outcomes[x + 1] >= 0)
            passed += table[u, x] * (outcomes[x + 1] > 0)
        for x in range(table.shape[1]):
            factors[u, x] = met / table[u, x] * (outcomes[x + 1] >= 0)
        passes[u] = passed / met


@inner
def _tally_batch(scratch: Floats, size: int, weights: int, tallies: Floats) -> None:
    """One regressor is held in registers while it meets the others, which beats a matrix product this narrow."""
    for a in range(size):
        first = load(scratch, BATCH * a) * load(scratch, weights)
        second = load(scratch, BATCH * a + 1) * load(scratch, weights + 1)
        third = load(scratch, BATCH * a + 2) * load(scratch, weights + 2)
        fourth = load(scratch, BATCH * a + 3) * load(scratch, weights + 3)
        for b in range(a + 1):
            product = first * load(scratch, BATCH * b) + second * load(scratch, BATCH * b + 1)
            product = product + third * load(scratch, BATCH * b + 2) + fourth * load(scratch, BATCH * b + 3)
            tally(tallies, a * (a + 1) // 2 + b, product)


@kernel
def _merged(cells: int, mask: int) -> Ints:
    """For each cell, its index once the cells that differ only outside the mask are merged."""
    merged, count = np.empty(cells, np.int64), 0
    for cell in range(cells):
        if cell & mask == cell:
            merged[cell] = count
            count += 1
        else:
            merged[cell] = merged[cell & mask]
    return merged


@kernel
def _explained(products: Floats, mask: int) -> tuple[float, int, float]:
    """Regress the outcomes on the cells of a mask, from each step's sums of `add_products`.

    Returns the sum of squares that is explained, its degrees of freedom, and its mean under no effect, which is the
    same unless persons are weighted.
    """
    cells, weighted = products.shape[2] - 1, products.shape[1] > 1
    merged = _merged(cells, mask)
    size = merged[mask] + 1
    statistic, rank, mean = 0.0, 0, 0.0
    for step in range(len(products)):
        # Gauss-Jordan pivots in place: the last row is left with the explained part, and the rest with the inverse.
        matrix, pivoted = np.zeros((size + 1, size + 1)), np.zeros(size, np.bool_)
        for a in range(cells):
            for b in range(cells):
                matrix[merged[a], merged[b]] += products[step, 0, a, b]
            matrix[merged[a], size] += products[step, 0, a, cells]
            matrix[size, merged[a]] += products[step, 0, a, cells]
        floors = np.empty(size)
        for a in range(size):
            floors[a] = max(DEPENDENT * matrix[a, a], LEAST_INFORMATION)
        for k in range(size):
            pivot = matrix[k, k]
            if pivot < floors[k]:
                continue
            pivoted[k], matrix[k, k] = True, 1.0
            rank += 1
            for b in range(size + 1):
                matrix[k, b] /= pivot
            for a in range(size + 1):
                if a != k:
                    factor, matrix[a, k] = matrix[a, k], 0.0
                    for b in range(size + 1):
                        matrix[a, b] -= factor * matrix[k, b]
        statistic -= matrix[size, size]
        for a in range(cells if weighted else 0):
            for b in range(cells):
                if pivoted[merged[a]] and pivoted[merged[b]]:
                    mean += matrix[merged[a], merged[b]] * products[step, 1, a, b]
    return statistic, rank, mean if weighted else float(rank)


@kernel
def _difference(larger: tuple[float, int, float], smaller: tuple[float, int, float]) -> tuple[float, float]:
    """The statistic and degrees of freedom between two nested regressions, with Rao and Scott's weight correction."""
    df, mean = float(larger[1] - smaller[1]), larger[2] - smaller[2]
    return ((larger[0] - smaller[0]) * df / mean, df) if mean > 0 else (0.0, 0.0)


@kernel
def wald_tests(products: Floats, mask: int, attributes: int) -> Floats:
    """(attributes, 2) the statistic and degrees of freedom for whether each matters, given the others of the mask."""
    found, own = np.empty((attributes, 2)), _explained(products, mask)
    for k in range(attributes):
        other = _explained(products, mask ^ 1 << k)
        found[k, 0], found[k, 1] = _difference(own, other) if mask >> k & 1 else _difference(other, own)
    return found


@kernel
def noncentralities(products: Floats, mask: int, attributes: int) -> Floats:
    """(attributes,) the statistics of `wald_tests` if each attribute in turn added 1 to the probability of passing."""
    cells, expected, found = products.shape[2] - 1, products.copy(), np.empty(attributes)
    for k in range(attributes):
        for step in range(len(products)):
            for a in range(cells):
                expected[step, 0, a, cells] = 0.0
                for b in range(cells):
                    expected[step, 0, a, cells] += products[step, 0, a, b] * (b >> k & 1)
        found[k] = _difference(_explained(expected, mask | 1 << k), _explained(expected, mask & ~(1 << k)))[0]
    return found


@kernel
def pvafs(counts: Floats, masks: Ints) -> Floats:
    """For each mask but the last, the variance of the steps' pass rates over its cells, as a share of the last's.

    `counts` is (steps, 2, cells): the expected persons who fail and who pass.
    """
    found, failed, passed = np.zeros(len(masks)), np.empty(counts.shape[2]), np.empty(counts.shape[2])
    for step in range(len(counts)):
        rate, everybody = 0.0, 1e-300
        for cell in range(len(failed)):
            rate += counts[step, 1, cell]
            everybody += counts[step, 0, cell] + counts[step, 1, cell]
        rate /= everybody
        for place in range(len(masks)):
            failed[:], passed[:] = 0.0, 0.0
            for cell in range(len(failed)):
                failed[cell & masks[place]] += counts[step, 0, cell]
                passed[cell & masks[place]] += counts[step, 1, cell]
            for cell in range(len(failed)):
                persons = failed[cell] + passed[cell]
                if persons > 0:
                    found[place] += (passed[cell] - rate * persons) ** 2 / persons
    for place in range(len(masks) - 1):
        # Rounded, or the order of the persons would choose among candidates that explain alike.
        found[place] = min(np.rint(1e12 * found[place] / (found[-1] + 1e-300)) / 1e12, 1.0)
    return found[:-1]
