"""Bootstrap standard errors: refit resamples of the persons or of their clusters, and see how the figures vary."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec import structs

from cogdx.common.progress import Progress
from cogdx.common.types import Ints, Json
from cogdx.statistics.answered import Answered
from cogdx.statistics.fit_result import FitResult
from cogdx.statistics.matrices import ratio
from cogdx.statistics.resampling.refits import Refits, Spreads, with_spreads
from cogdx.statistics.survey_design import Clustered

MOST_PARTS = 40


def split(replications: int) -> list[Json]:
    """The parts of the job, each a range of replications."""
    parts = min(replications // 5, MOST_PARTS)
    edges = [replications * part // parts for part in range(parts + 1)]
    return [{"first": first, "end": end} for first, end in pairwise(edges)]


def replicate(refits: Refits, part: Json, progress: Progress) -> Json:
    """Run one part's replications.

    For each figure it returns a count, and the sums of the refits' shifts from the estimate and of their squares. The
    shifts of the groups' rates are returned one by one, for their covariance.
    """
    responses, centre, rates = refits.sample.responses, refits.figures(refits.calibration), []
    sums, largest = np.zeros((3, len(centre))), np.zeros(len(centre))
    draw = _draw_persons if responses.clusters is None else _draw_clusters
    for index in range(part["first"], part["end"]):
        progress({"stage": "bootstrap", "done": index - part["first"], "total": part["end"] - part["first"]})
        rows = draw(refits.observed, np.random.default_rng([refits.estimation.seed, index]))
        if (values := refits.refitted(responses.take(rows))) is not None:
            shifts = np.nan_to_num(values - centre)
            sums += np.isfinite(values), shifts, shifts**2
            largest = np.fmax(largest, np.abs(values))
            rates.append(shifts[refits.group_figures].tolist())
    return {"replications": len(rates), "sums": sums.tolist(), "largest": largest.tolist(), "rates": rates}


def _draw_persons(observed: Answered, rng: np.random.Generator) -> Ints:
    """Persons are drawn within their groups, and keep their weights."""
    groups = observed.groups[observed.rows]
    members = [observed.rows[groups == group] for group in np.unique(groups)]
    return np.concatenate([rng.choice(own, len(own)) for own in members])


def _draw_clusters(observed: Answered, rng: np.random.Generator) -> Ints:
    """Clusters are drawn within groups if each lies in one. To draw one fewer than there are makes up for their being
    few (Rao & Wu 1988)."""
    members = Clustered(observed).sums
    groups = observed.groups[members.indices]
    strata = groups[members.indptr[:-1]]
    strata = strata * np.array_equal(groups, strata.repeat(np.diff(members.indptr)))
    clusters = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    return members[np.concatenate([rng.choice(own, len(own) - 1) for own in clusters])].indices


def with_errors(result: FitResult, refits: Refits, replications: int, parts: Sequence[Json]) -> FitResult:
    """The result with the standard errors of the parts that succeeded in place of its own."""
    # A part that an earlier release ran holds fewer figures.
    parts = [part for part in parts if "rates" in part]
    done, warnings = sum([part["replications"] for part in parts]), list(result.warnings)
    if done < replications / 2:
        warnings.append(
            f"Only {done} of {replications} bootstrap replications converged, so their standard errors are not "
            "given. Raise estimation.max_iterations, or use a simpler model."
        )
        return structs.replace(result, warnings=warnings)
    if done < replications:
        warnings.append(f"{replications - done} of {replications} bootstrap replications failed or did not converge.")
    count, shifts, squares = np.sum([part["sums"] for part in parts], axis=0)
    errors = np.sqrt(ratio(squares - ratio(shifts**2, count), count - 1, np.nan).clip(0))
    rates, largest = np.array([row for part in parts for row in part["rates"]]), [part["largest"] for part in parts]
    rates -= rates.mean(axis=0)
    spreads = Spreads(errors, np.max(largest, axis=0), rates.T @ rates / (done - 1), done, replications - done)
    return with_spreads(structs.replace(result, warnings=warnings), refits, spreads, "bootstrap")
