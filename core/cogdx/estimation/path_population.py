"""Persons who are followed over occasions, as a component of the fit.

The first occasion has the ordinary population. Each split of the transitions is a conditional table with one cell, so
the items' M-step fits the transitions too, and the inference only supplies their counts.
"""

from abc import ABC
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.ranges import ranges
from cogdx.common.types import Floats, Ints
from cogdx.engine.factor_graph import Graphs
from cogdx.engine.inference import Inference
from cogdx.engine.path_inference import PathInference
from cogdx.engine.tree import build_tree
from cogdx.estimation import path_factors
from cogdx.estimation.layout import ConditionalTables, Layout
from cogdx.estimation.path_factors import PathFactors, person_parts
from cogdx.estimation.patterns import Patterns
from cogdx.estimation.population import PopulationModel, TablePrior, columns_and_spans, unit_cells
from cogdx.estimation.trait_population import MessageInference
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.model.design import Design
from cogdx.model.histories import Histories, histories_of
from cogdx.model.transitions import TRANSITIONS, Markov, Transitions, assumed_chain, check_approximable

PRIOR_SD = 1.5
"""Of each split's logit under `map`."""
MOST_START = 5.0
"""No split starts with a larger logit, because EM is slow to leave a probability of nearly 0."""


class PathPopulation(PopulationModel, ABC):
    """The first occasion's population, and transitions for the others."""

    def __init__(self, first: PopulationModel, histories: Histories, expected: Transitions) -> None:
        """`expected` gives the transitions their form, and is where the fit starts and the prior is centred."""
        super().__init__(first.design)
        self.first, self.structure, self.histories, self.expected = first, first.structure, histories, expected
        means, self._offset = expected.logits.ravel().clip(-MOST_START, MOST_START), len(first.table_prior.means)
        self.tables = [*first.tables, ConditionalTables(np.ones((1, 1)), self._offset + np.arange(len(means))[:, None])]
        own = TablePrior(means, np.full(len(means), PRIOR_SD), self._kinds(means))
        self.table_prior = TablePrior._make(map(np.append, first.table_prior, own))

    def _kinds(self, means: Floats) -> Ints:
        return np.full(len(means), -1)

    def with_tables(self, calibration: Calibration, coefficients: Floats) -> Calibration:
        tables = self.expected.tables_at(coefficients[self._offset :].reshape(len(self.expected.tables), -1))
        calibration = self.first.with_tables(calibration, coefficients[: self._offset])
        return replace(calibration, transitions=replace(self.expected, tables=tables))

    def table_start(self, start: Calibration) -> Floats:
        known, form = start.transitions, self.expected
        is_alike = known and (start.design.attributes, known.levels) == (self.design.attributes, form.levels)
        if not known or not is_alike or len(known.tables) != len(form.tables):
            known = form
        elif (type(known), known.tables.shape) != (type(form), form.tables.shape):
            known = form.from_chain(replace(known.as_chain(), prerequisites=form.prerequisites), form.occasions)
        return np.append(self.first.table_start(start), known.logits.clip(-MOST_START, MOST_START))


class ExactPaths(PathPopulation):
    """With the forward-backward algorithm over all profiles."""

    def inference(self, layout: Layout, patterns: Patterns) -> Inference:
        design, histories, form = self.design, self.histories, self.expected
        weights = weights_by_person(patterns, histories)
        columns, spans = columns_and_spans(layout)
        paths = histories.pack(patterns.answers, weights, histories.largest(patterns.groups), columns, spans, form)
        tree = build_tree(unit_cells(design, layout), design.prerequisites, design.levels)
        return PathInference(tree, paths, form.chain, form.splits, form.flat.shape[1])


class TraitPaths(PathPopulation):
    """With message passing."""

    def _kinds(self, means: Floats) -> Ints:
        """Each of many attributes has few answers, so like splits, such as all the gains, share a learned prior."""
        return self.first.table_prior.kinds.max() + 1 + np.unique(means.round(9), return_inverse=True)[1]

    def inference(self, layout: Layout, patterns: Patterns) -> Inference:
        return _PathMessages(self, layout, patterns)


class _PathMessages(MessageInference):
    """A transition's likelihood is a product of places, as an item's is, so the same sums give its counts."""

    sweeps = path_factors.SWEEPS

    def __init__(self, population: PathPopulation, layout: Layout, patterns: Patterns) -> None:
        self.histories, self.expected = population.histories, population.expected
        super().__init__(population.design, layout, patterns)
        form, sources = self.expected, PathFactors(self.factors, self.expected, self.group_count).sources
        sides, entries = ranges(form.splits[:, :2].ravel(), np.diff(form.splits).ravel())
        groups, first_place = np.arange(self.group_count)[:, None], layout.places - 2 * form.logits.size
        position = np.zeros(form.tables.size, np.int64)
        position[sources] = self.factors.size + np.arange(len(sources))
        self.entries = np.append(self.entries, position[entries + groups * form.flat.shape[1]])
        self.places = np.append(self.places, first_place + sides + groups * 2 * len(form.splits))
        self.blank = np.append(self.blank, np.ones(len(sources)))

    def parts(self, patterns: Patterns) -> Iterator[tuple[Graphs, Ints, Floats]]:
        histories, factors = self.histories, PathFactors(self.factors, self.expected, self.group_count)
        counted, groups = histories.persons[patterns.rows], histories.largest(patterns.groups)
        weights = weights_by_person(patterns, histories)
        sizes = np.bincount(histories.persons, patterns.answers.counts()).astype(int)[counted]
        for members, rows, persons in person_parts(histories, counted, sizes):
            entries = self.factors.entries(patterns.answers.take(rows))
            graphs, _ = factors.graphs(entries, persons, histories.occasions[rows], groups[members])
            yield graphs, groups[members], weights[members]


def plan_occasions(design: Design, responses: Responses, is_exact: bool) -> Histories | None:
    """The persons to follow, or None if there is only one occasion. Raises InputError if they cannot be followed."""
    if responses.occasions is None or not len(responses.occasions) or np.ptp(responses.occasions) == 0:
        return None
    for field, is_given in {
        "covariates": bool(responses.covariates),
        "replicate_weights": responses.replicates is not None,
    }.items():
        if is_given:
            raise InputError(
                f"read.{field} cannot be used with read.occasion. Leave it out, or fit each occasion alone. Growth "
                "takes read.weight, read.cluster, and read.group to compare kinds of persons.",
                f"read.{field}",
            )
    histories = histories_of(responses)
    if histories.count == len(histories.persons):
        raise InputError(
            "Nobody has answers at two occasions, so no gain or loss can be seen. Check that a person has the same id "
            "at each occasion. To compare different persons at each, name the column in read.group instead.",
            "read.occasion",
        )
    check_transitions(design, histories.names, is_exact)
    return histories


def check_transitions(design: Design, occasions: tuple[str, ...], is_exact: bool) -> None:
    """Raises InputError if the model's transitions are too large, or do not suit the inference."""
    form = TRANSITIONS[design.model.transitions]
    if not is_exact:
        check_approximable(form, design.prerequisites)
    form.from_chain(assumed_chain(design.levels, design.prerequisites), occasions)


def follow_persons(
    first: PopulationModel,
    histories: Histories,
    groups: int,
    is_exact: bool,
    fit: Callable[[PopulationModel], Calibration],
) -> tuple[PopulationModel, Calibration | None]:
    """The population over the occasions, given the `first` occasion's, and a calibration to start from if it needs one.

    Transitions that are more general than a Markov chain start from the `fit` of one, and are shrunk towards it.
    """
    design, form = first.design, TRANSITIONS[first.design.model.transitions]
    chain = assumed_chain(design.levels, design.prerequisites, groups)
    population = ExactPaths if is_exact else TraitPaths
    if issubclass(form, Markov):
        return population(first, histories, form.from_chain(chain, histories.names)), None
    pilot = fit(population(first, histories, Markov.from_chain(chain, histories.names)))
    assert pilot.transitions
    return population(first, histories, form.from_chain(pilot.transitions.as_chain(), histories.names)), pilot


def by_person(patterns: Patterns, histories: Histories, weights: Floats | None) -> Patterns:
    """The patterns with one row to stand for each person who has an answer and a weight. None are merged."""
    rows = histories.order[patterns.answers.counts()[histories.order] > 0]
    rows = rows[np.diff(histories.persons[rows], prepend=-1) > 0]
    rows = rows if weights is None else rows[weights[rows] > 0]
    own = np.ones(len(rows)) if weights is None else weights[rows] * (len(rows) / weights[rows].sum())
    return replace(patterns, rows=rows, weights=own, persons=len(rows))


def weights_by_person(patterns: Patterns, histories: Histories) -> Floats:
    """(persons,) from the patterns that `by_person` gave, with 0 for one who does not count."""
    weights = np.zeros(histories.count)
    weights[histories.persons[patterns.rows]] = patterns.weights
    return weights
