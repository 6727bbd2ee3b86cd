"""Checked input: a Q-matrix, scored responses, and the two together. `cogdx.io.reading` makes them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cogdx.common import bits, limits
from cogdx.common.display import listing
from cogdx.common.errors import InputError
from cogdx.common.types import Bools, Floats, Ints, Json
from cogdx.model.answers import Answers
from cogdx.model.reading_summary import ReadingSummary


def check_attributes(named: Iterable[str], attributes: Sequence[str], setting: str, field: str | None = None) -> None:
    """Raises InputError if a setting names an unknown attribute. It blames `field`, or else the entry of that name."""
    known = set(attributes)
    for name in named:
        if name not in known:
            raise InputError(
                f"{setting} names {name!r}, which is not an attribute. The attributes are {listing(attributes, 20)}.",
                field or f"{setting}.{name}",
            )


class Options(NamedTuple):
    """The choices of a multiple-choice item, the wrong ones first. An answer is held as a position among them."""

    labels: tuple[str, ...]
    needs: tuple[int, ...]
    """The attributes that lead to each, as a mask. A right one has all of the item's."""
    wrong: int

    @property
    def right(self) -> tuple[str, ...]:
        return self.labels[self.wrong :]


@dataclass(frozen=True)
class QMatrix:
    """`items` holds one q-vector for each step, as a bit mask; an item's top score is their number."""

    attributes: tuple[str, ...]
    items: dict[str, tuple[int, ...]]
    needed_levels: dict[str, tuple[tuple[int, ...], ...]] = field(default_factory=dict)
    """The items that need a level above 1: for each step, the level that it needs of each attribute in its mask.

    If there are any, the other items need level 1. If there are none, each level raises the chance of success.
    """
    options: dict[str, Options] = field(default_factory=dict)
    """The items whose answers are choices. Each has a step for all but one of its options."""

    def marks(self, items: Ints, scores: Ints) -> Ints:
        """What answers to the items at these positions are worth: a choice is 1 if it is right, and otherwise 0."""
        if not self.options:
            return scores
        wrong = self._wrong_options[items]
        return np.where((wrong > 0) & (scores >= 0), scores >= wrong, scores)

    @cached_property
    def _wrong_options(self) -> Ints:
        return np.array([self.options[name].wrong if name in self.options else 0 for name in self.items])

    def choices(self, item: str) -> tuple[tuple[str, ...], int] | None:
        """What an item's stored answers stand for: its options, and how many are wrong. None if they are scores."""
        options = self.options.get(item)
        return (options.labels, options.wrong) if options else None

    def marked(self) -> "QMatrix":
        """The same test, with its choices marked right or wrong."""
        items = self.items | {name: self.items[name][:1] for name in self.options}
        return replace(self, items=items, options={}) if self.options else self

    def needs(self, item: str) -> tuple[tuple[int, ...], ...]:
        """For each of the item's steps, its entries that are not 0, in the order of the attributes."""
        return self.needed_levels.get(item) or tuple((1,) * mask.bit_count() for mask in self.items[item])

    def take(self, items: Iterable[str]) -> "QMatrix":
        """These items alone, in this order."""
        return self.renamed({name: name for name in items})

    def renamed(self, originals: Mapping[str, str]) -> "QMatrix":
        """An item for each key, with the q-vectors of the item that its value names."""
        needed = {name: self.needed_levels[old] for name, old in originals.items() if old in self.needed_levels}
        options = {name: self.options[old] for name, old in originals.items() if old in self.options}
        return QMatrix(self.attributes, {name: self.items[old] for name, old in originals.items()}, needed, options)

    def repeated(self, times: Mapping[str, int]) -> "QMatrix":
        """With the named items' q-vectors repeated, as when an item's one q-vector serves each of its steps."""
        items = {name: steps * times.get(name, 1) for name, steps in self.items.items()}
        needed = {name: steps * times.get(name, 1) for name, steps in self.needed_levels.items()}
        return replace(self, items=items, needed_levels=needed)

    @property
    def is_written_as_vectors(self) -> bool:
        """With many attributes q-vectors would be nearly all zeros, so each item names its own instead."""
        return len(self.attributes) <= limits.EXACT_ATTRIBUTES

    def to_dict(self) -> Json:
        """As a request writes it."""
        written = {name: list(map(self._written, steps, self.needs(name))) for name, steps in self.items.items()}
        by_option = {name: self._written_options(own) for name, own in self.options.items()}
        return {"attributes": list(self.attributes), "items": written | by_option}

    def _written_options(self, options: Options) -> Json:
        rows = [self._written(mask, (1,) * mask.bit_count()) for mask in options.needs]
        return {"options": dict(zip(options.labels, rows, strict=True)), "key": list(options.right)}

    def _written(self, mask: int, needed: tuple[int, ...]) -> list[int] | list[str] | dict[str, int]:
        levels = {self.attributes[k]: level for k, level in zip(bits.members(mask), needed, strict=True)}
        if self.is_written_as_vectors:
            return [levels.get(name, 0) for name in self.attributes]
        return levels if max(needed, default=1) > 1 else list(levels)

    def to_short_dict(self) -> Json:
        """The same, with a bare q-vector for an item of one step."""
        written = self.to_dict()
        items = {name: each if len(each) > 1 else each[0] for name, each in written["items"].items()}
        return written | {"items": items}


@dataclass(frozen=True)
class Covariate:
    """A characteristic of persons."""

    name: str
    values: Floats
    """(rows,) numbers, or indices into `categories`; NaN where it is missing."""
    categories: tuple[str, ...] = ()
    """Empty for a numeric covariate. The first is the reference."""


@dataclass(frozen=True)
class Replicates:
    """A survey's replicate weights."""

    weights: Floats
    """(rows, replicates) each column stands in for `Responses.weights`."""
    factor: float
    """An estimate's variance is this times the sum of the replicates' squared deviations from it."""


@dataclass(frozen=True)
class Responses:
    """A row is one person or, with occasions, one person at one occasion, so that `persons` repeats ids."""

    items: tuple[str, ...]
    persons: Sequence[str]
    answers: Answers
    """(rows, items)."""
    weights: Floats | None = None
    """(rows,) as the user gave them: finite, not negative, not yet scaled."""
    groups: Ints | None = None
    """(rows,) indices into `group_names`, which are sorted."""
    group_names: tuple[str, ...] = ()
    occasions: Ints | None = None
    """(rows,) indices into `occasion_names`, which run from first to last. A person has at most one row at each, and
    the same weight, group and cluster in all. Rows come in any order."""
    occasion_names: tuple[str, ...] = ()
    covariates: tuple[Covariate, ...] = ()
    clusters: Ints | None = None
    """(rows,) the sampled school or class, numbered from 0."""
    replicates: Replicates | None = None

    def counted_rows(self) -> Bools:
        """(rows,) whether each counts in a fit, which takes an answer and a weight above 0."""
        has_answer = self.answers.counts() > 0
        return has_answer if self.weights is None else has_answer & (self.weights > 0)

    def take(self, rows: Ints) -> "Responses":
        """The rows at these positions."""
        arrays = {name: getattr(self, name) for name in ("weights", "groups", "occasions", "clusters")}
        return replace(
            self,
            persons=[self.persons[row] for row in rows.tolist()] if len(self.persons) else (),
            answers=self.answers.take(rows),
            covariates=tuple(replace(each, values=each.values[rows]) for each in self.covariates),
            replicates=self.replicates and replace(self.replicates, weights=self.replicates.weights[rows]),
            **{name: values[rows] for name, values in arrays.items() if values is not None},
        )

    def columns_of(self, items: Iterable[str]) -> Ints:
        """Each named item's column of the answers, or -1 if it has none."""
        column_of = {name: j for j, name in enumerate(self.items)}
        return np.array([column_of.get(name, -1) for name in items], np.int64)

    def groups_among(self, known: Sequence[str], unknown: int) -> Ints:
        """(rows,) the position of each row's group among the `known` names. It is `unknown` for any other, or none."""
        if self.groups is None:
            return np.full(len(self.answers), unknown, np.int32)
        positions = [known.index(name) if name in known else unknown for name in self.group_names]
        return np.array(positions, np.int32)[self.groups]

    def select(self, items: Iterable[str]) -> "Responses":
        """The answers to these items, in this order. One that the responses lack has no answers."""
        names = tuple(items)
        if names == self.items:
            return self
        return replace(self, items=names, answers=self.answers.select(self.columns_of(names)))


@dataclass(frozen=True)
class Sample:
    """Responses whose columns are the Q-matrix's items, in its order, with every score in range."""

    responses: Responses
    q_matrix: QMatrix
    reading: ReadingSummary = field(default_factory=ReadingSummary)
    warnings: tuple[str, ...] = ()
