"""A calibration as one small, versioned JSON document.

`dump` writes `parameters`, the model's own coefficients, which `load` gives back bit for bit. A document that is
written by hand may state them in any of the forms of `cogdx.io.parameters` instead. In a large bank an
item's coefficients are bare numbers, in the order in which a small document names them.
"""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import compress
from math import isfinite
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from marshmallow import fields, validate

from cogdx.common import bits, limits, radix
from cogdx.common.errors import InputError, field_path
from cogdx.common.types import Floats, Json
from cogdx.estimation.fit_plan import is_exact, with_trait
from cogdx.io import request_fields, stated_covariates, stated_transitions
from cogdx.io.model_schemas import ModelSchema, Thresholds
from cogdx.io.parameters import stated
from cogdx.io.parameters.predictors import check_predictors
from cogdx.io.reading import QMatrixField, ReadSchema, names, read_q_matrix
from cogdx.io.reading.formats.files import parse, read_file
from cogdx.io.request_fields import MsgspecField, Strict, about, choice, whole
from cogdx.model import links, trait
from cogdx.model.calibration import Calibration, Draws
from cogdx.model.design import Design, Item, build_design
from cogdx.model.shape import Shape
from cogdx.model.specification import Estimation, Model
from cogdx.model.structures import Tilt
from cogdx.model.transitions import Transitions
from cogdx.scoring.classify import THRESHOLD, thresholds_of

VERSION = 2
"""Version 2 added `draws`, levels, `transitions`, `covariates`, `inference` and bare numbers.

Without them, version 1 is written.
"""
MAX_DRAWS = 128
MOST_NAMED_ITEMS = 5_000
"""An exact calibration of up to this many items names each coefficient."""

_Number = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]


class _Parameter(msgspec.Struct, forbid_unknown_fields=True):
    term: list[str]
    kind: Literal["intercept", "main", "interaction", "slope"]
    estimate: _Number
    category: int = 1


class _Draws(msgspec.Struct, forbid_unknown_fields=True):
    items: dict[str, list[list[_Number]]]
    population: Annotated[list[list[list[_Number]]], msgspec.Meta(min_length=1, max_length=MAX_DRAWS)]
    transitions: list[list[_Number]] | None = None


_PARAMETERS = {
    "type": "array",
    "items": {
        "type": "object",
        "properties": {
            "category": {
                "type": "integer",
                "description": "The step from 1, or 0 if the steps share it. In `structure`, the level.",
            },
            "term": {"type": "array", "items": {"type": "string"}},
            "kind": {"type": "string", "enum": ["intercept", "main", "interaction", "slope"]},
            "estimate": {"type": "number"},
        },
        "required": ["term", "kind", "estimate"],
        "additionalProperties": False,
    },
}
_ROWS = {"type": "array", "items": {"type": "array", "items": {"type": "number"}}}
_DRAWS = {
    "type": "object",
    "properties": {
        "items": {
            "type": "object",
            "description": "By item, a row for each draw, which is added to the item's `parameters`.",
            "additionalProperties": _ROWS,
        },
        "population": {
            "type": "array",
            "description": "By draw and group, the change in the log odds of each level, and in the association.",
            "items": _ROWS,
        },
        "transitions": _ROWS | {"description": "By draw, the change in each of the transitions' free log odds."},
    },
    "required": ["items", "population"],
    "additionalProperties": False,
}


class PopulationSchema(Strict):
    profiles = MsgspecField(
        dict[str, _Number],
        "Each profile's weight. A profile that is left out has weight 0. By default, all weights are equal.",
        {"type": "object", "additionalProperties": {"type": "number"}},
    )
    structure = MsgspecField(
        list[_Parameter], "The parameters of `model.structure`, in place of `profiles`.", _PARAMETERS
    )


class GroupSchema(PopulationSchema):
    share = fields.Float(
        required=True, validate=validate.Range(0, 1e12), metadata=about("The group's share of all persons.")
    )


class ModelDocumentSchema(stated.StatedSchema, PopulationSchema):
    version = whole(1, VERSION, "The version of the document's format.", required=True)
    q_matrix = QMatrixField("The attributes that each item needs, with a q-vector for each step.", required=True)
    model = fields.Nested(ModelSchema)
    parameters = MsgspecField(
        dict[str, list[_Parameter | _Number]],
        "Each item's coefficients on its rule's scale, as an export writes them: named, or as bare numbers.",
        {"type": "object", "additionalProperties": {"anyOf": [_PARAMETERS, _ROWS["items"]]}},
    )
    inference = choice(
        ("exact", "approximate"), "How persons are scored. It is exact by default, if the profiles are few enough."
    )
    groups = fields.Dict(
        fields.String(),
        fields.Nested(GroupSchema),
        validate=validate.Length(1, limits.GROUPS),
        metadata=about("Each group's share and profile weights, in place of `profiles`."),
    )
    unused = MsgspecField(
        Annotated[
            dict[str, Annotated[int, msgspec.Meta(ge=1, le=limits.TOP_SCORE)]], msgspec.Meta(max_length=limits.ITEMS)
        ],
        "The top score of each item that has no parameters. Answers to them are accepted and ignored.",
        {"type": "object", "additionalProperties": {"type": "integer", "minimum": 1, "maximum": limits.TOP_SCORE}},
    )
    thresholds = Thresholds()
    read = fields.Nested(ReadSchema)
    draws = MsgspecField(_Draws, "The calibration's uncertainty, over which persons' mastery is averaged.", _DRAWS)
    transitions = MsgspecField(
        stated_transitions.StatedTransitions,
        "How profiles change between occasions. With them, the profile weights are the first occasion's.",
        stated_transitions.SHOWN,
    )
    covariates = MsgspecField(
        stated_covariates.StatedCovariates,
        "How a person's covariates shift the log weights of the profiles, so that they inform the calls.",
        stated_covariates.SHOWN,
    )


def dump(calibration: Calibration) -> Json:
    """The calibration as a model document of plain JSON values."""
    design = calibration.design
    is_bare = not calibration.is_exact or len(design.item_names) > MOST_NAMED_ITEMS
    is_later = is_bare or calibration.draws or calibration.transitions or design.level_names or design.model.levels
    document: Json = {
        "version": VERSION if is_later or calibration.covariates else 1,
        "q_matrix": design.q_matrix.to_short_dict(),
        "model": design.model.to_dict(),
        **({} if calibration.is_exact else {"inference": "approximate"}),
        "parameters": _bare_parameters(calibration) if is_bare else _named_parameters(calibration),
    }
    if calibration.group_names:
        groups = enumerate(zip(calibration.group_names, calibration.group_shares, strict=True))
        document["groups"] = {name: {"share": share, **_population(calibration, row)} for row, (name, share) in groups}
    else:
        document |= _population(calibration, 0)
    if draws := calibration.draws:
        shifts = {item.name: draws.shifts[:, item.columns].tolist() for item in design.items}
        moves = {"transitions": draws.tables.tolist()} if calibration.transitions and draws.tables is not None else {}
        document["draws"] = {"items": shifts, "population": draws.tilts.tolist(), **moves}
    if calibration.transitions:
        document["transitions"] = stated_transitions.dump(calibration)
    if calibration.covariates:
        document["covariates"] = stated_covariates.dump(calibration.covariates)
    optional = {"unused": dict(calibration.unused), "thresholds": calibration.thresholds, "read": calibration.read}
    return document | {name: value for name, value in optional.items() if value}


def load(document: Any) -> Calibration:
    """The calibration that a model document holds. Raises InputError unless it is a complete and valid model."""
    _check_version(document)
    given = request_fields.load(ModelDocumentSchema, document)
    q_matrix = read_q_matrix(given["q_matrix"], all_measured=False)
    model = Model.from_dict(given.get("model", {}))
    exact = is_exact(q_matrix, model, Estimation(inference=given.get("inference")))
    design = build_design(q_matrix, model if exact else with_trait(model))
    unused, groups = given.get("unused", {}), given.get("groups", {})
    names.check([*unused, *groups], "name")
    for name in unused.keys() & q_matrix.items.keys():
        raise InputError(f"Item {name!r} is both in the Q-matrix and unused. Take it out of one.", f"unused.{name}")
    thresholds_of(design.attributes, thresholds := given.get("thresholds", THRESHOLD))
    weights, shares, parameters = _populations(design, given, exact)
    transitions = (
        stated_transitions.load(design, tuple(groups), given["transitions"]) if "transitions" in given else None
    )
    if "covariates" in given and (transitions or not exact):
        raise InputError("`covariates` needs exact inference, and no `transitions`. Remove it.", "covariates")
    return Calibration(
        design,
        _coefficients(design, given),
        weights,
        tuple(groups),
        shares,
        parameters,
        tuple(unused.items()),
        thresholds,
        given.get("read", {}),
        _draws(design, weights, transitions, given["draws"]) if "draws" in given else None,
        transitions,
        stated_covariates.load(design, given["covariates"]) if "covariates" in given else None,
    )


def decode(data: bytes) -> Calibration:
    """The calibration in the bytes of a model file."""
    return load(parse(data))


def read(path: Path) -> Calibration:
    """The calibration in a model file."""
    return decode(read_file(path))


def _check_version(document: Any) -> None:
    """The version is checked first, because a later format may have any other fields."""
    if not isinstance(document, dict) or "version" not in document:
        raise InputError(
            'A model document is a JSON object with "version": 1, a q_matrix and the parameters. Export one '
            "with --save-model or GET /v1/fits/{id}/model. A fit's result is not one.",
            "version",
        )
    if type(version := document["version"]) is int and version > VERSION:
        raise InputError(
            f"The model document has version {version}, and this release reads up to {VERSION}. Upgrade cogdx.",
            "version",
        )


_Key = tuple[int, tuple[str, ...], str]
"""A parameter's step, attributes and kind."""


def _named_parameters(calibration: Calibration) -> Json:
    design, values = calibration.design, calibration.coefficients.tolist()
    return {
        item.name: [
            {"category": step, "term": list(term), "kind": kind, "estimate": values[column]}
            for (step, term, kind), column in zip(_item_terms(design, item), item.columns, strict=True)
        ]
        for item in design.items
    }


def _bare_parameters(calibration: Calibration) -> Json:
    design = calibration.design
    values = design.by_item(calibration.coefficients[columns].tolist() for _, _, columns in design.batches)
    return dict(zip(design.item_names, values, strict=True))


def _item_terms(design: Design, item: Item) -> tuple[_Key, ...]:
    return _named_terms(item.shape, tuple([design.attributes[k] for k in item.attributes]))


@lru_cache(maxsize=1024)
def _named_terms(shape: Shape, attributes: tuple[str, ...]) -> tuple[_Key, ...]:
    return tuple((step, tuple(attributes[k] for k in bits.members(subset)), kind) for step, subset, kind in shape.terms)


def _structure_terms(design: Design) -> list[_Key]:
    return [(level, tuple(design.attributes[k] for k in term), kind) for kind, term, level in design.structure.terms]


def _population(calibration: Calibration, row: int) -> Json:
    design = calibration.design
    if calibration.structure_parameters is None:
        is_equal = np.array_equal(calibration.weights[row], stated.profile_weights(design, None, ""))
        if is_equal and calibration.group_names:
            # Equal weights are the default. Written out for every group, they would make a short document very long.
            return {}
        weights = zip(radix.labels(design.levels), calibration.weights[row].tolist(), strict=True)
        return {"profiles": {label: weight for label, weight in weights if weight}}
    pairs = zip(_structure_terms(design), calibration.structure_parameters[row].tolist(), strict=True)
    return {
        "structure": [
            {**({"category": level} if level > 1 else {}), "term": list(term), "kind": kind, "estimate": value}
            for (level, term, kind), value in pairs
        ]
    }


def _ordered_estimates(given: list[_Parameter], wanted: Sequence[_Key], where: str) -> list[float]:
    """The estimates in the order of `wanted`. Raises InputError if any is missing, repeated or unknown."""
    if [(each.category, tuple(each.term), each.kind) for each in given] == list(wanted):
        return [each.estimate for each in given]
    places: dict[Hashable, int] = {(step, tuple(sorted(term)), kind): i for i, (step, term, kind) in enumerate(wanted)}
    found = [np.nan] * len(wanted)
    for each in given:
        place = places.get((each.category, tuple(sorted(each.term)), each.kind))
        if place is None or isfinite(found[place]):
            fault = "which the model does not have" if place is None else "for the second time"
            named = _describe((each.category, tuple(each.term), each.kind))
            raise InputError(f"{where} gives {named}, {fault}. Correct it or remove it.", where)
        found[place] = each.estimate
    for key, value in zip(wanted, found, strict=True):
        if not isfinite(value):
            raise InputError(f"{where} lacks {_describe(key)}. Add it.", where)
    return found


def _describe(key: _Key) -> str:
    return f"the parameter of category {key[0]}, term {list(key[1])} and kind {key[2]!r}"


def _coefficients(design: Design, given: Json) -> Floats:
    exact = given.get("parameters", {})
    for name in exact.keys() - design.q_matrix.items.keys():
        raise InputError(
            f"parameters names {name!r}, which is not in the Q-matrix. Correct it or remove it.", f"parameters.{name}"
        )
    found, names = stated.coefficients(design, given, None, ""), design.item_names
    for shape, every, columns in design.batches:
        is_given = [names[j] in exact for j in every]
        if not (positions := list(compress(every, is_given))):
            continue
        values, own = np.array([_estimates(design, j, exact[names[j]], shape) for j in positions]), columns[is_given]
        # Of the items that share a coefficient the first sets it, so that a later one is blamed.
        earlier, found[own[::-1]] = found[own], values[::-1]
        for row in np.flatnonzero((np.where(np.isnan(earlier), found[own], earlier) != values).any(axis=1))[:1]:
            raise InputError(
                f"parameters.{names[positions[row]]} differs from what another field states, or from an item that "
                "shares the parameter. State each parameter one way.",
                f"parameters.{names[positions[row]]}",
            )
        if shape.rule.is_bounded or (shape.model.link == "cumulative" and shape.steps[1:]):
            for j, predictors in zip(positions, links.predictors(shape, values), strict=True):
                check_predictors(design.items[j], predictors, f"parameters.{names[j]}")
    if np.isnan(found).any():
        name = next(item.name for item in design.items if np.isnan(found[list(item.columns)]).any())
        raise InputError(
            f"Item {name!r} has no parameters. Give its guess and slip, pi and r, coefficients or probabilities, or "
            "move it to `unused`.",
            "parameters",
        )
    return found


def _estimates(design: Design, position: int, given: list[Any], shape: Shape) -> list[float]:
    """An item's coefficients, from bare numbers or named parameters."""
    kinds = set(map(type, given))
    if kinds == {float} and len(given) == len(shape.terms):
        return given
    item = design.items[position]
    where, terms = f"parameters.{item.name}", _item_terms(design, item)
    if float in kinds:
        raise InputError(f"{where} needs {len(terms)} numbers, or each parameter by name. Correct it.", where)
    return _ordered_estimates(given, terms, where)


def _draws(design: Design, weights: Floats, transitions: Transitions | None, given: _Draws) -> Draws:
    """An item that somebody added to the document has no uncertainty, and one that they took out is passed over."""
    count = len(given.population)
    shifts = np.zeros((count, design.size))
    for item in design.items:
        if item.name in given.items:
            shape = count, len(item.columns)
            shifts[:, item.columns] = _array(given.items[item.name], shape, f"draws.items.{item.name}")
    tilts = len((Tilt(design.prerequisites, design.levels) if weights.size else design.structure).terms)
    tables = None
    if transitions and given.transitions:
        tables = _array(given.transitions, (count, transitions.logits.size), "draws.transitions")
    return Draws(shifts, _array(given.population, (count, len(weights), tilts), "draws.population"), tables)


def _array(rows: list[Any], shape: tuple[int, ...], where: str) -> Floats:
    if np.array(rows, object).shape != shape:
        raise InputError(
            f"{where} must be {' by '.join(map(str, shape))} numbers. If you edited the model, remove `draws`.",
            where,
        )
    return np.array(rows, float)


def _populations(design: Design, given: Json, exact: bool) -> tuple[Floats, tuple[float, ...], Floats | None]:
    """A calibration's `weights`, `group_shares` and `structure_parameters`."""
    if "groups" in given and given.keys() & {"profiles", "structure"}:
        raise InputError("With `groups`, give `profiles` or `structure` within each group, and not beside.", "groups")
    groups = {f"groups.{name}": group for name, group in given.get("groups", {}).items()} or {"": given}
    written = np.array([group.get("share", 1.0) for group in groups.values()])
    if not written.any():
        raise InputError("Every group's share is 0. Give at least one a share.", "groups")
    shares = tuple(_keep_if_normalized(written, written / written.sum()).tolist())
    if not exact:
        return np.zeros((len(groups), 0)), shares, _trait(design, groups)
    if not any("structure" in group for group in groups.values()):
        return np.array([_weights(design, group, where) for where, group in groups.items()]), shares, None
    parameters = np.array([_structure(design, group, where) for where, group in groups.items()])
    weights = np.array([design.structure.weights_and_jacobian(row)[0] for row in parameters])
    if not (np.isfinite(weights).all() and weights.any(axis=1).all()):
        raise InputError("The structure's parameters are too large to give weights. Correct them.", "structure")
    return weights, shares, parameters


def _trait(design: Design, groups: dict[str, Json]) -> Floats:
    """(groups, parameters) of approximate inference. Without any, they are those from which a fit starts."""
    trait.parents(design)
    for where in (where for where, group in groups.items() if "profiles" in group):
        at = field_path(where, "profiles")
        raise InputError(f"{at} needs exact inference. Give `structure`, the parameters of the trait, instead.", at)
    default = design.structure.initial_parameters()
    return np.array([_structure(design, own, at) if "structure" in own else default for at, own in groups.items()])


def _weights(design: Design, group: Json, where: str) -> Floats:
    given = group.get("profiles")
    scaled = stated.profile_weights(design, given, field_path(where, "profiles"))
    if given is None:
        return scaled
    return _keep_if_normalized(np.array([given.get(label, 0.0) for label in radix.labels(design.levels)]), scaled)


def _keep_if_normalized(written: Floats, scaled: Floats) -> Floats:
    """Weights that already sum to 1 are kept as written, since scaling them would change their last digits."""
    return written if abs(written.sum() - 1) < 1e-12 else scaled


def _structure(design: Design, group: Json, where: str) -> list[float]:
    where = field_path(where, "structure")
    if design.structure.is_saturated:
        raise InputError(f"{where} needs model.structure. Name one, or give `profiles` in its place.", where)
    if "profiles" in group or "structure" not in group:
        raise InputError(f"Give {where} in place of `profiles`, for every group or for none.", where)
    return _ordered_estimates(group["structure"], _structure_terms(design), where)
