"""Which column holds the persons, and which the scores, where more than one could. Several mean that it is unclear."""

import re
from collections.abc import Sequence

import numpy as np

from cogdx.common.types import Ints
from cogdx.io.reading import cells, names
from cogdx.io.reading.table import Column, Table

_ANSWERS = ("answer", "choice", "resp", "response", "value")
_PERSON = re.compile(r"(student|person|learner|pupil|candidate|matric\w*)(number|no|nr|code)|username|email(address)?")
MARK = re.compile(
    r"(item|question|auto|is|earned|raw)?(score[ds]?|correct(ness)?|right|marks?|points?|pts|credit|grade|outcome"
    r"|result|punkte?|richtig|puntos|pontos|punti|punten)(earned|awarded)?"
)


def varies(values: Ints, keys: Ints) -> bool:
    """Whether two rows of one key differ in value."""
    one_of_each = np.zeros(int(keys.max()) + 1, values.dtype)
    one_of_each[keys] = values
    return bool((one_of_each[keys] != values).any())


def id_columns(table: Table, free: dict[str, int], is_long: bool) -> list[int]:
    """Among the `free` columns, by their folded names. A name such as `student_id` comes before a bare `id`."""
    found = [free[name] for name in names.ID_COLUMNS if name in free]
    if is_long and set(found) <= {free.get("id")}:
        found += [free[name] for name in names.LAST_RESORT_IDS if name in free][:1]
    if len(found) < 2:
        return found
    found = [j for j in found if table.columns[j].map(cells.is_blank, bool).mean() < 0.5] or found[:1]
    codes = {j: table.columns[j].coded()[0] for j in found}
    sizes = {j: int(codes[j].max()) + 1 for j in found}
    if is_long:
        # Persons recur in a long file, so what never does is the row's number.
        found = [j for j in found if sizes[j] < len(table)] or found
    explicit = [j for j in found if re.search(".id$", table.folded[j])]
    # A column `student` may hold names, or yes and no. It is a rival only to a bare `id`, and only with several values.
    bare = [j for j in found if j == free.get("id") or (not explicit and (sizes[j] > 2 or sizes[found[0]] <= 4))]
    first, *rivals = explicit + bare or found
    return [first, *(j for j in rivals if sizes[j] != sizes[first] or varies(codes[j], codes[first]))]


def rivals_of_row_number(table: Table, id: int, free: dict[str, int], item: int | None) -> list[int]:
    """Where a bare `id` never repeats, the columns in which a person seems to have several rows."""
    others = {name: j for name, j in free.items() if j != id and not MARK.fullmatch(name) and name not in _ANSWERS}
    rivals = [j for name, j in others.items() if item is not None or _PERSON.fullmatch(name)]
    if not rivals or len(table.columns[id].coded()[1]) < len(table):
        return []

    def holds_persons(column: Column) -> bool:
        codes, levels = column.coded()
        filled = ~column.map(cells.is_blank, bool)
        distinct = len(np.unique(codes[filled]))
        if item is None:
            return max(2, filled.sum() / 4) < distinct < filled.sum()
        # A person has several items, and each about once.
        pairs = np.unique(table.columns[item].coded()[0] * np.int64(len(levels)) + codes)
        return 1 < distinct <= len(table) / 2 and len(pairs) > 0.8 * len(table)

    return [j for j in rivals if holds_persons(table.columns[j])]


def mark_of(table: Table, answer: int, free: Sequence[int]) -> int | None:
    """A column named after a wide table's `answer`, such as `Q1_r`, that is 1 for one answer and 0 for the rest."""
    stem = table.folded[answer]
    for j in [j for j in free if stem in table.folded[j]]:
        if not re.fullmatch(r"{0}\D.*|.*\D{0}".format(re.escape(stem)), table.folded[j]):
            continue
        given, marks = (table.columns[each].map(cells.number, float) for each in (answer, j))
        right, wrong = (set(given[(marks == mark) & (given >= 0)]) for mark in (1, 0))
        if len(right) == 1 < len(wrong) and right.isdisjoint(wrong) and np.nanmax(marks) == 1:
            return j
    return None


def score_columns(table: Table, free: dict[str, int], keys: Sequence[int], has_key: bool) -> list[int]:
    """In a long table, whose columns of items and persons are `keys`. A mark comes before the answer that earned it."""
    answers = [free[name] for name in _ANSWERS if name in free]
    marks = [j for name, j in free.items() if MARK.fullmatch(name) or name == "resp"]
    if has_key or not (marks or answers) or (len(marks) == 1 and set(answers) <= set(marks)):
        return (answers + marks)[:1]
    groups = [table.columns[j].coded()[0] for j in keys]
    codes = {j: np.nan_to_num(table.columns[j].map(cells.number, np.float32), nan=-1) for j in free.values()}
    numeric = [j for j in free.values() if table.columns[j].map(cells.is_word, bool).mean() < 0.5]
    binary = [j for j in numeric if codes[j].max() <= 1]
    # An item's full marks or right choice is the same for everybody, and a person's total is the same on every item.
    varied = [j for j in numeric if all(varies(codes[j], each) for each in groups)]
    found = [j for j in marks if j in varied]
    if not found and (found := [j for j in marks if j in binary]):
        found += [j for j in answers if j in varied and j in binary]  # `correct` may hold the key of true or false.
    if not found:
        found = [j for j in dict.fromkeys(marks + answers) if j in numeric] or (marks + answers)[:1]
        if found[0] not in binary or found[0] not in marks:
            # A column of 0 and 1 that follows from the item and the answer is the mark, under a name of its own.
            pairs = groups[0] + table.columns[found[0]].coded()[0] * np.int64(len(table))
            given = np.unique(pairs, return_inverse=True)[1]
            found += [j for j in binary if j in varied and j not in found and not varies(codes[j], given)]
    return [found[0], *(j for j in found[1:] if (codes[j] != codes[found[0]]).any())]
