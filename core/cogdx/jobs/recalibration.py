"""One run of an assessment: calibrate from the live calibration, report the drift, and judge it by the gates."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from msgspec import UNSET, structs

from cogdx.common.errors import InputError
from cogdx.common.progress import Progress, no_progress
from cogdx.common.types import Bools, Json
from cogdx.diagnostics.drift import Baseline, Basis, DriftTests, basis_of, find_drift, with_hindsight
from cogdx.diagnostics.keys import check_keys
from cogdx.engine.pattern_kernels import score_ranges
from cogdx.estimation import planning, transfer
from cogdx.estimation.fitting import Estimate, estimate, memory_needed
from cogdx.io.reading.names import listed
from cogdx.io.score_settings import with_score_settings
from cogdx.jobs.gates import FEW_ANSWERS, failed_gates, reclassification_limit
from cogdx.jobs.recalibration_results import CalibrationFit, CalibrationReport, Drift, Intake, Reason
from cogdx.jobs.reclassification import reclassified
from cogdx.model import trait
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix, Responses, Sample
from cogdx.model.design import Design, build_design
from cogdx.model.specification import Estimation, Model
from cogdx.scoring.blocks import mean_mastery
from cogdx.statistics import costs, estimates
from cogdx.statistics.fit_result import AttributeReport

RISING_P = 0.15
"""A new item waits until its scores rise with mastery at this one-sided level, which a wrong key seldom reaches."""
MANY_ANSWERS = 200
"""With these it waits no longer, since some items can show nothing, such as the only one of an attribute."""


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


class _Fixed(NamedTuple):
    """The items that keep their live parameters."""

    anchors: list[str]
    kept: list[str]
    """For want of varied answers."""


def recalibrate(sample: Sample, is_new: Bools, spec: Json, live: Live | None, progress: Progress = no_progress) -> Run:
    """Calibrate on the sample, starting from the live calibration if there is one.

    `is_new` marks the (answers,) that `live` was not made from. `spec` has `gates` as `GatesSchema` loads them, and
    may have a fit's `model`, `estimation`, `thresholds` and `read`.
    """
    model, settings = _model_of(spec), Estimation.from_dict(spec.get("estimation", {}))
    gates, design = spec["gates"], design_of(sample.q_matrix, spec)
    if model.hierarchy and not _is_exact(sample.q_matrix, spec):
        # Approximate inference cannot follow persons under a hierarchy.
        sample = replace(sample, responses=replace(sample.responses, occasions=None))
    responses = sample.responses
    fixed = _fixed_items(responses, design, settings.anchors, live)
    held = replace(settings, anchors=(*fixed.anchors, *fixed.kept))
    # Nothing carries over to attributes whose levels have changed.
    start = live.calibration if live and _has_same_levels(live.calibration.design, design) else None
    known = live.calibration.design.q_matrix.items if live else {}
    thin = _thinly_answered(responses, known, gates.get("min_answers"))
    waiting = thin if live else []
    fitted = estimate(_without(sample, waiting), model, held, start, progress)
    mis_keyed, unproven = _check_keys(fitted.calibration, responses, is_new, gates["significance"], progress)
    joining = set(fitted.calibration.design.item_names).difference(known)
    if live and (doubtful := [name for name in unproven if name in joining]):
        waiting = waiting + doubtful
        fitted = estimate(_without(sample, waiting), model, held, fitted.calibration, progress)
    calibration = with_score_settings(fitted.calibration, spec, sample)
    drift = _drift(live, calibration, responses, is_new, gates, progress) if live else None
    accepted = set(live.mis_keyed) - set(live.corrected) if live else set()
    unaccepted = [name for name in mis_keyed if name not in accepted]
    reasons = tuple(failed_gates(drift, unaccepted, fitted.converged, responses, gates))
    said = {
        "These items look mis-keyed": mis_keyed,
        "These new items do not count yet, as their answers are too few to show that they rise with mastery": waiting,
        "These items have few answers, so their parameters are mostly those of the others": [] if live else thin,
        "These items kept their live parameters, as their answers were too few or all alike": fixed.kept,
        "These anchors were estimated, as no live calibration has them in their present form": sorted(
            set(settings.anchors) - set(fixed.anchors)
        ),
    }
    waits = set(waiting)
    left_out = {name: why for name, why in fitted.left_out.items() if name not in waits}
    warnings = [f"{what}: {listed(names)}." for what, names in said.items() if names]
    report = report_of(calibration, fitted, drift, warnings + estimates.warnings(replace(fitted, left_out=left_out)))
    report = structs.replace(report, mis_keyed=tuple(mis_keyed), waiting=tuple(waiting))
    counted = responses.select(calibration.design.item_names)
    if calibration.transitions:
        report = structs.replace(report, attributes=_over_attempts(report.attributes, calibration, counted))
    attempts = int(np.count_nonzero(counted.answers.counts()))
    return Run(calibration, _basis(calibration, counted, held.anchors, live), attempts, reasons, report)


def design_of(q_matrix: QMatrix, spec: Json) -> Design:
    """The design with all of the assessment's items. Raises InputError if its model cannot be fitted."""
    model = _model_of(spec)
    if _is_exact(q_matrix, spec):
        return build_design(q_matrix, model)
    design = build_design(q_matrix, planning.with_trait(model))
    trait.parents(design)
    return design


def peak_memory(sample: Sample, spec: Json) -> int:
    """A generous estimate in bytes. A run holds the live calibration beside its own, and the tests copy the answers."""
    design, answers = design_of(sample.q_matrix, spec), sample.responses.answers
    if _is_exact(sample.q_matrix, spec):
        return memory_needed(design, len(answers), 1, len(answers.scores)) + 100 * len(answers.scores)
    return 2 * costs.approximate_memory(design, len(answers), len(answers.scores), 1)


def _is_exact(q_matrix: QMatrix, spec: Json) -> bool:
    return planning.is_exact(q_matrix, _model_of(spec), Estimation.from_dict(spec.get("estimation", {})))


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
        drift=drift,
        warnings=tuple(warnings),
    )


def _over_attempts(
    attributes: Sequence[AttributeReport], calibration: Calibration, responses: Responses
) -> tuple[AttributeReport, ...]:
    """With the mastery rates of all attempts together, in place of those of first attempts."""
    rates = mean_mastery(calibration, responses, responses.answers.counts() > 0).tolist()
    return tuple(AttributeReport(each.name, rate, (rate, rate)) for each, rate in zip(attributes, rates, strict=True))


def _has_same_levels(old: Design, new: Design) -> bool:
    return old.levels == new.levels[: len(old.levels)]


def _without(sample: Sample, items: Collection[str]) -> Sample:
    """The sample with no answers to these items, which a fit then leaves out."""
    answers = sample.responses.answers
    kept = ~np.isin(answers.items, sample.responses.columns_of(items))
    return replace(sample, responses=replace(sample.responses, answers=answers.where(kept)))


def _thinly_answered(responses: Responses, known: Collection[str], least: int | None) -> list[str]:
    """The items that are not known, and have fewer answers than `gates.min_answers`."""
    answered, is_known = responses.answers.item_counts(), np.array([name in known for name in responses.items])
    if least is None:
        usual = answered[is_known & (answered > 0)]
        least = min(FEW_ANSWERS, int(np.median(usual))) if len(usual) else min(FEW_ANSWERS, answered.max() // 2)
    return list(compress(responses.items, ~is_known & (answered < least)))


def _check_keys(
    calibration: Calibration, responses: Responses, is_new: Bools, significance: float, progress: Progress
) -> tuple[list[str], list[str]]:
    """The items that look mis-keyed, and the others whose answers do not yet show that their keys are right."""
    tests = check_keys(calibration, responses, is_new, progress)
    is_mis_keyed = tests.p_falling * np.isfinite(tests.p_falling).sum() < significance
    is_unproven = ~is_mis_keyed & (tests.p_rising > RISING_P) & (responses.answers.item_counts() < MANY_ANSWERS)
    return list(compress(responses.items, is_mis_keyed)), list(compress(responses.items, is_unproven))


def _fixed_items(responses: Responses, design: Design, asked: Collection[str], live: Live | None) -> _Fixed:
    if live is None or not _has_same_levels(live.calibration.design, design):
        return _Fixed([], [])
    old, asked, fixed = {item.name: item for item in live.calibration.design.items}, set(asked), _Fixed([], [])
    answers, ranges = responses.answers.item_counts().tolist(), score_ranges(responses.answers, None)
    for item, answered, (lowest, highest) in zip(design.items, answers, ranges, strict=True):
        earlier = live.basis[item.name].sum() if item.name in live.basis else np.inf
        too_few = lowest >= highest or answered < min(FEW_ANSWERS, earlier - 0.5)
        if item.name in old and (too_few or item.name in asked):
            is_unchanged = (old[item.name].shape, old[item.name].attributes) == (item.shape, item.attributes)
            if is_unchanged or _can_hold(design, live.calibration, item.name):
                (fixed.anchors if item.name in asked else fixed.kept).append(item.name)
    return fixed


def _can_hold(design: Design, live: Calibration, name: str) -> bool:
    """Whether an item whose q-vectors or rule were changed can still have its live probabilities."""
    try:
        transfer.check(design, live, [name])
    except InputError:
        return False
    return True


def _basis(calibration: Calibration, responses: Responses, held: Collection[str], live: Live | None) -> Basis:
    """A held item's parameters still rest on the earlier responses, so slow drift adds up and is seen."""
    basis = basis_of(calibration, responses)
    for name in held:
        own = basis.pop(name)
        if live and name in live.basis and live.basis[name].shape == own.shape:
            basis[name] = live.basis[name]
    return basis


def _drift(
    live: Live, calibration: Calibration, responses: Responses, is_new: Bools, gates: Json, progress: Progress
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
    live: Live, joint: Calibration, responses: Responses, is_new: Bools, gates: Json, progress: Progress
) -> DriftTests:
    """A significant item is tested again, alone and with hindsight, if the run still has its earlier answers."""
    arguments = responses, is_new, gates["significance"], gates["max_change"], progress
    tests = find_drift(live, *arguments)
    earlier = dict(zip(responses.items, responses.answers.where(~is_new).item_counts().tolist(), strict=True))
    suspects = {item.name for item in tests.items if item.significant}.intersection(live.basis, joint.design.item_names)
    if not (suspects := {name for name in suspects if earlier[name] >= 0.9 * live.basis[name].sum()}):
        return tests
    again = find_drift(with_hindsight(joint, responses, is_new), *arguments, always_listed=suspects).items
    cleared = {item.name: item for item in again if item.name in suspects and item.p >= gates["significance"]}
    items = sorted((cleared.get(item.name, item) for item in tests.items), key=attrgetter("p"))
    return replace(tests, items=tuple(items))
