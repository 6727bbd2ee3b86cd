"""A Q-matrix from any source: a table (`q_tables`) or the request's JSON form. `q_rows` makes it of their rows."""

from collections.abc import Collection
from functools import reduce
from itertools import chain, repeat
from operator import or_
from typing import Any

import numpy as np

from cogdx.common import bits, limits
from cogdx.common.errors import InputError, blame
from cogdx.io.export import q_matrix_rows
from cogdx.io.reading import cells, names, q_options, q_rows, q_tables
from cogdx.io.reading.formats import files, json_input
from cogdx.io.reading.inputs import resolve
from cogdx.io.reading.q_options import Place
from cogdx.io.reading.q_rows import Listed, StatedQMatrix
from cogdx.io.reading.size_limits import check, persons_at_most
from cogdx.io.reading.table import Column, Table
from cogdx.io.sources import Sources
from cogdx.model.data import QMatrix


def read_q_matrix(
    q_matrix: Any, sources: Sources | None = None, all_measured: bool = True, encoding: str | None = None
) -> QMatrix:
    """A stored model needs `all_measured` off: its fit may have left out an attribute's only item."""
    return read_stated(q_matrix, sources, encoding, all_measured).q_matrix


def read_stated(
    source: Any, sources: Sources | None, encoding: str | None = None, full: bool = True, partial: bool = False
) -> StatedQMatrix:
    """With `full`, some item must measure each attribute. With `partial`, a blank or `?` is a cell that is unknown."""
    if isinstance(source, QMatrix):
        return StatedQMatrix(source, frozenset(source.items))
    with blame("q_matrix"), persons_at_most(limits.ITEMS * limits.TOP_SCORE, q_rows.NOT_RESPONSES):
        value = resolve(source, sources, {"encoding": encoding}, for_q_matrix=True)
        if isinstance(value, dict) and isinstance(value.get("q_matrix"), dict):
            value = value["q_matrix"]
        if isinstance(value, list | tuple):
            # A record's list of attributes is read as the same list in a file's cell would be.
            rows = [{key: cells.text(row[key]) for key in row} if type(row) is dict else row for row in value]
            value = json_input.table_of_json(rows)
        stated = q_tables.of_table(value, partial) if isinstance(value, Table) else _of_form(value, partial)
        measured = reduce(or_, chain.from_iterable(stated.q_matrix.items.values()))
        if full and (
            unmeasured := [name for k, name in enumerate(stated.q_matrix.attributes) if not measured >> k & 1]
        ):
            raise InputError(f"No item measures the attribute {names.listed(unmeasured)}. Mark an item, or remove it.")
        return stated


def read_table(upload: files.Upload, sheet: str | None = None, encoding: str | None = None) -> Table:
    """Responses or a Q-matrix, in any format, as a table that can be stored as a dataset."""
    parsed = files.parse(upload.data, {"sheet": sheet, "encoding": encoding})
    if not isinstance(parsed, dict) or not isinstance(parsed.get("items"), dict):
        return parsed if isinstance(parsed, Table) else json_input.table_of_json(parsed)
    q_matrix, by_category, *_ = read_stated(parsed, None)
    if q_matrix.options:
        return json_input.table_of_json(q_matrix_rows(q_matrix.to_short_dict()))
    if not q_matrix.is_written_as_vectors:
        return _long_table(q_matrix, by_category)
    rows = [
        (item, step if item in by_category else None, *vector)
        for item, vectors in q_matrix.to_dict()["items"].items()
        for step, vector in enumerate(vectors, 1)
    ]
    columns = tuple(map(Column.of, zip(*rows, strict=True)))
    return Table(("item", "category", *q_matrix.attributes), columns, {"format": "json"})


def _long_table(q_matrix: QMatrix, by_category: Collection[str]) -> Table:
    rows = [
        (item, step if item in by_category else None, q_matrix.attributes[k], level)
        for item, masks in q_matrix.items.items()
        for step, (mask, levels) in enumerate(zip(masks, q_matrix.needs(item), strict=True), 1)
        for k, level in zip(bits.members(mask), levels, strict=True)
    ]
    titles, columns = ("item", "category", "attribute", q_tables.LEVEL_COLUMN), zip(*rows, strict=True)
    return Table(titles, tuple(map(Column.of, columns)), {"format": "json", "attributes": list(q_matrix.attributes)})


def _of_form(form: Any, partial: bool) -> StatedQMatrix:
    if not isinstance(form, dict) or not isinstance(form.get("items"), dict | list):
        raise InputError('A Q-matrix is written {"attributes": ["add", "carry"], "items": {"i1": [1, 0]}}.')
    if unknown := [name for name in form if name not in ("attributes", "items")]:
        raise InputError(f"Unknown field {names.listed(unknown)}. The fields are 'attributes' and 'items'.")
    given, named, attributes = form["items"], isinstance(form["items"], dict), form.get("attributes")
    if not (isinstance(attributes, list | tuple | None) and all(isinstance(name, str) for name in attributes or ())):
        raise InputError("`attributes` must be a list of names.")
    check(len(given), limits.ITEMS, "items in the Q-matrix", "Leave out those that are not in use.")
    items, places, rows = [], [], []
    known = set(attributes or ())
    for name, value in given.items() if named else zip(names.numbered("item", len(given)), given, strict=True):
        value = value.tolist() if isinstance(value, np.ndarray) else value
        for place, written in _rows_of(name, value):
            items.append(cells.text(name))
            places.append(place)
            rows.append(_row(written, known, partial))
    try:
        distinct = list(filter(None, dict.fromkeys(rows)))
    except TypeError:
        raise InputError(
            "A q-vector holds a list or an object. Give it zeros and ones, or attributes' names."
        ) from None
    if attributes is None and distinct and all(isinstance(row, Listed) for row in distinct):
        attributes = q_rows.attributes_of(distinct)
    elif attributes is None:
        attributes = names.numbered("a", next((len(row) for row in distinct if type(row) is tuple), 1))
    return q_options.assemble(items, places, rows, cells.texts(attributes), partial)._replace(named=named)


def _rows_of(item: Any, value: Any) -> list[tuple[Place, Any]]:
    """An item's one row, or one for each step or option."""
    if isinstance(value, dict) and isinstance(options := value.get("options"), dict):
        key = value.get("key", [])
        keys = set(map(cells.choice, key if isinstance(key, list | tuple) else [key]))
        if not options or value.keys() - {"options", "key"} or keys - set(map(cells.choice, options)):
            raise InputError(f"Give item {cells.quote(item)} its `options` and at most a `key`, which is among them.")
        ticks = ["x" if cells.choice(label) in keys else "" for label in options]
        return list(zip(map(Place, repeat(None), cells.texts(list(options)), ticks), options.values(), strict=True))
    if isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple | dict):
        return [(Place(step), written) for step, written in enumerate(value, 1)]
    return [(Place(), value)]


def _row(written: Any, attributes: set[str], partial: bool) -> Any:
    """An item's attributes by name, with or without their levels; or else its q-vector."""
    if isinstance(written, dict):
        return Listed(tuple(map(cells.text, written)), tuple(written.values()))
    if not isinstance(written, list | tuple):
        return written
    if written and type(written[0]) is str and set(map(type, written)) == {str}:
        # An attribute may be called "1" or "x", so only the length can tell such names from a q-vector.
        is_declared = len(written) != len(attributes) and attributes.issuperset(written)
        if is_declared or (q_rows.is_remark(written) and not (partial and any(map(q_rows.is_unknown, written)))):
            return Listed(tuple(cells.texts(written)))
    return tuple(written)
