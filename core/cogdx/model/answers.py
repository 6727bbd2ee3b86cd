"""Scored answers as a sparse matrix, so that time and memory follow the answers given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine import packing

MISSING = -1
"""The score that stands for no answer in a dense matrix."""


@dataclass(frozen=True, eq=False)
class Answers:
    """A matrix of rows by items in compressed sparse row form. A missing answer has no entry, and a wrong one has."""

    starts: NDArray[np.int64]
    """(rows + 1,) row i has the entries from `starts[i]` up to `starts[i + 1]`."""
    items: NDArray[np.int32]
    """(entries,) each one's column. They rise strictly within a row."""
    scores: NDArray[np.int8]
    """(entries,) from 0 up."""
    width: int
    """The number of columns."""

    @classmethod
    def from_dense(cls, scores: Ints) -> Self:
        """From (rows, items) scores, of which the negative ones are missing."""
        rows, width = scores.shape
        if scores.min(initial=0) >= 0:
            return cls._complete(scores.astype(np.int8, "C"))
        entries = np.flatnonzero(scores >= 0)
        starts = entries.searchsorted(np.arange(rows + 1) * width)
        given = scores.take(entries).astype(np.int8, copy=False)
        return cls(starts, np.remainder(entries, width, out=entries).astype(np.int32), given, width)

    @classmethod
    def _complete(cls, scores: NDArray[np.int8]) -> Self:
        rows, width = scores.shape
        return cls(np.arange(rows + 1) * width, np.tile(np.arange(width, dtype=np.int32), rows), scores.ravel(), width)

    @classmethod
    def from_triples(cls, rows: Ints, items: Ints, scores: Ints, shape: tuple[int, int]) -> "Answers":
        """From entries in any order. Of those in one cell the last counts, and a negative score is no answer."""
        # One integer holds a row, 24 bits of item and 8 of score. Sorting those is many times as fast as `argsort`.
        keys = rows.astype(np.int64)
        for shift, part in ((24, items), (8, scores.clip(MISSING) + 1)):
            keys <<= shift
            keys |= part.astype(np.int32, copy=False)
        keys.sort()
        starts, low = keys.searchsorted(np.arange(shape[0] + 1) << 32), keys.astype(np.uint32)
        del keys
        answers = cls(starts, (low >> 8).view(np.int32), low.astype(np.int8) - 1, shape[1])
        if not answers._is_rising():
            cells = rows.astype(np.int64) * shape[1] + items
            last = len(cells) - 1 - np.unique(cells[::-1], return_index=True)[1]
            return cls.from_triples(rows[last], items[last], scores[last], shape)
        return answers.where(answers.scores >= 0) if scores.min(initial=0) < 0 else answers

    @classmethod
    def blank(cls, rows: int, width: int) -> Self:
        """Rows that have no answers."""
        return cls(np.zeros(rows + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int8), width)

    @classmethod
    def stack(cls, parts: Sequence["Answers"]) -> Self:
        """The rows of one or more matrices of the same width, in turn."""
        starts = _starts(np.concatenate([part.counts() for part in parts]))
        items, scores = np.concatenate([part.items for part in parts]), np.concatenate([part.scores for part in parts])
        return cls(starts, items, scores, parts[0].width)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @property
    def is_complete(self) -> bool:
        return len(self.scores) == len(self) * self.width

    @property
    def arrays(self) -> tuple[Ints, Ints, Ints]:
        """`starts`, `items` and `scores`, as kernels take them."""
        return self.starts, self.items, self.scores

    def counts(self) -> Ints:
        """(rows,) the number of answers in each row."""
        return self.starts[1:] - self.starts[:-1]

    def rows(self) -> Ints:
        """(entries,) each one's row."""
        return self.by_entry(np.arange(len(self), dtype=np.int32))

    def by_entry(self, values: NDArray) -> NDArray:
        """(entries,) from (rows,): each row's value, repeated for each of its entries."""
        return np.repeat(values, self.counts())

    def item_counts(self, weights: Floats | Bools | None = None) -> NDArray:
        """(items,) the number of answers to each item, or the sum of the (rows,) weights of those who gave them."""
        if self.is_complete:
            return np.full(self.width, len(self) if weights is None else weights.sum(dtype=float))
        return np.bincount(self.items, None if weights is None else self.by_entry(weights), self.width)

    def highest(self) -> NDArray[np.int8]:
        """(items,) the highest score on each, or MISSING if nobody answered it."""
        if self.is_complete:
            return self.scores.reshape(self.shape).max(axis=0, initial=MISSING)
        highest = np.full(self.width, MISSING, np.int8)
        np.maximum.at(highest, self.items, self.scores)
        return highest

    def tally(self) -> Ints:
        """(items, scores) how many have each score on each item, up to the highest score of all."""
        size = int(self.scores.max(initial=0)) + 1
        return np.bincount(self.items * size + self.scores, minlength=self.width * size).reshape(self.width, size)

    def column(self, item: int) -> tuple[Ints, NDArray[np.int8]]:
        """The rows that answered one item, and their scores. This reads every entry."""
        positions = np.flatnonzero(self.items == item)
        return self.starts.searchsorted(positions, "right") - 1, self.scores[positions]

    def take(self, rows: Ints | slice) -> "Answers":
        """These rows, in this order. A slice, whose step must be 1, shares the entries."""
        if isinstance(rows, slice):
            first, stop, _ = rows.indices(len(self))
            starts = self.starts[first : stop + 1]
            entries = slice(starts[0], starts[-1])
            return Answers(starts - starts[0], self.items[entries], self.scores[entries], self.width)
        if self.is_complete:
            return self._complete(self.scores.reshape(self.shape).take(rows, axis=0))
        counts = self.starts[rows + 1] - self.starts[rows]
        starts = _starts(counts)
        positions = np.repeat(self.starts[rows] - starts[:-1], counts) + np.arange(starts[-1])
        return Answers(starts, self.items[positions], self.scores[positions], self.width)

    def where(self, kept: Bools) -> "Answers":
        """The same shape, with only the entries that the (entries,) mask marks."""
        positions = np.flatnonzero(kept)
        return Answers(positions.searchsorted(self.starts), self.items[positions], self.scores[positions], self.width)

    def select(self, columns: Ints) -> "Answers":
        """These distinct columns, in this order. A column of -1 gives an item that nobody answered."""
        if len(columns) == self.width and (columns == np.arange(self.width)).all():
            return self
        new_column = np.full(self.width + 1, -1, np.int32)
        new_column[columns] = np.arange(len(columns))
        return self.renumber(new_column[:-1], len(columns))

    def renumber(self, new_column: Ints, width: int) -> "Answers":
        """With each column moved to its `new_column`, or left out for -1. The time follows the entries alone."""
        moved = Answers(self.starts, new_column.take(self.items).astype(np.int32, copy=False), self.scores, width)
        if moved.items.min(initial=0) < 0:
            moved = moved.where(moved.items >= 0)
        return moved if moved._is_rising() else Answers.from_triples(moved.rows(), *moved.arrays[1:], moved.shape)

    def _is_rising(self) -> bool:
        """Whether the items rise strictly within each row."""
        rises = np.ones(len(self.items) + 1, bool)
        rises[1:-1] = self.items[1:] > self.items[:-1]
        rises[self.starts] = True
        return bool(rises.all())

    def dense(self) -> NDArray[np.int8]:
        """(rows, items) scores, or MISSING, in a new array. Take a block of rows first, unless the items are few."""
        if self.is_complete:
            return self.scores.reshape(self.shape).copy()
        scores = np.full(len(self) * self.width, MISSING, np.int8)
        scores[self.by_entry(np.arange(len(self)) * self.width) + self.items] = self.scores
        return scores.reshape(self.shape)

    def pack(self, rows: Ints, weights: Floats, groups: Ints, unit_columns: Ints, spans: Ints) -> packing.Blocks:
        """These rows as the E-step reads them. They must come group by group, with a weight for each.

        `unit_columns` has each unit's column, or -1 if nobody was given it. `spans` is (units, 2): the score that is
        the unit's category 0, and the unit's top category, which all higher scores also take.
        """
        return packing.Blocks(*packing.pack(*self.arrays, self.width, rows, weights, groups, unit_columns, spans))


class Alignment:
    """Puts answers in the columns of one test. It remembers the last columns met, so that a live score is quick."""

    def __init__(self, items: Iterable[str]) -> None:
        self.position = {name: j for j, name in enumerate(items)}
        self._last: tuple[Sequence[str], Ints | None] = (tuple(self.position), None)

    def __call__(self, items: Sequence[str], answers: Answers) -> Answers:
        """The answers, whose columns are these `items`, with the test's items as their columns."""
        known, new_column = self._last
        if items is not known:
            new_column = np.array([self.position.get(name, -1) for name in items], np.int32)
            if np.array_equal(new_column, np.arange(len(self.position))):
                new_column = None
            self._last = items, new_column
        return answers if new_column is None else answers.renumber(new_column, len(self.position))


def _starts(counts: Ints) -> NDArray[np.int64]:
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts
