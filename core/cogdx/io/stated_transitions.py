"""Transitions as a model document or a simulation states them."""

from itertools import product
from typing import Annotated

import msgspec
import numpy as np

from cogdx.common import radix
from cogdx.common.display import count
from cogdx.common.errors import InputError, field_path
from cogdx.common.types import Floats, Json
from cogdx.io.parameters.predictors import ROUNDING
from cogdx.io.reading import names
from cogdx.model.calibration import Calibration
from cogdx.model.data import check_attributes
from cogdx.model.design import Design
from cogdx.model.transitions import TRANSITIONS, Markov, Transitions, assumed_chain, possible_moves

_Chance = Annotated[float, msgspec.Meta(ge=0, le=1)]
Rates = _Chance | list[_Chance] | dict[str, _Chance | list[_Chance]]
"""One rate, or one for each step; for all attributes, or for each by name."""


class _Table(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    gain: Rates = 0.0
    loss: Rates = 0.0
    levels: dict[str, list[list[list[_Chance]]]] = {}
    paths: dict[str, _Chance] = {}


class StatedTransitions(_Table, kw_only=True):
    """A model document's `transitions`."""

    form: str | None = None
    occasions: list[str] = []
    groups: dict[str, _Table] = {}


_CHANCE = {"type": "number", "minimum": 0, "maximum": 1}
_BY_STEP = [_CHANCE, {"type": "array", "items": _CHANCE}]
RATES_SHOWN: Json = {"oneOf": [*_BY_STEP, {"type": "object", "additionalProperties": {"oneOf": _BY_STEP}}]}
_TABLE_SHOWN = {
    "gain": RATES_SHOWN | {"description": "The chance of rising one level, by attribute and step. It is 0 by default."},
    "loss": RATES_SHOWN | {"description": "The chance of falling one level, likewise."},
    "levels": {
        "type": "object",
        "description": "In place of those, by attribute and step, the chance of going from each level to each.",
    },
    "paths": {
        "type": "object",
        "description": 'Under `saturated`, the chance of each path, such as "01>11", given its first profile.',
    },
}
SHOWN: Json = {
    "type": "object",
    "properties": {
        "form": {"type": "string", "enum": list(TRANSITIONS), "description": "By default, `model.transitions`."},
        "occasions": {"type": "array", "items": {"type": "string"}, "description": "From first to last."},
        **_TABLE_SHOWN,
        "groups": {"type": "object", "additionalProperties": {"type": "object", "properties": _TABLE_SHOWN}},
    },
    "additionalProperties": False,
}
"""The JSON schema of `StatedTransitions`."""


def dump(calibration: Calibration) -> Json:
    """The `transitions` of a calibration that has them."""
    own = calibration.transitions
    assert own
    form = next(name for name, form in TRANSITIONS.items() if type(own) is form)
    tables = [_dump_table(calibration.design, own, table) for table in own.tables]
    groups = {"groups": dict(zip(calibration.group_names, tables, strict=True))} if len(tables) > 1 else tables[0]
    return {"form": form, "occasions": list(own.occasions), **groups}


def load(design: Design, group_names: tuple[str, ...], given: StatedTransitions) -> Transitions:
    """Raises InputError unless they are complete and valid. Without `groups`, all groups have the same."""
    form, occasions = TRANSITIONS.get(given.form or design.model.transitions), tuple(given.occasions)
    if form is None:
        raise InputError(f"transitions.form must be one of: {', '.join(TRANSITIONS)}.", "transitions.form")
    names.check(occasions, "occasion")
    if len(set(occasions)) < max(len(occasions), 0 if form.is_open_ended else 2):
        raise InputError("transitions.occasions must name two or more occasions, each once.", "transitions.occasions")
    if given.groups and given.groups.keys() != set(group_names):
        raise InputError("transitions.groups must have each of the model's groups, and no other.", "transitions.groups")
    blank = form.from_chain(assumed_chain(design.levels, design.prerequisites), occasions)
    if given.groups:
        tables = [_table(design, blank, given.groups[name], f"transitions.groups.{name}") for name in group_names]
    else:
        tables = [_table(design, blank, given, "transitions")] * max(len(group_names), 1)
    return form(design.levels, design.prerequisites, occasions, np.array(tables))


def stepwise_rates(design: Design, steps: int, gain: Rates, loss: Rates, where: str = "") -> Floats:
    """One group's `Markov.tables`, in which `gain` is the chance of rising one level, and `loss` of falling one."""
    up, down = (_by_step(design, steps, own, field_path(where, name)) for name, own in (("gain", gain), ("loss", loss)))
    most, possible = max(design.levels), possible_moves(design.levels)
    moves = up[..., None, None] * np.eye(most, k=1) + down[..., None, None] * np.eye(most, k=-1)
    moves *= possible
    if (moves.sum(axis=-1) > 1).any():
        raise InputError(
            "From a middle level, the chances of a gain and of a loss add up to more than 1. Lower one of them.",
            field_path(where, "gain"),
        )
    return moves + (1 - moves.sum(axis=-1))[..., None] * np.eye(most) * possible


def _by_step(design: Design, steps: int, rates: Rates, where: str) -> Floats:
    """(steps, attributes). An attribute that is not named has a rate of 0."""
    by_name = rates if isinstance(rates, dict) else dict.fromkeys(design.attributes, rates)
    check_attributes(by_name, design.attributes, where, where)
    if any(isinstance(own, list) and len(own) != steps for own in by_name.values()):
        raise InputError(f"{where} must be one rate, or a list with one for each of {count(steps, 'step')}.", where)
    return np.array([np.broadcast_to(by_name.get(name, 0.0), steps) for name in design.attributes], float).T


def _dump_table(design: Design, own: Transitions, table: Floats) -> Json:
    if not isinstance(own, Markov):
        return {"paths": dict(zip(_path_labels(own), table.ravel().tolist(), strict=True))}
    found: Json = {"gain": {}, "loss": {}, "levels": {}}
    for k, (name, levels) in enumerate(zip(design.attributes, design.levels, strict=True)):
        if levels == 2:
            found["gain"][name], found["loss"][name] = table[:, k, 0, 1].tolist(), table[:, k, 1, 0].tolist()
        else:
            found["levels"][name] = table[:, k, :levels, :levels].tolist()
    return {key: value for key, value in found.items() if value}


def _table(design: Design, blank: Transitions, given: _Table, where: str) -> Floats:
    """One group's table, in the form of `blank`."""
    if not isinstance(blank, Markov):
        return _path_table(blank, given, f"{where}.paths")
    if given.paths:
        raise InputError(f"{where}.paths is for saturated transitions. Give gain and loss in its place.", where)
    table = stepwise_rates(design, blank.tables.shape[1], given.gain, given.loss, where)
    check_attributes(given.levels, design.attributes, f"{where}.levels", f"{where}.levels")
    for name, matrices in given.levels.items():
        k, field = design.attributes.index(name), f"{where}.levels.{name}"
        shape = len(table), design.levels[k], design.levels[k]
        if np.array(matrices, object).shape != shape:
            raise InputError(f"{field} must be {' by '.join(map(str, shape))} numbers: steps, from and to.", field)
        table[:, k, : shape[1], : shape[2]] = _checked_rows(np.array(matrices), field)
    return table


def _path_table(blank: Transitions, given: _Table, where: str) -> Floats:
    labels = _path_labels(blank)
    for label in given.paths.keys() - set(labels):
        raise InputError(f"{where} names {label!r}, which is not a possible path such as {labels[-1]!r}.", where)
    return _checked_rows(np.reshape([given.paths.get(label, 0.0) for label in labels], blank.tables.shape[1:]), where)


def _checked_rows(table: Floats, where: str) -> Floats:
    totals = table.sum(axis=-1, keepdims=True)
    if np.abs(totals - 1).max() > ROUNDING:
        raise InputError(f"In {where}, the chances from each level or first profile must add up to 1.", where)
    # Scaling would change the last digits of what an export wrote.
    return table if np.abs(totals - 1).max() < 1e-12 else table / totals


def _path_labels(own: Transitions) -> list[str]:
    labels = [radix.labels(own.levels)[profile] for profile in own.chain.allowed.tolist()]
    return list(map(">".join, product(labels, repeat=len(own.occasions))))
