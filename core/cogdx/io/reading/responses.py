"""Scored responses from the rows in use: one for each attempt in a wide table, or for each answer in a long one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.types import Bools, Floats, Ints
from cogdx.io.reading import absences, cells, names, other_rows, roles, size_limits
from cogdx.io.reading.attempts import Attempts
from cogdx.io.reading.characteristics import Characteristics
from cogdx.io.reading.marking import Rule, score_columns, score_rows
from cogdx.io.reading.table import Column, Table, look_up
from cogdx.model.answers import MISSING, Answers
from cogdx.model.data import Responses

LOG_SHARE = 0.5
"""A long table is a platform's log, and not a fixed test, if persons answered less than this share of its items."""
_FEW_REPEATS = 0.01


def read_wide(attempts: Attempts, positions: Sequence[int | None], rules: list[Rule]) -> Responses:
    """`positions` holds each item's column."""

    def columns() -> list[Column | None]:
        return [None if position is None else attempts.column(position) for position in positions]

    def scores() -> Ints:
        return score_columns(columns(), rules, Column(attempts.persons, attempts.ids))

    if len(attempts.ids) < len(attempts.table):
        sittings, first = attempts.sittings()
        if len(first) < len(sittings):
            attempts.drop_repeats(sittings, lambda: scores().clip(0).sum(axis=1))
    size_limits.check_sample(len(attempts.table), len(rules))
    kept, table, answers = columns(), attempts.table, Answers.from_dense(scores())
    if attempts.layout.name == "wide" and not table.holds:
        choices = [column for column, rule in zip(kept, rules, strict=True) if column and rule.key]
        free = sorted(set(range(len(table.names))).difference(positions))
        others = [table.columns[j] for j in free[:4] if attempts.id_column is None]
        other_rows.check_edges(attempts.ids_of(), others, answers, choices)
        _check_not_choices(table, positions, rules, free, answers)
    if absences.are_possible(attempts, rules):
        blank = [
            column.map(rule.is_blank, bool) if column else np.ones(len(table), bool)
            for column, rule in zip(kept, rules, strict=True)
        ]
        rows = answers.rows()
        answers = answers.where(~absences.find(attempts, rows, answers.items, np.array(blank)[answers.items, rows]))
    if attempts.read.get("complete"):
        incomplete = answers.counts() < len(rules)
        attempts.drop(incomplete, "incomplete")
        answers = answers.take(np.flatnonzero(~incomplete))
    about = Characteristics(attempts)
    responses = replace(about.responses(tuple(rule.item for rule in rules)), answers=answers)
    return _expanded(responses, about.amounts("frequency"))


def _check_not_choices(
    table: Table, positions: Sequence[int | None], rules: list[Rule], free: Sequence[int], answers: Answers
) -> None:
    """Refuse an item whose numbers may be choices, because one of the `free` columns seems to mark them."""
    for item, (j, rule) in enumerate(zip(positions, rules, strict=True)):
        if j is None or rule.steps or (mark := roles.mark_of(table, j, free)) is None:
            continue
        if answers.highest()[item] > 1:
            fault = f"The scores may be in column {table.names[j]!r} or {table.names[mark]!r}."
            raise InputError(f"{fault} Remove the other, or confirm the first by `read.top_score`.")


def _expanded(responses: Responses, frequencies: Floats | None) -> Responses:
    """A person for each that a row stands for, so that every statistic is that of the full data."""
    if frequencies is None:
        return responses
    if not (total := int(frequencies.sum())):
        raise InputError("Every frequency is 0. Give some rows a positive one.", "read.frequency")
    most = min(size_limits.FREQUENCY_PERSONS, size_limits.OBJECT_CELLS // len(responses.items))
    size_limits.check(total, most, "persons by their frequencies", "Give each person a row.")
    size_limits.check_sample(total, len(responses.items))
    counts = frequencies.astype(np.int64)
    ids = [f"row{row}#{copy + 1}" for row, count in enumerate(counts, 1) for copy in range(count)]
    return replace(responses.take(np.repeat(np.arange(len(counts)), counts)), persons=ids)


def items_of(column: Column, items: names.ItemNames) -> tuple[Ints, list[str]]:
    """Each row's position in `items`, or -1; and the names that matched no item."""
    codes, levels = column.coded()
    written = cells.texts(levels)
    found = list(map(items.position, written))
    others = [name for name, j in zip(written, found, strict=True) if j < 0 and name]
    return look_up(np.array(found, np.int32), codes), list(dict.fromkeys(others))


def long_scores(attempts: Attempts, items: names.ItemNames, rules: list[Rule]) -> tuple[Ints, Ints, Bools]:
    """Drop the rows of other items. Returns each remaining row's item and score, and which rows remain."""
    item_column, score_column = attempts.layout.item_column, attempts.layout.score_columns[0]
    assert item_column is not None
    found = items_of(attempts.column(item_column), items)[0]
    if (unknown := found < 0).any():
        unnamed, blank = (
            attempts.column(j).take(unknown).map(cells.is_blank, bool) for j in (item_column, score_column)
        )
        if (nameless := np.flatnonzero(unknown)[unnamed & ~blank]).size:
            person = cells.quote(attempts.id_of(nameless[0]))
            raise InputError(f"Person {person} has an answer with no item. Name the item in every row.")
        attempts.drop(unknown, "other_item")
        found = found[~unknown]
    return (
        found,
        score_rows(attempts.column(score_column), found, rules, Column(attempts.persons, attempts.ids)),
        ~unknown,
    )


def read_long(attempts: Attempts, items: names.ItemNames, rules: list[Rule]) -> Responses:
    if "frequency" in attempts.read:
        raise InputError("`read.frequency` is for a table with a row for each pattern of answers.", "read.frequency")
    if attempts.id_column is None:
        raise InputError("A long file needs a column of persons. Name it in `read.id`.", "read.id")
    # Described first, so that a person who answered only other items is kept.
    about = Characteristics(attempts)
    responses = about.responses(items.names)
    columns, scores, kept = long_scores(attempts, items, rules)
    rows, shape = about.sittings[kept], responses.answers.shape
    if absences.are_possible(attempts, rules):
        given = np.flatnonzero(scores >= 0)
        written = attempts.column(attempts.layout.score_columns[0])
        is_blank = (written.map(cells.is_blank, bool) & (scores == 0))[given]
        scores[given[absences.find(attempts, given, columns[given], is_blank)]] = MISSING
    # A blank is raised to 0 here, so that it too counts as an attempt.
    answers = Answers.from_triples(rows, columns, scores + 1, shape)
    if repeats := len(scores) - len(answers.scores):
        # Any log has a few, which are not worth a question. The first attempt is the one that no feedback has helped.
        is_log = len(scores) < shape[0] * np.count_nonzero(answers.item_counts()) * LOG_SHARE
        default = "first" if is_log and repeats < _FEW_REPEATS * len(scores) else None
        cell_keys = np.unique(rows * np.int64(len(rules)) + columns, return_inverse=True)[1]
        kept = attempts.drop_repeats(cell_keys, lambda: scores, Column(columns, items.names), default)
        rows = rows[kept]
        answers = Answers.from_triples(rows, columns[kept], scores[kept], shape)
    else:
        answers = replace(answers, scores=answers.scores - 1)
        answers = answers.where(answers.scores >= 0) if scores.min() < 0 else answers
    if attempts.layout.name == "long":
        other_rows.check_edges(responses.persons, [], answers, [])
    if not attempts.read.get("complete") or answers.is_complete:
        return replace(responses, answers=answers)
    attempts.drop((answers.counts() < len(rules))[rows], "incomplete")
    return read_long(attempts, items, rules)
