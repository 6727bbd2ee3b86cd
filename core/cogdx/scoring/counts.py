"""One E-step of a calibration on some responses: their expected counts and their deviance."""

from dataclasses import dataclass

import numpy as np

from cogdx.common.types import Floats
from cogdx.engine import estep
from cogdx.estimation import units
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring.paths import paths_of
from cogdx.scoring.posterior import person_weights, scorer_of
from cogdx.scoring.trait_paths import trait_paths_of
from cogdx.scoring.trait_scorer import trait_scorer_of


@dataclass(frozen=True)
class Counts:
    """The result of one E-step."""

    items: list[Floats]
    """For each item, (cells, scores) expected persons, by the cells of `Scorer.units`."""
    classes: Floats
    """(groups, classes) expected persons, with the rows of `Scorer.weights`. With transitions, at the start."""
    deviance: float


def expected_counts(calibration: Calibration, responses: Responses) -> Counts:
    """One E-step, with the weights of `person_weights`. Under approximate inference there are no classes."""
    weights = person_weights(responses, responses.columns_of(calibration.design.item_names))
    if not calibration.is_exact:
        return _approximate_counts(calibration, responses, weights)
    scorer = scorer_of(calibration)
    places = len(scorer.probabilities)
    if paths := paths_of(calibration, responses):
        sums, by_profile, loglik = paths.expect(responses, weights)
        by_class = scorer.class_sums(by_profile)
    else:
        blocks = scorer.pack(scorer.align(responses), scorer.groups(responses), weights)
        sums, model = np.zeros(places + scorer.weights.size + 1), (scorer.probabilities, scorer.weights)
        estep.expect(scorer.tree, blocks, 0, len(blocks.groups), *model, scorer.make_scratch(), sums)
        by_class, loglik = sums[places:-1].reshape(scorer.weights.shape) * scorer.weights, float(sums[-1])
    items = [
        sums[place : place + scores * cells].reshape(cells, scores)
        for place, scores, cells, _ in scorer.tree.units.tolist()
    ]
    return Counts(items, by_class, -2 * loglik)


def _approximate_counts(calibration: Calibration, responses: Responses, weights: Floats) -> Counts:
    scorer, design = trait_scorer_of(calibration), calibration.design
    if paths := trait_paths_of(calibration, responses):
        by_batch, deviance = paths.expected_counts(responses, weights)
    else:
        by_batch, deviance = scorer.expected_counts(scorer.align(responses), scorer.groups(responses), weights)
    tables = []
    for (shape, positions, _), counts in zip(design.batches, by_batch, strict=True):
        unit = units.whole(shape)
        by_cell = np.zeros((len(positions), unit.cells, counts.shape[2]))
        np.add.at(by_cell.swapaxes(0, 1), unit.cell_of[shape.allowed], counts.swapaxes(0, 1)[shape.allowed])
        tables.append(by_cell)
    return Counts(design.by_item(tables), calibration.weights, deviance)
