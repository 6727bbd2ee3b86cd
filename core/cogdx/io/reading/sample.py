"""Responses and a Q-matrix to a checked sample."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from cogdx.common.errors import InputError, blame
from cogdx.common.types import Json
from cogdx.io.reading import names, top_scores
from cogdx.io.reading.attempts import Attempts
from cogdx.io.reading.layouts import Layout, recognise
from cogdx.io.reading.long import items_of, read_long
from cogdx.io.reading.q_matrix import reading_of
from cogdx.io.reading.scoring import Rule, check_key, rules_for
from cogdx.io.reading.sources import as_table
from cogdx.io.reading.wide import read_wide
from cogdx.io.sources import Sources
from cogdx.model.data import QMatrix, Responses, Sample

_BY_ITEM = ("key", "lowest_score", "top_score", "full_marks")
_WEIGHED = "both an answer and a weight above 0"


def read_sample(responses: Any, q_matrix: Any, read: Json | None, sources: Sources | None) -> Sample:
    """For a calibration: every item must be there, and top scores that are not declared come from the data."""
    read = read or {}
    given = reading_of(q_matrix, sources, encoding=read.get("encoding"))
    with blame("responses"):
        reader = _Reader(responses, read, sources)
        if reader.table.holds == "scores" and read.get("key"):
            raise InputError("`read.key` marks raw choices. Send them as `answers`, or leave the key out.", "read.key")
        q, by_category = given.q_matrix, given.by_category
        labels = [] if given.named else list(map(str, given.labels))
        if labels and len(set(labels).intersection(reader.table.names)) == len(q.items):
            items = reader.match(labels, True)
        else:
            items = reader.match(list(q.items), given.named)
        if not given.named:
            by_category = frozenset(new for old, new in zip(q.items, items, strict=True) if old in by_category)
            q = QMatrix(q.attributes, dict(zip(items, q.items.values(), strict=True)))
        if reader.absent:
            reader.check_absent()
            raise InputError(
                f"The Q-matrix has the item {names.listed(reader.absent)}, which the responses lack. Make the names "
                f"agree, or take it out of the Q-matrix.{reader.hint()}"
            )
        _check_names(read, items, reader.others)
        rules = rules_for(items, top_scores.declared_steps(q, by_category, read), read, reader.table.holds)
        scored = reader.score(rules)
        _check_counted(scored)
        unchosen = check_key(scored.scores, rules)
        tops, doubts = top_scores.settle(scored.scores, rules, scored.persons, read)
        warnings = (*reader.warnings, *unchosen, *given.warnings, *_inseparable(q), *doubts)
        return Sample(scored, top_scores.with_steps(q, tops), reader.account(scored), tuple(dict.fromkeys(warnings)))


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
            long, table = reader.layout.long, reader.table
            written = table.columns[long[0]].texts() if long else table.names
            names.refuse_near(list(dict.fromkeys(written)), items, reader.others if table.holds else ())
        reader.check_absent()
        # A file has other columns as a rule. In JSON, a strange name beside an absent item is a slip.
        if len(reader.absent) == len(items) or (reader.table.holds and reader.absent and reader.others):
            raise InputError(
                f"The responses have {names.listed(reader.others) or 'no items'}, where the test's items are "
                f"{names.listed(items)}. Use the test's names."
            )
        rules = rules_for(items, [len(steps) for steps in q_matrix.items.values()], read, reader.table.holds)
        scored = reader.score(rules)
        if reader.table.holds is None:
            # A file may hold scores where the key expects choices. JSON says which, and may well be all wrong answers.
            reader.warnings += check_key(scored.scores, rules)
        top_scores.check_range(scored.scores, rules, scored.persons, top_scores.highest_scores(scored.scores))
        return Sample(scored, q_matrix, reader.account(scored), tuple(reader.warnings))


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
    """One reading of one table: `match` its items, `score` them, then give an `account`."""

    attempts: Attempts
    layout: Layout

    def __init__(self, responses: Any, read: Json, sources: Sources | None) -> None:
        self.read = read
        self.layout, self.foot = recognise(as_table(responses, sources, read), read)
        self.table = self.layout.table
        self.positions: list[int | None] = []
        self.id_column: int | None = None
        self.by_name = True
        self.absent: list[str] = []
        """Items that the responses lack."""
        self.others: list[str] = []
        """Names in the responses that could have been items, and are not."""
        self.warnings: list[str] = []

    def match(self, items: list[str], named: bool) -> list[str]:
        """Find each item, and return the items' names: the responses', if the Q-matrix has none."""
        layout, titles = self.layout, self.table.names
        if layout.long:
            if not named:
                raise InputError("A long file names its items, so the Q-matrix must too. Add a column `item` to it.")
            self.id_column = layout.id_column(self.read, set(layout.long))
            found, self.others = items_of(self.table.columns[layout.long[0]], items)
            self.absent = [items[j] for j in np.flatnonzero(np.bincount(found + 1, minlength=len(items) + 1)[1:] == 0)]
            return items
        self.by_name = named and self.table.named
        if self.by_name:
            self.positions = names.match(items, titles)
        self.id_column = layout.id_column(self.read, set(self.positions))
        spoken_for = {
            self.id_column,
            *(layout.column(self.read, name) for name in ("weight", "group", "time", "order")),
        }
        if clash := (spoken_for - {None}).intersection(self.positions):
            raise InputError(
                f"Column {titles[clash.pop() or 0]!r} is an item in the Q-matrix, so it cannot also hold the ids, "
                "weights, groups or times. Rename the item, or correct `read`."
            )
        spoken_for.update(self.positions)
        free = [j for j in layout.marks or range(len(titles)) if j not in spoken_for]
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
        self.warnings += names.check_legible(items, self.table.origin, self.read.get("encoding"))
        return items

    def check_absent(self) -> None:
        """An item whose name has accents may be absent only because the file's code page garbled it."""
        if not "".join(self.absent).isascii():
            names.check_legible(self.others, self.table.origin, self.read.get("encoding"))

    def hint(self) -> str:
        return f" The responses also have {names.listed(self.others)}." if self.others else ""

    def score(self, rules: list[Rule]) -> Responses:
        if self.table.holds == "answers":
            entries = names.match([rule.item for rule in rules], list(self.read["key"]))
            pairs = zip(rules, entries, self.positions, strict=True)
            if unkeyed := [rule.item for rule, entry, position in pairs if entry is None and position is not None]:
                raise InputError(
                    f"`read.key` has no answer for {names.listed(unkeyed)}. Add it, or null if its cells are scores.",
                    "read.key",
                )
        if "repeats" in self.read and self.id_column is None and not self.table.holds:
            raise InputError(
                "`read.repeats` needs ids, and no column of them was found. Name it in `read.id`.", "read.id"
            )
        self.attempts = Attempts(self.layout, self.read, self.id_column)
        scored = (
            read_long(self.attempts, rules) if self.layout.long else read_wide(self.attempts, self.positions, rules)
        )
        if others := self.table.origin.get("other_sheets"):
            self.warnings.append(
                f"The responses were read from sheet {self.table.origin['sheet']!r}, not {names.listed(others)}. "
                "`read.sheet` chooses another."
            )
        used = chain(scored.persons, scored.group_names)
        self.warnings += names.check_legible(used, self.table.origin, self.read.get("encoding"))
        if unavailable := [rule.item for rule in rules if rule.met_unavailable]:
            self.warnings.append(
                f"Cells of #N/A on {names.listed(unavailable)} were taken for skipped questions. If a lookup failed, "
                "correct it; if they are missing answers, list #N/A in `read.missing`."
            )
        if self.id_column is None and len(self.attempts.used - {None}) < len(self.table.names):
            self.warnings.append("No id column was found, so persons are named by their row. `read.id` names one.")
        return _without_empty_groups(scored)

    def account(self, scored: Responses) -> Json:
        titles = self.table.names
        dropped = self.attempts.dropped
        if self.foot:
            dropped = dropped | {"summary": dropped.get("summary", 0) + self.foot}
        account = {
            "format": self.table.origin["format"],
            "layout": self.layout.name,
            "rows": len(self.table) + self.foot,
            "persons": len(scored.persons),
            "dropped": dropped,
            "id": None if self.id_column is None else titles[self.id_column],
            "matched_by": "name" if self.by_name else "position",
            "ignored_columns": [title for j, title in enumerate(titles) if j not in self.attempts.used],
        }
        return account | {"ignored_items": self.others[:100]} if self.layout.long else account


def _without_empty_groups(scored: Responses) -> Responses:
    if scored.groups is None or np.bincount(scored.groups, minlength=len(scored.group_names)).all():
        return scored
    present, groups = np.unique(scored.groups, return_inverse=True)
    return replace(scored, groups=groups, group_names=tuple(scored.group_names[group] for group in present))
