"""An item's shape, cut into the units that the engine sees.

Under the continuation link each step is a right/wrong unit of its own, which is missing for persons who did not reach
it. That is faster, because a step needs fewer attributes than its item, and steps have no coefficient in common unless
effects are equal. A saturated item is the same model under every link, so it too is fitted step by step, and its M-step
then has a closed form.
"""

from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import accumulate
from math import ceil, prod
from operator import or_

import numpy as np

from cogdx.common import bits, radix
from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine.isotonic import Order, make_order
from cogdx.engine.response import CONTINUATION, LINKS, SCALES
from cogdx.engine.tree import UnitCells
from cogdx.model.design import Item
from cogdx.model.options import OptionShape
from cogdx.model.shape import Shape

MARGIN = 1e-9
"""How near a probability on the identity or log scale may come to 0 or 1."""
GAP = 1e-7
"""How near two steps' predictors may come under the cumulative link."""
FRACTION_TO_BOUNDARY = 0.9
"""One step goes at most this fraction of the way to such a bound, because EM is slow to leave one."""
MOST_INTERACTING = 7
"""Under `map`, an item whose steps need up to this many attributes has all of its interactions."""
MOST_CONSTRAINED = 32
"""With more cells than this, isotonic regression keeps a saturated step monotone faster than constraints do."""


@dataclass(frozen=True, eq=False)
class Unit:
    """Some steps of an item, which the E-step treats as one response."""

    steps: tuple[int, ...]
    """The item's steps that it holds, from 0."""
    attributes: tuple[int, ...]
    """Positions among the item's own."""
    labels: bytes
    """As `UnitCells` has them."""
    cell_of: Ints
    """(the item's reduced profiles,) -1 for one that is ruled out."""
    examples: Ints
    """(cells,) one of the item's reduced profiles in each."""
    places: Ints
    """(the item's reduced profiles x scores,) the place of each among the unit's, from 1; or 0 if it has none."""
    levels: Floats
    """(cells, steps) how much of a step's attributes a cell's profiles hold, on average, scaled to 0 to 1."""

    @property
    def cells(self) -> int:
        return len(self.examples)

    @property
    def span(self) -> tuple[int, int]:
        """The score that is the unit's category 0, and the unit's top category."""
        return self.steps[0], len(self.steps)


@dataclass(frozen=True, eq=False)
class Rows:
    """A unit's predictors and then its constraints, as `item_arrays.Items` holds them."""

    link: int
    scale: int
    lengths: Ints
    terms: Ints
    values: Floats
    """The entries that are not 0."""
    bounds: Floats
    used: tuple[int, ...]
    """The item's terms that it depends on."""
    largest: int = 1
    """No entry of a predictor is further from 0."""


NO_ROWS = Rows(0, 0, np.zeros(0, int), np.zeros(0, np.int32), np.zeros(0), np.zeros((0, 2)), ())
"""Those of a unit whose M-step has a closed form."""


def regression_rows(matrix: Floats) -> Rows:
    """The rows of a logistic regression with this (cells, terms) design matrix, and no constraints."""
    row, term = np.nonzero(matrix)
    entries = np.bincount(row, minlength=len(matrix)), term.astype(np.int32), matrix[row, term].astype(float)
    used, largest = tuple(range(matrix.shape[1])), ceil(np.abs(matrix).max())
    return Rows(CONTINUATION, SCALES["logit"], *entries, np.zeros((len(matrix), 2)), used, largest)


@lru_cache(maxsize=1024)
def whole(shape: Shape) -> Unit:
    """The item as one unit."""
    return _unit(shape, tuple(range(len(shape.steps))))


@lru_cache(maxsize=1024)
def stepwise(shape: Shape) -> tuple[Unit, ...]:
    """One right/wrong unit for each step."""
    return tuple(_unit(shape, (t,)) for t in range(len(shape.steps)))


@lru_cache(maxsize=1024)
def angles(shape: Shape) -> Ints:
    """(reduced profiles, steps) the index of each one's angle under a closed form, counted from the item's first."""
    firsts = accumulate((unit.cells for unit in stepwise(shape)), initial=0)
    return np.stack([first + unit.cell_of.clip(0) for unit, first in zip(stepwise(shape), firsts, strict=False)], 1)


def cells_of(item: Item, unit: Unit) -> UnitCells:
    """One of the item's units, as the E-step knows it."""
    attributes = tuple([item.attributes[k] for k in unit.attributes])
    return UnitCells(attributes, unit.labels, unit.cells, len(unit.steps) + 1)


def is_stepwise(shape: Shape) -> bool:
    """Whether the likelihood factors into one right/wrong response for each step."""
    return shape.model.link == "continuation" or len(shape.steps) == 1


@lru_cache(maxsize=1024)
def is_saturated(shape: Shape) -> bool:
    """Whether each step of each cell has a probability of its own."""
    cells = sum(unit.cells for unit in stepwise(shape)) if is_stepwise(shape) else whole(shape).cells * len(shape.steps)
    return not shape.rule.shares and cells == len(shape.terms)


def can_be_ordered(shape: Shape) -> bool:
    """Whether a saturated item is wide, and monotone whenever each of its steps follows its `order_of`."""
    is_wide = max(unit.cells for unit in stepwise(shape)) > MOST_CONSTRAINED
    return is_wide and is_stepwise(shape) and not isinstance(shape, OptionShape)


@lru_cache(maxsize=1024)
def order_of(shape: Shape, unit: Unit) -> Order:
    """The partial order in which a monotone step's cells rise."""
    return make_order(unit.cells, _rising_pairs(shape, unit))


def _unit(shape: Shape, steps: tuple[int, ...]) -> Unit:
    profiles = np.arange(len(shape.allowed))
    needs = [shape.steps[t] for t in steps]
    attributes = bits.members(reduce(or_, needs))
    rows = shape.matrix[:, steps].reshape(len(profiles), -1).astype(np.float32)
    seen: dict[bytes, int] = {}
    cell_of = np.full(len(profiles), -1, np.int32)
    cell_of[shape.allowed] = [seen.setdefault(row.tobytes(), len(seen)) for row in rows[shape.allowed]]
    cells, kept = cell_of[shape.allowed], profiles[shape.allowed]
    labels = np.full(prod(shape.levels[k] for k in attributes), -1, np.int32)
    labels[radix.reduce(kept, attributes, shape.levels)] = cells
    # The chance of passing over an option does not rise with mastery, and a start that said so would confuse profiles.
    if isinstance(shape, OptionShape) and len(steps) == 1:
        rises = [shape.usual_passes[:, steps[0]]]
    else:
        rises = [_attributes_held(shape, t) for t in steps]
    held = np.stack([np.bincount(cells, own[kept]) for own in rises], axis=1)
    means = held / np.bincount(cells)[:, None]
    levels = (means - means.min(axis=0)) / np.ptp(means, axis=0).clip(1e-9)
    categories = np.minimum(np.arange(len(shape.steps) + 1) - steps[0], len(steps))
    places = (1 + cell_of[:, None] * (len(steps) + 1) + categories) * (shape.allowed[:, None] & (categories >= 0))
    examples = kept[np.unique(cells, return_index=True)[1]]
    return Unit(steps, attributes, labels.tobytes(), cell_of, examples, places.ravel(), levels)


def _attributes_held(shape: Shape, step: int) -> Floats:
    """(reduced profiles,) the sum of x over the step's attributes."""
    held, tops = shape.held(step)
    return (held / tops)[:, bits.members(shape.steps[step])].sum(axis=1)


def _knot_cells(shape: Shape, unit: Unit) -> Ints:
    """The cell of each combination of the shape's `knots`, with one axis for each attribute; -1 if it is ruled out."""
    return unit.cell_of.reshape(shape.levels, order="F")[np.ix_(*shape.knots)]


def _rising_pairs(shape: Shape, unit: Unit) -> Ints:
    """(pairs, 2) different cells, of which the second has more of one attribute."""
    grid, found = _knot_cells(shape, unit), [np.zeros((0, 2), np.int32)]
    for k in unit.attributes:
        along = np.moveaxis(grid, k, 0)
        found.append(np.unique(np.stack([along[:-1].ravel(), along[1:].ravel()], axis=1), axis=0))
    pairs = np.concatenate(found)
    return pairs[(pairs >= 0).all(axis=1) & (pairs[:, 0] != pairs[:, 1])]


@lru_cache(maxsize=1024)
def terms_under_prior(shape: Shape) -> Bools:
    """(terms,) those that `map` estimates. It holds the others at 0.

    A general rule gives an item of 10 attributes 1,024 coefficients, most of them for profiles that nobody has, and
    the work of each M-step grows as their cube. So a wide item keeps its pairs, and the interaction of all.
    """
    widest = max(needs.bit_count() for needs in shape.steps)
    is_whole = widest <= MOST_INTERACTING or not shape.rule.is_general
    return np.array([is_whole or term.subset.bit_count() <= 2 or term.subset in shape.steps for term in shape.terms])


@lru_cache(maxsize=1024)
def rows_of(shape: Shape, unit: Unit, monotone: bool, has_prior: bool) -> Rows:
    """The unit's predictors, and the constraints that keep its probabilities valid and, if asked, monotone."""
    predictors = shape.matrix[unit.examples][:, unit.steps] * (terms_under_prior(shape) if has_prior else 1)
    flat, grid = predictors.reshape(-1, len(shape.terms)), _knot_cells(shape, unit)
    extremes = predictors[np.unique(grid[grid >= 0])]
    constraints: list[tuple[Floats, float, float]] = []
    if shape.rule.shares == "attributes":
        # Each attribute's guess and its chance of no slip are probabilities, whatever they multiply to.
        for k in unit.attributes:
            own = np.array([term.subset == 1 << k for term in shape.terms], float)
            guess = own * np.array([term.kind == "intercept" for term in shape.terms], float)
            constraints.append((-np.stack([guess, own]), MARGIN, FRACTION_TO_BOUNDARY))
    elif shape.rule.scale == "log":
        constraints.append((-extremes, MARGIN, FRACTION_TO_BOUNDARY))
    elif shape.rule.scale == "identity":
        constraints += [(extremes, MARGIN, FRACTION_TO_BOUNDARY), (-extremes, MARGIN - 1, FRACTION_TO_BOUNDARY)]
    if shape.model.link == "cumulative" and len(unit.steps) > 1:
        constraints.append((extremes[:, :-1] - extremes[:, 1:], GAP, FRACTION_TO_BOUNDARY))
    if monotone and not isinstance(shape, OptionShape):
        lower, upper = _rising_pairs(shape, unit).T
        constraints.append((predictors[upper] - predictors[lower], 0.0, 1.0))
    distinct = {
        ((row + 0.0).astype(np.float32).tobytes(), least, share): row  # adding 0 turns -0 into 0
        for rows, least, share in constraints
        for row in rows.reshape(-1, len(shape.terms))
        if row.any()
    }
    matrix = np.vstack([flat, *distinct.values()])
    row, term = np.nonzero(matrix)
    return Rows(
        LINKS[shape.model.link] if len(unit.steps) > 1 else CONTINUATION,
        SCALES[shape.rule.scale],
        np.bincount(row, minlength=len(matrix)),
        term.astype(np.int32),
        matrix[row, term],
        np.array([(0.0, 0.0)] * len(flat) + [key[1:] for key in distinct]),
        tuple(np.flatnonzero(flat.any(axis=0)).tolist()),
    )
