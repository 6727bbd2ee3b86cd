"""Persons who are followed over occasions, as a component of the fit.

The first occasion has the ordinary population. Each split of the transitions is a conditional table with one cell, so
the items' M-step fits the transitions too, and the inference only supplies their counts.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.types import Floats
from cogdx.engine.inference import Inference
from cogdx.engine.path_inference import PathInference
from cogdx.engine.tree import build_tree
from cogdx.estimation.layout import ConditionalTables, Layout
from cogdx.estimation.patterns import Patterns
from cogdx.estimation.population import PopulationModel, TablePrior, unit_cells
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.model.design import Design
from cogdx.model.histories import Histories, histories_of
from cogdx.model.transitions import TRANSITIONS, Markov, Transitions, assumed_chain

PRIOR_SD = 1.5
"""Of each split's logit under `map`."""
MOST_START = 5.0
"""No split starts with a larger logit, because EM is slow to leave a probability of nearly 0."""


class PathPopulation(PopulationModel):
    """Profile weights for the first occasion and transitions for the others, with exact inference."""

    def __init__(self, design: Design, histories: Histories, expected: Transitions) -> None:
        """`expected` gives the transitions their form, and is where the fit starts and the prior is centred."""
        super().__init__(design)
        self.structure, self.histories, self.expected = design.structure, histories, expected
        means = expected.logits.ravel().clip(-MOST_START, MOST_START)
        self.tables = [ConditionalTables(np.ones((1, 1)), np.arange(len(means))[:, None])]
        self.table_prior = TablePrior(means, np.full(len(means), PRIOR_SD), np.full(len(means), -1))

    def inference(self, layout: Layout, patterns: Patterns) -> Inference:
        design, histories, form = self.design, self.histories, self.expected
        weights = np.bincount(histories.persons[patterns.rows], patterns.weights, histories.count)
        columns = np.array([position for position, _ in layout.item_units])
        spans = np.array([unit.span for _, unit in layout.item_units])
        paths = histories.pack(patterns.answers, weights, histories.largest(patterns.groups), columns, spans, form)
        tree = build_tree(unit_cells(design, layout), design.prerequisites, design.levels)
        return PathInference(tree, paths, form.chain, form.splits, form.flat.shape[1])

    def with_tables(self, calibration: Calibration, coefficients: Floats) -> Calibration:
        logits = coefficients.reshape(len(self.expected.tables), -1)
        return replace(calibration, transitions=replace(self.expected, tables=self.expected.tables_at(logits)))

    def table_start(self, start: Calibration) -> Floats:
        known, form = start.transitions, self.expected
        if not known or (start.design.attributes, known.levels) != (self.design.attributes, form.levels):
            return self.table_prior.means
        if (type(known), known.tables.shape) != (type(form), form.tables.shape):
            known = form.from_chain(replace(known.as_chain(), prerequisites=form.prerequisites), form.occasions)
        if len(known.tables) != len(form.tables):
            return self.table_prior.means
        return known.logits.ravel().clip(-MOST_START, MOST_START)


def plan_occasions(design: Design, responses: Responses, is_exact: bool) -> Histories | None:
    """The persons to follow, or None if there is only one occasion. Raises InputError if they cannot be followed."""
    if responses.occasions is None or not len(responses.occasions) or np.ptp(responses.occasions) == 0:
        return None
    histories = histories_of(responses)
    if histories.count == len(histories.persons):
        raise InputError(
            "Nobody has answers at two occasions, so no gain or loss can be seen. Check that a person has the same id "
            "at each occasion. To compare different persons at each, name the column in read.group instead.",
            "read.occasion",
        )
    form = TRANSITIONS[design.model.transitions]
    form.from_chain(assumed_chain(design.levels, design.prerequisites), histories.names)
    if not is_exact:
        raise InputError("Occasions need exact inference.", "estimation.inference")
    return histories


def follow_persons(
    first: PopulationModel, histories: Histories, groups: int, fit: Callable[[PopulationModel], Calibration]
) -> tuple[PopulationModel, Calibration | None]:
    """The population over the occasions, given the `first` occasion's, and a calibration to start from if it needs one.

    Transitions that are more general than a Markov chain start from the `fit` of one, and are shrunk towards it.
    """
    design, form = first.design, TRANSITIONS[first.design.model.transitions]
    chain = assumed_chain(design.levels, design.prerequisites, groups)
    if issubclass(form, Markov):
        return PathPopulation(design, histories, form.from_chain(chain, histories.names)), None
    pilot = fit(PathPopulation(design, histories, Markov.from_chain(chain, histories.names)))
    assert pilot.transitions
    expected = form.from_chain(pilot.transitions.as_chain(), histories.names)
    return PathPopulation(design, histories, expected), pilot


def by_person(patterns: Patterns, histories: Histories, weights: Floats | None) -> Patterns:
    """The patterns with one row to stand for each person who has an answer and a weight. None are merged."""
    rows = histories.order[patterns.answers.counts()[histories.order] > 0]
    rows = rows[np.diff(histories.persons[rows], prepend=-1) > 0]
    rows = rows if weights is None else rows[weights[rows] > 0]
    own = np.ones(len(rows)) if weights is None else weights[rows] * (len(rows) / weights[rows].sum())
    return replace(patterns, rows=rows, weights=own, persons=len(rows))
