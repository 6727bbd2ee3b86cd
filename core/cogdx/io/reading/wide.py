"""Responses from a table that has a row for each attempt."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cogdx.common.errors import InputError
from cogdx.io.reading import cells, limits, names
from cogdx.io.reading.attempts import Attempts
from cogdx.io.reading.scoring import Rule, score_columns
from cogdx.io.reading.table import Codes
from cogdx.model.data import Responses


def read_wide(attempts: Attempts, positions: Sequence[int | None], rules: list[Rule]) -> Responses:
    """`positions` holds each item's column."""
    layout, read = attempts.layout, attempts.read
    limits.check_sample(len(attempts.ids), len(rules))
    for position, rule in zip(positions, rules, strict=True) if layout.marks else ():
        if position in layout.marks:
            rule.marks = rule.marks or layout.marks[position]
            rule.blank = rule.blank or layout.blank

    def scores() -> NDArray[np.int8]:
        columns = [None if position is None else attempts.column(position) for position in positions]
        return score_columns(columns, rules, attempts.ids)

    if attempts.id_column is not None and names.any_repeated(attempts.ids):
        if "repeats" not in read:
            raise InputError(
                f"Person {cells.quote(names.repeated(attempts.ids))} has more than one row. Set `read.repeats` to "
                "`first`, `last` or `best`; or, if these are different persons, name another column in `read.id`.",
                "read.repeats",
            )
        losers = attempts.repeats(Codes().encode(attempts.ids), lambda: scores().clip(0).sum(axis=1))
        attempts.drop(losers, "repeated")
    scored = scores()
    if read.get("complete"):
        incomplete = scored.min(axis=1) < 0
        attempts.drop(incomplete, "incomplete")
        scored = scored[~incomplete]
    return Responses(tuple(rule.item for rule in rules), attempts.ids, scored, attempts.weights(), *attempts.groups())
