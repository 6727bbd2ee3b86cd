"""The loops over persons that are no matrix product."""

from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine.jit import inner, kernel
from cogdx.engine.lanes import WIDTH, load, splat, store, where_code


class Slopes(NamedTuple):
    """The derivatives of the items' log probabilities."""

    cells: Ints
    """(classes, distinct items) with the cells of all numbered in one run."""
    cell_count: int
    items: Ints
    """(items, 5) its first cell, its cells, its scores, its coordinates, and its start in `values`."""
    columns: Ints
    """Each item's coordinates, one item after another."""
    values: Floats
    """Each item's (cells, scores, coordinates), likewise."""


def empty_scores(coordinates: int, persons: int) -> Floats:
    """Zeros for `add_scores` to fill, with spare columns for the last vector of persons."""
    return np.zeros((coordinates, persons + WIDTH))


@kernel
def add_scores(
    posterior: Floats, answers: Ints, slopes: Slopes, row_of: Ints, weights: Floats, out: Floats, start: int
) -> None:
    """Add these persons' scores to the (coordinates, persons + WIDTH) `out`, from column `start` on.

    `row_of` is (classes,) the coordinate that is the log of each one's weight, or -1.
    """
    chances, codes = np.empty((slopes.cell_count + 1, WIDTH)), np.empty((answers.shape[1], WIDTH), np.uint8)
    for first in range(0, len(posterior), WIDTH):
        run = slice(first, first + WIDTH)
        _sum_cells(posterior[run], slopes, row_of, weights, chances, out, start + first)
        _add_items(answers[run], slopes, chances, codes, out, start + first)


@inner
def _sum_cells(
    posterior: Floats, slopes: Slopes, row_of: Ints, weights: Floats, chances: Floats, out: Floats, start: int
) -> None:
    """Fill `chances` with each cell's posterior, and write the weights' scores on the way."""
    spare = slopes.cell_count
    for cell in range(spare + 1):
        store(chances, cell, splat(0.0))
    for c in range(len(weights)):
        for lane in range(len(posterior)):
            chances[np.uint64(spare), lane] = posterior[lane, c]
        own = load(chances, spare)
        if row_of[c] >= 0:
            store(out[row_of[c], start:], 0, own - weights[c])
        for cell in slopes.cells[c]:
            store(chances, cell, load(chances, cell) + own)


@inner
def _add_items(answers: Ints, slopes: Slopes, chances: Floats, codes: Ints, out: Floats, start: int) -> None:
    """The slopes of each answer's log probability, averaged over the posterior. A missing one matches no score."""
    column = 0
    for j in range(len(codes)):
        for lane in range(WIDTH):
            codes[j, lane] = answers[lane, j] if lane < len(answers) else -1
    for j in range(len(codes)):
        first_cell, cells, scores, width, place = slopes.items[j]
        for t in range(width):
            given = splat(0.0)
            for score in range(scores):
                mean = splat(0.0)
                for cell in range(cells):
                    slope = slopes.values[np.uint64(place + (cell * scores + score) * width + t)]
                    mean = mean + load(chances, first_cell + cell) * slope
                given = where_code(codes, j, score, mean, given)
            row = out[slopes.columns[column + t], start:]
            store(row, 0, load(row, 0) + given)
        column += width


@kernel
def sparse_products(vectors: Floats) -> Floats:
    """`vectors @ vectors.T`, for (coordinates, persons) that are mostly 0."""
    size = len(vectors)
    products, places, values = np.zeros((size, size)), np.empty(size + 1, np.uint32), np.empty(size + 1)
    for person in range(vectors.shape[1]):
        count = np.uint32(0)
        for place in range(size):
            places[count], values[count] = place, vectors[place, person]
            count += np.uint32(values[count] != 0)
        for a in range(count):
            row, value = places[a], values[a]
            for b in range(a + 1):
                products[row, places[b]] += value * values[b]
    for row in range(size):
        for place in range(row):
            products[place, row] = products[row, place]
    return products
