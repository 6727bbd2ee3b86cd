"""Mastery probabilities and calls for each person."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogdx.common import radix, threads
from cogdx.common.types import Floats, Ints
from cogdx.engine import posterior_kernels as kernels
from cogdx.engine.level_kernels import call_all
from cogdx.model.answers import Answers
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses, check_attributes
from cogdx.model.histories import occasion_names
from cogdx.scoring import person_fit, revised_calls
from cogdx.scoring.posterior import covariate_posteriors, scorer_of
from cogdx.scoring.profiles import LazyColumns, Profiles, level_probabilities
from cogdx.scoring.trait_paths import level_posteriors_of
from cogdx.scoring.trait_scorer import trait_scorer_of

THRESHOLD = 0.5
CHUNK = 8192
"""Persons for one thread at a time."""


def thresholds_of(attributes: Sequence[str], thresholds: float | Mapping[str, float]) -> Floats:
    """(attributes,) from a request's `thresholds`."""
    if not isinstance(thresholds, Mapping):
        return np.full(len(attributes), float(thresholds))
    check_attributes(thresholds, attributes, "thresholds")
    return np.array([thresholds.get(name, THRESHOLD) for name in attributes], float)


def classify(
    calibration: Calibration,
    responses: Responses,
    thresholds: float | Mapping[str, float] = THRESHOLD,
    filtered: bool = False,
) -> Profiles:
    """Classify each person. One with no answers gets the population's rates, and nobody's result depends on others.

    If the calibration has transitions, a row with an occasion is judged by all of the person's rows. If `filtered`, it
    is judged by itself and the earlier ones, and its `answered` counts those too.
    """
    cuts = thresholds_of(calibration.design.attributes, thresholds)
    if not calibration.is_exact:
        found = _classify_approximately(calibration, responses, cuts, filtered)
    elif calibration.transitions and responses.occasions is not None:
        found = revised_calls.follow(
            calibration, responses, _classify_rows(calibration, responses, cuts, 1), cuts, filtered
        )
    else:
        found = _classify_rows(calibration, responses, cuts)
        if calibration.covariates and responses.covariates:
            found = revised_calls.revise(
                calibration, responses, found, cuts, covariate_posteriors(calibration, responses)
            )
    if responses.occasions is None:
        return found
    return replace(found, occasions=responses.occasions, occasion_names=occasion_names(responses))


def _classify_approximately(calibration: Calibration, responses: Responses, cuts: Floats, filtered: bool) -> Profiles:
    """Message passing gives each attribute's posterior, but no most probable profile, and so no person fit."""
    scorer, design = trait_scorer_of(calibration), calibration.design
    reached, answered = level_posteriors_of(calibration, responses, filtered)
    return Profiles(
        design.attributes,
        responses.persons,
        mastery=reached[:, scorer.top_steps] if design.has_levels else reached,
        calls=call_all(reached, scorer.owners, cuts, design.requirements),
        answered=answered,
        undetermined=np.zeros(answered.shape, bool),
        level_names=design.level_names,
        level_probabilities=level_probabilities(reached, design.levels) if design.level_names else None,
    )


def _classify_rows(
    calibration: Calibration, responses: Responses, cuts: Floats, versions: int | None = None
) -> Profiles:
    """Each row alone, averaged over the first `versions` of the calibration, or by default over all."""
    scorer, design = scorer_of(calibration), calibration.design
    answers, groups, owners = scorer.align(responses), scorer.groups(responses), radix.steps(design.levels)[0]
    persons, shape = len(groups), (len(groups), len(cuts))
    reached, chances = np.empty((persons, len(owners))), np.empty(persons)
    profiles = np.empty((persons, 3, len(cuts)), np.int8)
    answered, undetermined = np.empty(shape, np.int16), np.empty(shape, bool)
    probabilities, weights = scorer.versions
    model = (
        probabilities[:versions],
        weights[:versions],
        *scorer.summary,
        radix.digits(design.levels),
        scorer.unit_masks,
        owners,
        design.requirements,
        design.structure.is_saturated,
        cuts,
    )

    def classify_chunk(first: int) -> None:
        rows = slice(first, first + CHUNK)
        own = answers if persons <= CHUNK else answers.take(rows)
        blocks = scorer.pack(own, groups[rows])
        outputs = reached[rows], chances[rows], profiles[rows], answered[rows], undetermined[rows]
        kernels.classify_blocks(scorer.tree, blocks, *model, scorer.make_scratch(), *outputs)

    threads.spread(classify_chunk, range(0, persons, CHUNK))
    if calibration.draws and (blank := ~answered.any(axis=1)).any():
        # The mean over the draws differs a little from the estimated rates, which are those that a result reports.
        reached[blank] = (scorer.profile_weights @ radix.reached(design.levels))[groups[blank]]
    return Profiles(
        design.attributes,
        responses.persons,
        mastery=reached[:, radix.top_steps(design.levels)] if design.has_levels else reached,
        calls=profiles[:, kernels.CALLS],
        answered=answered,
        undetermined=undetermined,
        map_profile=profiles[:, kernels.MAP_PROFILE],
        map_probability=chances,
        mle_profile=profiles[:, kernels.MLE_PROFILE],
        level_names=design.level_names,
        level_probabilities=level_probabilities(reached, design.levels) if design.level_names else None,
        # No statistic of a fit uses person fit, and with few attributes it costs as much as classifying.
        extra=LazyColumns(partial(_person_fit, calibration, answers, profiles[:, kernels.MAP_PROFILE])),
    )


def _person_fit(calibration: Calibration, answers: Answers, profiles: Ints) -> dict[str, NDArray[Any]]:
    def of_chunk(first: int) -> None:
        rows = slice(first, first + CHUNK)
        own = answers if len(answers) <= CHUNK else answers.take(rows)
        p_values[rows] = person_fit.p_values(calibration, own, profiles[rows].copy())

    p_values = np.empty(len(answers))
    threads.spread(of_chunk, range(0, len(answers), CHUNK))
    return person_fit.columns(p_values)
