"""The candidate items of a request: their Q-matrix, which is quick to get, and their parameters, which may not be."""

from collections.abc import Sequence
from itertools import combinations, compress, islice
from typing import Any

import numpy as np

from cogdx.blueprints.blueprint_request import BlueprintSpec, CombinationRule
from cogdx.blueprints.pool import Pool, item_masks
from cogdx.common import bits, limits
from cogdx.common.errors import InputError, LimitError, blame
from cogdx.common.types import Ints, Json
from cogdx.io import document
from cogdx.io.reading import names, read_q_matrix, size_limits
from cogdx.io.sources import Sources
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix
from cogdx.model.design import Design, build_design
from cogdx.model.levels import as_levels, level_counts
from cogdx.model.specification import Model
from cogdx.simulation.item_parameters import ParametersSchema, draw_coefficients
from cogdx.simulation.profile_weights import draw_weights, resolve_profiles
from cogdx.simulation.truth import known_parameters

SOURCES = ("candidates", "combinations", "bank")
PAPER_ITEMS = {"pi": 0.85, "r": 0.2}
"""The default parameters of multiplicative rules, which are Su & Henson's."""
PLAIN_ITEMS = {"guess": 0.17, "slip": 0.15}
"""The default under other rules: what the paper's parameters give an item of one attribute."""
TABLE_CELLS = 2**21
"""The most score probabilities over all candidates."""


def positions(wanted: Sequence[str], known: Sequence[str], what: str, field: str) -> list[int]:
    """Where each name is among the known ones."""
    place = {name: position for position, name in enumerate(known)}
    for name in wanted:
        if name not in place:
            raise InputError(f"{field} names {name!r}, which is not {what}. Use one of {names.listed(known)}.", field)
    return [place[name] for name in wanted]


def resolve_candidates(request: Json, sources: Sources) -> tuple[Json, QMatrix]:
    """The request with all that it refers to put in place, and the Q-matrix of the candidates that may be used."""
    given = [field for field in SOURCES if field in request]
    if len(given) != 1:
        raise InputError("Give exactly one of candidates, combinations and bank.", given[-1] if given else SOURCES[0])
    stored = dict(request)
    if "bank" in request:
        if "items" in request:
            raise InputError("A bank's items have their own model and parameters. Leave items out.", "items")
        bank = stored.pop("bank")
        with blame("bank"):
            calibration = sources.calibration(bank["fit"] if isinstance(bank, dict) and set(bank) == {"fit"} else bank)
        stored |= {"calibration": document.dump(known_parameters(calibration)), "is_bank": True}
    elif "candidates" in request:
        stored["candidates"] = _read(request["candidates"], "candidates", sources).to_dict()
    spec = BlueprintSpec.from_dict(stored | {"profiles": None})
    q_matrix = _all_candidates(spec)
    stated = (spec.calibration["model"] if spec.calibration else spec.items).get("levels")
    if max(level_counts(q_matrix, as_levels(stated))) > 2:
        raise InputError(
            "A blueprint is designed for attributes of two levels. Give candidates of 0s and 1s with no `levels`, or "
            "judge a test with levels by `simulate`.",
            "items.levels" if "levels" in spec.items else given[0],
        )
    scores = [len(steps) + 1 for steps in q_matrix.items.values()]
    cells = sum(count << mask.bit_count() for count, mask in zip(scores, item_masks(q_matrix).tolist(), strict=True))
    if cells > TABLE_CELLS:
        raise LimitError(
            f"The candidates have {cells:,} probabilities, past the limit of {TABLE_CELLS:,}. Give fewer, or leave "
            "out those with the most attributes.",
            given[0],
        )
    stored["profiles"] = resolve_profiles(request.get("profiles"), q_matrix.attributes, sources)
    return stored, _restricted(spec, q_matrix)


def candidate_q_matrix(spec: BlueprintSpec) -> QMatrix:
    """The Q-matrix of the candidates that may be used."""
    return _restricted(spec, _all_candidates(spec))


def candidate_design(spec: BlueprintSpec) -> Design:
    """The design of all the candidates, used or not."""
    if spec.calibration:
        return document.load(spec.calibration).design
    q_matrix, choices = _all_candidates(spec), spec.items if _is_stated(spec) else {"rule": "rrum", **spec.items}
    try:
        return build_design(q_matrix, Model.from_dict(choices))
    except InputError as error:
        # These messages speak of a fit's `model`, whose fields are here under `items`.
        field = (error.field or "").replace("model.", "items.", 1).replace("q_matrix", "items")
        raise type(error)(error.detail.replace("model.", "items."), field or None) from None


def calibrate_candidates(spec: BlueprintSpec) -> tuple[Calibration, str, list[str]]:
    """The usable candidates with their parameters, the structure that a fit of the test would assume, and warnings."""
    calibration, warnings = (document.load(spec.calibration), []) if spec.calibration else _assumed(spec)
    design = calibration.design
    if spec.profiles is not None:
        weights = draw_weights(design, spec.profiles, np.random.default_rng(spec.seed), "profiles")
        calibration = Calibration(design, calibration.coefficients, weights[None])
    calibration = Pool(calibration).calibration_of(_is_used(spec, design.q_matrix))
    if backwards := _reversed(calibration):
        fault = f"Persons with none of the attributes do better than those with all on {names.listed(backwards)}."
        if not spec.is_bank:
            raise InputError(f"{fault} Make guess + slip at most 1, and the effects positive.", "items")
        warnings.append(f"{fault} The search takes that for information: check the key, or leave it out of `use`.")
    return calibration, spec.structure or design.model.structure, spec.warnings or warnings


def _all_candidates(spec: BlueprintSpec) -> QMatrix:
    if spec.calibration:
        return _within_limits(read_q_matrix(spec.calibration["q_matrix"], all_measured=False))
    return _combined(spec.combinations) if spec.combinations else _within_limits(read_q_matrix(spec.candidates))


def _within_limits(pool: QMatrix) -> QMatrix:
    """A test is designed by exact inference."""
    if pool.options:
        raise InputError("Tests are not designed by option. Give each item one row, its right option's.")
    remedy = "Design a test for one unit of the curriculum at a time."
    size_limits.check(len(pool.attributes), limits.EXACT_ATTRIBUTES, "attributes in the blueprint", remedy)
    size_limits.check(len(pool.items), limits.CANDIDATES, "candidates", remedy)
    return pool


def _is_used(spec: BlueprintSpec, q_matrix: QMatrix) -> Ints:
    """(candidates,) 1 for those that the request's `use` allows, and 0 for the others."""
    every, used = list(q_matrix.items), np.zeros(len(q_matrix.items), int)
    used[positions(spec.use or every, every, "a candidate", "use")] = 1
    return used


def _restricted(spec: BlueprintSpec, q_matrix: QMatrix) -> QMatrix:
    return QMatrix(q_matrix.attributes, dict(compress(q_matrix.items.items(), _is_used(spec, q_matrix))))


def _reversed(calibration: Calibration) -> list[str]:
    """The items whose expected score is higher with none of their attributes than with all.

    One step says too little: under the adjacent link, masters who mostly reach the top may seldom stop at 1.
    """
    return [
        item.name
        for item, table in zip(calibration.design.items, calibration.probabilities, strict=True)
        if (table[0] - table[-1]) @ np.arange(table.shape[1]) > 1e-6
    ]


def _read(source: Any, field: str, sources: Sources | None = None) -> QMatrix:
    try:
        return _within_limits(read_q_matrix(source, sources))
    except InputError as error:
        error.field = field if error.field == "q_matrix" else error.field
        raise


def _combined(rule: CombinationRule) -> QMatrix:
    """A candidate for every set of attributes that the rule allows."""
    attributes = rule.attributes

    def mask(listed: Sequence[str], field: str) -> int:
        return sum(1 << k for k in set(positions(listed, attributes, "an attribute", f"combinations.{field}")))

    allowed, masks = np.ones(1 << len(attributes), bool), np.arange(1 << len(attributes))
    for forbidden in {mask(each, "forbidden") for each in rule.forbidden}:
        allowed &= masks & forbidden != forbidden
    allowed[[1 << k for k in bits.members(mask(rule.never_alone, "never_alone"))]] = False
    singles = [1 << k for k in range(len(attributes))]
    sets = (sum(own) for size in range(1, rule.max_attributes + 1) for own in combinations(singles, size))
    chosen = list(islice((own for own in sets if allowed[own]), limits.CANDIDATES + 1))
    if len(chosen) > limits.CANDIDATES:
        raise LimitError(
            f"The rule makes over the limit of {limits.CANDIDATES:,} candidates. Lower combinations.max_attributes.",
            "combinations.max_attributes",
        )
    labels = ["+".join(attributes[k] for k in bits.members(own)) for own in chosen]
    if len(set(labels)) < len(labels):
        raise InputError(
            f"Two candidates would be named {names.repeated(labels)!r}. Give the attributes distinct names, with no +.",
            "combinations.attributes",
        )
    vectors = bits.digits(np.array(chosen, int), len(attributes)).tolist()
    read = _read({"attributes": attributes, "items": dict(zip(labels, vectors, strict=True))}, "combinations")
    return QMatrix(read.attributes, {name: steps * rule.top_score for name, steps in read.items.items()})


def _is_stated(spec: BlueprintSpec) -> bool:
    return bool(spec.items.keys() & ParametersSchema().fields)


def _assumed(spec: BlueprintSpec) -> tuple[Calibration, list[str]]:
    """All the candidates, with the parameters that `items` states or the default ones, and warnings."""
    design = candidate_design(spec)
    items, draws = spec.items if _is_stated(spec) else _defaults(design), np.random.default_rng(spec.seed)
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
    return PAPER_ITEMS if all(shape.rule.is_multiplicative for shape in shapes) else PLAIN_ITEMS
