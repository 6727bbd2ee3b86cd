"""A few persons' JSON, read without a table, because live scoring has a millisecond in all."""

from typing import Any

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.reading import cells, limits, names
from cogdx.io.reading.json_form import SCORE_BYTES
from cogdx.io.reading.scoring import SCORING_SETTINGS, Unscorable, rules_for
from cogdx.model.data import QMatrix, Responses, Sample

_FEW = 10
"""For more persons, scoring each distinct cell once is faster."""


def read_few(form: Any, q_matrix: QMatrix, read: Json) -> Sample | None:
    """What `read_responses` gives for a tidy form. None for anything else, which the full reader reads or refuses."""
    if type(form) is not dict or read.keys() - SCORING_SETTINGS:
        return None
    holds = "scores" if "scores" in form else "answers"
    items, rows, persons = form.get("items"), form.get(holds), form.get("persons")
    if type(items) is not list or type(rows) is not list or not 0 < len(rows) <= _FEW:
        return None
    if (
        len(form) != 2 + (persons is not None)
        or not items
        or (persons is not None and not _are_ids(persons, len(rows)))
    ):
        return None
    try:
        tops = [len(q_matrix.items[item]) for item in items]
        scored = _score(rows, items, tops, read, holds)
    except (KeyError, TypeError, ValueError, InputError, Unscorable):
        return None
    order = tuple(q_matrix.items)
    if len(set(items)) < len(items) or "id" in items:
        return None
    data = bytearray()
    for row in scored:
        if any(top < score < 255 for score, top in zip(row, tops, strict=True)):
            return None
        by_item = dict(zip(items, row, strict=True))
        data += bytes([by_item.get(item, 255) for item in order])
    account = {
        "format": "json",
        "layout": "wide",
        "rows": len(rows),
        "persons": len(rows),
        "dropped": {},
        "id": None if persons is None else "id",
        "matched_by": "name",
        "ignored_columns": [],
    }
    scores = np.frombuffer(data, np.int8).reshape(len(rows), -1)
    return Sample(Responses(order, persons or names.numbered("row", len(rows)), scores), q_matrix, account)


def _are_ids(persons: Any, count: int) -> bool:
    return (
        type(persons) is list
        and all(type(id) is str and 0 < len(id) <= limits.NAME_LENGTH and id.isprintable() for id in persons)
        and len(persons) == count == len({id for id in persons if id == id.strip() and not cells.is_error(id)})
    )


def _score(rows: list[Any], items: list[str], tops: list[int], read: Json, holds: str) -> list[list[int]]:
    """Each score as the byte of its int8."""
    if any(type(row) is not list or len(row) != len(items) for row in rows):
        raise ValueError
    if not read and holds == "scores":
        return [[SCORE_BYTES[cell] for cell in row] for row in rows]
    hash(tuple(map(tuple, rows)))  # No cell is a list or an object.
    if holds == "answers" and not read["key"].keys() >= set(items):
        raise ValueError
    rules = rules_for(items, tops, read, holds)
    scored = [[rule.score(cell) & 255 for rule, cell in zip(rules, row, strict=True)] for row in rows]
    if any(rule.met_unavailable for rule in rules):
        raise ValueError
    return scored
