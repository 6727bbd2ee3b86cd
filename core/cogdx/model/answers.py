"""Scored answers as a sparse matrix, so that time and memory follow the answers given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cogdx.common.types import Bools, Floats, Ints

MISSING = -1
"""The score that stands for no answer in a dense matrix."""

BLOCK_CELLS = 2**22
"""The most cells that `Answers.dense_blocks` holds at once."""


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
        (rows, width), given = scores.shape, scores >= 0
        columns = np.broadcast_to(np.arange(width, dtype=np.int32), scores.shape)
        if given.all():
            return cls(np.arange(rows + 1) * width, columns.flatten(), scores.astype(np.int8, "C").ravel(), width)
        return cls(_starts(given.sum(axis=1)), columns[given], scores[given].astype(np.int8, copy=False), width)

    @classmethod
    def from_triples(cls, rows: Ints, items: Ints, scores: Ints, shape: tuple[int, int]) -> Self:
        """From entries in any order. Of those in one cell the last counts, and a negative score is no answer."""
        cells = rows.astype(np.int64) * shape[1] + items
        kept = scores >= 0
        if not (cells[1:] > cells[:-1]).all():
            order = cells.argsort(kind="stable")
            cells, rows, items, scores, kept = cells[order], rows[order], items[order], scores[order], kept[order]
            kept[:-1] &= cells[1:] != cells[:-1]
        starts = _starts(np.bincount(rows[kept], minlength=shape[0]))
        return cls(starts, items[kept].astype(np.int32, copy=False), scores[kept].astype(np.int8, copy=False), shape[1])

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
        return np.bincount(self.items, None if weights is None else self.by_entry(weights), self.width)

    def take(self, rows: Ints | slice) -> "Answers":
        """These rows, in this order. A slice, whose step must be 1, shares the entries."""
        if isinstance(rows, slice):
            first, stop, _ = rows.indices(len(self))
            starts = self.starts[first : stop + 1]
            entries = slice(starts[0], starts[-1])
            return Answers(starts - starts[0], self.items[entries], self.scores[entries], self.width)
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
        items = new_column[self.items]
        scores = np.where(items >= 0, self.scores, np.int8(MISSING))
        if (np.diff(columns[columns >= 0]) > 0).all():
            return Answers(self.starts, items, scores, len(columns)).where(items >= 0)
        kept = items >= 0
        return Answers.from_triples(self.rows()[kept], items[kept], scores[kept], (len(self), len(columns)))

    def dense(self) -> NDArray[np.int8]:
        """(rows, items) scores, or MISSING, in a new array. Take a block of rows first, unless the items are few."""
        if self.is_complete:
            return self.scores.reshape(self.shape).copy()
        scores = np.full(len(self) * self.width, MISSING, np.int8)
        scores[self.by_entry(np.arange(len(self)) * self.width) + self.items] = self.scores
        return scores.reshape(self.shape)

    def dense_blocks(self) -> Iterator[tuple[slice, NDArray[np.int8]]]:
        """The dense matrix in runs of rows that each take a few megabytes."""
        size = max(BLOCK_CELLS // max(self.width, 1), 1)
        for first in range(0, len(self), size):
            rows = slice(first, min(first + size, len(self)))
            yield rows, self.take(rows).dense()


def _starts(counts: Ints) -> NDArray[np.int64]:
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts
