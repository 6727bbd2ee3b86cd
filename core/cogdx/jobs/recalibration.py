"""One run of an assessment: calibrate from the live calibration, report the drift, and judge it by the gates."""

from dataclasses import dataclass, replace

import numpy as np
from marshmallow import fields, validate

from cogdx.common.display import count, percent
from cogdx.common.errors import InputError
from cogdx.common.progress import Progress, no_progress
from cogdx.common.types import Bools, Json
from cogdx.diagnostics.drift import Basis, basis_of, find_drift
from cogdx.engine.packing import score_ranges
from cogdx.estimation import transfer
from cogdx.estimation.fitting import estimate
from cogdx.io.schemas import Strict, about, whole
from cogdx.io.score_settings import remember
from cogdx.model.calibration import Calibration
from cogdx.model.data import MISSING, Responses, Sample
from cogdx.model.design import Design, build_design
from cogdx.model.specification import Estimation, Model
from cogdx.scoring.classify import classify
from cogdx.statistics import describe

FEW_ANSWERS = 30
"""An item with fewer in a run keeps its live parameters, if those rest on more."""


def _share(description: str, default: float) -> fields.Float:
    return fields.Float(load_default=default, validate=validate.Range(0, 1), metadata=about(description))


class GatesSchema(Strict):
    converged = fields.Boolean(load_default=True, metadata=about("Hold a calibration that did not converge."))
    significance = _share("The level of the drift test, over all items together.", 0.01)
    max_change = _share("An item has drifted if its change is significant and above this probability.", 0.1)
    max_reclassified = _share("Hold a calibration that changes this share of the calls, or more.", 0.05)
    min_persons = whole(0, 10**9, "Hold one made from fewer attempts that have two answers or more.", load_default=30)
    automatic = fields.Boolean(load_default=True, metadata=about("With false, every calibration is held."))


@dataclass(frozen=True)
class Live:
    calibration: Calibration
    basis: Basis


@dataclass(frozen=True)
class Run:
    calibration: Calibration
    basis: Basis
    report: Json
    """Its `reasons` are the gates that it failed."""


def recalibrate(sample: Sample, is_new: Bools, spec: Json, live: Live | None, progress: Progress = no_progress) -> Run:
    """`is_new` marks the scores that `live` was not made from. `spec` has `gates` as `GatesSchema` loads them, and may
    have a fit's `model`, `estimation`, `thresholds` and `read`."""
    model, settings = Model.from_dict(spec.get("model", {})), Estimation.from_dict(spec.get("estimation", {}))
    anchors, kept = _held(sample, build_design(sample.q_matrix, model), settings.anchors, live)
    start = live.calibration if live else None
    fitted = estimate(sample, model, replace(settings, anchors=anchors + kept), start, progress)
    calibration = remember(fitted.calibration, spec, sample)
    basis = basis_of(calibration, sample.responses)
    for name in anchors + kept:
        # Its parameters still rest on the earlier responses, so slow drift adds up and is seen.
        own = basis.pop(name)
        if live and name in live.basis and live.basis[name].shape == own.shape:
            basis[name] = live.basis[name]
    warnings = describe.warnings(fitted)
    warnings += [f"Item {name!r} kept its live parameters: its answers were too few, or all alike." for name in kept]
    warnings += [
        f"Anchor {name!r} was estimated, as no live calibration has it in its present form."
        for name in settings.anchors
        if name not in anchors
    ]
    report = {
        "persons": fitted.persons,
        "estimation": describe.estimation(fitted),
        "fit": {"deviance": fitted.deviance, "parameters": fitted.parameters},
        **describe_calibration(calibration),
        "drift": live and _drift(live, calibration, sample.responses, is_new, spec["gates"], progress),
        "warnings": warnings,
    }
    return Run(calibration, basis, {"reasons": _reasons(report, sample.responses, spec["gates"]), **report})


def describe_calibration(calibration: Calibration) -> Json:
    return {
        "attributes": describe.attributes(calibration),
        "profiles": describe.profiles(calibration),
        "items": describe.items(calibration),
    }


def _held(
    sample: Sample, design: Design, asked: tuple[str, ...], live: Live | None
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The anchors that can be held, and the items that would otherwise lose their live parameters."""
    if live is None:
        return (), ()
    scores, known = sample.responses.scores, live.calibration.design.q_matrix.items
    anchors: list[str] = []
    kept: list[str] = []
    answers = (scores >= 0).sum(axis=0).tolist()
    for item, answered, (lowest, highest) in zip(design.items, answers, score_ranges(scores, None), strict=True):
        earlier = live.basis[item.name].sum() if item.name in live.basis else np.inf
        thin = lowest >= highest or answered < min(FEW_ANSWERS, earlier - 0.5)
        if item.name in known and (thin or item.name in asked) and _can_hold(design, live.calibration, item.name):
            (anchors if item.name in asked else kept).append(item.name)
    return tuple(anchors), tuple(kept)


def _can_hold(design: Design, live: Calibration, name: str) -> bool:
    """Not if its q-vectors or its rule have since been changed."""
    try:
        transfer.check(design, live, [name])
    except InputError:
        return False
    return True


def _drift(
    live: Live, calibration: Calibration, responses: Responses, is_new: Bools, gates: Json, progress: Progress
) -> Json:
    found = find_drift(live.calibration, live.basis, responses, is_new, gates["significance"], progress)
    for item in found.items:
        item["significant"] = item["p_adjusted"] < gates["significance"]
        item["drifted"] = item["significant"] and item["change"] > gates["max_change"]
    known = live.calibration.design.q_matrix.items
    rates = {each["name"]: each["mastery"] for each in describe.attributes(live.calibration)}
    return {
        "persons": found.persons,
        "drifted": [item["name"] for item in found.items if item["drifted"]],
        "new_items": [name for name in calibration.design.q_matrix.items if name not in known],
        "intake": [{"name": name, "before": rates[name], "after": rate} for name, rate in found.mastery.items()],
        "items": found.items,
        "reclassified": _reclassified(live.calibration, calibration, responses),
    }


def _reclassified(old: Calibration, new: Calibration, responses: Responses) -> Json:
    """On the items that both have: what a new item adds to a person's result is no fault of the calibration."""
    common = old.design.q_matrix.items.keys() & new.design.q_matrix.items.keys()
    scores = np.where([name in common for name in responses.items], responses.scores, np.int8(MISSING))
    both = Responses(responses.items, (), scores[(scores >= 0).any(axis=1)])
    before, after = (classify(each, both, new.thresholds).profile for each in (old, new))
    changed = {
        name: before >> old.design.attributes.index(name) & 1 != after >> k & 1
        for k, name in enumerate(new.design.attributes)
    }
    total = max(len(before), 1)
    return {
        "persons": int(np.any(list(changed.values()), axis=0).sum()),
        "of": len(before),
        "calls": sum(int(each.sum()) for each in changed.values()) / total / len(changed),
        "attributes": {name: int(each.sum()) / total for name, each in changed.items()},
    }


def _reasons(report: Json, responses: Responses, gates: Json) -> list[Json]:
    reasons: list[Json] = []

    def hold(gate: str, detail: str, item: str | None = None) -> None:
        reasons.append({"gate": gate, "detail": detail, "item": item})

    if drift := report["drift"]:
        for item in drift["items"]:
            if item["drifted"]:
                hold(
                    "drift",
                    f"Item {item['name']!r} drifted by {item['change']:.2f} in probability. Check its key and "
                    "wording, then exclude its faulty answers, or promote this calibration.",
                    item["name"],
                )
        if (share := drift["reclassified"]["calls"]) and share >= gates["max_reclassified"]:
            limit = percent(gates["max_reclassified"], 1)
            hold("reclassified", f"{percent(share, 1)} of the calls would change, and the limit is {limit}.")
    if gates["converged"] and not report["estimation"]["converged"]:
        hold("converged", "The estimates did not converge. Raise estimation.max_iterations.")
    # One answer alone cannot show which items go together.
    if (attempts := np.count_nonzero((responses.scores >= 0).sum(axis=1) > 1)) < gates["min_persons"]:
        hold(
            "min_persons",
            f"It rests on {count(int(attempts), 'attempt')} with two answers or more, of {gates['min_persons']:,} "
            "needed. Wait for more responses, lower gates.min_persons, or promote this calibration.",
        )
    if not gates["automatic"]:
        hold("automatic", "This assessment's calibrations are promoted by hand.")
    return reasons
