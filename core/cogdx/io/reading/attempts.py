"""Which rows of a table are used, and a count of those that are not."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from cogdx.common.errors import InputError, blame
from cogdx.common.limits import GROUPS
from cogdx.common.types import Bools, Floats, Ints, Json
from cogdx.io.reading import cells, names, other_rows, roles, size_limits, times
from cogdx.io.reading.layouts import Layout
from cogdx.io.reading.table import Column, encode

_BLANK_IDS = {"", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "None", ".", "-"}  # Na and Nan are names.
_NOBODY = re.compile(r"\W+|-9+|(?!Nan?$)(?i:n\W?a\W?|nan|null|none|missing|unknown|anon(ym\w*)?|guest)")
_TIME_COLUMNS = ("seconds", "duration(inseconds)", "duration", "timetaken", "elapsedtime", "time")
_ORDER_COLUMNS = ("attempt", "startdate", "startedon", "started", "submitted", "timestamp", "date", "orderid")


class Attempts:
    """The rows that are still in use, each with its person's id. `items` are the columns of a wide table's items."""

    def __init__(self, layout: Layout, read: Json, items: Sequence[int]) -> None:
        self.layout, self.read, table = layout, read, layout.table
        self.id_column = id_column = next(iter(layout.id_columns), None)
        if id_column is not None and layout.item_column is not None:
            size_limits.check_sample(len(table.columns[id_column].coded()[1]) - size_limits.OTHER_ROWS, 0)
        self.table = table  # less the rows that were dropped
        self.ids = names.numbered("row", len(table)) if id_column is None else table.columns[id_column].texts()
        if id_column is not None and table.origin.get("escaped"):
            self.ids = list(map(cells.unescaped, self.ids))
        self.dropped: dict[str, int] = {}
        self.used = {id_column}  # the columns that were read
        self.decimal_comma = table.origin.get("delimiter") == ";"
        # Programs write the JSON form, so each of its rows is a person's. In any JSON, any text is an id.
        kept = np.ones(len(table), bool)
        for reason, rows in [*(() if table.holds else self._other_rows(items)), *layout.unusable.items()]:
            self.drop(rows[kept], reason)
            kept &= ~rows
        if id_column is not None:
            self._refuse_nameless(table.names[id_column], {""} if table.origin["format"] == "json" else _BLANK_IDS)
            names.check(self.ids, "id")
        if "seconds" in read:
            self._keep_within(*read["seconds"])

    def column(self, position: int) -> Column:
        self.used.add(position)
        return self.table.columns[position]

    def drop(self, unwanted: Bools, reason: str) -> None:
        if count := int(np.count_nonzero(unwanted)):
            self.dropped[reason] = self.dropped.get(reason, 0) + count
            self.table, self.ids = self.table.take(~unwanted), list(compress(self.ids, (~unwanted).tolist()))
        if not self.ids:
            counts = ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in self.dropped.items())
            raise InputError(f"No persons are left after dropping rows ({counts}). Check the file and `read`.")

    def _other_rows(self, items: Sequence[int]) -> list[tuple[str, Bools]]:
        """Empty rows; labelled ones; and the header, where it is repeated because files were joined."""
        table, ids = self.table, None if self.id_column is None else self.ids
        empty, summary = np.zeros((2, len(table)), bool)
        summary[other_rows.labelled(table, ids, items)] = True
        title = table.names[self.id_column or 0]
        if ids and (summary.any() or title in ids or not all(ids)):
            held = np.array(ids, object)
            summary |= np.isin(held, [id for id in held[summary] if id])
            empty = held == ""
            for column in table.columns:
                empty[empty] = column.take(empty).map(cells.is_blank, bool)
            summary |= (held == title) & (table.columns[-1].map(cells.text, object) == table.names[-1])
        return [("empty", empty), ("summary", summary)]

    def _refuse_nameless(self, title: str, blanks: set[str]) -> None:
        if not blanks.isdisjoint(self.ids):
            row = next(row for row, id in enumerate(self.ids) if id in blanks)
            place = f"after {cells.quote(self.ids[row - 1])}" if row else "at the top"
            fault = f"The row {place} has no id in column {title!r}, only {self.ids[row]!r}."
            raise InputError(f"{fault} Fill it in, remove the row, or name another column in `read.id`.")

    def _keep_within(self, least: float | None, most: float | None) -> None:
        position = self.layout.column(self.read, "time", _TIME_COLUMNS)
        if position is None:
            raise InputError("`read.seconds` needs a column of time taken. Name it in `read.time`.", "read.seconds")
        column = self.column(position)
        taken = times.seconds(column, self.table.names[position], self.decimal_comma)
        blank = column.map(cells.is_blank, bool)
        self._refuse(np.isnan(taken) & ~blank, position, "a time: write seconds, 0:14:05, or 14 mins 5 secs", "seconds")
        self._check_constant(taken, "time", "seconds")
        short = taken < (least or 0)
        self.drop(blank, "no_time")
        self.drop(short[~blank], "too_short")
        self.drop(taken[~blank & ~short] > (np.inf if most is None else most), "too_long")

    def _refuse(self, faulty: Bools, position: int, wanted: str, setting: str) -> None:
        if faulty.any():
            row = int(np.argmax(faulty))
            cell, title = cells.quote(self.column(position).cell(row)), self.table.names[position]
            fault = f"Person {cells.quote(self.ids[row])} has {cell} in column {title!r}, which is not {wanted}."
            raise InputError(f"{fault} Correct it, or remove the row.", f"read.{setting}")

    def _check_constant(self, values: Floats | Ints, what: str, setting: str) -> None:
        """In a long file, what belongs to a person must be the same in all their rows."""
        if self.layout.item_column is None:
            return
        persons = encode(self.ids)[0]
        first = values[np.unique(persons, return_index=True)[1]][persons]
        differs = (values != first) & ~(np.isnan(values) & np.isnan(first))
        if differs.any():
            person = cells.quote(self.ids[int(np.argmax(differs))])
            raise InputError(f"Person {person} has more than one {what}. Give the same in each row.", f"read.{setting}")

    def amounts(self, setting: str) -> Floats | None:
        """The weights, or the frequencies."""
        position = self.layout.column(self.read, setting)
        if position is None:
            return None
        codes, levels = self.column(position).coded()
        is_parsed = self.table.columns[position].is_numeric
        values = np.array(levels if is_parsed else cells.amounts(levels, self.read[setting], self.decimal_comma), float)
        # Within this range, sums of squares neither overflow nor vanish.
        usable, wanted = (values == 0) | (values >= 1e-100) & (values <= 1e100), "0, or a number from 1e-100 to 1e100"
        if setting == "frequency":
            usable, wanted = usable & (values == np.rint(values)), "a whole number from 0 up"
        self._refuse(~usable[codes], position, f"a {setting}: {wanted}", setting)
        self._check_constant(values[codes], setting, setting)
        return values[codes]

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
        with blame("read.group"):
            size_limits.check(len(groups), GROUPS, f"groups in column {self.read['group']!r}", "Merge some.")
        names.check(groups, "group")
        members = np.array([groups.index(spelling[_group_code(label)]) for label in labels])[codes]
        self._check_constant(members, "group", "group")
        return members, tuple(groups)

    def drop_repeats(self, keys: Ints, merit: Callable[[], Ints], items: Column | None = None) -> Bools:
        """Keep one row of each key, under `read.repeats`, and say which were kept. Of equal bests, it is the first."""
        rule, shared = self.read.get("repeats"), np.flatnonzero(np.bincount(keys)[keys] > 1)
        if rule is None:
            item = f" for item {cells.quote(items.cell(shared[0]))}" if items else ""
            fault = f"Person {cells.quote(self.ids[shared[0]])} has more than one row{item}."
            remedy = "Set `read.repeats` to `first`, `last` or `best`. For different persons, set `read.id` instead."
            raise InputError(f"{fault} {remedy}", "read.repeats")
        if nobody := next(filter(_NOBODY.fullmatch, {self.ids[row] for row in shared}), None):
            fault = f"Several rows have the id {nobody!r}, which names nobody, so they may be different persons'."
            raise InputError(f"{fault} Give each person an id, or remove the rows.", "read.repeats")
        position = self.layout.column(self.read, "order", _ORDER_COLUMNS)
        position = self._date_column(shared, keys[shared]) if position is None else position
        title = "" if position is None else self.table.names[position]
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
            fault = f"Which attempt is kept depends on whether the day or the month comes first in column {title!r}."
            raise InputError(f"{fault} Write the dates as 2026-03-02 09:00.", "read.order")
        self.drop(choices[0], "repeated")
        return ~choices[0]

    def _date_column(self, shared: Ints, keys: Ints) -> int | None:
        """The first column, of any name, that holds dates which differ between the rows of one key."""
        for position in range(len(self.table.names)):
            codes, levels = self.table.columns[position].take(shared).coded()
            dates = (times.DATE.match(cells.text(level)) for level in levels if not cells.is_blank(level))
            if any(map(cells.is_word, levels)) and all(dates) and roles.varies(codes, keys):
                return position
        return None


def _group_code(label: str) -> str:
    folded = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return re.sub(r"(?<=\d)[.,]0$|\.$", "", folded)
