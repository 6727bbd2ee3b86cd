"""What a run of an assessment reports: the new calibration, its drift, and why it was held."""

from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import UNSET, UnsetType

from cogdx.common.records import Record, doc
from cogdx.diagnostics.drift import ItemDrift
from cogdx.statistics.fit_result import AttributeReport, EstimationReport, ItemReport, Verdict
from cogdx.statistics.growth_result import AttributeGrowth

Gate = Literal["drift", "mis_keyed", "reclassified", "converged", "min_persons", "automatic", "superseded"]


class Reason(Record):
    """Why a calibration was held, and did not go live."""

    gate: Annotated[Gate, doc("The gate that it failed.")]
    detail: Annotated[str, doc("What was found, and what to do about it.")]
    item: Annotated[str | None, doc("The item at fault, if the gate is `drift` or `mis_keyed`.")] = None


class Intake(Record):
    """How an attribute's mastery rate among the new persons compares with the live calibration's."""

    name: Annotated[str, doc("The attribute's name.")]
    before: Annotated[float, doc("Its mastery rate in the live calibration.")]
    after: Annotated[float, doc("Its mastery rate among the persons with new answers.")]


class Reclassified(Record):
    """How many calls the new item parameters would change. A call is an attribute that one attempt has met."""

    persons: Annotated[int, doc("How many attempts have a call that changes.")]
    of: Annotated[int, doc("How many attempts the run has in all.")]
    calls: Annotated[float, doc("The share of all calls that change.")]
    attributes: Annotated[Mapping[str, float], doc("The share of each attribute's calls that change.")]
    limit: Annotated[float | None, doc("The share that holds the calibration: `max_reclassified`, or more.")] = None


class Drift(Record):
    """How the new responses differ from those that the live calibration was made from."""

    persons: Annotated[int, doc("How many attempts have new answers.")]
    drifted: Annotated[tuple[str, ...], doc("The items that drifted.")]
    new_items: Annotated[tuple[str, ...], doc("The items that the live calibration lacks, and this one has.")]
    intake: Annotated[tuple[Intake, ...], doc("How strong the new persons are on each attribute.")]
    items: Annotated[tuple[ItemDrift, ...], doc("The items with new answers, the most significant first, up to 5,000.")]
    reclassified: Annotated[Reclassified, doc("How many calls the new item parameters would change.")]


class CalibrationFit(Record):
    """How well a calibration fits the responses of its run."""

    deviance: Annotated[float, doc("Minus twice the log-likelihood at the estimates, without the prior.")]
    parameters: Annotated[int, doc("The number of free coefficients and profile weights.")]


class CalibrationReport(Record, kw_only=True):
    """One of an assessment's calibrations."""

    estimation: Annotated[
        EstimationReport | UnsetType, doc("How it was estimated. Absent if it came from a fit or a model.")
    ] = UNSET
    fit: Annotated[CalibrationFit | UnsetType, doc("Its fit. Absent if it came from a fit or a model.")] = UNSET
    attributes: Annotated[tuple[AttributeReport, ...], doc("The attributes' mastery rates, over all attempts.")]
    profiles: Annotated[
        Mapping[str, float], doc("Each allowed profile's weight at a first attempt. Empty under approximate inference.")
    ]
    items: Annotated[
        tuple[ItemReport, ...],
        doc("The items' parameters, as in a fit. Of over 5,000, these are the first 1,000, and the model has all."),
    ]
    drift: Annotated[Drift | None, doc("The comparison with the live calibration, or null if none was live.")]
    growth: Annotated[
        tuple[AttributeGrowth, ...], doc("Mastery by attempt, with its gain and loss. Empty if no attempts are linked.")
    ] = ()
    verdict: Annotated[
        Verdict | None, doc("How far its calls can be trusted, as in a fit. Null for a model or a very large run.")
    ] = None
    mis_keyed: Annotated[tuple[str, ...], doc("The items on which masters score significantly less.")] = ()
    waiting: Annotated[tuple[str, ...], doc("The new items that are left out until they have more answers.")] = ()
    warnings: Annotated[tuple[str, ...], doc("What needs attention, such as items that were left out.")]
