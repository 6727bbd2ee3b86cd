"""Responses and a Q-matrix to a checked sample."""

from itertools import chain
from typing import Any

import numpy as np

from cogdx.common.errors import InputError, LimitError, blame
from cogdx.common.types import Json
from cogdx.io.reading import attempts, cells, layouts, marking, names, top_scores
from cogdx.io.reading.inputs import as_table
from cogdx.io.reading.q_matrix import StatedQMatrix, read_stated
from cogdx.io.reading.responses import items_of, read_long, read_wide
from cogdx.io.sources import Sources
from cogdx.model.data import QMatrix, Responses, Sample
from cogdx.model.reading_summary import ReadingSummary


def read_sample(responses: Any, q_matrix: Any, read: Json | None, sources: Sources | None) -> Sample:
    """For a calibration: every item must be there, and top scores that are not declared come from the data."""
    read = read or {}
    try:
        given = read_stated(q_matrix, sources, read.get("encoding"))
        with blame("responses"):
            reader = _Reader(responses, read, sources)
            items = reader.match_all(given)
    except InputError as error:
        is_too_large = isinstance(error, LimitError) and error.field != "q_matrix"
        if not is_too_large and _are_swapped(responses, q_matrix, sources):
            raise InputError("The responses and the Q-matrix seem to be swapped. Exchange them.", "q_matrix") from None
        raise
    with blame("responses"):
        q = QMatrix(given.q_matrix.attributes, dict(zip(items, given.q_matrix.items.values(), strict=True)))
        by_category = {new for old, new in zip(given.q_matrix.items, items, strict=True) if old in given.by_category}
        _check_names(read, items, reader.others)
        rules = marking.rules_for(items, top_scores.declared_steps(q, by_category, read), read, reader.table.holds)
        scored = reader.score(rules)
        _check_counted(scored)
        has_ids = reader.layout.id_name not in (None, *names.NAMELESS)
        if not (has_ids or read.get("sampling_weights") or "frequency" in read):
            _check_not_counts(scored)
        unchosen = marking.check_key(scored.scores, rules)
        tops, doubts = top_scores.settle(scored.scores, rules, scored.persons, read)
        warnings = (*reader.warnings, *unchosen, *given.warnings, *_inseparable(q), *doubts)
        return Sample(scored, top_scores.with_steps(q, tops), reader.summary(scored), tuple(dict.fromkeys(warnings)))


def read_responses(
    responses: Any, q_matrix: QMatrix, read: Json | None, sources: Sources | None, exact_json: bool = False
) -> Sample:
    """For scoring: any of the items, in any order. With `exact_json`, names in JSON must match letter for letter."""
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
            found = names.listed(reader.others) or "no items"
            raise InputError(f"The responses have {found}, but the test's items are {names.listed(items)}. Use those.")
        rules = marking.rules_for(items, [len(steps) for steps in q_matrix.items.values()], read, reader.table.holds)
        scored = reader.score(rules)
        if reader.table.holds is None:
            # A file may hold scores where the key expects choices. JSON says which, and may well be all wrong answers.
            reader.warnings += marking.check_key(scored.scores, rules)
        top_scores.check_range(scored.scores, rules, scored.persons)
        return Sample(scored, q_matrix, reader.summary(scored), tuple(dict.fromkeys(reader.warnings)))


def _are_swapped(responses: Any, q_matrix: Any, sources: Sources | None) -> bool:
    try:
        given, reader = read_stated(responses, sources), _Reader(q_matrix, {}, sources)
        return bool(reader.match_all(given)) and reader.by_name and reader.layout.name != "items_in_rows"
    except InputError:
        return False


def _check_not_counts(scored: Responses) -> None:
    """Sampling weights are scaled to the number of rows. That would make nonsense of the tests, were they counts."""
    weights = scored.weights
    if weights is None or (weights != np.rint(weights)).any() or weights.min() == weights.max():
        return
    patterns = scored.scores if scored.groups is None else np.c_[scored.scores, scored.groups.astype(np.int8)]
    if len(set(map(bytes, patterns))) == len(patterns):
        fault = "The weights look like counts: they are whole numbers, on rows that all differ and have no ids."
        remedy = "If they count persons, name the column in `read.frequency`. If not, set `read.sampling_weights`."
        raise InputError(f"{fault} {remedy}", "read.weight")


def _check_counted(scored: Responses) -> None:
    """A group in which nobody counts would be given made-up rates, and its members would be classified by them."""
    if scored.weights is not None and not scored.weights.any():
        raise InputError("Every weight is 0. Give some persons a positive one.", "read.weight")
    if scored.groups is None:
        return
    counted = (scored.scores.max(axis=1) >= 0) & (True if scored.weights is None else scored.weights > 0)
    sizes = np.bincount(scored.groups[counted], minlength=len(scored.group_names))
    if empty := [name for name, size in zip(scored.group_names, sizes, strict=True) if not size]:
        lack = "an answer" if scored.weights is None else "both an answer and a weight above 0"
        raise InputError(f"Nobody in group {names.listed(empty)} has {lack}. Merge or remove the group.", "read.group")


def _inseparable(q_matrix: QMatrix) -> list[str]:
    vectors = {vector for steps in q_matrix.items.values() for vector in steps}
    alike: dict[tuple[int, ...], list[str]] = {}
    for k, name in enumerate(q_matrix.attributes):
        alike.setdefault(tuple([vector >> k & 1 for vector in vectors]), []).append(name)
    doubt = "are needed by the same items, so the data cannot say which is which. Merge them, or add an item for one."
    return [f"The attributes {names.listed(same)} {doubt}" for same in alike.values() if len(same) > 1]


def _check_names(read: Json, items: list[str], others: list[str]) -> None:
    """A setting by item may name a column that is not in use, but not one that does not exist."""
    for setting in ("key", "lowest_score", "top_score", "full_marks"):
        named = read[setting] if isinstance(read.get(setting), dict) else {}
        known = set(map(names.fold, (*items, *others) if named else ()))
        if unknown := names.listed([name for name in named if names.fold(name) not in known]):
            raise InputError(f"`read.{setting}` names {unknown}, which is not an item. Correct it.", f"read.{setting}")


class _Reader:
    """One reading of one table: `match` its items, `score` them, then give a `summary`."""

    def __init__(self, responses: Any, read: Json, sources: Sources | None) -> None:
        self.read, self.table = read, as_table(responses, sources, read)
        self.positions: list[int | None] = []
        self.by_name = True
        self.absent: list[str] = []  # items that the responses lack
        self.others: list[str] = []  # names in the responses that could have been items, and are not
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
            fault = f"The Q-matrix has the item {names.listed(self.absent)}, which the responses lack."
            hint = f" The responses also have {names.listed(self.others)}." if self.others else ""
            raise InputError(f"{fault} Make the names agree, or take it out of the Q-matrix.{hint}")
        return items

    def match(self, items: list[str], named: bool) -> list[str]:
        """Find each item, and return the items' names: the responses', if the Q-matrix has none."""
        self.layout = layout = layouts.recognise(self.table, self.read, items)
        self.table, titles = layout.table, layout.table.names
        for columns, what, setting in ((layout.id_columns, "persons", "id"), (layout.score_columns, "scores", "score")):
            if len(columns) > 1:
                either = " or ".join(cells.quote(titles[j]) for j in columns)
                raise InputError(f"The {what} may be in column {either}. Set `read.{setting}`.", f"read.{setting}")
        if layout.item_column is not None:
            if not named:
                raise InputError("A long file names its items, so the Q-matrix must too. Add a column `item` to it.")
            found, self.others = items_of(self.table.columns[layout.item_column], items)
            self.absent = [items[j] for j in np.flatnonzero(np.bincount(found + 1, minlength=len(items) + 1)[1:] == 0)]
            return items
        self.by_name = named and self.table.named
        if self.by_name:
            self.positions = names.match(items, titles)
        taken = {*layout.id_columns, *(layout.column(self.read, name) for name in layouts.COLUMN_SETTINGS[:5])} - {None}
        if clash := taken.intersection(self.positions):
            item = cells.quote(titles[clash.pop() or 0])
            raise InputError(f"The item {item} cannot also hold ids, weights, groups or times. Rename the item.")
        taken.update(self.positions)
        free = [j for j, title in enumerate(titles) if j not in taken and title in (layout.full_marks or [title])]
        if self.by_name:
            self.absent = [item for item, position in zip(items, self.positions, strict=True) if position is None]
            self.others = [titles[j] for j in free]
            return items
        if len(free) != len(items):
            fault = f"there are {len(free)} columns of responses for {len(items)} items"
            raise InputError(f"Items without names are matched by position, but {fault}. Name them in both files.")
        self.positions = list(free)
        if self.table.named and not named:
            items = [titles[j] for j in free]
            names.match(items, items)
            names.check(items, "item")
        return items

    def score(self, rules: list[marking.Rule]) -> Responses:
        layout, items = self.layout, [rule.item for rule in rules]
        if self.table.holds == "answers":
            entries = zip(items, names.match(items, list(self.read["key"])), strict=True)
            if unkeyed := names.listed([item for item, entry in entries if entry is None and item not in self.absent]):
                raise InputError(f"`read.key` has no answer for {unkeyed}. Add it, or null for scores.", "read.key")
        if "repeats" in self.read and not layout.id_columns and not self.table.holds:
            raise InputError("`read.repeats` needs a column of ids. Name it in `read.id`.", "read.id")
        stated = list(layout.full_marks.values())
        for rule, question in zip(rules, names.match(items, list(layout.full_marks)) if stated else (), strict=False):
            if question is not None:
                rule.marks, rule.blank = rule.marks or stated[question], rule.blank or layout.blank
                rule.marks_unstated = rule.marks is None
        self.attempts = attempts.Attempts(layout, self.read, [j for j in self.positions if j is not None])
        if layout.item_column is None:
            scored = read_wide(self.attempts, self.positions, rules)
        else:
            scored = read_long(self.attempts, layout.item_column, layout.score_columns[0], rules)
        # An item may be absent only because the wrong code page garbled its name.
        used = chain(scored.persons, scored.group_names, scored.items if self.absent or not self.by_name else ())
        self.warnings += [*layout.warnings, *self.table.doubts("The responses", used)]
        if blank := names.listed([rule.item for rule in rules if rule.met_unavailable]):
            self.warnings.append(f"#N/A on {blank} was read as a blank. Mend the lookup, or list it in `read.missing`.")
        if self.layout.id_name is None and len(self.attempts.used - {None}) < len(self.table.names):
            self.warnings.append("No id column was found, so persons are named by their row. `read.id` names one.")
        return scored

    def summary(self, scored: Responses) -> ReadingSummary:
        dropped, foot = self.attempts.dropped, self.layout.foot
        return ReadingSummary(
            format=self.table.origin["format"],
            encoding=self.table.origin.get("encoding"),
            layout=self.layout.name,
            rows=len(self.table) + foot,
            persons=len(scored.persons),
            dropped=dropped | {"summary": dropped.get("summary", 0) + foot} if foot else dropped,
            id=self.layout.id_name,
            matched_by="name" if self.by_name else "position",
            ignored_columns=tuple(title for j, title in enumerate(self.table.names) if j not in self.attempts.used),
            ignored_items=() if self.layout.item_column is None else tuple(self.others[:100]),
        )
