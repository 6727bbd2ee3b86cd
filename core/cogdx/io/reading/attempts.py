"""Which rows of a table are used, and a count of those that are not."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from cogdx.common import limits
from cogdx.common.errors import InputError, LimitError
from cogdx.common.types import Bools, Floats, Ints, Json
from cogdx.io.reading import cells, names, times
from cogdx.io.reading.layouts import Layout
from cogdx.io.reading.table import Codes, Column


class Attempts:
    """The rows that are still in use, each with its person's id."""

    def __init__(self, layout: Layout, read: Json, id_column: int | None) -> None:
        self.layout, self.read, self.id_column = layout, read, id_column
        table = layout.table
        self.rows: Ints | None = None
        """Positions in the table, or None while all are in use."""
        self.ids = _row_names(len(table)) if id_column is None else table.columns[id_column].texts()
        if id_column is not None and table.origin.get("escaped"):
            self.ids = list(map(cells.unescaped, self.ids))
        self.dropped: dict[str, int] = {}
        self.used: set[int | None] = {id_column}
        """The columns that were read."""
        tidy = id_column is None or all(self.ids)
        if id_column is not None and not (tidy and table.names[id_column] not in self.ids):
            self._drop_nameless(table.names[id_column])
        for reason, rows in layout.unusable.items():
            self.drop(rows if self.rows is None else rows[self.rows], reason)
        if id_column is not None:
            if not tidy:
                self._refuse_nameless(table.names[id_column])
            names.check(self.ids, "id")
        if "seconds" in read:
            self._keep_within(*read["seconds"])

    def column(self, position: int) -> Column:
        self.used.add(position)
        column = self.layout.table.columns[position]
        return column if self.rows is None else column.take(self.rows)

    def drop(self, unwanted: Bools, reason: str) -> None:
        if count := int(np.count_nonzero(unwanted)):
            self.dropped[reason] = self.dropped.get(reason, 0) + count
            kept = np.flatnonzero(~unwanted)
            self.rows = kept if self.rows is None else self.rows[kept]
            self.ids = list(map(self.ids.__getitem__, kept.tolist()))
        if not self.ids:
            counts = ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in self.dropped.items())
            raise InputError(f"No persons are left after dropping rows ({counts}). Check the file and `read`.")

    def _drop_nameless(self, title: str) -> None:
        """Empty rows, and the header where it is repeated because files were joined."""
        table = self.layout.table
        ids = np.array(self.ids, object)
        empty, header = np.flatnonzero(ids == ""), np.flatnonzero(ids == title)
        for column in table.columns:
            empty = empty[column.take(empty).map(cells.is_blank, bool)]
        for name, column in list(zip(table.names, table.columns, strict=True))[:2]:
            header = header[column.take(header).map(cells.text, object) == name]
        self.drop(np.isin(np.arange(len(ids)), empty), "empty")
        self.drop(np.isin(np.arange(len(ids)) if self.rows is None else self.rows, header), "summary")

    def _refuse_nameless(self, title: str) -> None:
        if not all(self.ids):
            row = self.ids.index("")
            place = f"after {cells.quote(self.ids[row - 1])}" if row else "at the top"
            raise InputError(
                f"The row {place} has no id in column {title!r}. Fill it in, or name another column in `read.id`."
            )

    def _keep_within(self, least: float | None, most: float | None) -> None:
        position = self.layout.time_column(self.read)
        title = self.layout.table.names[position]
        column = self.column(position)
        taken = times.seconds(column, title, self.decimal_comma)
        blank = column.map(cells.is_blank, bool)
        self._refuse(np.isnan(taken) & ~blank, position, "a time: write seconds, 0:14:05, or 14 mins 5 secs", "seconds")
        if self.layout.long:
            self.check_constant(taken, "time", "seconds")
        self.drop(blank, "no_time")
        taken = taken[~blank]
        short = taken < (least or 0)
        self.drop(short, "too_short")
        if most is not None:
            self.drop(taken[~short] > most, "too_long")

    @property
    def decimal_comma(self) -> bool:
        return self.layout.table.origin.get("delimiter") == ";"

    def _refuse(self, faulty: Bools, position: int, wanted: str, setting: str) -> None:
        if faulty.any():
            row = int(np.argmax(faulty))
            raise InputError(
                f"Person {cells.quote(self.ids[row])} has {cells.quote(self.column(position).cell(row))} in column "
                f"{self.layout.table.names[position]!r}, which is not {wanted}. Correct it, or remove the row.",
                f"read.{setting}",
            )

    def check_constant(self, values: Floats | Ints, what: str, setting: str) -> None:
        """In a long file, what belongs to a person must be the same in all their rows."""
        persons = Codes().encode(self.ids)
        first = values[np.unique(persons, return_index=True)[1]][persons]
        differs = (values != first) & ~(np.isnan(values) & np.isnan(first))
        if differs.any():
            person = cells.quote(self.ids[int(np.argmax(differs))])
            raise InputError(f"Person {person} has more than one {what}. Give the same in each row.", f"read.{setting}")

    def weights(self) -> Floats | None:
        position = self.layout.column(self.read, "weight")
        if position is None:
            return None
        column = self.column(position)
        if column.is_numeric:
            weights = column.values.astype(float)
        else:
            codes, levels = column.coded()
            weights = np.array(cells.amounts(levels, self.read["weight"], self.decimal_comma))[codes]
        # Within this range, sums of squares neither overflow nor vanish.
        usable = (weights == 0) | ((weights >= 1e-100) & (weights <= 1e100))
        self._refuse(~usable, position, "a weight: 0, or a number from 1e-100 to 1e100", "weight")
        return weights

    def groups(self) -> tuple[Ints | None, tuple[str, ...]]:
        position = self.layout.column(self.read, "group")
        if position is None:
            return None, ()
        codes, levels = self.column(position).coded()
        labels = [cells.text(level) for level in levels]
        self._refuse(np.array([cells.is_blank(label) for label in labels])[codes], position, "a group", "group")
        # `Female` and `female` are one group, as are 1 and 1.0, under the first spelling.
        spelling = {_group_code(label): label for label in reversed(labels)}
        groups = sorted(spelling.values())
        if len(groups) > limits.GROUPS:
            raise LimitError(
                f"Column {self.read['group']!r} has {len(groups):,} groups, and the limit is {limits.GROUPS}. "
                "Merge some.",
                "read.group",
            )
        names.check(groups, "group")
        return np.array([groups.index(spelling[_group_code(label)]) for label in labels])[codes], tuple(groups)

    def repeats(self, keys: Ints, merit: Callable[[], Ints]) -> Bools:
        """The rows that lose to another of the same key, under `read.repeats`. Of equal bests, the first is kept."""
        rule = self.read["repeats"]
        shared = np.flatnonzero(np.bincount(keys)[keys] > 1)
        position = self.layout.order_column(self.read)
        title = "" if position is None else self.layout.table.names[position]
        readings = [shared] if position is None else times.orders(self.column(position).take(shared), title)
        merits = merit()[shared] if rule == "best" else np.zeros(len(shared))
        choices = []
        for moments in readings:
            sign = -1 if rule == "last" else 1
            order = shared[np.lexsort((sign * shared, sign * moments, -merits, keys[shared]))]
            losers = np.zeros(len(keys), bool)
            losers[order[1:][keys[order[1:]] == keys[order[:-1]]]] = True
            choices.append(losers)
        if any((losers != choices[0]).any() for losers in choices):
            raise InputError(
                f"The dates in column {title!r} may have the day or the month first, and that decides which attempt "
                "is kept. Write them as 2026-03-02 09:00.",
                "read.order",
            )
        return choices[0]


def _group_code(label: str) -> str:
    folded = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return re.sub(r"(?<=\d)[.,]0$|\.$", "", folded)


def _row_names(count: int) -> list[str]:
    return list(_few_row_names(count)) if count <= 20_000 else names.numbered("row", count)


@lru_cache(maxsize=4)
def _few_row_names(count: int) -> list[str]:
    """Kept, because writing them takes longer than reading a small array."""
    return names.numbered("row", count)
