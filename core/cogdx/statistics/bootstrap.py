"""Bootstrap standard errors: refit resamples of the persons, each from the estimates, and see how the figures vary."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.progress import Progress, no_progress
from cogdx.common.types import Floats, Json
from cogdx.estimation.fitting import estimate
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.model.specification import Estimation, Model
from cogdx.statistics import describe, figures, standard_errors
from cogdx.statistics.algebra import ratio
from cogdx.statistics.observed import Observed

MOST_PARTS = 40
RUN_OFF = 12.0
"""A logit or a log this far from 0 stands for an infinite one."""


def split(replications: int) -> list[Json]:
    parts = min(replications // 5, MOST_PARTS)
    edges = [replications * part // parts for part in range(parts + 1)]
    return [{"first": edges[part], "end": edges[part + 1]} for part in range(parts)]


def replicate(
    sample: Sample, model: Model, estimation: Estimation, calibration: Calibration, part: Json, progress: Progress
) -> Json:
    """One part's sums over its replications, for each figure: a count, and the shifts from the estimate and their
    squares. Persons are drawn within their groups, and keep their weights."""
    observed, items = Observed(calibration, sample.responses), describe.items(calibration)
    members = [observed.rows[observed.groups[observed.rows] == group] for group in range(len(calibration.weights))]
    centre = _figures(items, items, calibration)
    sums, largest, done = np.zeros((3, len(centre))), np.zeros(len(centre)), 0
    for index in range(part["first"], part["end"]):
        progress({"stage": "bootstrap", "done": index - part["first"], "total": part["end"] - part["first"]})
        rng = np.random.default_rng([estimation.seed, index])
        rows = np.concatenate([rng.choice(own, len(own)) for own in members])
        resample = replace(sample, responses=sample.responses.take(rows))
        try:
            refit = estimate(resample, model, replace(estimation, starts=1), calibration, no_progress)
        except InputError:  # every item came out constant
            continue
        if refit.converged:
            values = _figures(items, describe.items(refit.calibration), refit.calibration)
            shifts = np.nan_to_num(values - centre)
            sums += np.isfinite(values), shifts, shifts**2
            largest, done = np.fmax(largest, np.abs(values)), done + 1
    return {"replications": done, "sums": sums.tolist(), "largest": largest.tolist()}


def attach(result: Json, calibration: Calibration, replications: int, parts: Sequence[Json]) -> None:
    """Replace the result's standard errors by those of the parts that succeeded."""
    done = sum([part["replications"] for part in parts])
    if done < replications / 2:
        result["warnings"].append(
            f"Only {done} of {replications} bootstrap replications converged, so their standard errors are not "
            "given. Raise estimation.max_iterations, or use a simpler model."
        )
        return
    count, shifts, squares = np.sum([part["sums"] for part in parts], axis=0)
    spreads = np.sqrt(ratio(squares - ratio(shifts**2, count), count - 1, np.nan).clip(0))
    run_off, first = np.max([part["largest"] for part in parts], axis=0) > RUN_OFF, 0
    # Refits stay where they start in a direction that the data leave open, so an error that was null stays null.
    checked, infinite = result["standard_errors"] is not None, False
    widened = result["standard_errors"]["widened"] if checked else []
    for item, own in zip(result["items"], calibration.design.items, strict=True):
        span = slice(first, first + len(figures.of_item(item)))
        found, first = spreads[span], span.stop
        found[(found < 1e-9) | (np.isnan(figures.attached(item)) if checked else False)] = np.nan
        if result["estimation"]["method"] == "ml" and standard_errors.is_unbounded(own.shape):
            infinite |= bool((run_off[span] & np.isfinite(found)).any())
            found[run_off[span]] = np.nan
        # Every resample is pulled alike by the prior, so their spread does not show it.
        figures.attach(item, np.maximum(found, figures.attached(item)) if item["name"] in widened else found)
    rates, by_group = np.split(spreads[first:], [len(result["attributes"])])
    by_group[np.isnan(figures.attached_to_groups(result)) if checked else False] = np.nan
    figures.attach_to_groups(result, by_group)
    for attribute, spread in zip(result["attributes"], rates.tolist(), strict=True):
        attribute["mastery_se"] = None if checked and attribute["mastery_se"] is None else spread
    result["standard_errors"] = {
        "method": "bootstrap",
        "replications": done,
        "failed": replications - done,
        "widened": widened,
    }
    if done < replications:
        result["warnings"].append(
            f"{replications - done} of {replications} bootstrap replications failed or did not converge."
        )
    if infinite:
        result["warnings"].append(
            "Some coefficients were infinite in a bootstrap replication, so their standard errors are null. The "
            "default method, `map`, keeps estimates finite."
        )


def _figures(wanted: list[Json], items: list[Json], calibration: Calibration) -> Floats:
    """Those of the wanted items, the mastery rates, and the groups'. An item that a resample left out has NaN."""
    found = {item["name"]: figures.of_item(item) for item in items}
    values = [found.get(item["name"]) or [np.nan] * len(figures.of_item(item)) for item in wanted]
    rates = [each["mastery"] for each in describe.attributes(calibration)]
    by_group = figures.of_groups(describe.groups(calibration), describe.structure_parameters(calibration))
    return np.concatenate([*values, rates, by_group])
