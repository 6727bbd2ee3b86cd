"""One run of an assessment: calibrate from the live calibration, report the drift, and judge it by the gates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from marshmallow import fields, validate
from msgspec import UNSET

from cogdx.common import bits
from cogdx.common.display import count, percent
from cogdx.common.errors import InputError
from cogdx.common.progress import Progress, no_progress
from cogdx.common.types import Bools, Json
from cogdx.diagnostics.drift import Basis, basis_of, find_drift
from cogdx.engine.packing import score_ranges
from cogdx.estimation import transfer
from cogdx.estimation.fitting import Estimate, estimate
from cogdx.io.request_fields import Strict, about, whole
from cogdx.io.score_settings import with_score_settings
from cogdx.jobs.recalibration_results import CalibrationFit, CalibrationReport, Drift, Intake, Reason, Reclassified
from cogdx.model.calibration import Calibration
from cogdx.model.data import MISSING, Responses, Sample
from cogdx.model.design import Design, build_design
from cogdx.model.specification import Estimation, Model
from cogdx.scoring.classify import classify
from cogdx.statistics import estimates

FEW_ANSWERS = 30
"""An item with fewer answers in a run keeps its live parameters, if those rest on more."""


def _share(description: str, default: float) -> fields.Float:
    return fields.Float(load_default=default, validate=validate.Range(0, 1), metadata=about(description))


class GatesSchema(Strict):
    converged = fields.Boolean(load_default=True, metadata=about("Hold a calibration that did not converge."))
    significance = _share("The significance level of the drift test, over all items together.", 0.01)
    max_change = _share("An item has drifted if its change is significant and above this probability.", 0.1)
    max_reclassified = _share("Hold a calibration that changes this share of the calls, or more.", 0.05)
    min_persons = whole(0, 10**9, "Hold a calibration with fewer attempts of two answers or more.", load_default=30)
    automatic = fields.Boolean(load_default=True, metadata=about("With false, every calibration is held."))


@dataclass(frozen=True)
class Live:
    """An assessment's live calibration, with the expected counts that it rests on."""

    calibration: Calibration
    basis: Basis


@dataclass(frozen=True)
class Run:
    """A new calibration, with what is known of it."""

    calibration: Calibration
    basis: Basis
    persons: int
    reasons: tuple[Reason, ...]
    """The gates that it failed. It may go live if there are none."""
    report: CalibrationReport


def recalibrate(sample: Sample, is_new: Bools, spec: Json, live: Live | None, progress: Progress = no_progress) -> Run:
    """Calibrate on the sample, starting from the live calibration if there is one.

    `is_new` marks the scores that `live` was not made from. `spec` has `gates` as `GatesSchema` loads them, and may
    have a fit's `model`, `estimation`, `thresholds` and `read`.
    """
    model, settings = Model.from_dict(spec.get("model", {})), Estimation.from_dict(spec.get("estimation", {}))
    anchors, kept = _fixed_items(sample, build_design(sample.q_matrix, model), settings.anchors, live)
    start = live.calibration if live else None
    fitted = estimate(sample, model, replace(settings, anchors=anchors + kept), start, progress)
    calibration = with_score_settings(fitted.calibration, spec, sample)
    basis = basis_of(calibration, sample.responses)
    for name in anchors + kept:
        # Its parameters still rest on the earlier responses, so slow drift adds up and is seen.
        own = basis.pop(name)
        if live and name in live.basis and live.basis[name].shape == own.shape:
            basis[name] = live.basis[name]
    warnings = estimates.warnings(fitted)
    warnings += [f"Item {name!r} kept its live parameters: its answers were too few, or all alike." for name in kept]
    warnings += [
        f"Anchor {name!r} was estimated, as no live calibration has it in its present form."
        for name in settings.anchors
        if name not in anchors
    ]
    drift = _drift(live, calibration, sample.responses, is_new, spec["gates"], progress) if live else None
    reasons = tuple(_failed_gates(drift, fitted.converged, sample.responses, spec["gates"]))
    return Run(calibration, basis, fitted.persons, reasons, report_of(calibration, fitted, drift, warnings))


def report_of(
    calibration: Calibration, fitted: Estimate | None = None, drift: Drift | None = None, warnings: Sequence[str] = ()
) -> CalibrationReport:
    """A calibration that was made elsewhere has only its parameters to report."""
    return CalibrationReport(
        estimation=estimates.estimation(fitted) if fitted else UNSET,
        fit=CalibrationFit(fitted.deviance, fitted.parameters) if fitted else UNSET,
        attributes=estimates.attributes(calibration),
        profiles=estimates.profiles(calibration),
        items=estimates.items(calibration),
        drift=drift,
        warnings=tuple(warnings),
    )


def _fixed_items(
    sample: Sample, design: Design, asked: tuple[str, ...], live: Live | None
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The anchors that can be held, and the items that keep their live parameters for want of varied answers."""
    if live is None:
        return (), ()
    scores, known = sample.responses.scores, live.calibration.design.q_matrix.items
    anchors: list[str] = []
    kept: list[str] = []
    answers = (scores >= 0).sum(axis=0).tolist()
    for item, answered, (lowest, highest) in zip(design.items, answers, score_ranges(scores, None), strict=True):
        earlier = live.basis[item.name].sum() if item.name in live.basis else np.inf
        too_few = lowest >= highest or answered < min(FEW_ANSWERS, earlier - 0.5)
        if item.name in known and (too_few or item.name in asked) and _can_hold(design, live.calibration, item.name):
            (anchors if item.name in asked else kept).append(item.name)
    return tuple(anchors), tuple(kept)


def _can_hold(design: Design, live: Calibration, name: str) -> bool:
    """Whether the item can keep its live parameters, which it cannot if its q-vectors or its rule were changed."""
    try:
        transfer.check(design, live, [name])
    except InputError:
        return False
    return True


def _drift(
    live: Live, calibration: Calibration, responses: Responses, is_new: Bools, gates: Json, progress: Progress
) -> Drift:
    old = live.calibration
    tests = find_drift(old, live.basis, responses, is_new, gates["significance"], gates["max_change"], progress)
    before = {each.name: each.mastery for each in estimates.attributes(old)}
    return Drift(
        persons=tests.persons,
        drifted=tuple(item.name for item in tests.items if item.drifted),
        new_items=tuple(name for name in calibration.design.q_matrix.items if name not in old.design.q_matrix.items),
        intake=tuple(Intake(name, before[name], after) for name, after in tests.mastery.items()),
        items=tests.items,
        reclassified=_reclassified(old, calibration, responses),
    )


def _reclassified(old: Calibration, new: Calibration, responses: Responses) -> Reclassified:
    """Compare calls on the items that both calibrations have. What a new item adds is no fault of the calibration."""
    common = old.design.q_matrix.items.keys() & new.design.q_matrix.items.keys()
    scores = np.where([name in common for name in responses.items], responses.scores, np.int8(MISSING))
    both = Responses(responses.items, (), scores[(scores >= 0).any(axis=1)])
    before, after = (classify(each, both, new.thresholds) for each in (old, new))
    order = [old.design.attributes.index(name) for name in new.design.attributes]
    called = (before.answered[:, order] > 0) & (after.answered > 0)
    changed = called & (bits.digits(before.profile, len(order))[:, order] != bits.digits(after.profile, len(order)))
    shares = changed.sum(axis=0) / called.sum(axis=0).clip(1)
    return Reclassified(
        persons=int(changed.any(axis=1).sum()),
        of=len(changed),
        calls=float(changed.sum() / max(called.sum(), 1)),
        attributes=dict(zip(new.design.attributes, shares.tolist(), strict=True)),
    )


def _failed_gates(drift: Drift | None, converged: bool, responses: Responses, gates: Json) -> Iterator[Reason]:
    if drift:
        for item in drift.items:
            if item.drifted:
                yield Reason(
                    "drift",
                    f"Item {item.name!r} drifted by {item.change:.2f} in probability. Check its key and "
                    "wording, then exclude its faulty answers, or promote this calibration.",
                    item.name,
                )
        if (share := drift.reclassified.calls) and share >= gates["max_reclassified"]:
            limit = percent(gates["max_reclassified"], 1)
            yield Reason("reclassified", f"{percent(share, 1)} of the calls would change, and the limit is {limit}.")
    if gates["converged"] and not converged:
        yield Reason("converged", "The estimates did not converge. Raise estimation.max_iterations.")
    # One answer alone cannot show which items go together.
    if (attempts := np.count_nonzero((responses.scores >= 0).sum(axis=1) > 1)) < gates["min_persons"]:
        yield Reason(
            "min_persons",
            f"It rests on {count(int(attempts), 'attempt')} with two answers or more, of {gates['min_persons']:,} "
            "needed. Wait for more responses, lower gates.min_persons, or promote this calibration.",
        )
    if not gates["automatic"]:
        yield Reason("automatic", "This assessment's calibrations are promoted by hand.")
