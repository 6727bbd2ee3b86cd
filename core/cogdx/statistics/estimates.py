"""A calibration's estimates as the records of a result: its attributes, groups, profile weights and items.

Standard errors are passed as flat arrays, in the orders that `figures` defines.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, repeat
from operator import mul
from typing import Any

import numpy as np
from msgspec.structs import asdict

from cogdx.common import bits
from cogdx.common.types import Floats
from cogdx.estimation.fitting import Estimate
from cogdx.io.model_report import ItemModelReport
from cogdx.model import links
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.model.reading_summary import ReadingSummary
from cogdx.scoring.posterior import scorer_of
from cogdx.statistics.algebra import plain
from cogdx.statistics.fit_result import (
    AttributeReport,
    Coefficient,
    EstimationReport,
    GroupReport,
    ItemFit,
    ItemReport,
    Normal,
    SampleResult,
    StructureParameter,
)
from cogdx.statistics.item_flags import flags_of
from cogdx.statistics.observed import is_weighted


def estimation(fitted: Estimate) -> EstimationReport:
    settings, normals = fitted.estimation, fitted.normals
    priors = normals.to_dict(fitted.calibration.design) if normals else None
    return EstimationReport(
        method=settings.method,
        monotone=settings.is_monotone,
        converged=fitted.converged,
        iterations=fitted.iterations,
        starts=fitted.starts,
        agreeing_starts=fitted.agreeing_starts,
        seed=settings.seed,
        anchors=settings.anchors,
        prior=None if priors is None else {kind: Normal(**own) for kind, own in priors.items()},
    )


def warnings(fitted: Estimate) -> list[str]:
    """What went wrong in the estimation."""
    found = [f"Item {name!r} was left out of the model: {reason}." for name, reason in fitted.left_out.items()]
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


def mastery_rates(calibration: Calibration) -> Floats:
    """(3, attributes) the mastery rates, and the least and the most that they can be.

    The bounds differ where a rate depends on how the weight is split among profiles that answer alike.
    """
    attributes = len(calibration.design.attributes)
    classes = scorer_of(calibration).summary[0][-1]
    shares, weights = classes[:, :attributes], classes[:, attributes]
    tables = [shares, shares == 1, shares > 0] if calibration.structure_parameters is None else [shares] * 3
    return np.minimum([weights @ table for table in tables], 1)


def attributes(calibration: Calibration) -> tuple[AttributeReport, ...]:
    rows = zip(calibration.design.attributes, *mastery_rates(calibration).tolist(), strict=True)
    return tuple(AttributeReport(name, rate, (least, most)) for name, rate, least, most in rows)


def groups(calibration: Calibration, errors: Floats | None = None) -> tuple[GroupReport, ...]:
    names, se = calibration.design.attributes, _each(errors)
    if not calibration.group_names:
        return ()
    rates = (calibration.weights @ bits.digits(np.arange(1 << len(names)), len(names))).clip(0, 1)
    return tuple(
        GroupReport(
            name,
            share,
            mastery=dict(zip(names, row, strict=True)),
            mastery_se=None if errors is None else dict(zip(names, se, strict=False)),
        )
        for name, share, row in zip(calibration.group_names, calibration.group_shares, rates.tolist(), strict=True)
    )


def profiles(calibration: Calibration) -> dict[str, float]:
    """The weight of each profile that the hierarchy allows."""
    design = calibration.design
    rows = zip(
        bits.labels(len(design.attributes)), calibration.pooled_weights.tolist(), design.allowed.tolist(), strict=True
    )
    return {label: weight for label, weight, allowed in rows if allowed}


def structure_parameters(calibration: Calibration, errors: Floats | None = None) -> tuple[StructureParameter, ...]:
    if calibration.structure_parameters is None:
        return ()
    names, structure, se = calibration.design.attributes, calibration.design.structure, _each(errors)
    values = structure.reported_parameters(calibration.structure_parameters)
    return tuple(
        StructureParameter(group, kind, tuple(names[k] for k in term), estimate, next(se))
        for group, row in zip(calibration.group_names or [None], values.tolist(), strict=True)
        for (kind, term), estimate in zip(structure.terms, row, strict=True)
    )


def items(
    calibration: Calibration, errors: Sequence[Floats] | None = None, fits: Sequence[ItemFit] | None = None
) -> tuple[ItemReport, ...]:
    """The items in the design's order, which `errors` and `fits` follow too."""
    reported: dict[int, list[float]] = {}
    for shape, positions, columns in calibration.design.batches:
        values = links.reported_coefficients(shape, calibration.coefficients[columns])
        reported.update(zip(positions, values.tolist(), strict=True))
    return tuple(
        _item(calibration, j, reported[j], errors[j] if errors else None, fits[j] if fits else ItemFit())
        for j in range(len(reported))
    )


def _item(calibration: Calibration, j: int, reported: list[float], errors: Floats | None, fit: ItemFit) -> ItemReport:
    item, rows, se = calibration.design.items[j], calibration.probabilities[j].tolist(), _each(errors)
    shape, names = item.shape, tuple([calibration.design.attributes[k] for k in item.attributes])
    coefficients = tuple(
        Coefficient(step, tuple([names[k] for k in bits.members(subset)]), kind, estimate, next(se))
        for (step, subset, kind), estimate in zip(shape.reported, reported, strict=True)
    )
    table = zip(bits.labels(len(names)), rows, shape.allowed.tolist(), strict=True)
    probabilities = {label: tuple(row) for label, row, allowed in table if allowed}
    probabilities_se = {label: tuple(islice(se, len(row))) for label, row in probabilities.items()}
    marks = [score / item.top_score for score in range(item.top_score + 1)]
    guess, success = sum(map(mul, rows[0], marks)), sum(map(mul, rows[-1], marks))
    return ItemReport(
        name=item.name,
        attributes=names,
        top_score=item.top_score,
        model=ItemModelReport(**vars(shape.model)),
        probabilities=probabilities,
        probabilities_se=None if errors is None else probabilities_se,
        coefficients=coefficients,
        guess=guess,
        slip=1 - success,
        idi=success - guess,
        guess_se=next(se),
        slip_se=next(se),
        idi_se=next(se),
        flags=flags_of(guess, 1 - success, fit),
        **{name: getattr(fit, name) for name in ItemFit.__struct_fields__} | calibration.native_parameters(item),
    )


def _each(errors: Floats | None) -> Iterator[float | None]:
    return repeat(None) if errors is None else iter(plain(errors))


def sample_fields(fitted: Estimate, sample: Sample, more_warnings: Sequence[str] = ()) -> dict[str, Any]:
    """The fields of a `SampleResult`, as keyword arguments for one of its subclasses."""
    common = SampleResult(
        persons=fitted.persons,
        weighted=is_weighted(sample.responses.weights),
        reading=ReadingSummary.from_dict(sample.reading),
        warnings=(*sample.warnings, *warnings(fitted), *more_warnings),
    )
    return asdict(common)
