"""Scored responses from the rows in use: one for each attempt in a wide table, or for each answer in a long one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.types import Floats, Ints
from cogdx.io.reading import cells, names, other_rows, roles, size_limits
from cogdx.io.reading.attempts import Attempts
from cogdx.io.reading.marking import Rule, score_column, score_columns
from cogdx.io.reading.table import Column, encode
from cogdx.model.data import MISSING, Responses


def read_wide(attempts: Attempts, positions: Sequence[int | None], rules: list[Rule]) -> Responses:
    """`positions` holds each item's column."""

    def columns() -> list[Column | None]:
        return [None if position is None else attempts.column(position) for position in positions]

    if attempts.id_column is not None and len(set(attempts.ids)) < len(attempts.ids):
        keys = encode(attempts.ids)[0]
        attempts.drop_repeats(keys, lambda: score_columns(columns(), rules, attempts.ids).clip(0).sum(axis=1))
    size_limits.check_sample(len(attempts.ids), len(rules))
    kept, table = columns(), attempts.table
    scores = score_columns(kept, rules, attempts.ids)
    if attempts.layout.name == "wide" and not table.holds:
        choices = [column for column, rule in zip(kept, rules, strict=True) if column and rule.key]
        free = sorted(set(range(len(table.names))).difference(positions))
        others = [table.columns[j] for j in free[:4] if attempts.id_column is None]
        other_rows.check_edges(attempts.ids, others, scores, choices)
        for j, rule, top in zip(positions, rules, scores.max(axis=0).tolist(), strict=True):
            if j is not None and top > 1 and not rule.steps and (mark := roles.mark_of(table, j, free)) is not None:
                fault = f"The scores may be in column {table.names[j]!r} or {table.names[mark]!r}."
                raise InputError(f"{fault} Remove the other, or confirm the first by `read.top_score`.")
    if attempts.read.get("complete"):
        incomplete = scores.min(axis=1) < 0
        attempts.drop(incomplete, "incomplete")
        scores = scores[~incomplete]
    items = tuple(rule.item for rule in rules)
    responses = Responses(items, attempts.ids, scores, attempts.amounts("weight"), *attempts.groups())
    return _expanded(responses, attempts.amounts("frequency"))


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


def items_of(column: Column, items: Sequence[str]) -> tuple[Ints, list[str]]:
    """Each row's position in `items`, or -1; and the names that matched no item. An item may be spelled many ways."""
    codes, levels = column.coded()
    exact = {item: j for j, item in enumerate(items)}
    folded = {names.fold(item): j for j, item in enumerate(items)}
    written = [cells.text(level) for level in levels]
    found = [exact.get(name, folded.get(names.fold(name), -1) if len(folded) == len(items) else -1) for name in written]
    others = [name for name, j in zip(written, found, strict=True) if j < 0 and name]
    return np.array(found, np.int16)[codes], list(dict.fromkeys(others))


def read_long(attempts: Attempts, item_column: int, score_position: int, rules: list[Rule]) -> Responses:
    if "frequency" in attempts.read:
        raise InputError("`read.frequency` is for a table with a row for each pattern of answers.", "read.frequency")
    if attempts.id_column is None:
        raise InputError("A long file needs a column of persons. Name it in `read.id`.", "read.id")
    names_of_items = tuple(rule.item for rule in rules)
    # Numbered first, so that a person who answered only other items is kept.
    persons, ids = encode(attempts.ids)
    size_limits.check_sample(len(ids), len(rules))
    first = np.unique(persons, return_index=True)[1]
    weights, (groups, group_names) = attempts.amounts("weight"), attempts.groups()
    items = items_of(attempts.column(item_column), names_of_items)[0]
    unnamed, unanswered = (attempts.column(j).map(cells.is_blank, bool) for j in (item_column, score_position))
    if (nameless := unnamed & ~unanswered & (items < 0)).any():
        person = cells.quote(attempts.ids[nameless.argmax()])
        raise InputError(f"Person {person} has an answer with no item. Name the item in every row.")
    attempts.drop(items < 0, "other_item")
    persons, items = persons[items >= 0], items[items >= 0]
    column, answers = Column(*attempts.column(score_position).coded()), np.empty(len(items), np.int8)
    ends = np.cumsum(np.bincount(items, minlength=len(rules)))
    for rule, rows in zip(rules, np.split(np.argsort(items, kind="stable"), ends[:-1]), strict=True):
        answers[rows] = score_column(column.take(rows), rule, Column(persons[rows], ids).cell)

    places = persons.astype(np.int64) * len(rules) + items
    if (np.diff(np.sort(places)) == 0).any():
        keys = np.unique(places, return_inverse=True)[1]
        kept = attempts.drop_repeats(keys, lambda: answers, Column(items, names_of_items))
        places, answers = places[kept], answers[kept]
    scores = np.full((len(ids), len(rules)), MISSING, np.int8)
    scores.ravel()[places] = answers
    if attempts.layout.name == "long":
        other_rows.check_edges(ids, [], scores, [])
    weights, groups = None if weights is None else weights[first], None if groups is None else groups[first]
    responses = Responses(names_of_items, ids, scores, weights, groups, group_names)
    if not attempts.read.get("complete"):
        return responses
    incomplete = scores.min(axis=1) < 0
    attempts.drop(incomplete[places // len(rules)], "incomplete")
    responses = responses.take(np.flatnonzero(~incomplete))
    if responses.groups is None:
        return responses
    present, groups = np.unique(responses.groups, return_inverse=True)
    return replace(responses, groups=groups, group_names=tuple(group_names[group] for group in present))
