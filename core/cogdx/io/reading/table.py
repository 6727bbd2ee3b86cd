"""A parsed file: named columns of cells, not yet interpreted. This is what a dataset stores."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any, Literal, NamedTuple, TypedDict

import msgspec
import numpy as np
from numpy.typing import DTypeLike, NDArray

from cogdx.common.errors import InputError
from cogdx.common.limits import TOP_SCORE
from cogdx.common.types import Bools, Ints
from cogdx.io.export import sample_columns
from cogdx.io.reading import cells
from cogdx.io.reading.names import fold
from cogdx.model.data import Sample

FORMAT_VERSION = 1


def encode(values: Sequence[Any]) -> tuple[Ints, list[Any]]:
    """Each value's code, and the distinct values in the order in which they are met."""
    try:
        codes = dict(zip(dict.fromkeys(values), count()))
    except TypeError:
        raise InputError("A cell holds a list or an object. Give one number or text in each cell.") from None
    return np.fromiter(map(codes.__getitem__, values), np.min_scalar_type(len(codes)), len(values)), list(codes)


def look_up(table: NDArray[Any], codes: Ints) -> NDArray[Any]:
    """`table[codes]`. Where both hold single bytes, translating them is several times as fast as indexing."""
    if table.itemsize == codes.itemsize == 1:
        return np.frombuffer(bytearray(codes).translate(table[:256].tobytes().ljust(256)), table.dtype)
    return table[codes]


class Uncoded(Sequence[Any]):
    """Levels that may repeat, and are coded only if they are read. A log has millions of times and row numbers."""

    @abstractmethod
    def coded(self, positions: Ints) -> tuple[Ints, Sequence[Any]]:
        """What `Column.coded` gives for the cells at these positions."""


class Column(NamedTuple):
    """Cells; or, with `levels`, each cell's position among them, so that a value is interpreted only once."""

    values: NDArray[Any]
    levels: Sequence[Any] | None = None

    @classmethod
    def of(cls, values: Sequence[Any]) -> "Column":
        return cls(np.fromiter(values, object, len(values)))

    @property
    def is_numeric(self) -> bool:
        return self.levels is None and self.values.dtype.kind in "biuf"

    def take(self, rows: Ints | Bools | slice) -> "Column":
        return Column(self.values[rows], self.levels)

    def cell(self, row: int) -> Any:
        value = self.values.item(row)
        return value if self.levels is None else self.levels[value]

    def cells(self) -> list[Any]:
        codes, levels = self.coded() if isinstance(self.levels, Uncoded) else self
        if levels is None:
            return codes.tolist()
        if len(codes) == len(levels) and (codes[1:] > codes[:-1]).all():
            return list(levels)
        return list(map(levels.__getitem__, codes.tolist()))

    def texts(self) -> list[str]:
        return cells.texts(self.cells())

    def coded(self) -> tuple[Ints, Sequence[Any]]:
        """Each cell's code, and the values that occur."""
        if isinstance(self.levels, Uncoded):
            return self.levels.coded(self.values)
        if self.levels is not None:
            is_used = np.zeros(len(self.levels), bool)
            is_used[self.values] = True
            if len(used := np.flatnonzero(is_used)) == len(self.levels):
                return self.values, self.levels
            renumbered = np.zeros(len(self.levels), np.min_scalar_type(len(used)))
            renumbered[used] = np.arange(len(used))
            return look_up(renumbered, self.values), [self.levels[level] for level in used.tolist()]
        rows = len(self.values)
        if self.values.dtype.kind in "iu" and self.values.min(initial=0) >= 0 and self.values.max(initial=0) < rows:
            return Column(self.values, range(rows)).coded()
        if self.is_numeric:
            levels = np.unique(self.values)
            return np.searchsorted(levels, self.values), levels.tolist()
        return encode(self.values.tolist())

    def labels(self) -> tuple[Ints, list[str]]:
        """Each cell's code, and the sorted names. `Female` and `female` are one, under the first spelling."""
        codes, levels = self.coded()
        written = cells.texts(levels)
        keys = list(map(cells.label_code, written))
        spelling = dict(zip(reversed(keys), reversed(written), strict=True))
        position = dict(zip(sorted(spelling.values()), count()))
        return np.array([position[spelling[key]] for key in keys], np.int32)[codes], list(position)

    def map(self, function: Callable[[Any], Any], dtype: DTypeLike) -> NDArray[Any]:
        """The function's value for each cell. It is called once for each distinct one."""
        codes, levels = self.coded()
        return look_up(np.array([function(level) for level in levels], dtype), codes)

    def where(self, rows: Bools, cell: Any) -> "Column":
        """A copy with `cell` in these rows."""
        codes, levels = self.coded()
        return Column(np.where(rows, len(levels), codes.astype(np.int32)), [*levels, cell])


class Origin(TypedDict, total=False):
    """What the parser found. It is stored with the table."""

    format: str
    encoding: str
    delimiter: str
    sheet: str
    other_sheets: list[str]
    header_row: int | None
    escaped: bool  # whether a cell may start with the apostrophe that keeps a spreadsheet from running it
    id: str  # the name given to the JSON form's `persons`, which are the first column
    index: str  # the name of a frame's index, which is the first column
    text_columns: list[int]  # set by erasure
    ordered: dict[str, list[str]]  # by column, the categories of a frame's ordered factor
    attributes: list[str]  # in order, of a long Q-matrix that came as JSON
    labels: list[int]  # a frame's index of numbers, which is no column


@dataclass(frozen=True, eq=False)
class Table:
    names: tuple[str, ...]
    columns: tuple[Column, ...]
    origin: Origin = field(default_factory=Origin)
    named: bool = True  # False if there was no header, so that the names are made up
    holds: Literal["scores", "answers"] | None = None  # what the JSON form said its cells are

    def __len__(self) -> int:
        return len(self.columns[0].values) if self.columns else 0

    @cached_property
    def folded(self) -> tuple[str, ...]:
        """The names without their letter case, stray spaces and separators."""
        return tuple(map(fold, self.names))

    def find(self, *folded: str) -> int | None:
        """The position of the first of these folded names that is present."""
        return next((self.folded.index(name) for name in folded if name in self.folded), None)

    def warnings(self, what: str, used: Iterable[str]) -> list[str]:
        """Warnings of what the parser chose by default. `used` are the names that were taken from the table."""
        found = []
        if others := self.origin.get("other_sheets"):
            found.append(f"{what} came from sheet {self.origin['sheet']!r}, not from {', '.join(map(repr, others))}.")
        if self.origin.get("encoding") == "cp1252" and not "".join(used).isascii():
            found.append("A file was read as Windows-1252. If accents look wrong, set `read.encoding`.")
        return found

    def take(self, rows: Ints | Bools | slice) -> "Table":
        return replace(self, columns=tuple(column.take(rows) for column in self.columns))

    def without(self, positions: Collection[int]) -> "Table":
        """The table less these columns."""
        kept = [j for j in range(len(self.names)) if j not in positions]
        return replace(self, names=tuple(self.names[j] for j in kept), columns=tuple(self.columns[j] for j in kept))

    def categories(self, position: int) -> tuple[str, ...]:
        """A column's values in order, if it came as an ordered factor."""
        return tuple(self.origin.get("ordered", {}).get(self.names[position], ()))

    def row(self, row: int) -> list[str]:
        return cells.texts([column.cell(row) for column in self.columns])

    def is_bare_list(self) -> bool:
        """Whether it is one column of ids with no heading, whose first id was therefore taken for one."""
        return self.named and len(self.names) == 1 and any(map(str.isdigit, self.names[0]))

    def to_bytes(self) -> bytes:
        columns = []
        # Only the values that occur are written, so nothing is left of a row that was taken out.
        for codes, levels in map(Column.coded, self.columns):
            codes = codes.astype(np.min_scalar_type(len(levels)).newbyteorder("<"))
            columns.append([codes.dtype.str, codes.tobytes(), cells.texts(levels)])
        about = {"names": self.names, "origin": self.origin, "named": self.named, "holds": self.holds}
        return msgspec.msgpack.encode({"version": FORMAT_VERSION, **about, "columns": columns})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Table":
        stored = msgspec.msgpack.decode(data)
        if stored["version"] > FORMAT_VERSION:
            raise InputError("The dataset was stored by a later release of cogdx. Upgrade, or upload the file again.")
        columns = tuple(Column(np.frombuffer(codes, dtype), levels) for dtype, codes, levels in stored["columns"])
        return cls(tuple(stored["names"]), columns, stored["origin"], stored["named"], stored["holds"])

    @classmethod
    def from_sample(cls, sample: Sample) -> "Table":
        """The table of `export.sample_columns`, with the ids in a column `id`."""
        (labels, scores), levels = sample_columns(sample), [None, *range(TOP_SCORE + 1)]
        named = [("id", Column(labels.pop("person")))]
        named += [
            (name, Column.of(column.tolist()) if column.dtype.hasobject else Column(column + 1, levels))
            for name, column in scores
        ]
        named += [(name, Column(column)) for name, column in labels.items()]
        names, columns = zip(*named, strict=True)
        if "item" in labels:
            return cls(names, columns, {"format": "json"})
        return cls(
            names, columns, {"format": "json", "id": "id"}, holds="answers" if sample.q_matrix.options else "scores"
        )
