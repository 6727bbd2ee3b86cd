"""Calls that rest on more than a row's own answers: on the person's other occasions, or on their covariates."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cogdx.common import radix
from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine.level_kernels import call_all
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.model.histories import histories_of
from cogdx.scoring import person_fit
from cogdx.scoring.paths import path_scorer_of
from cogdx.scoring.posterior import Scorer, scorer_of
from cogdx.scoring.profiles import Profiles, level_probabilities


def follow(calibration: Calibration, responses: Responses, alone: Profiles, cuts: Floats, filtered: bool) -> Profiles:
    """Revise the profiles that the rows have `alone` by the person's other rows, or if `filtered` the earlier ones."""
    paths, histories = path_scorer_of(calibration), histories_of(responses, calibration.transitions)
    alone = replace(alone, answered=histories.so_far(alone.answered)) if filtered else alone
    return revise(calibration, responses, alone, cuts, paths.posteriors(responses, histories, True, filtered))


def revise(
    calibration: Calibration,
    responses: Responses,
    alone: Profiles,
    cuts: Floats,
    posteriors: Iterable[tuple[Ints, Floats]],
) -> Profiles:
    """Revise the profiles that the rows have `alone`, by runs of rows with their (rows, profiles) posteriors."""
    scorer, design = scorer_of(calibration), calibration.design
    owners = radix.steps(design.levels)[0]
    tables = _steps_reached(scorer)
    reached = np.empty((len(tables), len(alone), len(owners)))
    likeliest, chances = np.empty(len(alone), np.int64), np.empty(len(alone))
    for rows, posterior in posteriors:
        reached[:, rows] = np.minimum(posterior @ tables, 1)
        likeliest[rows], chances[rows] = posterior.argmax(axis=1), np.minimum(posterior.max(axis=1), 1)
    calls = [call_all(each, owners, cuts, design.requirements) for each in reached]
    map_profile = radix.digits(design.levels)[likeliest]
    p_values = person_fit.p_values(calibration, scorer.align(responses), map_profile)
    return replace(
        alone,
        mastery=reached[0][:, radix.top_steps(design.levels)],
        calls=calls[0],
        undetermined=(alone.answered == 0) | (np.ptp(calls, axis=0) > 0),
        map_profile=map_profile,
        map_probability=chances,
        level_probabilities=level_probabilities(reached[0], design.levels) if design.level_names else None,
        extra=person_fit.columns(p_values),
    )


def _steps_reached(scorer: Scorer) -> Floats:
    """(1 or 3, profiles, steps) whether each profile has reached each level.

    Where the test cannot tell some profiles apart, there follow whether all, and whether any, of those like it have.
    """
    design = scorer.design
    own: Bools = radix.reached(design.levels)
    if scorer.classes == design.allowed.sum() or not design.structure.is_saturated:
        return own[None].astype(float)
    shares = scorer.summary[0][-1, scorer.class_of, : own.shape[1]]
    return np.array([own, shares == 1, shares > 0], float)
