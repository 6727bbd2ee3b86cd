"""A calibration's estimates as the records of a result: its attributes, groups, profile weights and items.

Standard errors are passed as flat arrays, in the orders that `figures` defines.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from msgspec import UNSET
from msgspec.structs import asdict

from cogdx.common import radix
from cogdx.common.display import listing
from cogdx.common.types import Bools, Floats
from cogdx.estimation.fitting import Estimate
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.scoring.posterior import scorer_of
from cogdx.statistics.answered import Answered, is_weighted
from cogdx.statistics.assembly.item_reports import items as items
from cogdx.statistics.fit_result import (
    AttributeReport,
    EstimationReport,
    GroupReport,
    Normal,
    SampleResult,
    StructureParameter,
)
from cogdx.statistics.level_shares import LevelShare, level_shares, top_shares
from cogdx.statistics.matrices import plain

MOST_NAMED = 100
"""Up to this many items that were left out have a warning each."""


def estimation(fitted: Estimate) -> EstimationReport:
    settings, prior, draws = fitted.estimation, fitted.prior, fitted.calibration.draws
    return EstimationReport(
        method=settings.method,
        monotone=settings.is_monotone,
        converged=fitted.converged,
        iterations=fitted.iterations,
        starts=fitted.starts,
        agreeing_starts=fitted.agreeing_starts,
        seed=settings.seed,
        anchors=settings.anchors,
        prior={kind: Normal(*own) for kind, own in prior.items.by_kind().items()} if prior else None,
        pseudo_persons=float(prior.profile_counts[0].sum()) if prior and fitted.calibration.is_exact else None,
        draws=len(draws.shifts) if draws else 0,
        inference="exact" if fitted.calibration.is_exact else "approximate",
    )


def warnings(fitted: Estimate) -> list[str]:
    """What went wrong in the estimation."""
    found = [f"Item {name!r} was left out of the model: {reason}." for name, reason in fitted.left_out.items()]
    if len(found) > MOST_NAMED:
        names = listing([repr(name) for name in fitted.left_out])
        found = [f"{len(found):,} items were left out of the model: {names}. `left_out` gives each one's reason."]
    if not fitted.converged:
        found.append(
            f"The estimates had not converged after {fitted.iterations:,} iterations. Raise estimation.max_iterations."
        )
    if fitted.starts > 2 and fitted.agreeing_starts == 1:
        found.append(
            f"The best optimum was reached from only one of {fitted.starts} starts, so a better one may exist. Raise "
            "estimation.starts, or use a simpler rule."
        )
    return found


def mastery_rates(calibration: Calibration, observed: Answered | None = None) -> Floats:
    """(3, attributes) the mastery rates, and the least and the most that they can be.

    The bounds differ where a rate depends on how the weight is split among profiles that answer alike. Given what was
    `observed`, a rate is over the groups that met the attribute, and it could be anything if none did.
    """
    if calibration.structure_parameters is None:
        scorer, groups = scorer_of(calibration), len(calibration.weights)
        held, weights = scorer.masters[:groups], scorer.summary[0][:groups, :, -2, None]
        by_group = [(weights * table).sum(axis=1) for table in (held, held == 1, held > 0)]
    else:
        by_group = [top_level_rates(calibration)] * 3
    shares = observed.rate_shares if observed else np.array(calibration.group_shares)[:, None]
    rates = np.minimum((shares * by_group).sum(axis=1), 1)
    if observed:
        rates[1:, ~observed.met.any(axis=0)] = [[0], [1]]
    return rates


def top_level_rates(calibration: Calibration) -> Floats:
    """(groups, attributes) each group's share of masters."""
    return top_shares(calibration.level_rates, calibration.design.levels)


def levels(
    calibration: Calibration, observed: Answered | None = None, called: Floats | None = None
) -> list[tuple[LevelShare, ...]]:
    """Each attribute's levels, with their shares of the groups that met it and of the (attributes, levels) calls."""
    design = calibration.design
    if not design.level_names:
        return [()] * len(design.attributes)
    shares = observed.rate_shares if observed else np.array(calibration.group_shares)[:, None]
    return level_shares(design.level_names, (shares[..., None] * calibration.level_rates).sum(axis=0), called)


def attributes(calibration: Calibration) -> tuple[AttributeReport, ...]:
    rows = zip(calibration.design.attributes, *mastery_rates(calibration).tolist(), levels(calibration), strict=True)
    return tuple(AttributeReport(name, rate, (least, most), levels=own) for name, rate, least, most, own in rows)


def groups(
    calibration: Calibration, errors: Floats | None = None, has_rate: Bools | None = None
) -> tuple[GroupReport, ...]:
    """`has_rate` is that of `group_links`. Without it, every rate is given."""
    names = calibration.design.attributes
    if not calibration.group_names:
        return ()
    rates = top_level_rates(calibration)

    def by_attribute(values: Floats, group: int) -> dict[str, float | None]:
        shown = np.where(True if has_rate is None else has_rate[group], values.reshape(rates.shape)[group], np.nan)
        return dict(zip(names, plain(shown), strict=True))

    return tuple(
        GroupReport(name, share, by_attribute(rates, group), None if errors is None else by_attribute(errors, group))
        for group, (name, share) in enumerate(zip(calibration.group_names, calibration.group_shares, strict=True))
    )


def profiles(calibration: Calibration) -> dict[str, float]:
    """The weight of each profile that the hierarchy allows. Approximate inference has none."""
    design = calibration.design
    if not calibration.is_exact:
        return {}
    rows = zip(radix.labels(design.levels), calibration.pooled_weights.tolist(), design.allowed.tolist(), strict=True)
    return {label: weight for label, weight, allowed in rows if allowed}


def structure_parameters(
    calibration: Calibration, errors: Floats | None = None, has_rate: Bools | None = None
) -> tuple[StructureParameter, ...]:
    """A group's parameter is null if it is about an attribute for which the group has no rate."""
    if calibration.structure_parameters is None:
        return ()
    names, structure = calibration.design.attributes, calibration.design.structure
    values = structure.reported_parameters(calibration.structure_parameters)
    if calibration.group_names and has_rate is not None:
        known = [[row[list(term)].all() for _, term, _ in structure.terms] for row in has_rate]
        values = np.where(known, values, np.nan)
    steps = [term.level if term.kind in ("intercept", "main") else None for term in structure.terms]
    levels = steps if calibration.design.has_levels else [UNSET] * len(steps)
    estimate = _each(values.ravel())
    se = _each(None if errors is None else np.where(np.isnan(values.ravel()), np.nan, errors))
    return tuple(
        StructureParameter(group, kind, tuple(names[k] for k in term), next(estimate), next(se), level)
        for group in calibration.group_names or [None]
        for (kind, term, _), level in zip(structure.terms, levels, strict=True)
    )


def _each(errors: Floats | None) -> Iterator[float | None]:
    return repeat(None) if errors is None else iter(plain(errors))


def sample_fields(fitted: Estimate, sample: Sample, more_warnings: Sequence[str] = ()) -> dict[str, Any]:
    """The fields of a `SampleResult`, as keyword arguments for one of its subclasses."""
    common = SampleResult(
        persons=fitted.persons,
        weighted=is_weighted(sample.responses.weights),
        reading=sample.reading,
        warnings=(*sample.warnings, *warnings(fitted), *more_warnings),
    )
    return asdict(common)
