"""A platform's log, drawn from a calibration: each person meets some attributes, and answers some items of each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cogdx.common import bits, radix
from cogdx.common.ranges import ranges
from cogdx.common.types import Floats, Ints
from cogdx.io.reading.names import numbered
from cogdx.model import trait
from cogdx.model.answers import Answers
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix, Responses, Sample
from cogdx.model.design import Design
from cogdx.simulation.generation import draw_profiles

BLOCK_ENTRIES = 2**20
"""About how many answers, or levels, are drawn at a time."""


class Coverage(NamedTuple):
    """How much of a test each person takes. None is all."""

    attributes: int | None = None
    answers: int | None = None
    """To the items of each attribute that is met."""

    def answers_each(self, q_matrix: QMatrix) -> int:
        """Roughly the mean number of answers that a person gives."""
        if self == Coverage():
            return len(q_matrix.items)
        needs = [k for steps in q_matrix.items.values() for k in {k for step in steps for k in bits.members(step)}]
        sizes = np.bincount(needs, minlength=len(q_matrix.attributes)).clip(max=self.answers or len(needs))
        return min(int(np.ceil(sizes.mean() * min(self.attributes or len(sizes), len(sizes)))), len(q_matrix.items))


def draw_log(
    calibration: Calibration, persons: int, rng: np.random.Generator, coverage: Coverage, missing: float
) -> tuple[Sample, Ints]:
    """The sample, and its (persons, attributes) true levels. A chosen answer is dropped with the chance `missing`."""
    design = calibration.design
    size = max(BLOCK_ENTRIES // len(design.levels), 1)
    counts = [min(size, persons - first) for first in range(0, persons, size)]
    levels = np.concatenate([draw_levels(calibration, count, rng) for count in counts], dtype=np.int8)
    answers = draw_logged_answers(calibration, levels, rng, coverage, missing)
    return Sample(Responses(design.item_names, numbered("p", persons), answers), design.q_matrix), levels


def draw_logged_answers(
    calibration: Calibration, levels: Ints, rng: np.random.Generator, coverage: Coverage, missing: float
) -> Answers:
    """The answers of rows whose (rows, attributes) true levels are known."""
    design, parts = calibration.design, []
    by_attribute = _shuffled_items(design, rng)
    size = max(BLOCK_ENTRIES // max(coverage.answers_each(design.q_matrix), len(design.levels)), 1)
    for own in np.split(levels, range(size, len(levels), size)):
        chosen = _choose_items(design, by_attribute, len(own), coverage, rng)
        parts.append(_with_scores(calibration, chosen.where(rng.random(len(chosen.items)) >= missing), own, rng))
    return Answers.stack(parts)


def draw_levels(calibration: Calibration, persons: int, rng: np.random.Generator) -> Ints:
    """(persons, attributes) from the population."""
    design = calibration.design
    if calibration.is_exact:
        return radix.digits(design.levels)[draw_profiles(calibration.pooled_weights, persons, rng)]
    assert calibration.structure_parameters is not None
    groups = draw_profiles(np.array(calibration.group_shares), persons, rng)
    abilities = draw_profiles(trait.DENSITY, persons, rng)
    chances = trait.level_chances(design, trait.step_chances(design, calibration.structure_parameters))
    levels = _draw_categories(chances[groups, :, :, abilities], rng).clip(max=np.array(design.levels) - 1)
    parents = trait.parents(design)
    for k in trait.dependents(design):
        levels[:, k] *= levels[:, parents[k]] > 0
    return levels


def _shuffled_items(design: Design, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The items that need each attribute, in a random order and end to end, and each attribute's number of them."""
    starts, attributes, _ = design.item_attributes
    items = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return items[np.lexsort((rng.random(len(items)), attributes))], np.bincount(attributes, None, len(design.levels))


def _choose_items(
    design: Design, by_attribute: tuple[Ints, Ints], persons: int, coverage: Coverage, rng: np.random.Generator
) -> Answers:
    """Of each attribute that they meet, a person takes a run of items from a random place. The scores are all 0."""
    (items, sizes), width = by_attribute, len(design.item_names)
    count = min(coverage.attributes or len(sizes), len(sizes))
    met = rng.random((persons, len(sizes))).argpartition(count - 1, axis=1)[:, :count].ravel()
    lengths = np.minimum(sizes[met], coverage.answers or width)
    attribute, rows = met.repeat(lengths), np.arange(persons).repeat(count).repeat(lengths)
    places = ranges(rng.integers(sizes[met].clip(1)), lengths)[1]
    chosen = items[(sizes.cumsum() - sizes)[attribute] + places % sizes[attribute]]
    # An item is chosen once for each of its attributes, and `from_triples` is slow to drop repeats.
    cells = np.sort(rows * width + chosen)
    rows, chosen = np.divmod(cells[np.diff(cells, prepend=-1) > 0], width)
    return Answers.from_triples(rows, chosen, np.zeros(len(rows), np.int8), (persons, width))


def _with_scores(calibration: Calibration, chosen: Answers, levels: Ints, rng: np.random.Generator) -> Answers:
    design, rows, scores = calibration.design, chosen.rows(), chosen.scores.copy()
    batch_of, place_of = np.empty((2, chosen.width), np.int64)
    for batch, (_, positions, _) in enumerate(design.batches):
        batch_of[positions], place_of[positions] = batch, np.arange(len(positions))
    batches = batch_of[chosen.items]
    for batch, (shape, _, _) in enumerate(design.batches):
        entries = np.flatnonzero(batches == batch)
        items = place_of[chosen.items[entries]]
        reduced = radix.number(levels[rows[entries, None], design.batch_attributes[batch][items]], shape.levels)
        scores[entries] = _draw_categories(calibration.batch_probabilities[batch][items, reduced], rng)
    return replace(chosen, scores=scores)


def _draw_categories(chances: Floats, rng: np.random.Generator) -> Ints:
    """(...) draws from (..., categories) probabilities."""
    return (rng.random((*chances.shape[:-1], 1)) >= chances[..., :-1].cumsum(axis=-1)).sum(axis=-1)
