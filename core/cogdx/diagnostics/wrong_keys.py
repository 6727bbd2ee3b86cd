"""Wrong keys: items on which those who have mastered more score less.

A monotone fit makes such an item look merely flat, and a person's own answer pulls their posterior its way. So each
score is set against what the person's other answers say of the item's attributes. The items are hidden for that in
turn, a fold at a time. The test is that of the correlation, as with the corrected item-total correlation.
"""

from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from cogdx.common.progress import Progress, no_progress
from cogdx.common.ranges import ranges
from cogdx.common.types import Bools, Floats, Ints
from cogdx.model.answers import Answers
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring.classify import classify
from cogdx.scoring.profiles import Profiles
from cogdx.scoring.row_blocks import row_blocks

FOLDS = 4
FEWEST_ANSWERS = 15
"""Fewer could hardly be significant, and testing them would only raise the bar for the other items."""


class KeyTests(NamedTuple):
    """One-sided p-values for each item, which are not corrected for the number of items."""

    p_falling: Floats
    """That its scores fall with mastery. It is NaN for an item with too few answers."""
    p_rising: Floats
    answered: Ints

    def significant(self, level: float) -> Bools:
        """The items whose scores fall, at this level over all items together, by a weighted Bonferroni correction.

        An item's weight is inverse to its rank by number of answers. So thousands of items with too few answers to
        show anything do not hide a wrong key on one that many have answered.
        """
        is_tested = np.isfinite(self.p_falling)
        weights = is_tested / np.sort(-self.answered).searchsorted(-self.answered, "right")
        return is_tested & (self.p_falling * weights.sum() < level * weights)


def check_keys(
    calibration: Calibration, responses: Responses, is_new: Bools, progress: Progress = no_progress
) -> KeyTests:
    """Test each of the responses' items. The (answers,) that `is_new` marks are also tested by themselves.

    A recent fault stands out in those. Nothing is significant for an item that the calibration lacks.
    """
    answers, levels = responses.answers, _levels_by_other_answers(calibration, responses, progress)
    if (q_matrix := calibration.design.q_matrix).options:
        positions = {name: j for j, name in enumerate(q_matrix.items)}
        items = np.array([positions.get(name, -1) for name in responses.items])[answers.items]
        answers = replace(answers, scores=q_matrix.marks(items, answers.scores).astype(np.int8))
    new = answers.where(is_new)
    p, p_new = _p_values(answers, levels), _p_values(new, levels[is_new])
    counts, new_counts = answers.item_counts(), new.item_counts()
    falling = np.where((new_counts >= FEWEST_ANSWERS) & (new_counts < counts), 2 * np.minimum(p, p_new).clip(0, 0.5), p)
    return KeyTests(np.where(counts >= FEWEST_ANSWERS, falling, np.nan), 1 - p, counts)


def _levels_by_other_answers(calibration: Calibration, responses: Responses, progress: Progress) -> Floats:
    """(answers,) the sum of the expected levels of the item's attributes, given the answers to the other folds."""
    design, answers = calibration.design, responses.answers
    own = {item.name: item.attributes for item in design.items}
    needs = [own.get(name, ()) for name in responses.items]
    # Items that need the same attributes go to different folds, so that each is judged by the others.
    folds = np.empty(len(needs), int)
    folds[sorted(range(len(needs)), key=needs.__getitem__)] = np.arange(len(needs)) % FOLDS
    widths, attributes = np.array([len(each) for each in needs]), np.fromiter(chain.from_iterable(needs), int)
    firsts, found = widths.cumsum() - widths, np.empty(len(answers.items))
    for rows in row_blocks(responses, len(design.attributes)):
        block, places = responses.take(rows), ranges(answers.starts[rows], answers.counts()[rows])[1]
        for fold in range(FOLDS):
            progress({"stage": "checking keys"})
            is_hidden = folds[block.answers.items] == fold
            levels = _expected_levels(classify(calibration, replace(block, answers=block.answers.where(~is_hidden))))
            items, persons = block.answers.items[is_hidden], block.answers.rows()[is_hidden]
            answer, needed = ranges(firsts[items], widths[items])
            found[places[is_hidden]] = np.bincount(answer, levels[persons[answer], attributes[needed]], len(items))
    return found


def _expected_levels(profiles: Profiles) -> Floats:
    chances = profiles.level_probabilities
    return profiles.mastery if chances is None else chances @ np.arange(chances.shape[2])


def _p_values(answers: Answers, levels: Floats) -> Floats:
    """(items,) Student's test that the scores correlate negatively with the (answers,) levels."""
    counts = answers.item_counts()

    def mean(values: Floats) -> Floats:
        return np.bincount(answers.items, values, answers.width) / counts.clip(1)

    x, y = (values - mean(values)[answers.items] for values in (answers.scores.astype(float), levels))
    spreads = np.sqrt(mean(x * x) * mean(y * y))
    r = np.divide(mean(x * y), spreads, out=np.zeros(answers.width), where=(spreads > 1e-9) & (counts > 2))
    df = (counts - 2).clip(1)
    return stdtr(df, r * np.sqrt(df / (1 - r**2).clip(1e-12)))
