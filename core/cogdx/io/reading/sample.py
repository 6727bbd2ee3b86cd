"""Responses and a Q-matrix to a checked sample."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from cogdx.common.errors import InputError, blame
from cogdx.common.types import Json
from cogdx.io.reading import cells, names, top_scores
from cogdx.io.reading.attempts import Attempts
from cogdx.io.reading.layouts import COLUMN_SETTINGS, recognise
from cogdx.io.reading.marking import Rule, check_key, rules_for
from cogdx.io.reading.q_matrix import CODE_PAGE_WARNING, StatedQMatrix, reading_of
from cogdx.io.reading.responses import items_of, read_long, read_wide
from cogdx.io.reading.sources import as_table
from cogdx.io.sources import Sources
from cogdx.model.data import QMatrix, Responses, Sample
from cogdx.model.reading_summary import ReadingSummary

_BY_ITEM = ("key", "lowest_score", "top_score", "full_marks")
_WEIGHED = "both an answer and a weight above 0"


def read_sample(responses: Any, q_matrix: Any, read: Json | None, sources: Sources | None) -> Sample:
    """For a calibration: every item must be there, and top scores that are not declared come from the data."""
    read = read or {}
    try:
        given = reading_of(q_matrix, sources, encoding=read.get("encoding"))
        with blame("responses"):
            reader = _Reader(responses, read, sources)
            items = reader.match_all(given)
    except InputError:
        _check_swapped(responses, q_matrix, sources)
        raise
    with blame("responses"):
        q = QMatrix(given.q_matrix.attributes, dict(zip(items, given.q_matrix.items.values(), strict=True)))
        by_category = {new for old, new in zip(given.q_matrix.items, items, strict=True) if old in given.by_category}
        _check_names(read, items, reader.others)
        rules = rules_for(items, top_scores.declared_steps(q, by_category, read), read, reader.table.holds)
        scored = reader.score(rules)
        _check_counted(scored)
        if not read.get("sampling_weights") and reader.id_name in (None, *names.NAMELESS) and "frequency" not in read:
            _check_not_counts(scored)
        unchosen = check_key(scored.scores, rules)
        tops, doubts = top_scores.settle(scored.scores, rules, scored.persons, read)
        warnings = (*reader.warnings, *unchosen, *given.warnings, *_inseparable(q), *doubts)
        return Sample(scored, top_scores.with_steps(q, tops), reader.summary(scored), tuple(dict.fromkeys(warnings)))


def read_responses(
    responses: Any, q_matrix: QMatrix, read: Json | None, sources: Sources | None, exact_json: bool = False
) -> Sample:
    """For scoring: any of the items, in any order. Top scores are the Q-matrix's, and absent items are missing.

    With `exact_json`, the names of items in JSON must be written exactly as the test has them.
    """
    read = read or {}
    with blame("responses"):
        reader = _Reader(responses, read, sources)
        items = reader.match(list(q_matrix.items), True)
        if exact_json and reader.table.origin["format"] == "json":
            column, table = reader.layout.item_column, reader.table
            written = table.names if column is None else list(dict.fromkeys(table.columns[column].texts()))
            names.refuse_near(written, items, reader.others if table.holds else ())
        # A file has other columns as a rule. In JSON, a strange name beside an absent item is a slip.
        if len(reader.absent) == len(items) or (reader.table.holds and reader.absent and reader.others):
            raise InputError(
                f"The responses have {names.listed(reader.others) or 'no items'}, where the test's items are "
                f"{names.listed(items)}. Use the test's names."
            )
        if not "".join(reader.absent).isascii():
            reader.warn_of_code_page(reader.others)
        rules = rules_for(items, [len(steps) for steps in q_matrix.items.values()], read, reader.table.holds)
        scored = reader.score(rules)
        if reader.table.holds is None:
            # A file may hold scores where the key expects choices. JSON says which, and may well be all wrong answers.
            reader.warnings += check_key(scored.scores, rules)
        top_scores.check_range(scored.scores, rules, scored.persons)
        return Sample(scored, q_matrix, reader.summary(scored), tuple(dict.fromkeys(reader.warnings)))


def _check_swapped(responses: Any, q_matrix: Any, sources: Sources | None) -> None:
    is_swapped = False
    with suppress(InputError):
        given, reader = reading_of(responses, sources), _Reader(q_matrix, {}, sources)
        is_swapped = given.named and bool(reader.match_all(given)) and reader.by_name
    if is_swapped:
        raise InputError(
            "The responses and the Q-matrix seem to be swapped. Give each in the other's place.", "q_matrix"
        )


def _check_not_counts(scored: Responses) -> None:
    """Sampling weights are scaled to the number of rows. That would make nonsense of the tests, were they counts."""
    weights = scored.weights
    if weights is None or (weights != np.rint(weights)).any() or weights.min() == weights.max():
        return
    patterns = scored.scores if scored.groups is None else np.c_[scored.scores, scored.groups.astype(np.int8)]
    if len(set(map(bytes, patterns))) == len(patterns):
        raise InputError(
            "The weights look like counts: they are whole numbers, on rows that all differ and have no ids. If they "
            "count persons, name the column in `read.frequency` instead. If not, set `read.sampling_weights` to true.",
            "read.weight",
        )


def _check_counted(scored: Responses) -> None:
    """A group in which nobody counts would be given made-up rates, and its members would be classified by them."""
    if scored.weights is not None and not scored.weights.any():
        raise InputError("Every weight is 0. Give some persons a positive one.", "read.weight")
    if scored.groups is None:
        return
    counted = np.ones(len(scored.groups), bool) if scored.weights is None else scored.weights > 0
    if scored.scores.min() < 0:
        counted &= scored.scores.max(axis=1) >= 0
    sizes = np.bincount(scored.groups[counted], minlength=len(scored.group_names))
    if empty := [name for name, size in zip(scored.group_names, sizes, strict=True) if not size]:
        raise InputError(
            f"Nobody in group {names.listed(empty)} has {'an answer' if scored.weights is None else _WEIGHED}, so its "
            "mastery cannot be estimated. Merge it with another group, or remove its rows.",
            "read.group",
        )


def _inseparable(q_matrix: QMatrix) -> list[str]:
    vectors = {vector for steps in q_matrix.items.values() for vector in steps}
    alike: dict[tuple[int, ...], list[str]] = {}
    for k, name in enumerate(q_matrix.attributes):
        alike.setdefault(tuple([vector >> k & 1 for vector in vectors]), []).append(name)
    return [
        f"The attributes {names.listed(same)} are needed by the same items, so the data cannot say which is which. "
        "Merge them, or add an item that needs only one."
        for same in alike.values()
        if len(same) > 1
    ]


def _check_names(read: Json, items: list[str], others: list[str]) -> None:
    """A setting by item may name a column that is not in use, but not one that does not exist."""
    for setting in _BY_ITEM:
        if isinstance(read.get(setting), dict):
            known = {names.fold(name) for name in (*items, *others)}
            if unknown := [name for name in read[setting] if names.fold(name) not in known]:
                raise InputError(
                    f"`read.{setting}` names {names.listed(unknown)}, which is not an item. Correct or remove it.",
                    f"read.{setting}",
                )


class _Reader:
    """One reading of one table: `match` its items, `score` them, then give a `summary`."""

    def __init__(self, responses: Any, read: Json, sources: Sources | None) -> None:
        self.read, self.table = read, as_table(responses, sources, read)
        self.positions: list[int | None] = []
        self.by_name = True
        self.absent: list[str] = []
        """Items that the responses lack."""
        self.others: list[str] = []
        """Names in the responses that could have been items, and are not."""
        self.warnings: list[str] = []

    def match_all(self, given: StatedQMatrix) -> list[str]:
        if self.table.holds == "scores" and self.read.get("key"):
            raise InputError("`read.key` marks raw choices. Send them as `answers`, or leave the key out.", "read.key")
        labels = [] if given.named else list(map(str, given.labels))
        is_labelled = len(set(labels).intersection(self.table.names)) == len(given.q_matrix.items)
        items = self.match(labels if is_labelled else list(given.q_matrix.items), is_labelled or given.named)
        if self.layout.name == "items_in_rows" and set(given.q_matrix.attributes) & set(self.table.columns[0].texts()):
            raise InputError("The responses have a column for an attribute, as a Q-matrix has. Check the file.")
        if self.absent:
            hint = f" The responses also have {names.listed(self.others)}." if self.others else ""
            raise InputError(
                f"The Q-matrix has the item {names.listed(self.absent)}, which the responses lack. Make the names "
                f"agree, or take it out of the Q-matrix.{hint}"
            )
        return items

    def match(self, items: list[str], named: bool) -> list[str]:
        """Find each item, and return the items' names: the responses', if the Q-matrix has none."""
        self.layout = layout = recognise(self.table, self.read, items)
        self.table, titles = layout.table, layout.table.names
        for columns, what, setting in ((layout.id_columns, "persons", "id"), (layout.score_columns, "scores", "score")):
            if len(columns) > 1:
                either = " or ".join(cells.quote(titles[j]) for j in columns)
                raise InputError(
                    f"The {what} could be in column {either}. Name one in `read.{setting}`.", f"read.{setting}"
                )
        self.id_name = titles[layout.id_columns[0]] if layout.id_columns else None
        if layout.item_column is not None:
            if not named:
                raise InputError("A long file names its items, so the Q-matrix must too. Add a column `item` to it.")
            found, self.others = items_of(self.table.columns[layout.item_column], items)
            self.absent = [items[j] for j in np.flatnonzero(np.bincount(found + 1, minlength=len(items) + 1)[1:] == 0)]
            return items
        self.by_name = named and self.table.named
        if self.by_name:
            self.positions = names.match(items, titles)
        taken = {*layout.id_columns, *(layout.column(self.read, name) for name in COLUMN_SETTINGS[:5])} - {None}
        if clash := taken.intersection(self.positions):
            raise InputError(
                f"Column {titles[clash.pop() or 0]!r} is an item in the Q-matrix, so it cannot also hold the ids, "
                "weights, groups or times. Rename the item, or correct `read`."
            )
        taken.update(self.positions)
        free = [j for j, title in enumerate(titles) if j not in taken and title in (layout.full_marks or [title])]
        if self.by_name:
            self.absent = [item for item, position in zip(items, self.positions, strict=True) if position is None]
            self.others = [titles[j] for j in free]
            return items
        if len(free) != len(items):
            raise InputError(
                f"The {'Q-matrix has' if self.table.named else 'responses have'} no item names, so items are matched "
                f"by position, but there are {len(free)} columns of responses and {len(items)} items. "
                "Name the items in both."
            )
        self.positions = list(free)
        if named or not self.table.named:
            return items
        items = [titles[j] for j in free]
        names.match(items, items)
        names.check(items, "item")
        self.warn_of_code_page(items)
        return items

    def warn_of_code_page(self, used: Sequence[str]) -> None:
        if self.table.origin.get("encoding") == "cp1252" and not "".join(used).isascii():
            self.warnings.append(CODE_PAGE_WARNING)

    def score(self, rules: list[Rule]) -> Responses:
        if self.table.holds == "answers":
            entries = names.match([rule.item for rule in rules], list(self.read["key"]))
            pairs = zip(rules, entries, self.positions, strict=True)
            if unkeyed := [rule.item for rule, entry, position in pairs if entry is None and position is not None]:
                raise InputError(
                    f"`read.key` has no answer for {names.listed(unkeyed)}. Add it, or null if its cells are scores.",
                    "read.key",
                )
        if "repeats" in self.read and self.id_name is None and not self.table.holds:
            raise InputError(
                "`read.repeats` needs ids, and no column of them was found. Name it in `read.id`.", "read.id"
            )
        layout = self.layout
        stated = list(layout.full_marks.values())
        for rule, question in (
            zip(rules, names.match([rule.item for rule in rules], list(layout.full_marks)), strict=True)
            if stated
            else ()
        ):
            if question is not None:
                rule.marks, rule.blank = rule.marks or stated[question], rule.blank or layout.blank
                rule.marks_unstated = rule.marks is None
        self.attempts = Attempts(layout, self.read, [j for j in self.positions if j is not None])
        if layout.item_column is None:
            scored = read_wide(self.attempts, self.positions, rules)
        else:
            scored = read_long(self.attempts, layout.item_column, layout.score_columns[0], rules)
        self.warnings += layout.warnings
        if others := self.table.origin.get("other_sheets"):
            self.warnings.append(
                f"The responses were read from sheet {self.table.origin['sheet']!r}, not {names.listed(others)}. "
                "`read.sheet` chooses another."
            )
        self.warn_of_code_page(scored.persons)
        self.warn_of_code_page(scored.group_names)
        if unavailable := [rule.item for rule in rules if rule.met_unavailable]:
            self.warnings.append(
                f"Cells of #N/A on {names.listed(unavailable)} were taken for skipped questions. If a lookup failed, "
                "correct it; if they are missing answers, list #N/A in `read.missing`."
            )
        if self.id_name is None and len(self.attempts.used - {None}) < len(self.table.names):
            self.warnings.append("No id column was found, so persons are named by their row. `read.id` names one.")
        return _without_empty_groups(scored)

    def summary(self, scored: Responses) -> ReadingSummary:
        dropped, foot = self.attempts.dropped, self.layout.foot
        return ReadingSummary(
            format=self.table.origin["format"],
            encoding=self.table.encoding,
            layout=self.layout.name,
            rows=len(self.table) + foot,
            persons=len(scored.persons),
            dropped=dropped | {"summary": dropped.get("summary", 0) + foot} if foot else dropped,
            id=self.id_name,
            matched_by="name" if self.by_name else "position",
            ignored_columns=tuple(title for j, title in enumerate(self.table.names) if j not in self.attempts.used),
            ignored_items=() if self.layout.item_column is None else tuple(self.others[:100]),
        )


def _without_empty_groups(scored: Responses) -> Responses:
    if scored.groups is None or np.bincount(scored.groups, minlength=len(scored.group_names)).all():
        return scored
    present, groups = np.unique(scored.groups, return_inverse=True)
    return replace(scored, groups=groups, group_names=tuple(scored.group_names[group] for group in present))
