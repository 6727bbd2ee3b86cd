"""One reading of one table of responses: finding its items, scoring them, and saying what was done."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from cogdx.common import display
from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.reading import attempts, cells, layouts, marking, names, sample_checks, top_scores
from cogdx.io.reading.inputs import as_table
from cogdx.io.reading.names import ItemNames
from cogdx.io.reading.q_rows import StatedQMatrix
from cogdx.io.reading.responses import LOG_SHARE, items_of, read_long, read_wide
from cogdx.io.reading.table import Column
from cogdx.io.sources import Sources
from cogdx.model.data import QMatrix, Responses, Sample
from cogdx.model.reading_summary import ReadingSummary

_RENAMED = re.compile(r"(.+)\.[1-9]")


class Reader:
    """One reading of one table: `match` its items, `score` them, then give a `summary`."""

    def __init__(self, responses: Any, read: Json, sources: Sources | None) -> None:
        self.read, self.table = read, as_table(responses, sources, read)
        self.positions: list[int | None] = []
        self.by_name = True
        self.is_partial = False  # whether the test has items that were not looked for, or not found
        self.absent: list[str] = []  # items that the responses lack
        self.others: list[str] = []  # names in the responses that could have been items, and are not
        self.warnings: list[str] = []

    def for_scoring(self, q_matrix: QMatrix, known: ItemNames, exact_json: bool = False) -> Sample:
        """Any of the `known` items. With `exact_json`, names in JSON must match letter for letter."""
        positions, written = self.mentioned(known)
        items = self.match(ItemNames(known.names[j] for j in positions), True)
        if exact_json and self.table.origin["format"] == "json":
            names.refuse_near(written, known, self.others if self.table.holds else ())
        self.is_partial = len(items) - len(self.absent) < len(known.names)
        # A file has other columns as a rule. In JSON, a strange name beside an absent item is a slip.
        if len(self.absent) == len(items) or (self.table.holds and self.is_partial and self.others):
            fault = f"The responses have {names.listed(self.others) or 'no items'}"
            raise InputError(f"{fault}, but the test's items are {names.listed(known.names)}. Use those.")
        rules = marking.rules_for(items, [len(q_matrix.items[item]) for item in items], self.read, self.table.holds)
        scored = self.score(rules)
        if self.table.holds is None:
            # A file may hold scores where the key expects choices. JSON says which, and may well be all wrong answers.
            self.warnings += sample_checks.check_key(scored.answers, rules)
        top_scores.check_range(scored, rules, scored.answers.highest().tolist())
        answers = scored.answers
        if len(items) < len(known.names):
            answers = answers.renumber(np.array(positions), len(known.names))
        scored = replace(scored, items=known.names, answers=answers)
        return Sample(scored, q_matrix, self.summary(scored), self.all_warnings())

    def all_warnings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.warnings))

    def match_all(self, given: StatedQMatrix) -> list[str]:
        if self.table.holds == "scores" and given.q_matrix.options:
            raise InputError("The Q-matrix has options, so send the choices as `answers`, and not as `scores`.")
        if self.table.holds == "scores" and self.read.get("key"):
            raise InputError("`read.key` marks raw choices. Send them as `answers`, or leave the key out.", "read.key")
        labels = [] if given.named else list(map(str, given.labels))
        is_labelled = len(set(labels).intersection(self.table.names)) == len(given.q_matrix.items)
        known = ItemNames(labels if is_labelled else given.q_matrix.items)
        self.recognise(known)
        items = self.match(known, is_labelled or given.named)
        if self.layout.name == "items_in_rows" and set(given.q_matrix.attributes) & set(self.table.columns[0].texts()):
            raise InputError("The responses have a column for an attribute, as a Q-matrix has. Check the file.")
        if not self.absent:
            return items
        if not self._is_log():
            fault = f"The Q-matrix has the item {names.listed(self.absent)}, which the responses lack."
            hint = f" The responses also have {names.listed(self.others)}." if self.others else ""
            raise InputError(f"{fault} Make the names agree, or take it out of the Q-matrix.{hint}")
        hint = f" The responses have {names.listed(self.others, 3)}, which the Q-matrix lacks." if self.others else ""
        self.warnings.append(f"Nobody answered the Q-matrix's item {names.listed(self.absent, 3)}.{hint}")
        return items

    def _is_log(self) -> bool:
        """Whether each person met few of the items, so that one with no answers is not a sign of a misspelt name."""
        if self.layout.item_column is None or not self.layout.id_columns:
            return False
        kept = int((items_of(self.table.columns[self.layout.item_column], self.items)[0] >= 0).sum())
        persons = len(self.table.columns[self.layout.id_columns[0]].coded()[1])
        return len(self.table) / 2 < kept < persons * (len(self.items.names) - len(self.absent)) * LOG_SHARE

    def recognise(self, known: ItemNames) -> None:
        self.layout = layout = layouts.recognise(self.table, self.read, known)
        self.table, titles = layout.table, layout.table.names
        for columns, what, setting in ((layout.id_columns, "persons", "id"), (layout.score_columns, "scores", "score")):
            if len(columns) > 1:
                either = " or ".join(cells.quote(titles[j]) for j in columns)
                raise InputError(f"The {what} may be in column {either}. Set `read.{setting}`.", f"read.{setting}")

    def mentioned(self, known: ItemNames) -> tuple[Sequence[int], Sequence[str]]:
        """The positions of the items that the table may hold, and the names by which it may hold them."""
        self.recognise(known)
        if (position := self.layout.item_column) is None:
            return known.among(self.table.names) if self.table.named else range(len(known.names)), self.table.names
        written = cells.texts(self.table.columns[position].coded()[1])
        return known.among(written), written

    def match(self, known: ItemNames, named: bool) -> list[str]:
        """Find each item, and return the items' names: the responses', if the Q-matrix has none."""
        self.items, items, layout, titles = known, list(known.names), self.layout, self.table.names
        if layout.item_column is not None:
            if not named:
                raise InputError("A long file names its items, so the Q-matrix must too. Add a column `item` to it.")
            found, self.others = items_of(Column.of(self.table.columns[layout.item_column].coded()[1]), known)
            self.absent = [items[j] for j in np.setdiff1d(np.arange(len(items)), found)]
            return items
        self.by_name = named and self.table.named
        if self.by_name:
            self.positions = names.match(items, titles)
        taken = {*layout.id_columns, *layout.person_columns(self.read)}
        if clash := taken.intersection(self.positions):
            item = cells.quote(titles[clash.pop() or 0])
            raise InputError(
                f"The item {item} cannot also hold ids, weights, groups, times or the like. Rename the item."
            )
        taken.update(j for j in self.positions if j is not None)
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
        self.rules, layout, items = rules, self.layout, [rule.item for rule in rules]
        if self.table.holds == "answers":
            key, absent = self.read["key"], set(self.absent)
            entries = [] if key.keys() >= set(items) else zip(items, names.match(items, list(key)), strict=True)
            if unkeyed := names.listed([item for item, entry in entries if entry is None and item not in absent]):
                raise InputError(f"`read.key` has no answer for {unkeyed}. Add it, or null for scores.", "read.key")
        if "repeats" in self.read and not layout.id_columns and not self.table.holds:
            raise InputError("`read.repeats` needs a column of ids. Name it in `read.id`.", "read.id")
        stated = list(layout.full_marks.values())
        for rule, question in zip(rules, names.match(items, list(layout.full_marks)) if stated else (), strict=False):
            if question is not None:
                rule.marks, rule.blank = rule.marks or stated[question], rule.blank or layout.blank
                rule.marks_unstated = rule.marks is None
        self.attempts = attempts.Attempts(layout, self.read, [j for j in self.positions if j is not None])
        if self.is_partial and self.read.get("complete"):
            self.attempts.drop(np.ones(len(self.attempts.table), bool), "incomplete")
        if layout.item_column is None:
            scored = read_wide(self.attempts, self.positions, rules)
        else:
            scored = read_long(self.attempts, self.items, rules)
            self.warn_of_unused_times()
        if "repeats" not in self.read and (repeats := self.attempts.dropped.get("repeated")):
            fault = f"Only the first attempt at an item was kept, which left out {display.count(repeats, 'row')}."
            self.warnings.append(f"{fault} `read.repeats` chooses which is kept.")
        # An item may be absent only because the wrong code page garbled its name.
        lacks_items = self.absent or self.is_partial or not self.by_name
        used = chain(
            scored.persons, scored.group_names, scored.occasion_names, (*items, *self.others) if lacks_items else ()
        )
        self.warnings += [*layout.warnings, *self.table.warnings("The responses", used)]
        self._warn_of_renamed_copies()
        if blank := names.listed([rule.item for rule in rules if rule.met_unavailable]):
            self.warnings.append(f"#N/A on {blank} was read as a blank. Mend the lookup, or list it in `read.missing`.")
        if self.layout.id_name is None and len(self.attempts.used - {None}) < len(self.table.names):
            self.warnings.append("No id column was found, so persons are named by their row. `read.id` names one.")
        return scored

    def _warn_of_renamed_copies(self) -> None:
        """pandas and R read a second column `Q1` as `Q1.1`, which hides that a file has the item twice."""
        unread = self.others if self.layout.item_column is None else ()
        copies = [name for name in unread if (match := _RENAMED.fullmatch(name)) and match[1] in self.items.exact]
        if copies:
            self.warnings.append(
                f"Column {names.listed(copies)} was not used. pandas and R give such a name to a second column of the "
                "same item, so check that the first holds the right answers, and remove the other."
            )

    def warn_of_unused_times(self) -> None:
        if "occasion" not in self.read and (title := self.attempts.unused_times()):
            fault = f"Column {title!r} was not used, so all of a person's answers count as one sitting."
            self.warnings.append(f"{fault} To follow change, name a column of sittings in `read.occasion`.")

    def summary(self, scored: Responses) -> ReadingSummary:
        dropped, foot = self.attempts.dropped, self.layout.foot
        return ReadingSummary(
            format=self.table.origin["format"],
            encoding=self.table.origin.get("encoding"),
            layout=self.layout.name,
            rows=len(self.table) + foot,
            persons=len(scored.persons if scored.occasions is None else set(scored.persons)),
            dropped=dropped | {"summary": dropped.get("summary", 0) + foot} if foot else dropped,
            id=self.layout.id_name,
            matched_by="name" if self.by_name else "position",
            ignored_columns=tuple(title for j, title in enumerate(self.table.names) if j not in self.attempts.used),
            ignored_items=() if self.layout.item_column is None else tuple(self.others[:100]),
        )
