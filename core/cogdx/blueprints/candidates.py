"""From a request's candidates, rule or bank to items whose parameters are known."""

from collections.abc import Sequence
from itertools import combinations, islice

import numpy as np

from cogdx.blueprints.pool import Pool
from cogdx.common import bits, limits
from cogdx.common.errors import InputError, LimitError, blame
from cogdx.common.types import Json
from cogdx.io.reading import names, read_q_matrix
from cogdx.io.sources import Sources
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix
from cogdx.model.design import Design, build_design
from cogdx.model.specification import Model
from cogdx.simulation import population
from cogdx.simulation.parameters import ParametersSchema, draw_coefficients

SOURCES = ("candidates", "combinations", "bank")
PAPER_ITEMS = {"pi": 0.85, "r": 0.2}
PLAIN_ITEMS = {"guess": 0.17, "slip": 0.15}
"""For other rules: what the paper's parameters give an item of one attribute."""
TABLE_CELLS = 2**21


def positions(wanted: Sequence[str], known: Sequence[str], what: str, field: str) -> list[int]:
    """Where each name is among the known ones."""
    place = {name: position for position, name in enumerate(known)}
    for name in wanted:
        if name not in place:
            raise InputError(f"{field} names {name!r}, which is not {what}. Use one of {names.listed(known)}.", field)
    return [place[name] for name in wanted]


def read_candidates(request: Json, sources: Sources) -> tuple[Calibration, str, list[str]]:
    """The candidates, the structure that a calibration of the test would assume, and warnings."""
    given = [field for field in SOURCES if field in request]
    if len(given) != 1:
        raise InputError("Give exactly one of candidates, combinations and bank.", given[-1] if given else SOURCES[0])
    warnings: list[str] = []
    if "bank" in request:
        if "items" in request:
            raise InputError("A bank's items have their own model and parameters. Leave items out.", "items")
        bank = request["bank"]
        # `profiles` and a simulation's truth name a fit in this way.
        with blame("bank"):
            calibration = sources.calibration(bank["fit"] if isinstance(bank, dict) and set(bank) == {"fit"} else bank)
    else:
        calibration, warnings = _assumed(_q_matrix(request, sources), request)
    design = calibration.design
    if "profiles" in request:
        profiles = population.resolve(request["profiles"], design.attributes, sources, "profiles")
        weights = population.draw_weights(design, profiles, np.random.default_rng(request.get("seed", 1)), "profiles")
        calibration = Calibration(design, calibration.coefficients, weights[None])
    cells = sum(len(item.shape.allowed) * (item.top_score + 1) for item in design.items)
    if cells > TABLE_CELLS:
        raise LimitError(
            f"The candidates have {cells:,} probabilities, past the limit of {TABLE_CELLS:,}. Give fewer, or leave "
            "out those with the most attributes.",
            given[0],
        )
    pool = Pool(calibration)
    used = np.zeros(len(pool), int)
    used[positions(request.get("use", pool.names), pool.names, "a candidate", "use")] = 1
    calibration = pool.calibration_of(used)
    if backwards := _reversed(calibration):
        fault = f"Persons with none of the attributes do better than those with all on {names.listed(backwards)}."
        if "bank" not in request:
            raise InputError(f"{fault} Make guess + slip at most 1, and the effects positive.", "items")
        warnings.append(f"{fault} The search takes that for information: check the key, or leave it out of `use`.")
    return calibration, design.model.structure, warnings


def _reversed(calibration: Calibration) -> list[str]:
    """The items whose expected score is higher with none of their attributes than with all.

    One step says too little: under the adjacent link, masters who mostly reach the top may seldom stop at 1.
    """
    return [
        item.name
        for item, table in zip(calibration.design.items, calibration.probabilities, strict=True)
        if (table[0] - table[-1]) @ np.arange(table.shape[1]) > 1e-6
    ]


def _q_matrix(request: Json, sources: Sources) -> QMatrix:
    field = "candidates" if "candidates" in request else "combinations"
    try:
        return read_q_matrix(request[field] if field == "candidates" else _combined(request[field]), sources)
    except InputError as error:
        error.field = field if error.field == "q_matrix" else error.field
        raise


def _combined(rule: Json) -> Json:
    """Every set of attributes that the rule allows, as a Q-matrix."""
    attributes = rule["attributes"]

    def mask(listed: Sequence[str], field: str) -> int:
        return sum(1 << k for k in set(positions(listed, attributes, "an attribute", f"combinations.{field}")))

    allowed, masks = np.ones(1 << len(attributes), bool), np.arange(1 << len(attributes))
    for forbidden in {mask(each, "forbidden") for each in rule.get("forbidden", ())}:
        allowed &= masks & forbidden != forbidden
    allowed[[1 << k for k in bits.members(mask(rule.get("never_alone", ()), "never_alone"))]] = False
    sizes = range(1, rule.get("max_attributes", 3) + 1)
    sets = (own for size in sizes for own in combinations(range(len(attributes)), size))
    chosen = list(islice((own for own in sets if allowed[sum(1 << k for k in own)]), limits.ITEMS + 1))
    if len(chosen) > limits.ITEMS:
        raise LimitError(
            f"The rule makes more than the limit of {limits.ITEMS:,} candidates. Lower combinations.max_attributes.",
            "combinations.max_attributes",
        )
    labels = ["+".join(attributes[k] for k in own) for own in chosen]
    if len(set(labels)) < len(labels):
        raise InputError(
            f"Two candidates would be named {names.repeated(labels)!r}. Give the attributes distinct names, with no +.",
            "combinations.attributes",
        )
    vectors = ([[int(k in own) for k in range(len(attributes))]] * rule.get("top_score", 1) for own in chosen)
    return {"attributes": attributes, "items": dict(zip(labels, vectors, strict=True))}


def _assumed(q_matrix: QMatrix, request: Json) -> tuple[Calibration, list[str]]:
    items = request.get("items", {})
    is_stated = bool(items.keys() & ParametersSchema().fields)
    if not is_stated:
        items = {"rule": "rrum", **items}
    try:
        design = build_design(q_matrix, Model.from_dict(items))
    except InputError as error:
        # These messages speak of a fit's `model`, whose fields are here under `items`.
        field = (error.field or "").replace("model.", "items.", 1).replace("q_matrix", "items")
        raise type(error)(error.detail.replace("model.", "items."), field or None) from None
    if not is_stated:
        items = _defaults(design)
    draws = np.random.default_rng(request.get("seed", 1))
    coefficients, again = (draw_coefficients(design, items, draws, "items") for _ in range(2))
    warnings = []
    if not np.array_equal(coefficients, again):
        warnings.append(
            "Some item parameters were drawn at random, once for each candidate, so the figures favour candidates that "
            "drew well. State every parameter in `items` to avoid this."
        )
    return Calibration(design, coefficients, (design.allowed / design.allowed.sum())[None]), warnings


def _defaults(design: Design) -> Json:
    shapes = [shape for shape, _, _ in design.batches]
    if any(shape.model.link == "cumulative" and len(shape.steps) > 1 for shape in shapes):
        # One guess and one slip for all steps would leave the middle scores impossible, so these are drawn.
        return {}
    return PAPER_ITEMS if all(shape.model.rule == "rrum" for shape in shapes) else PLAIN_ITEMS
