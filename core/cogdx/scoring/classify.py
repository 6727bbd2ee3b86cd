"""Mastery probabilities and calls for each person."""

from collections.abc import Mapping, Sequence

import numpy as np

from cogdx.common import bits, threads
from cogdx.common.errors import InputError
from cogdx.common.types import Floats
from cogdx.engine import posterior_kernels as kernels
from cogdx.engine.person_fit_kernels import fill_p_values
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring import person_fit
from cogdx.scoring.posterior import scorer_of
from cogdx.scoring.profiles import Profiles

THRESHOLD = 0.5
CHUNK = 8192
"""Persons for one thread at a time."""


def thresholds_of(attributes: Sequence[str], thresholds: float | Mapping[str, float]) -> Floats:
    """(attributes,) from a request's `thresholds`."""
    if not isinstance(thresholds, Mapping):
        return np.full(len(attributes), float(thresholds))
    for name in thresholds:
        if name not in attributes:
            raise InputError(
                f"thresholds names {name!r}, which is not an attribute. Use one of: {', '.join(attributes)}.",
                f"thresholds.{name}",
            )
    return np.array([thresholds.get(name, THRESHOLD) for name in attributes], float)


def classify(
    calibration: Calibration, responses: Responses, thresholds: float | Mapping[str, float] = THRESHOLD
) -> Profiles:
    """Classify each person. One with no answers gets the population's rates, and nobody's result depends on others."""
    scorer, design = scorer_of(calibration), calibration.design
    cuts = thresholds_of(design.attributes, thresholds)
    columns, groups = scorer.columns(responses), scorer.groups(responses)
    persons = len(groups)
    mastery, answered = np.empty((persons, len(cuts))), np.empty((persons, len(cuts)), np.int16)
    chances, p_values, masks = np.empty(persons), np.empty(persons), np.empty((persons, 4), np.int32)
    arbitrary = design.structure.is_saturated
    model = *scorer.versions, *scorer.summary, scorer.unit_masks, np.array(design.prerequisites), cuts, arbitrary
    surprises = *person_fit.table_of(calibration), scorer.unit_masks, columns

    def classify_chunk(first: int) -> None:
        rows = slice(first, first + CHUNK)
        scores = np.ascontiguousarray(responses.scores[rows])
        blocks = scorer.pack(scores, columns, groups[rows])
        outputs = mastery[rows], chances[rows], masks[rows], answered[rows]
        kernels.classify_blocks(scorer.tree, blocks, *model, scorer.make_scratch(), *outputs)
        fill_p_values(*surprises, scores, masks[rows, kernels.MAP_PROFILE].copy(), p_values[rows])

    threads.spread(classify_chunk, range(0, persons, CHUNK))
    if calibration.draws and (blank := ~answered.any(axis=1)).any():
        # The mean over the draws differs a little from the estimated rates, which are those that a result reports.
        digits = bits.digits(np.arange(len(design.allowed)), len(cuts))
        mastery[blank] = (scorer.profile_weights @ digits)[groups[blank]]
    return Profiles(
        design.attributes,
        responses.persons,
        mastery,
        masks[:, kernels.PROFILE],
        masks[:, kernels.MAP_PROFILE],
        chances,
        masks[:, kernels.MLE_PROFILE],
        answered,
        masks[:, kernels.UNDETERMINED],
        {"person_fit": p_values, "misfit": p_values < person_fit.LEVEL},
    )
