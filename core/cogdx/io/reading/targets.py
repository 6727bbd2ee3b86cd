"""The targets of a prediction: a long table of persons and items, with or without the true scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogdx.common.errors import InputError, blame
from cogdx.common.types import Ints, Json
from cogdx.io.reading import cells, marking, names, roles
from cogdx.io.reading.inputs import as_table
from cogdx.io.reading.table import Column, Table
from cogdx.io.sources import Sources
from cogdx.model.answers import MISSING
from cogdx.model.data import QMatrix
from cogdx.model.targets import Targets


def read_targets(source: Any, q_matrix: QMatrix, read: Json, sources: Sources | None) -> Targets:
    """`read` is that of the responses. Its columns are used where the targets have them too."""
    read = marking.with_options(read, q_matrix)
    with blame("targets"):
        table = as_table(source, sources, {"encoding": read.get("encoding")})
        occasion_column = names.match([read["occasion"]], table.names)[0] if "occasion" in read else None
        person_column, item_column, score_column = _columns(table, read, occasion_column)
        persons = _names(table, person_column, "id")
        written = _names(table, item_column, "item")
        known = list(q_matrix.items)
        positions = written.map(names.ItemNames(known).position, np.int64)
        items = np.where(positions < 0, np.array(written.cells(), object), np.array(known, object)[positions])
        scores = np.full(len(table), MISSING, np.int8)
        if score_column is not None:
            rows, tops = np.flatnonzero(positions >= 0), [len(steps) for steps in q_matrix.items.values()]
            rules = marking.rules_for(known, tops, read, None)
            scores[rows] = _scores(table.columns[score_column].take(rows), positions[rows], rules, persons.take(rows))
        if occasion_column is None:
            return Targets(persons.cells(), items, scores)
        occasions = np.array(_names(table, occasion_column, "occasion").cells(), object)
        return Targets(persons.cells(), items, scores, occasions)


def _columns(table: Table, read: Json, occasion: int | None) -> tuple[int, int, int | None]:
    """The positions of the persons, the items and any scores."""
    named = {key: names.match([read[key]], table.names)[0] for key in ("id", "item", "score") if key in read}
    if (item := named.get("item")) is None:
        item = table.find(*names.ITEM_COLUMNS)
    free = {name: j for j, name in enumerate(table.folded) if j not in (item, occasion, *named.values())}
    persons: list[int] = []
    if len(table):
        persons = roles.id_columns(table, free, is_long=True) if (id := named.get("id")) is None else [id]
    if item is None or not persons:
        found = f"the columns {names.listed(table.names)}" if len(table) else "no rows"
        raise InputError(f"The targets have {found}. Give a row for each prediction, with the columns `id` and `item`.")
    free = {name: j for name, j in free.items() if j not in persons}
    stated = named.get("score")
    scores = roles.score_columns(table, free, [item, persons[0]], "key" in read) if stated is None else [stated]
    for columns, what, setting in ((persons, "persons", "id"), (scores, "scores", "score")):
        if len(columns) > 1:
            either = " or ".join(cells.quote(table.names[j]) for j in columns)
            raise InputError(f"The targets' {what} may be in column {either}. Set `read.{setting}`.", f"read.{setting}")
    return persons[0], item, next(iter(scores), None)


def _names(table: Table, position: int, what: str) -> Column:
    """A column of names, coded, with each name as text."""
    codes, levels = table.columns[position].coded()
    texts = cells.texts(levels)
    if table.origin.get("escaped"):
        texts = list(map(cells.unescaped, texts))
    if "" in texts:
        row = np.argmax(codes == texts.index("")) + 1
        raise InputError(f"Row {row} of the targets has no {what}. Fill it in, or remove the row.")
    names.check(texts, what)
    return Column(codes, texts)


def _scores(column: Column, items: Ints, rules: Sequence[marking.Rule], persons: Column) -> NDArray[np.int8]:
    """Each distinct pair of an item and a cell is scored once. A blank is an unknown score, and never a wrong one."""
    codes, levels = column.coded()
    _, firsts, pairs = np.unique(items * len(levels) + codes, return_index=True, return_inverse=True)
    found = []
    for row, j, code in zip(firsts.tolist(), items[firsts].tolist(), codes[firsts].tolist(), strict=True):
        rule, cell = rules[j], levels[code]
        try:
            found.append(MISSING if cells.is_blank(cell) else rule.score(cell))
            if found[-1] > (rule.steps or 1):
                remedy = f"{marking.MISSING_REMEDY} If it is a score, fit again with `read.top_score`."
                raise marking.Unscorable(f"The item's top score is {rule.steps}. {remedy}")
        except marking.Unscorable as error:
            who, item = cells.quote(persons.cell(row)), cells.quote(rule.item)
            raise InputError(f"In the targets, person {who} has {cells.quote(cell)} on item {item}. {error}") from None
    return np.array(found, np.int8)[pairs]
