"""What a run does with each item: estimate it, keep its live parameters, or let it wait for more answers."""

from collections.abc import Collection
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from cogdx.common.progress import Progress
from cogdx.common.types import Bools
from cogdx.diagnostics.drift import Baseline
from cogdx.diagnostics.wrong_keys import check_keys
from cogdx.estimation import transfer
from cogdx.estimation.patterns import score_ranges
from cogdx.jobs.recalibration.gates import FEW_ANSWERS
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses, Sample
from cogdx.model.design import Design

RISING_P = 0.15
"""A new item waits until its scores rise with mastery at this one-sided level, which a wrong key seldom reaches."""
MANY_ANSWERS = 200
"""With these it waits no longer, since some items can show nothing, such as the only one of an attribute."""


class Fixed(NamedTuple):
    """The items that keep their live parameters."""

    anchors: list[str]
    kept: list[str]
    """For want of varied answers."""


def has_same_levels(old: Design, new: Design) -> bool:
    return old.levels == new.levels[: len(old.levels)]


def without(sample: Sample, items: Collection[str]) -> Sample:
    """The sample with no answers to these items, which a fit then leaves out."""
    answers = sample.responses.answers
    kept = ~np.isin(answers.items, sample.responses.columns_of(items))
    return replace(sample, responses=replace(sample.responses, answers=answers.where(kept)))


def thinly_answered(responses: Responses, known: Collection[str], least: int | None) -> list[str]:
    """The items that are not known, and have fewer answers than `gates.min_answers`."""
    answered, is_known = responses.answers.item_counts(), np.array([name in known for name in responses.items])
    if least is None:
        usual = answered[is_known & (answered > 0)]
        least = min(FEW_ANSWERS, int(np.median(usual))) if len(usual) else min(FEW_ANSWERS, answered.max() // 2)
    return list(compress(responses.items, ~is_known & (answered < least)))


def judge_keys(
    calibration: Calibration, responses: Responses, is_new: Bools, significance: float, progress: Progress
) -> tuple[list[str], list[str]]:
    """The items that look mis-keyed, and the others whose answers do not yet show that their keys are right."""
    tests = check_keys(calibration, responses, is_new, progress)
    is_mis_keyed = tests.significant(significance)
    is_unproven = ~is_mis_keyed & (tests.p_rising > RISING_P) & (tests.answered < MANY_ANSWERS)
    return list(compress(responses.items, is_mis_keyed)), list(compress(responses.items, is_unproven))


def fixed_items(responses: Responses, design: Design, asked: Collection[str], live: Baseline | None) -> Fixed:
    if live is None:
        return Fixed([], [])
    old = {name: j for j, name in enumerate(live.calibration.design.item_names)}
    asked, fixed = set(asked), Fixed([], [])
    answers, ranges = responses.answers.item_counts().tolist(), score_ranges(responses.answers, None)
    for item, answered, (lowest, highest) in zip(design.items, answers, ranges, strict=True):
        earlier = live.basis[item.name].sum() if item.name in live.basis else np.inf
        too_few = lowest >= highest or answered < min(FEW_ANSWERS, earlier - 0.5)
        is_wanted = item.name in old and (too_few or item.name in asked)
        if is_wanted and transfer.can_anchor(design, item, live.calibration, old[item.name]):
            (fixed.anchors if item.name in asked else fixed.kept).append(item.name)
    return fixed
