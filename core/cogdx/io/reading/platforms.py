"""The exports of survey and learning platforms. `PLATFORMS` has an entry for each."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cogdx.common.types import Bools
from cogdx.io.reading import cells, names, size_limits
from cogdx.io.reading.marking import Unmarked
from cogdx.io.reading.table import Column, Table

_MOODLE_QUESTION = re.compile(r"([^\W\d]{1,8}[.:]?)\s*(\d[\w.]*)(\s*)/\s*(\d+(?:[.,]\d+)?)")
_MOODLE_GRADE = re.compile(r".+/\s*\d+(?:[.,]\d+)?")
_MOODLE_UNFINISHED = "not started|in progress|overdue|submitted|abandoned"
_CANVAS_QUESTION = re.compile(r"(\d+)\s*:")
_GOOGLE_POINTS = re.compile(r"(.+) \[[^\[\]]+\]")
_MICROSOFT_POINTS = re.compile(r"[^\W\d][\w ]{0,30}?(?: [-\u2013:]|:) (.+)")
# A numeric status is a sum of flags: 1 preview, 2 test, 4 imported, 8 spam, 16 offline and 32 employee experience.
_QUALTRICS_TRIALS = "preview|test|spam|vorschau|previa|aperçu|anteprima|^(1|2|8|9|12|17|24|33|34|40|49|56)$"


class Question(NamedTuple):
    position: int  # of the column that it replaces
    name: str
    marks: Column
    full_marks: float | None = None


class Export(NamedTuple):
    table: Table
    questions: Sequence[Question] = ()
    unusable: Mapping[str, Bools] = {}  # rows that are not finished attempts, by the reason
    full_marks: Mapping[str, float | None] = {}  # by item, where there is a row for each answer
    warnings: Sequence[str] = ()


def _where(table: Table, titles: tuple[str, ...], pattern: str) -> Bools:
    """The rows whose cell in the first of these columns matches. None do if there is no such column."""
    position = table.find(*titles)
    if position is None:
        return np.zeros(len(table), bool)
    return table.columns[position].map(lambda cell: bool(re.search(pattern, cells.text(cell).lower())), bool)


def _unnumbered(table: Table) -> list[str]:
    return [name.rstrip("0123456789") for name in table.folded]


def _numbers(column: Column) -> Any:
    return column.map(cells.number, float)


def _qualtrics(table: Table) -> Export | None:
    if table.names[0] == "V1" and names.find(labels := table.row(0), ["responseid"]) == 0:
        # The legacy export numbers its own columns, and names them in the second row.
        pairs = zip(table.names, labels, strict=True)
        table = replace(table, names=tuple(label if re.fullmatch(r"V\d+", name) else name for name, label in pairs))
    first = table.columns[0].take(slice(2)).texts()
    extra = next((row + 1 for row, cell in enumerate(first) if cell[2:].startswith("ImportId")), 0)
    if not extra:
        position = table.find("responseid")
        if position is None or table.find("finished") is None:
            return None
        extra = int(names.fold(table.row(0)[position]) == "responseid")
    table = table.take(slice(extra, None))
    trials = _where(table, ("status",), _QUALTRICS_TRIALS) | _where(table, ("distributionchannel",), "^(preview|test)$")
    finished = table.find("finished")
    unfinished = np.zeros_like(trials) if finished is None else _numbers(table.columns[finished]) == 0
    return Export(table, unusable={"preview": trials, "unfinished": unfinished})


def _moodle(table: Table) -> Export | None:
    found = {j: match for j, name in enumerate(table.names) if (match := _MOODLE_QUESTION.fullmatch(name))}
    if not found:
        return None
    # A named grade item, `Part 1/1.00`, looks like a question, `Q. 1 /1.00`, but has no space before its slash.
    kinds = Counter(match[1] for match in reversed(found.values()) for _ in range(1 + len(found) * bool(match[3])))
    found = {j: match for j, match in found.items() if match[1] == kinds.most_common(1)[0][0]}
    grades = [j for j, name in enumerate(table.names) if j not in found and _MOODLE_GRADE.fullmatch(name)]
    if not grades and table.find("state", "status") is None:
        return None
    # In any language, a finished attempt has a grade, or else a question with words for "Requires grading".
    ungraded = np.isnan(_numbers(table.columns[grades[0]])) if grades else np.zeros(len(table), bool)
    worded = {j: table.columns[j].map(cells.is_word, bool) & (ungraded | (not grades)) for j in found}
    unfinished = _where(table, ("state", "status"), _MOODLE_UNFINISHED) | ungraded & ~np.any([*worded.values()], axis=0)
    # An average has at most its label and the quiz's feedback beside the marks.
    about = [j for j in range(len(table.names)) if j not in grades and j not in found]
    filled = np.sum([table.columns[j].map(cells.text, bool) for j in about], axis=0)
    unusable = {"summary": filled <= (2 if len(about) > 5 else 1)} if len(about) > 2 else {}
    questions = [
        Question(j, f"Q{match[2]}", table.columns[j].where(worded[j], Unmarked.MISSING), cells.number(match[4]))
        for j, match in found.items()
    ]
    return Export(table, questions, unusable | {"unfinished": unfinished})


def _canvas(table: Table) -> Export | None:
    """A question's answers are followed by its points, headed by full marks. pandas renames a second 1.0 to 1.0.1."""
    found = [
        Question(j, match[1], table.columns[j], cells.number(".".join(table.names[j].split(".")[:2])))
        for j, name in enumerate(table.names[:-1], 1)
        if (match := _CANVAS_QUESTION.match(name))
    ]
    if not (found := [question for question in found if question.full_marks is not None]):
        return None
    points = np.array([_numbers(question.marks) for question in found])
    # A question that was not drawn from its group has no points, and a skipped one has 0. So a blank is a skip only in
    # an edited file, whose counts of right and wrong answers, which follow the questions, still include it.
    absent = np.array([question.marks.map(cells.is_blank, bool) for question in found])
    after = table.find("ncorrect") or found[-1].position + 1
    right, wrong, *_ = *map(_numbers, table.columns[after : after + 2]), np.nan, np.nan
    missing = absent & ~(right + wrong > (~absent).sum(axis=0))
    # An essay has 0 points until it is graded, and is counted as right whatever it gets.
    surplus = np.where(right + wrong == (~missing).sum(axis=0), right - (points > 0).sum(axis=0), 0)
    zeros, free = points == 0, np.array([[not question.full_marks] for question in found])
    # A zero that is counted as wrong for one person shows that the question is no essay.
    may_be_essay = ~(zeros & (surplus <= 0)).any(axis=1, keepdims=True)
    suspects = np.where(zeros.sum(axis=0) == surplus, zeros, zeros & may_be_essay) & (surplus > 0)
    suspects |= zeros & (suspects.sum(axis=0) < surplus)
    is_certain = suspects.sum(axis=0) == surplus
    ungraded, undecided = suspects & is_certain & ~free, suspects & ~is_certain
    questions = [
        question._replace(marks=question.marks.where(none, Unmarked.MISSING).where(unsure, Unmarked.UNDECIDED))
        for question, none, unsure in zip(found, missing | ungraded, undecided, strict=True)
    ]
    warning = f"{ungraded.sum():,} zeros may be ungraded, and are missing. If all is graded, delete column `n correct`."
    unusable = {"unfinished": _where(table, ("submitted",), "^-?$")}
    return Export(table, questions, unusable, warnings=[warning] if ungraded.any() else [])


def _by_name(table: Table, slots: Sequence[tuple[int, Column, Column, Column | None]]) -> list[Question]:
    """Each slot is a position and columns of names, marks and full marks. Persons may get their own questions there."""
    questions: dict[tuple[str, int], Question] = {}
    for position, titles, marks, full in slots:
        codes, levels = titles.coded()
        size_limits.check_table(len(table), len(questions) + len(levels), cells=size_limits.OBJECT_CELLS)
        for code, name in enumerate(map(cells.name, levels)):
            rows, key = np.flatnonzero(codes == code), (name, 0)
            if key in questions and (questions[key].marks.values[rows] != Unmarked.MISSING).any():
                key = (name, position)  # Two questions of one text stay apart.
            unseen = Column(np.full(len(table), Unmarked.MISSING, object))
            new = Question(position, name, unseen, full and cells.number(full.cell(rows[0])))
            questions.setdefault(key, new).marks.values[rows] = marks.take(rows).cells()
    return [question for question in questions.values() if question.name]


def _canvas_new_quizzes(table: Table) -> Export | None:
    titles, slots = _unnumbered(table), []
    for j, title in enumerate(titles):
        following = titles[j + 1 : j + 2] + titles[j + 3 : j + 5]
        if title == "itemid" and following == ["itemtype", "earnedpoints", "status"]:
            ids, _, answers, points, status = table.columns[j : j + 5]
            answered = ~answers.map(cells.is_blank, bool)
            waiting = answered & (points.map(cells.is_blank, bool) | (status.map(cells.code, object) != "graded"))
            slots.append((j + 3, ids, points.where(waiting, Unmarked.MISSING), None))
    unusable = {"unfinished": _where(table, ("submitted",), "^-?$")} if slots else {}
    return Export(table, _by_name(table, slots), unusable) if slots else None


def _blackboard(table: Table) -> Export | None:
    """A download has six columns for each question, or those six once and a row for each answer."""
    titles, slots = _unnumbered(table), []
    for j, title in enumerate(titles):
        if title == "question" and titles[j + 1 : j + 5] == ["answer", "possiblepoints", "autoscore", "manualscore"]:
            texts, _, full, auto, manual = table.columns[j : j + 5]
            marks = np.where(np.isnan(_numbers(manual)), _numbers(auto), _numbers(manual))
            slots.append((j + 3, texts, Column(marks).where(np.isnan(marks), Unmarked.MISSING), full))
    if len(slots) != 1 or not names.is_long(table.names):
        return Export(table, _by_name(table, slots)) if slots else None
    j, texts, marks, full = slots[0]
    table = replace(table, columns=(*table.columns[:j], marks, *table.columns[j + 1 :]))
    return Export(table, full_marks=dict(zip(texts.texts(), full.map(cells.number, object), strict=True)))


def _forms(table: Table, pattern: re.Pattern[str]) -> list[Question]:
    """In any language, a form has a question's points and feedback under its text with a word added."""
    texts = {name.casefold(): name for name in table.names}
    beside: dict[str, list[int]] = {}
    for j, title in enumerate(table.names):
        if (match := pattern.fullmatch(title)) and (text := texts.get(match[1].casefold())):
            beside.setdefault(text, []).append(j)
    numbers = {j: sum(cell[-1:].isdigit() for cell in table.columns[j].texts()) for js in beside.values() for j in js}
    points = {text: max(positions, key=numbers.__getitem__) for text, positions in beside.items()}
    return [Question(j, text, table.columns[j]) for text, j in points.items()]


def _google_forms(table: Table) -> Export | None:
    """A mark is written `1.00 / 2`, or `-- / 2` until it is graded."""
    questions = []
    for question in _forms(table, _GOOGLE_POINTS):
        codes, levels = question.marks.coded()
        parts = [cells.text(level).partition("/") for level in levels]
        if full := [number for _, _, part in parts if (number := cells.number(part)) is not None]:
            marks = [Unmarked.MISSING if cells.is_blank(mark) else mark for mark, _, _ in parts]
            questions.append(question._replace(marks=Column(codes, marks), full_marks=max(full)))
    return Export(table, questions) if questions else None


def _microsoft_forms(table: Table) -> Export | None:
    """An export starts with the row's number, two times, the email address and the name."""
    questions = _forms(table, _MICROSOFT_POINTS) if table.folded[0] == "id" else []
    return Export(table, questions) if questions and questions[0].position > 5 else None


class Platform(NamedTuple):
    read: Callable[[Table], Export | None]  # gives None for a table that is not this platform's
    ids: tuple[str, ...]  # its columns of ids, folded, the best first; @ stands for any column of email addresses
    blank: str | None = None  # what it makes of a skipped question


PLATFORMS = {
    "qualtrics": Platform(_qualtrics, ("responseid",)),
    "moodle": Platform(_moodle, ("idnumber", "username", "emailaddress", "@"), "wrong"),
    "canvas": Platform(_canvas, ("id", "sisid"), "wrong"),
    "canvas_new_quizzes": Platform(_canvas_new_quizzes, ("id", "sisid"), "wrong"),
    "blackboard": Platform(_blackboard, ("username",), "wrong"),
    "google_forms": Platform(_google_forms, ("username", "@")),
    "microsoft_forms": Platform(_microsoft_forms, ("@", "id")),
}
