"""A test's design: each item's shape, and where its coefficients lie in the test's one vector."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from operator import or_

import numpy as np

from cogdx.common import bits, limits
from cogdx.common.errors import InputError, LimitError
from cogdx.common.types import Bools, Ints
from cogdx.model.data import QMatrix
from cogdx.model.rules import Term
from cogdx.model.shape import Shape, shape_of
from cogdx.model.specification import ItemModel, Model
from cogdx.model.structures import STRUCTURES, Structure


@dataclass(frozen=True)
class Item:
    """One item of a design."""

    name: str
    attributes: tuple[int, ...]
    """The item's own attributes: bit i of a reduced profile is the i-th of these."""
    shape: Shape
    columns: tuple[int, ...]
    """For each of the shape's terms, its index among the test's coefficients."""

    @property
    def top_score(self) -> int:
        return len(self.shape.steps)


@dataclass(frozen=True)
class Design:
    """A model applied to a Q-matrix. It fixes what the parameters are, but not their values."""

    q_matrix: QMatrix
    model: Model
    items: tuple[Item, ...]
    size: int
    """The number of coefficients."""
    prerequisites: tuple[int, ...]
    """For each attribute, a mask of all that it requires, directly or not."""

    @property
    def attributes(self) -> tuple[str, ...]:
        return self.q_matrix.attributes

    @cached_property
    def structure(self) -> Structure:
        """The model of the profile weights."""
        return STRUCTURES[self.model.structure](self.prerequisites)

    @cached_property
    def allowed(self) -> Bools:
        """(profiles,) those that the hierarchy allows."""
        return self.structure.allowed

    @cached_property
    def batches(self) -> list[tuple[Shape, list[int], Ints]]:
        """The items grouped by shape: each shape, the positions of its items, and their (items, terms) columns."""
        positions: dict[int, list[int]] = {}
        for j, item in enumerate(self.items):
            positions.setdefault(id(item.shape), []).append(j)
        return [
            (self.items[js[0]].shape, js, np.array([self.items[j].columns for j in js])) for js in positions.values()
        ]


def build_design(q_matrix: QMatrix, model: Model) -> Design:
    """Apply a model to a Q-matrix. Raises InputError if it does not suit it."""
    for name in model.items:
        if name not in q_matrix.items:
            raise InputError(
                f"model.items names {name!r}, which is not in the Q-matrix. Correct the name or remove it.",
                f"model.items.{name}",
            )
    prerequisites = close_hierarchy(q_matrix.attributes, model.hierarchy)
    shared: dict[Hashable, int] = {}
    size = 0
    items, checked = [], set()
    for name, q_vectors in q_matrix.items.items():
        own, shape = _reduced(model.of(name), q_vectors, prerequisites)
        if id(shape) not in checked:
            checked.add(id(shape))
            _check_shape(name, shape)
        if shape.rule.shares:
            columns = []
            for term in shape.terms:
                columns.append(shared.setdefault(_sharing_key(name, shape, own, term), size))
                size += columns[-1] == size
        else:
            columns = list(range(size, size + len(shape.terms)))
            size += len(columns)
        items.append(Item(name, own, shape, tuple(columns)))
    return Design(q_matrix, model, tuple(items), size, prerequisites)


def close_hierarchy(attributes: Sequence[str], hierarchy: Sequence[Sequence[str]]) -> tuple[int, ...]:
    """The transitive closure of the hierarchy: for each attribute, a mask of all that it requires."""
    requires: dict[str, list[str]] = {}
    for prerequisite, dependent in hierarchy:
        for name in (prerequisite, dependent):
            if name not in attributes:
                raise InputError(
                    f"model.hierarchy names {name!r}, which is not an attribute. Use one of: {', '.join(attributes)}.",
                    "model.hierarchy",
                )
        requires.setdefault(dependent, []).append(prerequisite)
    masks = dict.fromkeys(attributes, 0)
    try:
        for name in TopologicalSorter(requires).static_order():
            for prerequisite in requires.get(name, ()):
                masks[name] |= masks[prerequisite] | 1 << attributes.index(prerequisite)
    except CycleError as error:
        raise InputError(
            f"model.hierarchy has a cycle: {' before '.join(error.args[1])}. Remove one of its pairs.",
            "model.hierarchy",
        ) from None
    return tuple(masks.values())


@lru_cache(maxsize=1024)
def _reduced(
    model: ItemModel, q_vectors: tuple[int, ...], prerequisites: tuple[int, ...]
) -> tuple[tuple[int, ...], Shape]:
    """An item's own attributes, and its shape over them."""
    own = bits.members(reduce(or_, q_vectors))
    steps = tuple(_within(vector, own) for vector in q_vectors)
    return own, shape_of(model, steps, tuple(_within(prerequisites[k], own) for k in own))


def _within(mask: int, attributes: tuple[int, ...]) -> int:
    """A mask over the test's attributes as a mask over the given ones."""
    return sum((mask >> k & 1) << position for position, k in enumerate(attributes))


def _sharing_key(name: str, shape: Shape, own: tuple[int, ...], term: Term) -> Hashable:
    """Terms with equal keys are one coefficient, whichever item they belong to."""
    if shape.rule.shares == "attributes":
        return own[term.subset.bit_length() - 1], term.kind
    return (own, term) if term.step else (name, term)


def _check_shape(name: str, shape: Shape) -> None:
    width = len(shape.prerequisites)
    # This is tested first, because merely listing the terms of such an item would take too long.
    far_too_large = shape.rule.terms == "every" and 1 << max(map(int.bit_count, shape.steps)) > limits.ITEM_PARAMETERS
    if (
        far_too_large
        or len(shape.reported) > limits.ITEM_PARAMETERS
        or len(shape.reported) * len(shape.steps) << width > limits.DESIGN_CELLS
    ):
        raise LimitError(
            f"Item {name!r}, with {width} attributes and a top score of {len(shape.steps)}, is too large for rule "
            f"{shape.model.rule!r}: the limits are {limits.ITEM_PARAMETERS:,} coefficients and "
            f"{limits.DESIGN_CELLS:,} design cells for one item. Give it fewer attributes, or a simpler rule such as "
            "'dina' in model.items.",
            "q_matrix",
        )
    if (
        shape.rule.shares == "attributes"
        and shape.model.link == "cumulative"
        and any(earlier == later for earlier, later in pairwise(shape.steps))
    ):
        raise InputError(
            f"Under rule {shape.model.rule!r} and the cumulative link, two steps of item {name!r} need the same "
            "attributes, so the score between them is impossible. Use the continuation or the adjacent link.",
            "model.link",
        )
