"""Builds a fit's result: computes the statistics that were asked for, and says why any of them is null."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from cogdx.common.display import listing
from cogdx.common.progress import Progress
from cogdx.estimation.fitting import Estimate
from cogdx.io.model_report import ModelReport
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.model.specification import Model
from cogdx.scoring.deferred_profiles import AnyProfiles
from cogdx.scoring.profiles import Profiles
from cogdx.statistics import identifiability
from cogdx.statistics.assembly import estimates
from cogdx.statistics.assembly.approximate_statistics import ApproximateStatistics
from cogdx.statistics.assembly.exact_statistics import ExactStatistics
from cogdx.statistics.assembly.fit_statistics import FitStatistics, ReportSettings
from cogdx.statistics.assembly.path_statistics import ApproximatePathStatistics, ExactPathStatistics, Panel
from cogdx.statistics.covariates.covariate_likelihood import CovariateFit
from cogdx.statistics.fit_result import (
    AttributeReport,
    FitResult,
    ItemReport,
    LeftOutItem,
    ProfileReliability,
)
from cogdx.statistics.group_tests import UNTESTED, group_tests
from cogdx.statistics.level_shares import as_shares
from cogdx.statistics.matrices import plain
from cogdx.statistics.precision.figures import Errors
from cogdx.statistics.precision.standard_errors import ARBITRARY
from cogdx.statistics.reliability import Reliability
from cogdx.statistics.survey_design import Sampling
from cogdx.statistics.verdict import judge

MOST_NAMED = 10
"""Up to this many mis-keyed items have a warning each."""


def build_result(
    fitted: Estimate,
    unconstrained: Estimate | None,
    sample: Sample,
    model: Model,
    profiles: AnyProfiles,
    settings: ReportSettings,
    progress: Progress,
    covariates: CovariateFit | None = None,
) -> FitResult:
    """`unconstrained` is the `ml` fit from which the criteria come, if they are wanted."""
    calibration = fitted.calibration
    model = dataclasses.replace(model, structure=calibration.design.model.structure)
    checks = identifiability.check(calibration.design.q_matrix, calibration.design.model, len(calibration.group_names))
    # Anchors supply what the Q-matrix alone would lack.
    warnings = [] if fitted.estimation.anchors else identifiability.warnings_of(checks)
    if sample.responses.occasions is not None and not calibration.transitions:
        warnings.append("All the answers are at one occasion, so there is no growth to report.")
    if unconstrained and fitted.converged and not unconstrained.converged:
        warnings.append(
            "The unconstrained fit had not converged, so AIC, BIC and CAIC may be too high. Raise "
            "estimation.max_iterations."
        )

    found: FitStatistics[Any, Any]
    panel = None
    if calibration.transitions:
        assert isinstance(profiles, Profiles)
        panel = Panel(fitted, sample.responses, profiles)
        found = (ExactPathStatistics if calibration.is_exact else ApproximatePathStatistics)(panel, settings, progress)
        warnings += panel.warnings
    elif calibration.is_exact:
        assert isinstance(profiles, Profiles)
        found = ExactStatistics(fitted, sample.responses, profiles, settings, progress)
    else:
        found = ApproximateStatistics(fitted, sample.responses, profiles, settings, progress)
    warnings += found.links.warnings
    if found.sampling.is_complex and not calibration.is_exact:
        warnings.append(
            "Approximate inference gives no standard errors, so the clusters or replicates are not used. The test of "
            "the Q-matrix takes the persons as sampled one by one."
        )
    errors, method = found.run("standard_errors", found.standard_errors) or (None, None)
    fits, item_pairs = found.run("item_fit", found.item_fit) or (None, ())
    found.run("m2", found.m2)
    accuracy = found.run("reliability", found.reliability)
    weights = found.run("population", found.population)
    growth = found.growth()
    regression = found.regression(covariates) if covariates and isinstance(found, ExactStatistics) else None

    items = estimates.items(calibration, errors.items if errors else None, fits)
    common = estimates.sample_fields(fitted, sample, [*warnings, *found.warnings])
    common["warnings"] = (*_mis_keyed(items), *common["warnings"])
    result = FitResult(
        **common,
        model=ModelReport.from_dict(model.to_dict()),
        estimation=estimates.estimation(fitted),
        fit=found.model_fit(unconstrained),
        reliability=_whole_profiles(accuracy),
        standard_errors=method,
        attributes=_attributes(found, settings, errors, accuracy),
        profiles=estimates.profiles(calibration),
        population=weights,
        groups=estimates.groups(calibration, errors.groups if errors else None, found.links.has_rate),
        structure=estimates.structure_parameters(
            calibration, errors.structure if errors else None, found.links.has_rate
        ),
        items=items,
        item_pairs=item_pairs,
        left_out=tuple(LeftOutItem(name, reason) for name, reason in fitted.left_out.items()),
        identifiability=checks,
        report=("criteria", *found.computed) if unconstrained else tuple(found.computed),
        omitted=tuple(found.omitted),
        q_matrix_support=found.support,
        contradicted_prerequisites=found.contradicted,
        occasions=panel.occasions() if panel else (),
        growth=growth.attributes,
        growth_test=growth.group_test,
        regression=regression,
        sampled_in_clusters=found.sampling.is_complex,
    )
    if errors:
        result = with_population_errors(result, calibration, errors, found.sampling)
    return replace(result, verdict=judge(result))


def with_population_errors(
    result: FitResult, calibration: Calibration, errors: Errors, sampling: Sampling
) -> FitResult:
    """The result with the errors of its profile weights and correlations, and the tests between its groups."""
    by_profile = dict(zip(result.profiles, plain(errors.profiles), strict=True))
    result = replace(result, profiles_se=by_profile)
    if population := result.population:
        commonest = [replace(each, weight_se=by_profile[each.profile]) for each in population.commonest]
        pairs = zip(population.correlations, plain(errors.correlations), strict=True)
        correlations = [replace(each, se=se) for each, se in pairs]
        result = replace(result, population=replace(population, commonest=commonest, correlations=correlations))
    if len(result.groups) < 2 or errors.group_covariance is None:
        return result
    rates = np.array([list(group.mastery.values()) for group in result.groups], float)
    rates[np.isnan(errors.groups).reshape(rates.shape)] = np.nan
    tests = group_tests(calibration, rates, errors.group_covariance, sampling)
    tested = {
        (each.attribute, name)
        for each in tests.by_attribute
        for own in each.differences
        for name in (own.group, own.other)
    }
    is_testable = ~np.isnan(rates) & ((~np.isnan(rates)).sum(axis=0) > 1)
    if len(tested) < is_testable.sum() and UNTESTED not in result.warnings:
        result = replace(result, warnings=(*result.warnings, UNTESTED))
    return replace(result, group_comparisons=tests.by_attribute, group_test=tests.overall)


def _attributes(
    found: FitStatistics[Any, Any], settings: ReportSettings, errors: Errors | None, accuracy: Reliability | None
) -> tuple[AttributeReport, ...]:
    rates, least, most = found.rates
    unknown = np.full(len(rates), np.nan)
    se = plain(np.where(most - least <= ARBITRARY, errors.mastery if errors else unknown, np.nan))
    called, right, repeated = map(
        plain, (accuracy.called, accuracy.accuracy, accuracy.consistency) if accuracy else [unknown] * 3
    )
    calls = as_shares(found.call_counts()) if found.design.level_names else None
    levels = estimates.levels(found.fitted.calibration, found.observed, calls)
    return tuple(
        AttributeReport(
            name,
            mastery=rates[k],
            mastery_bounds=(least[k], most[k]),
            mastery_se=se[k],
            expected_mastery=settings.expected_mastery.get(name),
            threshold=settings.thresholds[k],
            called=called[k],
            accuracy=right[k],
            consistency=repeated[k],
            coherence_z=found.coherence[k],
            levels=levels[k],
        )
        for k, name in enumerate(found.design.attributes)
    )


def _whole_profiles(found: Reliability | None) -> ProfileReliability | None:
    if found is None or np.isnan(found.accuracy[-1]):
        return None
    return ProfileReliability(found.accuracy[-1], plain(found.consistency)[-1])


def _mis_keyed(items: Sequence[ItemReport]) -> list[str]:
    flagged = [item for item in items if "mis_keyed" in item.flags]
    if len(flagged) > MOST_NAMED:
        return [
            f"{len(flagged):,} items look mis-keyed, as masters score lower on them than others do: "
            f"{listing([repr(item.name) for item in flagged], MOST_NAMED)}. Check their keys, by `flags`."
        ]
    return [
        f"Item {item.name!r} looks mis-keyed: persons who have mastered {listing(item.attributes)} score "
        "lower on it than those who have not. Check its key, or whether its scale runs the other way."
        for item in flagged
    ]
