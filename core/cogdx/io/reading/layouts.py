"""What a table's rows and columns are: one row a person, one an answer, or a platform's export."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.types import Bools, Json
from cogdx.io.reading import cells, names
from cogdx.io.reading.scoring import NOT_GIVEN
from cogdx.io.reading.table import Column, Table

_SCORE_COLUMNS = ("resp", "response", "score", "answer", "correct", "value", "mark", "points", "choice")
_TIME_COLUMNS = ("seconds", "duration(inseconds)", "duration", "timetaken", "time")
_ORDER_COLUMNS = ("attempt", "startdate", "startedon", "started", "submitted", "timestamp", "date")
_SUMMARY = re.compile(
    r"(overall|group|class|grand|item)?"
    r"(totals?|sum|summe|gesamt|mean|mittelwert|moyenne|median|average|avg|sd|stdev|count|pvalue|%correct):?"
)
_MOODLE_QUESTION = re.compile(r"[^\W\d]{1,8}\.?\s*(\d+)\s*/\s*(\d+(?:[.,]\d+)?)")
_MOODLE_GRADE = re.compile(r"[^\d/]+/\s*\d+(?:[.,]\d+)?")
_MOODLE_UNFINISHED = ("not started", "in progress", "overdue", "never submitted", "abandoned")
_CANVAS_QUESTION = re.compile(r"(\d+)\s*:")


@dataclass
class Layout:
    name: str
    table: Table
    """With a platform's extra header rows gone, and its questions under their item names."""
    ids: tuple[str, ...] = ()
    """The platform's own id columns, folded, the best first."""
    marks: dict[int, float] = field(default_factory=dict)
    """Full marks, by column."""
    blank: str | None = None
    """What the platform makes of a skipped question."""
    unusable: dict[str, Bools] = field(default_factory=dict)
    """Rows that are not finished attempts, by the reason."""
    long: tuple[int, int] | None = None
    """The item and score columns of a table that has a row for each answer."""
    order: int | None = None
    """The platform's own column that orders attempts, for when its name is in another language."""

    def column(self, read: Json, setting: str) -> int | None:
        return names.column(self.table.names, read[setting], setting) if setting in read else None

    def id_column(self, read: Json, items: set[int | None]) -> int | None:
        table = self.table
        if "id" in table.origin and read.get("id") not in table.names[1:]:
            return 0
        if "id" in read:
            return self.column(read, "id")
        titles = ["?" if j in items else name for j, name in enumerate(table.names)]
        found = names.find(titles, names.ID_COLUMNS)
        if found is not None:
            return found
        for name in self.ids:
            found = names.find(titles, [name])
            if found is not None and all(table.columns[found].take(self.usable()).texts()):
                return found
        # R and pandas write the ids first, under no name.
        if "index" in table.origin or titles[0] in names.NAMELESS:
            return 0
        # With no header, words can only be ids, unless there is a key.
        if table.named or "key" in read:
            return None
        return 0 if all(map(_is_word, table.columns[0].take(slice(20)).cells())) else None

    def time_column(self, read: Json) -> int:
        found = self.column(read, "time") if "time" in read else names.find(self.table.names, _TIME_COLUMNS)
        if found is None:
            raise InputError(
                "`read.seconds` needs each attempt's time, and no column was found for it. Name one in `read.time`.",
                "read.seconds",
            )
        return found

    def order_column(self, read: Json) -> int | None:
        found = self.column(read, "order") if "order" in read else names.find(self.table.names, _ORDER_COLUMNS)
        return self.order if found is None else found

    def usable(self) -> Bools:
        usable = np.ones(len(self.table), bool)
        for rows in self.unusable.values():
            usable &= ~rows
        return usable


def _is_word(cell: object) -> bool:
    return cells.number(cell) is None and not cells.is_blank(cell)


def recognise(table: Table, read: Json) -> tuple[Layout, int]:
    """The layout, and how many rows of totals and notes were cut from the table's foot."""
    table, cut = without_foot(table)
    if not len(table):
        raise InputError("There are no persons. Give a row for each, below the names of the items.")
    for layout_of in (_long, _qualtrics, _moodle, _canvas) if table.named and not table.holds else ():
        if layout := layout_of(table, read):
            return layout, cut
    return Layout("wide", table), cut


def without_foot(table: Table) -> tuple[Table, int]:
    """A file's table, less the empty rows, totals and notes at its foot; and how many were totals or notes."""
    if "header_row" not in table.origin or not len(table):
        return table, 0
    end, cut = len(table), 0
    if not any(table.row(-1)):
        end = max(len(np.trim_zeros(_filled(column), "b")) for column in table.columns)
    for row in range(end - 1, max(end - 20, 0), -1):
        label, *rest = texts = table.row(row)
        if any(texts) and not (_is_summary(texts, table) or (not any(rest) and _is_note(label, table, row))):
            break
        end, cut = row, cut + any(texts)
    return (table, 0) if end == len(table) else (table.take(slice(end)), cut)


def _filled(column: Column) -> Bools:
    return column.map(lambda cell: bool(cells.text(cell)), bool)


def _is_summary(row: list[str], table: Table) -> bool:
    """A row that starts with a label such as Total. `average` may also be a group, and `sum` an item with steps."""
    position, label = next((position, cell) for position, cell in enumerate(row) if cell)
    return bool(
        _SUMMARY.fullmatch(names.fold(label))
        and any(cells.number(cell.rstrip("%")) not in (None, 0, 1) for cell in row)
        and table.columns[position].texts().count(label) == 1
    )


def _is_note(label: str, table: Table, row: int) -> bool:
    """Whether a lone cell is a remark, and not the id of a person with no answers."""
    ids = table.columns[0].take(slice(min(row, 200))).texts()
    ids = ids[: max(1, len(ids) - 5)]
    if any(mark in label and not any(mark in id for id in ids) for mark in ":#*`"):
        return True
    # Where the ids are names, one may well be a few words longer than the rest.
    words = max(len(id.split()) for id in ids)
    return len(label.split()) > (2 if words <= 1 else words + 3)


def _where(table: Table, folded: tuple[str, ...], test: Callable[[str], bool]) -> Bools:
    """The rows whose cell in the named column passes the test. None do if there is no such column."""
    position = names.find(table.names, folded)
    if position is None:
        return np.zeros(len(table), bool)
    return table.columns[position].map(lambda cell: test(cells.text(cell).lower()), bool)


def _long(table: Table, read: Json) -> Layout | None:
    layout = Layout("long", table)
    item = layout.column(read, "item") if "item" in read else names.find(table.names, names.ITEM_COLUMNS)
    if item is None and "score" not in read:
        return None
    wanted = ("answer", "choice", *_SCORE_COLUMNS) if "key" in read else sorted(_SCORE_COLUMNS, key=_says_choice)
    score = layout.column(read, "score") if "score" in read else names.find(table.names, wanted)
    if item is not None and score is not None:
        return replace(layout, long=(item, score))
    if "item" in read or "score" in read:
        raise InputError("A long file needs a column of items and one of scores. Name both: `read.item`, `read.score`.")
    return None


def _says_choice(name: str) -> bool:
    return name in ("response", "answer", "choice")


def _qualtrics(table: Table, _: Json) -> Layout | None:
    first = [cells.text(table.columns[0].cell(row)) for row in range(min(2, len(table)))]
    extra = next((row + 1 for row, cell in enumerate(first) if cell.startswith('{"ImportId"')), 0)
    if not extra:
        position = names.find(table.names, ["responseid"])
        if position is None or names.find(table.names, ["finished"]) is None:
            return None
        extra = int(names.fold(cells.text(table.columns[position].cell(0))) == "responseid")
    table = table.take(slice(extra, None))
    trials = ("1", "2", "8", "9", "17", "survey preview", "survey test", "spam", "offline survey preview")
    unusable = {
        "preview": _where(table, ("status",), trials.__contains__),
        "unfinished": _where(table, ("finished",), lambda cell: cells.number(cell) == 0),
    }
    return Layout("qualtrics", table, ("responseid",), unusable=unusable)


def _moodle(table: Table, _: Json) -> Layout | None:
    if "/" not in "".join(table.names):
        return None
    questions = {j: found for j, name in enumerate(table.names) if (found := _MOODLE_QUESTION.fullmatch(name))}
    grade = next((j for j, name in enumerate(table.names) if _MOODLE_GRADE.fullmatch(name)), None)
    if not questions or (grade is None and names.find(table.names, ("state", "status")) is None):
        return None
    # In any language, an average has at most its label and the quiz's feedback beside the marks, and an unfinished
    # attempt has no grade.
    about = [column for j, column in enumerate(table.columns) if j != grade and j not in questions]
    summary = np.zeros(len(table), bool)
    for column in about if len(about) < 3 else ():
        summary |= column.map(lambda cell: cells.text(cell).lower() in ("overall average", "group average"), bool)
    if len(about) >= 3:
        summary = np.sum([_filled(column) for column in about], axis=0) <= (2 if len(about) > 5 else 1)
    unfinished = _where(table, ("state", "status"), _MOODLE_UNFINISHED.__contains__)
    unusable = {
        "summary": summary,
        "unfinished": unfinished if grade is None else unfinished | table.columns[grade].map(cells.is_blank, bool),
    }
    columns = list(table.columns)
    for j in questions:
        codes, levels = columns[j].coded()
        columns[j] = Column(codes, [NOT_GIVEN if _awaits_marking(level) else level for level in levels])
    titles = tuple(f"Q{questions[j][1]}" if j in questions else name for j, name in enumerate(table.names))
    marks = {j: float(found[2].replace(",", ".")) for j, found in questions.items()}
    addresses = [name for name, cell in zip(titles, table.row(0), strict=True) if "@" in cell]
    ids = ("idnumber", "username", "emailaddress", *map(names.fold, addresses))
    return Layout("moodle", replace(table, names=titles, columns=tuple(columns)), ids, marks, "wrong", unusable)


def _awaits_marking(cell: object) -> bool:
    return cells.text(cell).lower() in ("requires grading", "not yet graded")


def _canvas(table: Table, _: Json) -> Layout | None:
    if ":" not in "".join(table.names):
        return None
    titles, columns, marks = list(table.names), list(table.columns), {}
    for j, name in enumerate(table.names[:-1]):
        # pandas tells repeated headers apart as 1.0, 1.0.1 and so on.
        points = cells.number(re.sub(r"^(\d+\.\d+)\.\d+$", r"\1", table.names[j + 1]))
        if (question := _CANVAS_QUESTION.match(name)) and points is not None:
            titles[j : j + 2], marks[j + 1] = (f"{question[1]} (answer)", question[1]), points
    if not marks:
        return None
    # Canvas gives a skipped question 0 points, and one that was not drawn from its group none. So a blank is a skip
    # only in an edited file, whose counts still include it.
    blank = {j: columns[j].map(cells.is_blank, bool) for j in marks}
    counts = [j for j, title in enumerate(titles) if names.fold(title) in ("ncorrect", "nincorrect")]
    given = sum(columns[j].map(lambda cell: cells.number(cell) or 0, float) for j in counts)
    all_marked = given <= len(marks) - sum(blank.values())
    for j in marks:
        codes, levels = columns[j].coded()
        codes = np.where(blank[j] & all_marked, len(levels), codes.astype(np.int32))
        columns[j] = Column(codes, [*levels, NOT_GIVEN])
    table = replace(table, names=tuple(titles), columns=tuple(columns))
    unusable = {"unfinished": _where(table, ("submitted",), cells.is_blank)}
    # The latest attempt is listed first, and its number or its time stands just before the questions.
    order = min(marks) - 2
    return Layout("canvas", table, ("sisid",), marks, "wrong", unusable, order=order if order > 1 else None)
