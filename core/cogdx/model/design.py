"""A test's design: each item's shape, and where its coefficients lie in the test's one vector."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise
from math import prod
from operator import or_
from typing import NamedTuple, TypeVar

import numpy as np

from cogdx.common import bits, limits
from cogdx.common.errors import InputError, LimitError
from cogdx.common.types import Bools, Ints
from cogdx.engine.item_attributes import ItemAttributes
from cogdx.model.data import QMatrix, check_attributes
from cogdx.model.levels import level_counts, level_names
from cogdx.model.options import option_shape
from cogdx.model.rules import RULES, Term
from cogdx.model.shape import Shape, shape_of
from cogdx.model.specification import Model
from cogdx.model.structures import STRUCTURES, Structure

T = TypeVar("T")


@dataclass(frozen=True)
class Item:
    """One item of a design."""

    name: str
    attributes: tuple[int, ...]
    """The item's own attributes: digit i of a reduced profile is the i-th of these."""
    shape: Shape
    columns: tuple[int, ...]
    """For each of the shape's terms, its index among the test's coefficients."""

    @property
    def top_score(self) -> int:
        return len(self.shape.steps)


class Scopes(NamedTuple):
    """The distinct sets of attributes that items need, in lexical order."""

    of_item: Ints
    """(items,) each one's scope."""
    starts: Ints
    """(scopes + 1,) into `attributes`."""
    attributes: Ints


@dataclass(frozen=True)
class Design:
    """A model applied to a Q-matrix. It fixes what the parameters are, but not their values."""

    q_matrix: QMatrix
    model: Model
    size: int
    """The number of coefficients."""
    prerequisites: tuple[int, ...]
    """For each attribute, a mask of all that it requires, directly or not."""
    levels: tuple[int, ...]
    """Each attribute's number of levels."""
    batches: list[tuple[Shape, list[int], Ints]] = field(compare=False, repr=False)
    """The items grouped by shape: each shape, the positions of its items, and their (items, terms) columns."""
    batch_attributes: list[Ints] = field(compare=False, repr=False)
    """For each of `batches`, (items, the shape's attributes) which of the test's attributes those are."""

    @property
    def attributes(self) -> tuple[str, ...]:
        return self.q_matrix.attributes

    @cached_property
    def item_names(self) -> tuple[str, ...]:
        return tuple(self.q_matrix.items)

    @cached_property
    def items(self) -> tuple[Item, ...]:
        """The items one by one. With many, `batches` is the faster view."""
        found, names = {}, self.item_names
        for (shape, positions, columns), attributes in zip(self.batches, self.batch_attributes, strict=True):
            for j, own, terms in zip(positions, attributes.tolist(), columns.tolist(), strict=True):
                found[j] = Item(names[j], tuple(own), shape, tuple(terms))
        return tuple(found[j] for j in range(len(found)))

    def by_item(self, by_batch: Iterable[Iterable[T]]) -> list[T]:
        """From the values of the items of each of `batches`, those of all the items in the Q-matrix's order."""
        found: dict[int, T] = {}
        for (_, positions, _), values in zip(self.batches, by_batch, strict=True):
            found.update(zip(positions, values, strict=True))
        return [found[j] for j in range(len(found))]

    @cached_property
    def has_levels(self) -> bool:
        """Whether any attribute has more than two levels."""
        return max(self.levels) > 2

    @cached_property
    def level_names(self) -> tuple[tuple[str, ...], ...]:
        """The names of each attribute's levels. It is empty if every attribute has two unnamed levels."""
        return level_names(self.attributes, self.model.levels, self.levels)

    @cached_property
    def item_attributes(self) -> ItemAttributes:
        """Each item's attributes, as kernels take them."""
        padded = self._padded_attributes
        is_own = padded >= 0
        levels = np.array(self.levels, np.int32)[padded]
        starts = np.zeros(len(padded) + 1, np.int32)
        np.cumsum(is_own.sum(axis=1), out=starts[1:])
        attributes, strides = padded[is_own], (levels.cumprod(axis=1) // levels)[is_own].astype(np.int32)
        return ItemAttributes(starts, attributes, strides)

    @cached_property
    def _padded_attributes(self) -> Ints:
        """(items, the most that any needs) each item's attributes, followed by -1."""
        padded = np.full((len(self.item_names), max(own.shape[1] for own in self.batch_attributes)), -1, np.int32)
        for (_, positions, _), attributes in zip(self.batches, self.batch_attributes, strict=True):
            padded[positions, : attributes.shape[1]] = attributes
        return padded

    @cached_property
    def scopes(self) -> Scopes:
        padded = self._padded_attributes
        order = np.lexsort(padded.T[::-1])
        is_new = np.diff(padded[order], axis=0, prepend=-2).any(axis=1)
        distinct = padded[order[is_new]]
        starts = np.concatenate([[0], (distinct >= 0).sum(axis=1).cumsum()])
        return Scopes((is_new.cumsum() - 1)[order.argsort()], starts, distinct[distinct >= 0])

    @cached_property
    def requirements(self) -> Ints:
        """(pairs, 2) each attribute with each one that it requires, directly or not."""
        pairs = [(k, other) for k, needs in enumerate(self.prerequisites) for other in bits.members(needs)]
        return np.array(pairs, np.int32).reshape(-1, 2)

    @cached_property
    def profile_count(self) -> int:
        """The number of combinations of levels, with those that a hierarchy rules out. It can be astronomical."""
        return prod(self.levels)

    @cached_property
    def structure(self) -> Structure:
        """The model of the profile weights."""
        return STRUCTURES[self.model.structure](self.prerequisites, self.levels)

    @cached_property
    def allowed(self) -> Bools:
        """(profiles,) those that the hierarchy allows."""
        return self.structure.allowed

    def with_copies(self, originals: Mapping[str, str]) -> "Design":
        """With a further item for each key, which shares the coefficients of the item that its value names."""
        every = {name: name for name in self.item_names} | dict(originals)
        models = {name: self.model.items[old] for name, old in every.items() if old in self.model.items}
        larger = build_design(self.q_matrix.renamed(every), replace(self.model, items=models))
        columns_of = {item.name: item.columns for item in self.items}
        columns = [columns_of[old] for old in every.values()]
        batches = [(shape, js, np.array([columns[j] for j in js])) for shape, js, _ in larger.batches]
        return replace(larger, size=self.size, batches=batches)


def build_design(q_matrix: QMatrix, model: Model) -> Design:
    """Apply a model to a Q-matrix. Raises InputError if it does not suit it."""
    for name in model.items:
        if name not in q_matrix.items:
            raise InputError(
                f"model.items names {name!r}, which is not in the Q-matrix. Correct the name or remove it.",
                f"model.items.{name}",
            )
    prerequisites = close_hierarchy(q_matrix.attributes, model.hierarchy)
    levels = level_counts(q_matrix, model.levels)
    needed = q_matrix.needed_levels
    by_shape: dict[Shape, tuple[list[int], list[tuple[int, ...]]]] = {}
    alike: dict[Hashable, tuple[list[int], list[tuple[int, ...]], tuple[int, ...]]] = {}
    for j, (name, masks) in enumerate(q_matrix.items.items()):
        # Python's hash of an integer repeats every 61 bits, so the highest bit is added to tell wide masks apart.
        key = masks, masks[0].bit_length(), needed.get(name), model.items.get(name), q_matrix.options.get(name)
        if (found := alike.get(key)) is None:
            own, shape = _reduced(q_matrix, model, name, prerequisites, levels)
            if (batch := by_shape.get(shape)) is None:
                _check_shape(name, shape)
                batch = by_shape[shape] = [], []
            found = alike[key] = *batch, own
        js, rows, own = found
        js.append(j)
        rows.append(own)
    positions = {shape: js for shape, (js, _) in by_shape.items()}
    attributes = [np.array(rows) for _, rows in by_shape.values()]
    columns, size = _number_coefficients(positions, attributes)
    batches = list(zip(positions, positions.values(), columns, strict=True))
    return Design(q_matrix, model, size, prerequisites, levels, batches, attributes)


def close_hierarchy(attributes: Sequence[str], hierarchy: Sequence[Sequence[str]]) -> tuple[int, ...]:
    """The transitive closure of the hierarchy: for each attribute, a mask of all that it requires."""
    if not hierarchy:
        return (0,) * len(attributes)
    check_attributes(chain.from_iterable(hierarchy), attributes, "model.hierarchy", "model.hierarchy")
    requires: dict[str, list[str]] = {}
    index = {name: k for k, name in enumerate(attributes)}
    for prerequisite, dependent in hierarchy:
        requires.setdefault(dependent, []).append(prerequisite)
    masks = dict.fromkeys(attributes, 0)
    try:
        for name in TopologicalSorter(requires).static_order():
            for prerequisite in requires.get(name, ()):
                masks[name] |= masks[prerequisite] | 1 << index[prerequisite]
    except CycleError as error:
        raise InputError(
            f"model.hierarchy has a cycle: {' before '.join(error.args[1])}. Remove one of its pairs.",
            "model.hierarchy",
        ) from None
    return tuple(masks.values())


def _reduced(
    q_matrix: QMatrix, model: Model, name: str, prerequisites: tuple[int, ...], levels: tuple[int, ...]
) -> tuple[tuple[int, ...], Shape]:
    """An item's own attributes, and its shape over them."""
    masks = q_matrix.items[name]
    own = bits.members(reduce(or_, masks))
    vectors = tuple([tuple([mask >> k & 1 for k in own]) for mask in masks])
    if needed := q_matrix.needed_levels.get(name):
        steps = zip(vectors, map(iter, needed), strict=True)
        vectors = tuple([tuple([entry and next(step_levels) for entry in vector]) for vector, step_levels in steps])
    required = tuple([prerequisites[k] and _within(prerequisites[k], own) for k in own])
    counts = tuple([levels[k] for k in own])
    if options := q_matrix.options.get(name):
        rule, needs = model.of(name).rule, tuple([_within(mask, own) for mask in options.needs])
        if RULES[rule].terms not in ("every", "all") or RULES[rule].shares or RULES[rule].is_bounded:
            raise InputError(
                f"Item {name!r} has options, which rule {rule!r} cannot model. Give it 'lcdm', 'gdina' or 'dina', in "
                "model.rule or model.items.",
                "model.rule",
            )
        return own, option_shape(rule, needs, options.wrong, required, counts, bool(q_matrix.needed_levels))
    return own, shape_of(model.of(name), vectors, required, counts, bool(q_matrix.needed_levels))


def _within(mask: int, attributes: tuple[int, ...]) -> int:
    """A mask over the test's attributes as a mask over the given ones."""
    return sum((mask >> k & 1) << position for position, k in enumerate(attributes))


def _number_coefficients(positions: Mapping[Shape, list[int]], attributes: list[Ints]) -> tuple[list[Ints], int]:
    """Each batch's (items, terms) columns, and the number of coefficients. They are numbered item by item."""
    counts = np.zeros(sum(map(len, positions.values())), np.int64)
    sharing: dict[int, tuple[Shape, tuple[int, ...]]] = {}
    for (shape, js), own in zip(positions.items(), attributes, strict=True):
        if shape.rule.shares:
            sharing |= {j: (shape, tuple(row)) for j, row in zip(js, own.tolist(), strict=True)}
        else:
            counts[js] = len(shape.terms)
    # A shared coefficient lies with the first item that has it: at that item's position, and an offset from its first.
    place_of: dict[Hashable, tuple[int, int]] = {}
    places = {}
    for j, (shape, members) in sorted(sharing.items()):
        keys, known = [_sharing_key(j, shape, members, term) for term in shape.terms], len(place_of)
        places[j] = [place_of.setdefault(key, (j, len(place_of) - known)) for key in keys]
        counts[j] = len(place_of) - known
    firsts, columns = counts.cumsum() - counts, []
    for shape, js in positions.items():
        if shape.rule.shares:
            owners, offsets = np.moveaxis(np.array([places[j] for j in js]), -1, 0)
            columns.append(firsts[owners] + offsets)
        else:
            columns.append(firsts[js, None] + np.arange(len(shape.terms)))
    return columns, int(counts.sum())


def _sharing_key(position: int, shape: Shape, own: tuple[int, ...], term: Term) -> Hashable:
    """Terms with equal keys are one coefficient, whichever item they belong to."""
    if shape.rule.shares == "attributes":
        return own[term.subset.bit_length() - 1], term.kind
    return (own, term) if term.step else (position, term)


def _check_shape(name: str, shape: Shape) -> None:
    width, profiles = len(shape.levels), prod(shape.levels)
    fewer = "fewer attributes or levels" if max(shape.levels) > 2 else "fewer attributes"
    if profiles > limits.PROFILES:
        raise LimitError(
            f"Item {name!r} needs {width} attributes, whose levels combine in more than the limit of "
            f"{limits.PROFILES:,} ways for one item. Give it {fewer}, or split it into steps that are scored as items.",
            "q_matrix",
        )
    # This is tested first, because merely listing the terms of such an item would take too long.
    far_too_large = shape.rule.terms == "every" and 1 << max(map(int.bit_count, shape.steps)) > limits.ITEM_PARAMETERS
    if (
        far_too_large
        or len(shape.reported) > limits.ITEM_PARAMETERS
        or len(shape.reported) * len(shape.steps) * profiles > limits.DESIGN_CELLS
    ):
        raise LimitError(
            f"Item {name!r}, with {width} attributes and a top score of {len(shape.steps)}, is too large for rule "
            f"{shape.model.rule!r}: the limits are {limits.ITEM_PARAMETERS:,} coefficients and "
            f"{limits.DESIGN_CELLS:,} design cells for one item. Give it {fewer}, or a simpler rule such as "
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
