"""Which rows of a table are used, and a count of those that are not."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.types import Bools, Floats, Ints, Json
from cogdx.io.reading import cells, names, occasions, other_rows, roles, size_limits, times
from cogdx.io.reading.layouts import Layout
from cogdx.io.reading.table import Column, encode

KEEP_ALL = "all"
"""A rule for `repeats` under which each row is a sitting of its own. A log has it, and no request can give it."""

_BLANK_IDS = {"", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "None", ".", "-"}  # Na and Nan are names.
_ANONYMOUS = re.compile(r"\W+|-9+|(?!Nan?$)(?i:n\W?a\W?|nan|null|none|missing|unknown|anon(ym\w*)?|guest)")
_TIME_COLUMNS = ("seconds", "duration(inseconds)", "duration", "timetaken", "elapsedtime", "time")
_ORDER_COLUMNS = ("attempt", "startdate", "startedon", "started", "submitted", "timestamp", "date", "orderid")


class Attempts:
    """The rows that are still in use. `persons` has each row's position among the distinct `ids`."""

    def __init__(self, layout: Layout, read: Json, items: Sequence[int]) -> None:
        """`items` are the columns of a wide table's items."""
        self.layout, self.read, table = layout, read, layout.table
        self.id_column = id_column = next(iter(layout.id_columns), None)
        self.table = table  # less the rows that were dropped
        self.persons, self.ids, written = _persons(layout)
        self.dropped: dict[str, int] = {}
        self.used = {id_column}  # the columns that were read
        self.decimal_comma = table.origin.get("delimiter") == ";"
        # Programs write the JSON form, so each of its rows is a person's. In any JSON, any text is an id.
        kept = np.ones(len(table), bool)
        for reason, rows in [*(() if table.holds else self._other_rows(items, written)), *layout.unusable.items()]:
            self.drop(rows[kept], reason)
            kept &= ~rows
        if id_column is not None:
            blanks = {""} if table.origin["format"] == "json" else _BLANK_IDS
            self._refuse_nameless(table.names[id_column], blanks & written)
            names.check(self.ids, "id")
        if "seconds" in read:
            self._keep_within(*read["seconds"])

    def column(self, position: int) -> Column:
        self.used.add(position)
        return self.table.columns[position]

    def id_of(self, row: int) -> str:
        return self.ids[self.persons[row]]

    def ids_of(self, rows: Ints | slice = slice(None)) -> list[str]:
        return Column(self.persons[rows], self.ids).cells()

    def drop(self, unwanted: Bools, reason: str) -> None:
        if count := int(np.count_nonzero(unwanted)):
            self.dropped[reason] = self.dropped.get(reason, 0) + count
            self.table = self.table.take(~unwanted)
            self.persons, self.ids = Column(self.persons[~unwanted], self.ids).coded()
        if not self.ids:
            counts = ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in self.dropped.items())
            raise InputError(f"No persons are left after dropping rows ({counts}). Check the file and `read`.")

    def _other_rows(self, items: Sequence[int], written: set[str]) -> list[tuple[str, Bools]]:
        """Empty rows; labelled ones; and the header, where it is repeated because files were joined."""
        table, ids = self.table, None if self.id_column is None else Column(self.persons, self.ids)
        empty, summary = np.zeros((2, len(table)), bool)
        summary[other_rows.labelled(table, ids, items)] = True
        title = table.names[self.id_column or 0]
        if ids and (summary.any() or title in written or "" in written):
            summary |= ids.map((set(self.ids_of(np.flatnonzero(summary))) - {""}).__contains__, bool)
            empty, titled = ids.map("".__eq__, bool), ids.map(title.__eq__, bool)
            for column in table.columns:
                empty[empty] = column.take(empty).map(cells.is_blank, bool)
            summary[titled] |= table.columns[-1].take(titled).map(cells.text, object) == table.names[-1]
        return [("empty", empty), ("summary", summary)]

    def _refuse_nameless(self, title: str, blanks: set[str]) -> None:
        if blanks and not blanks.isdisjoint(self.ids):
            row = int(Column(self.persons, self.ids).map(blanks.__contains__, bool).argmax())
            place = f"after {cells.quote(self.id_of(row - 1))}" if row else "at the top"
            fault = f"The row {place} has no id in column {title!r}, only {self.id_of(row)!r}."
            raise InputError(f"{fault} Fill it in, remove the row, or name another column in `read.id`.")

    def _keep_within(self, least: float | None, most: float | None) -> None:
        position = self.layout.column(self.read, "time", _TIME_COLUMNS)
        if position is None:
            raise InputError("`read.seconds` needs a column of time taken. Name it in `read.time`.", "read.seconds")
        column = self.column(position)
        taken = times.seconds(column, self.table.names[position], self.decimal_comma)
        blank = column.map(cells.is_blank, bool)
        self.refuse(np.isnan(taken) & ~blank, position, "a time: write seconds, 0:14:05, or 14 mins 5 secs", "seconds")
        if self.layout.item_column is not None:
            self.check_constant(taken, self.sittings()[0], "time", "seconds")
        short = taken < (least or 0)
        self.drop(blank, "no_time")
        self.drop(short[~blank], "too_short")
        self.drop(taken[~blank & ~short] > (np.inf if most is None else most), "too_long")

    def refuse(self, faulty: Bools, position: int, wanted: str, setting: str) -> None:
        """Raises InputError for the first `faulty` row, whose cell in this column is not what is `wanted`."""
        if faulty.any():
            row = int(np.argmax(faulty))
            cell, title = cells.quote(self.column(position).cell(row)), self.table.names[position]
            fault = f"Person {cells.quote(self.id_of(row))} has {cell} in column {title!r}, which is not {wanted}."
            raise InputError(f"{fault} Correct it, or remove the row.", f"read.{setting}")

    def check_constant(self, values: Floats | Ints, keys: Ints, what: str, setting: str) -> None:
        """What belongs to a person must be the same in all the rows of one key."""
        first = values[first_rows(keys)][keys]
        differs = (values != first) & ~(np.isnan(values) & np.isnan(first))
        if differs.any():
            person = cells.quote(self.id_of(int(differs.argmax())))
            raise InputError(f"Person {person} has more than one {what}. Give the same in each row.", f"read.{setting}")

    def occasions(self) -> tuple[Ints, tuple[str, ...]] | None:
        """Each row's occasion, and their names from first to last."""
        if (position := self.layout.column(self.read, "occasion")) is None:
            return None
        if self.id_column is None:
            raise InputError("`read.occasion` needs a column of ids. Name it in `read.id`.", "read.id")
        column, title = self.column(position), self.table.names[position]
        self.refuse(column.map(cells.is_blank, bool), position, "an occasion", "occasion")
        return occasions.in_order(column, title, self.read.get("occasions"), self.table.categories(position))

    def sittings(self) -> tuple[Ints, Ints]:
        """Each row's sitting, which is a person at an occasion, numbered as they are met; and each one's first row."""
        keys = np.arange(len(self.table)) if self.read.get("repeats") == KEEP_ALL else self.persons
        if found := self.occasions():
            keys = np.unique(keys * np.int64(len(found[1])) + found[0], return_inverse=True)[1]
        if keys.max() == len(keys) - 1:
            return np.arange(len(keys)), np.arange(len(keys))
        first = first_rows(keys)
        order = first.argsort()
        return order.argsort().astype(np.int32)[keys], first[order]

    def drop_repeats(
        self, keys: Ints, merit: Callable[[], Ints], items: Column | None = None, default: str | None = None
    ) -> Bools:
        """Keep one row of each key, under `read.repeats`, and say which were kept. Of equal bests, it is the first."""
        rule, shared = self.read.get("repeats", default), np.flatnonzero((np.bincount(keys) > 1)[keys])
        if rule is None:
            item = f" for item {cells.quote(items.cell(shared[0]))}" if items else ""
            when = " at one occasion" if "occasion" in self.read else ""
            fault = f"Person {cells.quote(self.id_of(shared[0]))} has more than one row{item}{when}."
            remedy = "Set `read.repeats` to `first`, `last` or `best`. For different persons, set `read.id` instead."
            growth = "" if when else " To follow change, name the column of sittings in `read.occasion`."
            raise InputError(f"{fault} {remedy}{growth}", "read.repeats")
        self.refuse_anonymous(shared, "repeats")
        keys, position = keys[shared], self.layout.column(self.read, "order", _ORDER_COLUMNS)
        position = self._date_column(shared, keys) if position is None else position
        title = "" if position is None else self.table.names[position]
        readings = [shared] if position is None else times.orders(self.column(position).take(shared), title)
        merits, sign = [merit()[shared]] if rule == "best" else [], 1 if rule == "last" else -1
        choices = [_greatest(keys, [*merits, sign * moments, sign * shared]) for moments in readings]
        if any((chosen != choices[0]).any() for chosen in choices):
            fault = f"Which attempt is kept depends on whether the day or the month comes first in column {title!r}."
            raise InputError(f"{fault} Write the dates as 2026-03-02 09:00.", "read.order")
        kept = np.ones(len(self.table), bool)
        kept[shared] = choices[0]
        self.drop(~kept, "repeated")
        return kept

    def refuse_anonymous(self, rows: Ints, setting: str) -> None:
        """Rows that are taken for one person's need an id that names somebody."""
        if nobody := next(filter(_ANONYMOUS.fullmatch, Column(self.persons[rows], self.ids).coded()[1]), None):
            fault = f"Several rows have the id {nobody!r}, which names nobody, so they may be different persons'."
            raise InputError(f"{fault} Give each person an id, or remove the rows.", f"read.{setting}")

    def _date_column(self, shared: Ints, keys: Ints) -> int | None:
        """The first column, of any name, that holds dates which differ between the rows of one key."""
        for position, column in enumerate(self.table.columns):
            if times.holds_dates(column.take(shared)) and roles.varies(column.take(shared).coded()[0], keys):
                return position
        return None

    def unused_times(self) -> str | None:
        """A column that was not read, though it dates the answers of one of the first persons differently."""
        rows = np.flatnonzero(self.persons < 1_000)
        for position in sorted(set(range(len(self.table.names))) - self.used):
            column, title = self.table.columns[position].take(rows), self.table.names[position]
            is_time = names.fold(title) in occasions.COLUMNS or times.holds_dates(column)
            if is_time and roles.varies(column.coded()[0], self.persons[rows]):
                return title
        return None


def _persons(layout: Layout) -> tuple[Ints, Sequence[str], set[str]]:
    """Each row's position among the distinct ids; those ids; and the set of those that the table has written."""
    if not layout.id_columns:
        return np.arange(len(layout.table)), names.numbered("row", len(layout.table)), set()
    codes, levels = layout.table.columns[layout.id_columns[0]].coded()
    if layout.item_column is not None:
        size_limits.check_persons(len(levels) - size_limits.OTHER_ROWS)
    ids = cells.texts(levels)
    if layout.table.origin.get("escaped"):
        ids = list(map(cells.unescaped, ids))
    if len(written := set(ids)) == len(ids):
        return codes, ids, written
    merged, distinct = encode(ids)
    return merged[codes], distinct, written


def first_rows(keys: Ints) -> Ints:
    """The first row of each key. Every key from 0 up must occur."""
    first = np.full(int(keys.max()) + 1, len(keys), np.int32)
    np.minimum.at(first, keys, np.arange(len(keys), dtype=np.int32))
    return first


def _greatest(keys: Ints, criteria: Sequence[Floats | Ints]) -> Bools:
    """The rows that are the greatest of their key by the first criterion, then by the next among equals, and so on."""
    chosen = np.ones(len(keys), bool)
    for criterion in criteria:
        values, best = np.where(chosen, criterion.astype(float), -np.inf), np.full(int(keys.max()) + 1, -np.inf)
        np.maximum.at(best, keys, values)
        chosen &= values == best[keys]
    return chosen
