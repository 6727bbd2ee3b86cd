"""One run of an assessment: calibrate from the live calibration, report the drift, and judge it by the gates."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse
from operator import attrgetter

import numpy as np
from msgspec import UNSET, structs

from cogdx.common.progress import Progress, no_progress
from cogdx.common.types import Bools, Json
from cogdx.diagnostics.drift import Baseline, Basis, DriftTests, basis_of, find_drift, with_hindsight
from cogdx.estimation import fit_plan
from cogdx.estimation.fitting import Estimate, estimate
from cogdx.estimation.sizes import memory_needed
from cogdx.io.reading.names import listed
from cogdx.io.score_settings import with_score_settings
from cogdx.jobs.recalibration import run_items
from cogdx.jobs.recalibration.gates import Gates, failed_gates, reclassification_limit
from cogdx.jobs.recalibration.reclassification import reclassified
from cogdx.jobs.recalibration.results import CalibrationFit, CalibrationReport, Drift, Intake, Reason
from cogdx.model import trait
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix, Responses, Sample
from cogdx.model.design import Design, build_design
from cogdx.model.specification import Estimation, Model
from cogdx.scoring.classify import THRESHOLD, classify, thresholds_of
from cogdx.scoring.row_blocks import mean_levels
from cogdx.statistics import costs
from cogdx.statistics.assembly import estimates
from cogdx.statistics.assembly.fit_report import build_result
from cogdx.statistics.assembly.fit_statistics import ReportSettings
from cogdx.statistics.fit_result import AttributeReport, FitResult
from cogdx.statistics.growth.rates import growth_of
from cogdx.statistics.level_shares import level_shares, top_shares
from cogdx.statistics.verdict import verdict_of

MOST_JUDGED = 1_000_000
"""A run gets a verdict if it has no more answers than this, and no more attempts times attributes."""


@dataclass(frozen=True)
class Live(Baseline):
    """An assessment's live calibration."""

    mis_keyed: Collection[str] = ()
    """The items that looked so when it was promoted all the same. They hold no later calibration."""
    corrected: Collection[str] = ()
    """The items whose keys have been corrected since. Their change is meant, and is no drift."""


@dataclass(frozen=True)
class Run:
    """A new calibration, with what is known of it."""

    calibration: Calibration
    basis: Basis
    persons: int
    reasons: tuple[Reason, ...]
    """The gates that it failed. It may go live if there are none."""
    report: CalibrationReport

    def as_live(self) -> Live:
        mastery = np.array([each.mastery for each in self.report.attributes])
        return Live(self.calibration, self.basis, mastery, self.report.mis_keyed)


def recalibrate(sample: Sample, is_new: Bools, spec: Json, live: Live | None, progress: Progress = no_progress) -> Run:
    """Calibrate on the sample, starting from the live calibration if there is one.

    `is_new` marks the (answers,) that `live` was not made from. `spec` has `gates` as `GatesSchema` loads them, and
    may have a fit's `model`, `estimation`, `thresholds` and `read`.
    """
    model, settings = _model_of(spec), Estimation.from_dict(spec.get("estimation", {}))
    gates, design = Gates.from_dict(spec["gates"]), design_of(sample.q_matrix, spec)
    if model.hierarchy and not _is_exact(sample.q_matrix, spec):
        # Approximate inference cannot follow persons under a hierarchy.
        sample = replace(sample, responses=replace(sample.responses, occasions=None))
    responses = sample.responses
    # No parameters carry over if an attribute's levels have changed.
    start = live if live and run_items.has_same_levels(live.calibration.design, design) else None
    fixed = run_items.fixed_items(responses, design, settings.anchors, start)
    held = replace(settings, anchors=(*fixed.anchors, *fixed.kept))
    known = live.calibration.design.q_matrix.items if live else {}
    thin = run_items.thinly_answered(responses, known, gates.min_answers)
    waiting = thin if live else []
    fitted = estimate(run_items.without(sample, waiting), model, held, start.calibration if start else None, progress)
    mis_keyed, unproven = run_items.judge_keys(fitted.calibration, responses, is_new, gates.significance, progress)
    joining = set(fitted.calibration.design.item_names).difference(known) if live else set()
    if doubtful := [name for name in unproven if name in joining]:
        waiting = waiting + doubtful
        fitted = estimate(run_items.without(sample, waiting), model, held, fitted.calibration, progress)
    calibration = with_score_settings(fitted.calibration, spec, sample)
    drift = _drift(live, calibration, responses, is_new, gates, progress) if live else None

    accepted = set(live.mis_keyed) - set(live.corrected) if live else set()
    reasons = failed_gates(drift, _other_than(mis_keyed, accepted), fitted.converged, responses, gates)
    retired = spec.get("retired", ())
    waiting, left_out = _other_than(waiting, retired), _other_than(fitted.left_out, (*waiting, *retired))
    findings = {
        "These items look mis-keyed": mis_keyed,
        "Check these items' keys, as their answers do not yet show that they rise with mastery": (
            [] if live else _other_than(unproven, (*thin, *fitted.left_out))
        ),
        "These new items do not count yet, as too few answers show that they rise with mastery": waiting,
        "These items have few answers, so their parameters are rough": [] if live else _other_than(thin, left_out),
        "These items kept their live parameters, as their answers were too few or all alike": fixed.kept,
        "These anchors were estimated, as no live calibration has them in their present form": _other_than(
            settings.anchors, fixed.anchors
        ),
    }
    warnings = [f"{finding}: {listed(names)}." for finding, names in findings.items() if names]
    warnings += estimates.warnings(replace(fitted, left_out={name: fitted.left_out[name] for name in left_out}))
    report = structs.replace(
        report_of(calibration, fitted, drift, warnings), mis_keyed=tuple(mis_keyed), waiting=tuple(waiting)
    )
    counted = responses.select(calibration.design.item_names)
    if calibration.transitions:
        report = structs.replace(report, attributes=_over_attempts(calibration, counted))
    if _is_judged(sample):
        report = with_verdict(report, _as_fit(fitted, replace(sample, responses=counted), model, spec, progress))
    attempts = int(np.count_nonzero(counted.answers.counts()))
    return Run(calibration, _basis(calibration, counted, held.anchors, live), attempts, tuple(reasons), report)


def _is_judged(sample: Sample) -> bool:
    answers = sample.responses.answers
    return max(len(answers.scores), len(answers) * len(sample.q_matrix.attributes)) <= MOST_JUDGED


def _as_fit(fitted: Estimate, sample: Sample, model: Model, spec: Json, progress: Progress) -> FitResult:
    """The run as a fit reports it, but with the record's own calls, which use no later attempts."""
    thresholds = spec.get("thresholds", THRESHOLD)
    profiles = classify(fitted.calibration, sample.responses, thresholds, filtered=True)
    settings = ReportSettings(None, thresholds_of(profiles.attributes, thresholds), {}, sample.responses)
    return build_result(fitted, None, sample, model, profiles, settings, progress)


def with_verdict(report: CalibrationReport, fit: FitResult) -> CalibrationReport:
    """With the fit's verdict, and what it found of how well each attribute is measured."""
    attributes = tuple(
        structs.replace(each, accuracy=judged.accuracy, coherence_z=judged.coherence_z)
        for each, judged in zip(report.attributes, fit.attributes, strict=True)
    )
    return structs.replace(report, attributes=attributes, verdict=verdict_of(fit))


def _other_than(names: Iterable[str], others: Iterable[str]) -> list[str]:
    return list(filterfalse(set(others).__contains__, names))


def design_of(q_matrix: QMatrix, spec: Json) -> Design:
    """The design with all of the assessment's items. Raises InputError if its model cannot be fitted."""
    model = _model_of(spec)
    if _is_exact(q_matrix, spec):
        return build_design(q_matrix, model)
    design = build_design(q_matrix, fit_plan.with_trait(model))
    trait.parents(design)
    return design


def peak_memory(sample: Sample, spec: Json) -> int:
    """A generous estimate in bytes. A run holds the live calibration beside its own, and the tests copy the answers."""
    design, answers = design_of(sample.q_matrix, spec), sample.responses.answers
    if _is_exact(sample.q_matrix, spec):
        for_verdict = costs.memory_needed(design, sample.responses, None) if _is_judged(sample) else 0
        return memory_needed(design, len(answers), 1, len(answers.scores)) + 100 * len(answers.scores) + for_verdict
    return 2 * costs.approximate_memory(design, len(answers), len(answers.scores), 1)


def _is_exact(q_matrix: QMatrix, spec: Json) -> bool:
    return fit_plan.is_exact(q_matrix, _model_of(spec), Estimation.from_dict(spec.get("estimation", {})))


def _model_of(spec: Json) -> Model:
    """Persons make any number of attempts, so all steps from one to the next have the same rates."""
    return replace(Model.from_dict(spec.get("model", {})), transitions="pooled")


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
        growth=growth_of(calibration),
        drift=drift,
        warnings=tuple(warnings),
    )


def _over_attempts(calibration: Calibration, responses: Responses) -> tuple[AttributeReport, ...]:
    """The attributes with the rates of all attempts together, in place of those of first attempts."""
    design, shares = calibration.design, mean_levels(calibration, responses, responses.answers.counts() > 0)
    levels = level_shares(design.level_names, shares) if design.level_names else [()] * len(shares)
    rows = zip(design.attributes, top_shares(shares, design.levels).tolist(), levels, strict=True)
    return tuple(AttributeReport(name, rate, (rate, rate), levels=own) for name, rate, own in rows)


def _basis(calibration: Calibration, responses: Responses, held: Collection[str], live: Live | None) -> Basis:
    """A held item's parameters still rest on the earlier responses, so slow drift adds up and is seen."""
    basis = basis_of(calibration, responses)
    for name in held:
        own = basis.pop(name)
        if live and name in live.basis and live.basis[name].shape == own.shape:
            basis[name] = live.basis[name]
    return basis


def _drift(
    live: Live, calibration: Calibration, responses: Responses, is_new: Bools, gates: Gates, progress: Progress
) -> Drift:
    old, answers = live.calibration, responses.answers
    kept = ~np.isin(answers.items, responses.columns_of(live.corrected))
    tested = replace(responses, answers=answers.where(kept))
    tests = _confirmed_drift(live, calibration, tested, is_new[kept], gates, progress)
    limit = reclassification_limit(live, tests.items, len(answers.scores), gates)
    rates = zip(tests.mastery.items(), live.mastery.tolist(), strict=False)
    return Drift(
        persons=tests.persons,
        drifted=tuple(item.name for item in tests.items if item.drifted),
        new_items=tuple(name for name in calibration.design.q_matrix.items if name not in old.design.q_matrix.items),
        intake=tuple(Intake(name, before, after) for (name, after), before in rates),
        items=tests.items,
        reclassified=structs.replace(reclassified(old, calibration, responses, live.corrected), limit=limit),
    )


def _confirmed_drift(
    live: Live, joint: Calibration, responses: Responses, is_new: Bools, gates: Gates, progress: Progress
) -> DriftTests:
    """A significant item is tested again, alone and with hindsight, if the run still has its earlier answers."""
    arguments = responses, is_new, gates.significance, gates.max_change, progress
    tests = find_drift(live, *arguments)
    earlier = dict(zip(responses.items, responses.answers.where(~is_new).item_counts().tolist(), strict=True))
    suspects = {item.name for item in tests.items if item.significant}.intersection(live.basis, joint.design.item_names)
    if not (suspects := {name for name in suspects if earlier[name] >= 0.9 * live.basis[name].sum()}):
        return tests
    again = find_drift(with_hindsight(joint, responses, is_new), *arguments, always_listed=suspects).items
    cleared = {item.name: item for item in again if item.name in suspects and item.p >= gates.significance}
    items = sorted((cleared.get(item.name, item) for item in tests.items), key=attrgetter("p"))
    return replace(tests, items=tuple(items))
