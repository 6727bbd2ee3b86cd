"""From cells to scores: the key, missing codes, the lowest score, blanks and partial marks."""

import math
from collections.abc import Iterable, Sequence
from enum import Enum
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from cogdx.common.errors import InputError
from cogdx.common.limits import TOP_SCORE
from cogdx.common.types import Ints, Json
from cogdx.io.reading import cells, names
from cogdx.io.reading.table import Column, encode, look_up
from cogdx.model.answers import MISSING
from cogdx.model.data import Options, QMatrix

MISSING_REMEDY = "If it stands for a missing answer, list it in `read.missing`."
_CELL_SETTINGS = ("key", "missing", "lowest_score", "blank", "full_marks", "partial_marks", "retired")
"""The settings that say how a test's cells are scored. The others describe one file, and are not kept with a model."""
ANY_OTHER = "*"
"""The option that stands for every choice that is not listed."""
_BLOCK_CELLS = 2**17
_SKIPPED = -99  # Qualtrics's code for a skipped question, which under a key would pass for a wrong choice
_ROUNDING = 0.0051  # Platforms print marks to two decimals.


class Unmarked(Enum):
    """A cell that a platform's layout puts in place of a mark."""

    MISSING = ""  # not shown, or not graded yet; unlike a blank, it is never wrong
    UNDECIDED = "0"  # either wrong or not graded yet

    def __str__(self) -> str:
        return self.value


def scoring_settings(read: Json | None, q_matrix: QMatrix | None = None) -> Json:
    """The part of a fit's `read` with which later responses are scored. Pass the Q-matrix if the key may be partial."""
    settings = {name: value for name, value in (read or {}).items() if name in _CELL_SETTINGS}
    if settings.get("key") and q_matrix:
        settings["key"] = dict(zip(q_matrix.items, names.by_item(settings["key"], list(q_matrix.items)), strict=True))
    return settings


def with_options(read: Json, q_matrix: QMatrix) -> Json:
    """`read` with the Q-matrix's options, and with their keys, so that those columns are taken for choices."""
    if not q_matrix.options or "options" in read:
        return read
    items, given = list(q_matrix.items), read.get("key")
    key = dict(given or dict.fromkeys(items))
    for item, entry in zip(items, names.by_item(given, items), strict=True):
        if entry is None and item in q_matrix.options:
            key[item] = list(q_matrix.options[item].right)
    return read | {"key": key, "options": q_matrix.options}


class Unscorable(Exception):
    """Why a cell has no score, and the setting that would give it one."""


class Rule(msgspec.Struct, gc=False):
    """How one item's cells are scored. A bank has one for each item, so the garbage collector is spared them."""

    item: str
    key: frozenset[str | float] | None = None
    missing: frozenset[str | float] = frozenset()
    lowest: int = 0
    blank: str | None = None
    marks: float | None = None  # full marks, if the cells are marks
    steps: int | None = None  # the declared top score, counted from 0
    partial: str | None = None
    marks_unstated: bool = False  # whether the cells are a platform's points, out of a number that it does not state
    met_unavailable: bool = False  # whether a cell was #N/A, which may be a missing answer or a failed lookup
    options: Options | None = None  # with them, the score is the position of the choice

    @property
    def is_plain(self) -> bool:
        """Whether a cell that holds a score is that score, and a blank is missing."""
        return not (
            self.key
            or self.options
            or self.missing
            or self.lowest
            or self.marks
            or self.blank == "wrong"
            or self.marks_unstated
        )

    def score(self, cell: Any) -> int:
        if cell is Unmarked.MISSING:
            return MISSING
        if cell is Unmarked.UNDECIDED:
            raise Unscorable(
                "Canvas's counts say that some of this person's zeros are ungraded, but not which. Finish grading and "
                "export again; or delete the column `n correct`, to take every zero for a wrong answer."
            )
        if (
            self.options
            and self.key
            and (position := _positions(self.options.labels).get(cells.choice(cell))) is not None
        ):
            return position
        if self.key and cells.choice(cell) in self.key:
            return 1
        code = cells.code(cell)
        if code in self.missing:
            return MISSING
        if cells.is_error(cell):
            if not cells.is_blank(cell):
                raise Unscorable(f"That is a spreadsheet's error. Correct its formula. {MISSING_REMEDY}")
            self.met_unavailable = True
        if self.options:
            return self._of_unlisted(cell, self.options.labels)
        if self.is_blank(cell):
            if self.key and self.blank is None:
                raise Unscorable("Set `read.blank` to `wrong` or `missing`, to say what a skipped question is.")
            return 0 if self.blank == "wrong" else MISSING
        if self.key:
            return 0
        if isinstance(code, str):
            raise Unscorable(f"That is not a number. If it is a choice, give `read.key`. {MISSING_REMEDY}")
        return self._of_score(code) if self.marks is None else self._of_mark(code, self.marks)

    def is_blank(self, cell: Any) -> bool:
        """Whether the cell stands for a skipped question."""
        if self.options and cells.choice(cell) in _positions(self.options.labels):
            return False
        if self.key:
            return cells.choice(cell) not in self.key and (cells.is_blank(cell) or cells.code(cell) == _SKIPPED)
        return cells.is_blank(cell)

    def raw(self, cell: Any) -> tuple[bool, str | None]:
        """What is kept of a cell beside its score: whether it is a blank, and its text if the key marks it."""
        is_blank = self.is_blank(cell)
        return is_blank, cells.text(cell) if self.key and not is_blank else None

    def _of_unlisted(self, cell: Any, labels: tuple[str, ...]) -> int:
        is_blank = self.is_blank(cell)
        if is_blank and self.blank != "wrong":
            return MISSING
        if not self.key:
            raise Unscorable("The item has options, so send the choice as an answer, and not as a score.")
        if ANY_OTHER in labels:
            return labels.index(ANY_OTHER)
        other = f"Give the item an option `{ANY_OTHER}` in the Q-matrix, which takes all else"
        if is_blank:
            raise Unscorable(f"That is none of its options. {other}, or set `read.blank` to `missing`.")
        raise Unscorable(f"Its options are {names.listed(labels, 10)}. {other}, or add this one. {MISSING_REMEDY}")

    def _of_score(self, value: float) -> int:
        if not value.is_integer():
            raise Unscorable("A score is a whole number. If these are marks, give `read.full_marks`.")
        if value < self.lowest:
            raise Unscorable(f"Scores start at {self.lowest}, or at `read.lowest_score`. {MISSING_REMEDY}")
        if value > self.lowest + TOP_SCORE:
            raise Unscorable(f"The limit on a score is {self.lowest + TOP_SCORE}. {MISSING_REMEDY}")
        return int(value) - self.lowest

    def _of_mark(self, mark: float, full: float) -> int:
        if full <= 0:
            raise Unscorable("The question carries no marks. Take it out of the Q-matrix.")
        if abs(mark) > full + _ROUNDING:
            raise Unscorable(f"Full marks are {full:g}. Correct it, or `read.full_marks`. {MISSING_REMEDY}")
        steps = self.steps or 1
        # A penalty for a wrong choice is still a wrong answer.
        position = min(max(mark, 0) / full, 1) * steps
        if _on_step(mark, full, steps) or self.partial == "nearest":
            return math.floor(position + 0.5)
        if self.partial is None:
            raise Unscorable(
                f"That is a partial mark out of {full:g}, and falls between the item's scores of 0 to {steps}. Give "
                "the item a `read.top_score` that fits, or set `read.partial_marks` to `down`, `nearest` or `up`."
            )
        return math.floor(position) if self.partial == "down" else math.ceil(position)

    def find_steps(self, levels: Iterable[Any]) -> None:
        """Undeclared marks take equal steps, if they are all of 0, 1/m, ..., 1 of full marks."""
        if self.key or not (self.marks or self.marks_unstated):
            return
        seen = {code for code in set(map(cells.code, levels)) - self.missing if isinstance(code, float) and code > 0}
        if self.marks is None and self.steps in (None, 1) and len(seen) == 1 and min(seen).is_integer():
            self.marks = min(seen)
        if self.marks and not (self.steps or self.partial):
            partial = [mark for mark in seen if not _on_step(mark, self.marks, 1)]
            steps = len(partial) + 1
            fits = steps <= TOP_SCORE and all(_on_step(mark, self.marks, steps) for mark in partial)
            self.steps = steps if fits else 1


@lru_cache(maxsize=1024)
def _positions(labels: tuple[str, ...]) -> dict[str | float, int]:
    return {cells.choice(label): position for position, label in enumerate(labels)}


def _on_step(mark: float, full: float, steps: int) -> bool:
    step = full / steps
    return mark <= 0 or abs(mark - round(mark / step) * step) <= min(_ROUNDING, step / 4)


def right_choices(key: Any) -> frozenset[str | float]:
    """From an item's entry in `read.key`, as `cells.choice` compares them."""
    return frozenset(map(cells.choice, key if isinstance(key, list) else [key]))


def rules_for(items: Sequence[str], steps: Sequence[int | None], read: Json, holds: str | None) -> list[Rule]:
    if holds == "answers" and not read.get("key"):
        raise InputError("Raw `answers` need an answer key. Give `read.key`, or send `scores`.", "read.key")
    missing = frozenset(map(cells.code, read.get("missing", ())))
    partial, retired = read.get("partial_marks"), read.get("retired", ())
    settings = (names.by_item(read.get(name), items) for name in ("key", "lowest_score", "full_marks"))
    rules = []
    for item, top, key, lowest, marks in zip(items, steps, *settings, strict=True):
        # An assessment's retired item is not put to anybody, so nobody has skipped it.
        blank = "missing" if item in retired else read.get("blank")
        if options := read.get("options", {}).get(item):
            right = right_choices(list(options.right))
            if key is not None and right_choices(key) != right:
                fault = (
                    f"By the Q-matrix, the right option of item {cells.quote(item)} is {names.listed(options.right)}"
                )
                raise InputError(f"{fault}, and `read.key` differs. Correct it, or the Q-matrix's `key`.", "read.key")
            marked_by = None if holds == "scores" else right
            rules.append(Rule(item, marked_by, missing, blank=blank, steps=len(options.labels) - 1, options=options))
        elif key is None:
            rules.append(Rule(item, None, missing, lowest or 0, blank, marks, top, partial))
        elif holds == "scores":
            # Already marked, so the codes that were used among the choices mean nothing here.
            rules.append(Rule(item, blank=blank, steps=top))
        else:
            rules.append(Rule(item, right_choices(key), missing, blank=blank, steps=top or 1))
    return rules


def score_column(column: Column, rule: Rule, persons: Column, items: Column | None = None) -> NDArray[np.int8]:
    """Each distinct cell is scored once. Steps that are found from the marks are left in the rule."""
    codes, levels = column.coded()
    rule.find_steps(levels)
    scores = np.empty(len(levels), np.int8)
    for code, level in enumerate(levels):
        try:
            scores[code] = rule.score(level)
        except Unscorable as error:
            row = int(np.argmax(codes == code))
            who, item = cells.quote(persons.cell(row)), cells.quote(items.cell(row) if items else rule.item)
            what = "no answer" if cells.is_blank(level) else cells.quote(level)
            field = "read.blank" if rule.key and (cells.is_blank(level) or not cells.is_error(level)) else None
            raise InputError(f"Person {who} has {what} on item {item}. {error}", field) from None
    return look_up(scores, codes)


def score_rows(column: Column, items: Ints, rules: Sequence[Rule], persons: Column) -> NDArray[np.int8]:
    """The score in each row of a long table. Items whose cells are read alike are scored together."""
    column, named = Column(*column.coded()), Column(items, [rule.item for rule in rules])
    ways = [
        rule.item
        if rule.marks or rule.marks_unstated
        else (rule.key, rule.lowest, rule.blank, rule.options and rule.options.labels)
        for rule in rules
    ]
    way_of, distinct = encode(ways)
    runs: list[Any] = [slice(None)]
    if len(distinct) > 1:
        by_row = way_of[items]
        runs = [rows for rows in np.split(by_row.argsort(kind="stable"), np.bincount(by_row).cumsum()) if len(rows)]
    scores = np.empty(len(items), np.int8)
    for rows in runs:
        rule, part = rules[items[rows][0]], column.take(rows)
        scores[rows] = score_column(part, rule, persons.take(rows), named.take(rows))
        if rule.met_unavailable:
            rule.met_unavailable = False
            for j in np.unique(items[rows][part.map(cells.is_error, bool) & part.map(cells.is_blank, bool)]):
                rules[j].met_unavailable = True
    return scores


def score_columns(columns: Sequence[Column | None], rules: Sequence[Rule], persons: Column) -> NDArray[np.int8]:
    """(persons, items). An item with no column is missing."""
    by_item = np.full((len(rules), len(persons.values)), MISSING, np.int8)
    pairs = list(zip(columns, rules, strict=True))
    # Numbers that are already scores are copied, many columns at once. Any others are left for their rules.
    plain = [j for j, (column, rule) in enumerate(pairs) if column and column.is_numeric and rule.is_plain]
    copied, step = set(), _BLOCK_CELLS // len(persons.values) + 1
    for chosen in (plain[start : start + step] for start in range(0, len(plain), step)):
        if (scores := _as_scores(np.array([columns[j].values for j in chosen]))) is not None:  # type: ignore[union-attr]
            by_item[chosen] = scores
            copied.update(chosen)
    for j, (column, rule) in enumerate(pairs):
        if column and j not in copied:
            by_item[j] = score_column(column, rule, persons)
    return np.ascontiguousarray(by_item.T)


def _as_scores(numbers: NDArray[Any]) -> NDArray[np.int8] | None:
    """The numbers as scores, with MISSING for NaN. None if any of them is no score."""
    if numbers.dtype.kind != "f":
        return numbers.astype(np.int8) if numbers.min() >= 0 and numbers.max() <= TOP_SCORE else None
    with np.errstate(invalid="ignore"):
        scores, is_blank = numbers.astype(np.int8), np.isnan(numbers)
    if not ((scores == numbers) & (scores >= 0) & (scores <= TOP_SCORE) | is_blank).all():
        return None
    return scores * ~is_blank + is_blank * np.int8(MISSING)  # `np.where` takes ten times as long.
