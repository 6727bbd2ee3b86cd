"""How a file is read, shown before any fit."""

from typing import Any

import numpy as np

from cogdx.common.errors import InputError, blame
from cogdx.common.types import Json
from cogdx.io.reading import cells
from cogdx.io.reading.layouts import recognise
from cogdx.io.reading.sample import read_sample
from cogdx.io.reading.sources import as_table
from cogdx.io.reading.table import Column
from cogdx.io.sources import Sources
from cogdx.model.data import Sample

_FILE_FACTS = ("format", "encoding", "delimiter", "sheet", "header_row")


def preview(table: Any, q_matrix: Any = None, read: Json | None = None, sources: Sources | None = None) -> Json:
    """What was found in a table, or in any other source. It names no person, so it may be stored.

    With a Q-matrix it also holds what a fit would use, and raises what a fit would raise.
    """
    read = read or {}
    with blame("responses"):
        table = as_table(table, sources, read)
        if not len(table):
            raise InputError("The file has a header and no rows. Give a row for each person or item.")
        layout, foot = recognise(table, read)
        id_column = layout.id_column(read, set())
        shown = layout.table.take(layout.usable())
        found = {fact: table.origin[fact] for fact in _FILE_FACTS if fact in table.origin} | {
            "layout": layout.name,
            "rows": len(layout.table) + foot,
            "id": None if id_column is None else shown.names[id_column],
            "columns": [
                _describe(name, column, position == id_column)
                for position, (name, column) in enumerate(zip(shown.names, shown.columns, strict=True))
            ],
        }
    return found if q_matrix is None else found | _as_fitted(read_sample(table, q_matrix, read, sources))


def _describe(name: str, column: Column, is_id: bool) -> Json:
    codes, levels = column.coded()
    blank = np.array([type(level) is object or cells.is_blank(level) for level in levels], bool)
    read_as = cells.code if len(levels) < 1000 else cells.text
    values = {read_as(level) for level, empty in zip(levels, blank, strict=True) if not empty}
    # Only a few small numbers or letters are shown, as anything else may be a name or an id.
    like_scores = all(abs(value) < 1000 if isinstance(value, float) else len(value) == 1 for value in values)
    safe = like_scores and not is_id and len(values) <= 12 and 2 * len(values) <= max(len(codes), 4)
    return {
        "name": name,
        "blank": int(np.count_nonzero(blank[codes])),
        "distinct": len(values),
        "values": [cells.text(value) for value in sorted(values, key=lambda value: (isinstance(value, str), value))]
        if safe
        else None,
    }


def _as_fitted(sample: Sample) -> Json:
    scores = sample.responses.scores
    items = []
    for j, (name, steps) in enumerate(sample.q_matrix.items.items()):
        missing, *counts = np.bincount(scores[:, j] + 1, minlength=len(steps) + 2).tolist()
        items.append({"name": name, "top_score": len(steps), "counts": counts, "missing": missing})
    return sample.reading | {
        "attributes": list(sample.q_matrix.attributes),
        "items": items,
        "groups": list(sample.responses.group_names),
        "warnings": list(sample.warnings),
    }
