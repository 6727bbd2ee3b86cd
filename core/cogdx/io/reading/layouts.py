"""What a table's rows and columns are: a row for each person, each answer or each item, or a platform's export."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.types import Bools, Json
from cogdx.io.reading import cells, grid, names, other_rows, roles, side_by_side, size_limits
from cogdx.io.reading.platforms import PLATFORMS, Question
from cogdx.io.reading.table import Column, Table

_PERSON_SETTINGS = (
    *("weight", "frequency", "group", "time", "order", "occasion", "cluster", "jackknife_zone", "jackknife_half"),
    *("covariates", "replicate_weights"),
)


@dataclass
class Layout:
    name: str
    table: Table
    """Without extra header rows, and with each question's marks under its item's name. Columns keep their positions."""
    written_names: Sequence[str] = ()
    foot: int = 0  # the number of totals and notes that were cut off
    id_columns: Sequence[int] = ()  # more than one if it is unclear which is meant
    item_column: int | None = None  # only in a long table
    score_columns: Sequence[int] = ()  # only in a long table, and more than one if it is unclear which is meant
    full_marks: dict[str, float | None] = field(default_factory=dict)  # by a platform's question, where it says
    blank: str | None = None  # what the platform makes of a skipped question
    unusable: dict[str, Bools] = field(default_factory=dict)  # rows that are not finished attempts, by the reason
    warnings: Sequence[str] = ()

    @property
    def id_name(self) -> str | None:
        return self.table.names[self.id_columns[0]] if len(self.id_columns) == 1 else None

    def column(self, read: Json, setting: str, defaults: Sequence[str] = ()) -> int | None:
        """The column that a setting names, or else the first of the folded `defaults`."""
        if setting not in read:
            return self.table.find(*defaults)
        return self._position(read[setting], setting)

    def columns(self, read: Json, setting: str) -> list[int]:
        """The columns that a setting names, if it is there. In a list, a name that ends in * stands for many."""
        named = read.get(setting, [])
        if isinstance(named, str):
            return [self._position(named, setting)]
        found: list[int] = []
        for name in named:
            start = names.fold(name[:-1]) if name.endswith("*") and name not in self.table.names else None
            alike = [j for j, title in enumerate(self.table.folded) if start and title.startswith(start)]
            found += alike or [self._position(name, setting)]
        return list(dict.fromkeys(found))

    def person_columns(self, read: Json) -> set[int]:
        """The columns that settings name as saying something of a person or an attempt."""
        return {j for setting in _PERSON_SETTINGS if setting in read for j in self.columns(read, setting)}

    def _position(self, name: str, setting: str) -> int:
        for titles in (self.written_names, self.table.names):
            if (position := names.match([name], titles)[0]) is not None:
                return position
        fault = f"`read.{setting}` names the column {cells.quote(name)}, which the responses lack."
        raise InputError(f"{fault} Choose one of {names.listed(self.table.names, 20)}.", f"read.{setting}")

    def usable(self) -> Bools:
        return ~np.any([np.zeros(len(self.table), bool), *self.unusable.values()], axis=0)


def recognise(table: Table, read: Json, items: names.ItemNames) -> Layout:
    """The Q-matrix's `items`, where they are known, settle what the table alone leaves open."""
    table, foot = other_rows.without_foot(table)
    table = side_by_side.stacked(table, read, items)
    layout = Layout("wide", table, table.names, foot)
    if len(table) and "id" in table.origin and read.get("id") not in table.names[1:]:
        layout.id_columns = [0]
        return layout
    wanted, has_header = items.folded.keys(), table.named and not table.holds
    own_ids = _read_platform(layout, read, wanted) if has_header and len(table) else ()
    if not len(layout.table):
        raise InputError("There are no persons. Give a row for each, below the header.")
    table, folded = layout.table, layout.table.folded
    named = layout.person_columns(read) | {layout.column(read, "item"), layout.column(read, "score")}
    free = {name: j for j, name in reversed(list(enumerate(folded))) if j not in named and name not in wanted}
    has_questions = not layout.full_marks.keys().isdisjoint(table.names)
    item = _item_column(layout, read, free, items) if has_header and not has_questions else None
    if item is not None:
        long = replace(layout, item_column=item, name="long" if layout.name == "wide" else layout.name)
        long.id_columns = _id_columns(long, read, {name: j for name, j in free.items() if j != item}, own_ids, 0)
        keys, score = [item, *long.id_columns[:1]], layout.column(read, "score")
        rest = {name: j for name, j in free.items() if j not in keys}
        long.score_columns = roles.score_columns(table, rest, keys, "key" in read) if score is None else [score]
        recurs = "item" in read or len(table.columns[item].coded()[1]) < 0.6 * len(table)
        if long.score_columns and (recurs or long.id_columns or len(folded) < 4):
            return long
        if not recurs and wanted.isdisjoint(folded) and _count_items(table.columns[item], wanted):
            return _items_in_rows(table, item, foot)
    if has_header and (
        "item" in read or "score" in read or (item is not None and _count_items(table.columns[item], wanted))
    ):
        remedy = f"Name them in `read.item` and `read.score`, from {names.listed(table.names, 20)}."
        raise InputError(f"A long file needs a column of items and one of scores. {remedy}")
    if wanted and not table.holds and (not table.named or wanted.isdisjoint(folded)):
        side_by_side.check_not_needed(table, items)
        _split_strings(layout, len(items.names), named)
    layout.id_columns = _id_columns(layout, read, free, own_ids, len(items.names))
    return layout


def _count_items(column: Column, wanted: Collection[str], rows: int = 100_000) -> int:
    """How many of the items a column names."""
    return sum(names.fold(cells.text(level)) in wanted for level in column.take(slice(rows)).coded()[1])


def _item_column(layout: Layout, read: Json, free: dict[str, int], items: names.ItemNames) -> int | None:
    if "item" in read:
        return layout.column(read, "item")
    columns, wanted = layout.table.columns, items.folded.keys()
    found = [free[name] for name in names.ITEM_COLUMNS if name in free]
    if not wanted.isdisjoint(layout.table.folded):
        found = [j for j in found if _count_items(columns[j], wanted)]
    else:
        # A column of any name may hold the items, unless they are numbers, which would be found by chance.
        starts = {j: map(names.fold, set(columns[j].take(slice(100)).texts())) for j in free.values() if j not in found}
        found += [j for j, start in starts.items() if sum(name in wanted and cells.is_word(name) for name in start) > 1]
    return max(found, key=lambda j: len(found) > 1 and _count_items(columns[j], wanted), default=None)


def _read_platform(layout: Layout, read: Json, wanted: Collection[str]) -> Sequence[str]:
    """Put each question's marks under its name. Returns the platform's own columns of ids."""
    own_ids: Sequence[str] = ()
    questions: Sequence[Question] = ()
    for name, platform in PLATFORMS.items() if "item" not in read and "score" not in read else ():
        if export := platform.read(layout.table):
            layout.name, layout.blank, own_ids = name, platform.blank, platform.ids
            layout.table, questions, unusable, full_marks, layout.warnings = export
            layout.unusable, layout.full_marks = dict(unusable), dict(full_marks)
            break
    table = layout.table
    if not (marked := questions or _marks_beside_answers(table, wanted)):
        return own_ids
    titles, columns, written = list(table.names), list(table.columns), set(table.names)
    keyed = {names.fold(item) for item, choice in read.get("key", {}).items() if choice is not None}
    for position, name, marks, full in marked:
        if name in written:
            # The answers stay if there is a key, if the marks are an item by their own name, or if they earn nothing.
            is_unused = names.fold(name) not in wanted and marks.map(cells.is_blank, bool).all()
            if is_unused or names.fold(name) in keyed or names.fold(titles[position]) in wanted:
                continue
            titles[table.names.index(name)] = f"{name} (answer)"
        place = position if titles[position] == table.names[position] else len(titles)
        titles[place : place + 1], columns[place : place + 1] = [name], [marks]
        if questions:
            layout.full_marks[name] = full
    layout.table = replace(table, names=tuple(titles), columns=tuple(columns))
    return own_ids


def _marks_beside_answers(table: Table, wanted: Collection[str]) -> list[Question]:
    """Columns such as `Q1 score` or `points_Q1` beside `Q1`, unless they are the same for all, as full marks are."""
    titles, found = dict(zip(table.folded, table.names, strict=True)), []
    for j, title in enumerate(table.folded):
        stem = title if title in wanted else roles.MARK.sub("", title).strip("()[]:\u2013")
        if stem != title and stem in wanted and table.columns[j].map(cells.is_word, bool).mean() < 0.5:
            found.append(Question(j, titles.get(stem, stem), table.columns[j]))
    return found if len(table) < 5 or any(len(each.marks.coded()[1]) > 1 for each in found) else []


def _id_columns(layout: Layout, read: Json, free: dict[str, int], own: Sequence[str], items: int) -> list[int]:
    table = layout.table
    if (named := layout.column(read, "id")) is not None:
        return [named]
    others = {name: j for name, j in free.items() if name not in own}
    if found := roles.id_columns(table, others, layout.item_column is not None and not own):
        is_bare = found == [free.get("id")] and not own
        return found + (roles.rivals_of_row_number(table, found[0], free, layout.item_column) if is_bare else [])
    for name in own:
        for j in sorted(free.values()) if name == "@" else [free[name]] if name in free else []:
            ids = table.columns[j].take(layout.usable()).texts()
            if all("@" in id if name == "@" else id for id in ids):
                return [j]
    # R and pandas write the ids first, under no name.
    if "index" in table.origin or table.names[0] in names.NAMELESS:
        return [0]
    if table.named or len(table.names) == items:
        return []
    # With no header, a first column is of ids if it holds words and not choices, or never repeats itself.
    first = table.columns[0].take(slice(30)).texts()
    return [0] if len(set(first)) == len(first) > 4 or ("key" not in read and all(map(cells.is_word, first))) else []


def _items_in_rows(table: Table, item_column: int, foot: int) -> Layout:
    size_limits.check_table(len(table.names), len(table))
    persons = [j for j in range(len(table.names)) if j != item_column]
    columns = grid.columns_of([[table.names[j], *table.columns[j].cells()] for j in persons], len(table) + 1)
    titles = (table.names[item_column], *map(cells.name, table.columns[item_column].cells()))
    return Layout("items_in_rows", replace(table, names=titles, columns=tuple(columns)), foot=foot, id_columns=[0])


def _split_strings(layout: Layout, items: int, named: Collection[int | None]) -> None:
    """Strings such as 10110, in the last column that no setting names, become a column for each item."""
    table = layout.table
    last = max(set(range(len(table.names))).difference(named), default=0)
    if len(table.names) >= items or not grid.ANSWER_STRING.fullmatch(cells.text(table.columns[last].cell(0))):
        return
    strings = table.columns[last].texts()
    if odd := next((string for string in strings if len(string) != items), None):
        raise InputError(f"{cells.quote(odd)} has {len(odd)} characters for {items} items. Give each item one.")
    titles = [table.names[j] if table.named else "id" for j in range(len(table.names))]
    columns = list(table.columns)
    titles[last : last + 1] = names.numbered("item", items)
    columns[last : last + 1] = grid.columns_of([string or "." * items for string in strings], items)
    layout.table = replace(table, names=tuple(titles), columns=tuple(columns), named=False)
    layout.written_names = titles
