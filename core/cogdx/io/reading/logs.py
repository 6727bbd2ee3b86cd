"""A table as events: each row under its own attempt and time, where it has columns for them."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogdx.common.errors import InputError, blame
from cogdx.common.types import Bools, Floats, Ints, Json
from cogdx.io.reading import cells, marking, names, roles, side_by_side, times
from cogdx.io.reading.attempts import KEEP_ALL
from cogdx.io.reading.events import FIRST_ATTEMPT, Events, default_attempts
from cogdx.io.reading.names import ItemNames
from cogdx.io.reading.reader import Reader
from cogdx.io.reading.responses import long_scores
from cogdx.io.reading.table import Column, Table
from cogdx.model.answers import Answers
from cogdx.model.data import QMatrix, Sample

_ATTEMPT_COLUMNS = ("attempt", "attemptid", "attemptnumber", "attemptno", "occasion", "sitting")
_SURE_TIME_COLUMNS = ("answeredat", "timestamp")
_TIME_COLUMNS = (
    *_SURE_TIME_COLUMNS, "submitted", "submittedat", "completed", "completedat", "completiontime", "enddate", "endtime",
    "datetime", "eventtime", "createdat", "date", "time", "startedon", "started", "startdate", "starttime",
)  # fmt: skip
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( [AaPp][Mm])?")
_SECONDS_SINCE_1970 = 1e9, 1e10
"""The numbers that are taken for times, as are a thousand times these. They start in 2001."""


@dataclass(frozen=True)
class Dating:
    """What a request says of attempts and times. A value stands in for its column."""

    attempt: str | None
    at: float | None
    time_column: str | None
    zone: tzinfo
    """That of times with no offset."""


def read_log(table: Table, q_matrix: QMatrix, read: Json, known: ItemNames, dating: Dating) -> tuple[Events, Sample]:
    """The table's events, and the account of its reading. A row with no time has NaN."""
    with blame("responses"):
        reader = _LogReader(side_by_side.stacked(table, read, known), read, dating)
        sample = reader.for_scoring(q_matrix, known, exact_json=True)
        events = reader.events(sample)
    return events, replace(sample, reading=reader.summary(sample.responses), warnings=reader.all_warnings())


class _LogReader(Reader):
    def __init__(self, table: Table, read: Json, dating: Dating) -> None:
        # Attempts are not occasions to the reader, since they need have no order in common.
        super().__init__(table, {name: value for name, value in read.items() if name != "occasion"}, None)
        self.dating = dating
        self.named = {"occasion": read.get("occasion"), "time_column": dating.time_column}

    def recognise(self, known: ItemNames) -> None:
        """Also find the columns of attempts and times. Under them a person may have an item twice."""
        super().recognise(known)
        self.known, layout, titles = known, self.layout, self.table.names
        taken = {*layout.id_columns, layout.item_column, *layout.score_columns}
        free = {names.fold(name): j for j, name in enumerate(titles) if j not in taken and known.position(name) < 0}
        free = {} if self.table.holds else free
        self.attempt_column = self.time_column = None
        if self.dating.attempt is None:
            # In a platform's export, `read.repeats` chooses among the attempts.
            is_chosen = "repeats" in self.read and layout.name not in ("wide", "long")
            usual = [free[name] for name in _ATTEMPT_COLUMNS if name in free and not is_chosen]
            self.attempt_column = self._column("occasion", "read.occasion", usual)
        if self.attempt_column is not None and self.read.get("repeats", "last") != "last":
            fault = f"Column {titles[self.attempt_column]!r} names attempts, in each of which the last answer counts."
            remedy = "Set `read.repeats` to `last`, or give the request one `attempt`, under which to keep one row."
            raise InputError(f"{fault} {remedy}", "read.repeats")
        if self.dating.at is None:
            usual = [free[name] for name in _TIME_COLUMNS if name in free and self._holds_times(free[name])]
            self.time_column = self._column("time_column", "time_column", usual or self._times_of_answers(free))
        is_log = self.time_column is not None and layout.item_column is not None
        if self.attempt_column is not None or (is_log and not self.read.keys() & {"repeats", "complete"}):
            self.read = self.read | {"repeats": KEEP_ALL}

    def _column(self, setting: str, field: str, usual: list[int]) -> int | None:
        if (title := self.named[setting]) is None:
            return next(iter(usual), None)
        if (position := names.match([title], self.table.names)[0]) is None:
            fault = f"`{field}` names the column {cells.quote(title)}, which the responses lack."
            raise InputError(f"{fault} Choose one of {names.listed(self.table.names, 20)}.", field)
        return position

    def _times_of_answers(self, free: dict[str, int]) -> list[int]:
        """A long table's one column, of any name, whose times differ within a person, as a birthday would not."""
        if self.layout.item_column is None or not self.layout.id_columns:
            return []
        columns, dated = self.table.columns, [j for j in free.values() if self._holds_times(j, with_numbers=False)]
        found = [j for j in dated if roles.varies(columns[j].coded()[0], columns[self.layout.id_columns[0]].coded()[0])]
        return found if len(found) == 1 else []

    def _holds_times(self, position: int, with_numbers: bool = True) -> bool:
        """A column such as `time` or `completed` may hold durations, or yes and no."""
        column = self.table.columns[position].take(self.layout.usable())
        is_plain = names.fold(self.table.names[position]) in _SURE_TIME_COLUMNS
        first = column.take(slice(20))
        is_counted = with_numbers and bool(_in_seconds(first.map(cells.number, float)).any())
        return is_plain or is_counted or times.holds_dates(first)

    def warn_of_unused_times(self) -> None:
        """Not yet: which columns are unused is known only in `events`, which gives its own warning."""

    def events(self, sample: Sample) -> Events:
        attempts, layout = self.attempts, self.layout
        if layout.item_column is None:
            items, answers = sample.responses.items, sample.responses.answers
            blank, choices = self._wide_cells(answers, self.positions)
        else:
            items, (columns, scores, _) = self.items.names, long_scores(attempts, self.items, self.rules)
            answers = Answers.from_triples(np.arange(len(scores)), columns, scores, (len(scores), len(items)))
            cell = attempts.column(layout.score_columns[0]).take(scores >= 0)
            blank, choices = _raw(cell, answers.items, self.rules)
        moments = self._times()
        events = Events(attempts.ids_of(), self._attempts(moments), moments, items, answers, blank, choices)
        if len(attempts.ids) < len(attempts.table) and self.read.get("repeats") == KEEP_ALL:
            attempts.refuse_anonymous(np.flatnonzero(np.bincount(attempts.persons)[attempts.persons] > 1), "id")
        unused = [j for j in range(len(self.table.names)) if j not in attempts.used and self._holds_times(j)]
        if unused and self.time_column is None and self.dating.at is None:
            titles = names.listed([self.table.names[j] for j in unused])
            remedy = "To date answers by such a column, name it in `time_column`."
            self.warnings.append(f"The times in {titles} were not used, so the answers are dated now. {remedy}")
        return events

    def _wide_cells(self, answers: Answers, positions: list[int | None]) -> tuple[Bools, NDArray[Any]]:
        """For each entry, whether it is a blank, and its raw choice."""
        blank, choices = np.zeros(len(answers.items), bool), np.broadcast_to(np.array(None), len(answers.items))
        marked = [(j, rule) for j, rule in zip(positions, self.rules, strict=True) if rule.key or rule.blank == "wrong"]
        if not marked:
            return blank, choices
        rows, order, choices = answers.rows(), answers.items.argsort(kind="stable"), choices.copy()
        in_order = answers.items[order]
        for position, rule in marked:
            if position is not None:
                item = self.known.position(rule.item)
                places = order[slice(*in_order.searchsorted([item, item + 1]))]
                column = self.attempts.column(position).take(rows[places])
                blank[places], choices[places] = _raw(column, np.zeros(len(places), int), [rule])
        return blank, choices

    def _attempts(self, moments: Floats) -> list[str]:
        if self.attempt_column is None:
            if self.dating.attempt is None and self.read.get("repeats") == KEEP_ALL:
                return default_attempts(moments, self.dating.zone)
            return [self.dating.attempt or FIRST_ATTEMPT] * len(moments)
        column = self.attempts.column(self.attempt_column)
        self.attempts.refuse(column.map(cells.is_blank, bool), self.attempt_column, "an attempt", "occasion")
        # pandas writes 2 as 2.0 in a column that once had a gap.
        return column.map(lambda cell: re.sub(r"^(\d+)\.0$", r"\1", cells.name(cell)), object).tolist()

    def _times(self) -> Floats:
        if self.time_column is None:
            return np.full(len(self.attempts.table), np.nan if self.dating.at is None else self.dating.at)
        column, title = self.attempts.column(self.time_column), self.table.names[self.time_column]
        if names.fold(title) == "date" and (position := self.table.find("time")) is not None:
            clocks = self.attempts.table.columns[position].texts()
            if all(map(_CLOCK.fullmatch, set(clocks))):
                column = Column.of([f"{day} {clock}" for day, clock in zip(column.texts(), clocks, strict=True)])
                self.attempts.used.add(position)
        return _moments(column, title, self.dating.zone)


def _raw(column: Column, items: Ints, rules: list[marking.Rule]) -> tuple[Bools, NDArray[Any]]:
    """For cells that have a score, and their items: whether each is a blank, and its text if a key marked it."""
    codes, levels = column.coded()
    pairs, places = np.unique(items * np.int64(len(levels)) + codes, return_inverse=True)
    found = [rules[pair // len(levels)].raw(levels[pair % len(levels)]) for pair in pairs.tolist()]
    blank, choices = np.array(found, object).reshape(-1, 2).T
    return blank.astype(bool)[places], choices[places]


def _moments(column: Column, title: str, zone: tzinfo) -> Floats:
    """Seconds since 1970, from dates that can be read in only one way, or from seconds or milliseconds since then."""
    remedy = "Write them as 2026-03-02T09:30:00Z, or name another column in `time_column`, or give one `answered_at`."
    if column.map(cells.is_blank, bool).any():
        raise InputError(f"Some rows have no time in column {title!r}. {remedy}", "time_column")
    example = cells.text(column.cell(0))
    try:
        first, *others = times.orders(column, title, UTC if example.endswith((" UTC", " GMT")) else zone)
    except InputError:
        first, others = np.zeros(1), []
    if cells.number(example) is not None:
        first = _in_seconds(first)
    if not (first > 0).all():
        fault = f"Column {title!r} does not hold times since 1970 that are all written alike. Its first is"
        raise InputError(f"{fault} {cells.quote(example)}. {remedy}", "time_column")
    if any((other != first).any() for other in others):
        raise InputError(f"In column {title!r}, either the day or the month may come first. {remedy}", "time_column")
    return first


def _in_seconds(numbers: Floats) -> Floats:
    """Seconds or milliseconds since 1970 as seconds, and any other number as 0."""
    least, most = _SECONDS_SINCE_1970
    seconds = np.where(numbers >= most, numbers / 1000, numbers)
    return np.where((seconds >= least) & (seconds < most), seconds, 0)
