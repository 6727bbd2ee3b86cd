"""An approximate calibration with transitions applied to persons' rows, by message passing.

A person whose group the calibration does not know has the groups' mean chances and transitions.
"""

from collections.abc import Callable

import numpy as np

from cogdx.common import radix
from cogdx.common.caching import once_per_object
from cogdx.common.types import Floats, Ints
from cogdx.engine import message_passing
from cogdx.engine.level_kernels import count_answered
from cogdx.engine.message_passing import Counts
from cogdx.estimation.factors import Entries
from cogdx.estimation.path_factors import PathFactors, person_parts
from cogdx.model.answers import Answers
from cogdx.model.calibrated_transitions import tables_with_draws
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.model.histories import Histories, histories_of
from cogdx.model.trait import DENSITY
from cogdx.scoring import trait_scorer
from cogdx.scoring.trait_scorer import NO_COUNTS, LevelPosteriors, trait_scorer_of

SWEEPS = 5
"""An odd number, so that the last sweep carries what the trait says forward in time."""


class TraitPathScorer:
    """The transitions laid out for message passing. Get it from `trait_paths_of`."""

    def __init__(self, calibration: Calibration) -> None:
        assert calibration.transitions
        self.static = static = trait_scorer_of(calibration)
        self.transitions, self.tables = calibration.transitions, tables_with_draws(calibration)[0]
        self.chances = np.vstack([static.chances, static.group_shares @ static.chances])[: len(self.tables)]
        self.factors = PathFactors(static.factors, self.transitions, len(self.tables))
        self.table = self.factors.table_of(static.table, self.tables)

    def level_posteriors(self, responses: Responses, filtered: bool) -> LevelPosteriors:
        """Given all of a person's rows or, if `filtered`, those so far, which `answered` then counts."""
        (answers, histories, groups), items = self.persons(responses), self.static.factors
        attributes, levels = radix.steps(self.transitions.levels)
        reached = np.empty((len(answers), len(attributes)))
        sizes = (len(DENSITY) // 4 if filtered else histories.lengths) * len(items.levels)
        sizes = sizes + np.bincount(histories.persons, answers.counts()).astype(int)
        for members, rows, persons in person_parts(histories, np.arange(histories.count), sizes):
            infer = self._filter if filtered else self._smooth
            beliefs = infer(answers.take(rows), persons, histories.occasions[rows], groups[members])
            reached[rows] = beliefs[..., ::-1].cumsum(axis=2)[..., ::-1][:, attributes, levels].clip(max=1)
        answered = np.zeros((len(answers), len(items.levels)), np.int32)
        count_answered(items.graphs(items.entries(answers), len(answers)), answered)
        return LevelPosteriors(reached, histories.so_far(answered) if filtered else answered)

    def expected_counts(self, responses: Responses, weights: Floats) -> tuple[list[Floats], float]:
        """As `TraitScorer.expected_counts`. Each person counts with the largest of their rows' `weights`."""
        (answers, histories, groups), items = self.persons(responses), self.static.factors
        counts, loglik, weights = np.zeros_like(self.table), 0.0, histories.largest(weights)
        sizes = np.bincount(histories.persons, answers.counts()).astype(int)
        for members, rows, persons in person_parts(histories, np.arange(histories.count), sizes):
            entries, where = items.entries(answers.take(rows)), (persons, histories.occasions[rows], groups[members])
            loglik += float(weights[members] @ self._count(entries, *where, self.table, weights[members], counts))
        return items.by_batch(counts[: items.size]), -2 * loglik

    def reduced_posteriors(
        self, answers: Answers, histories: Histories, groups: Ints, rows: Ints, items: Ints
    ) -> Floats:
        """As `TraitScorer.reduced_posteriors`, for what `persons` gave, and given all rows of the targets' persons."""
        factors = self.static.factors
        sizes, certain = factors.cells[items], factors.allowed[factors.first_rows(items)]
        firsts, table = len(self.table) + sizes.cumsum() - sizes, np.concatenate([self.table, certain])
        counts, asked = np.zeros_like(table), np.unique(histories.persons[rows])
        work = np.bincount(histories.persons, answers.counts()).astype(int)[asked]
        for members, own, persons in person_parts(histories, asked, work):
            place = np.full(len(answers), -1)
            place[own] = np.arange(len(own))
            kept = place[rows] >= 0
            both = zip(factors.entries(answers.take(own)), (place[rows[kept]], items[kept], firsts[kept]), strict=True)
            where = persons, histories.occasions[own], groups[members]
            self._count(Entries(*map(np.concatenate, both)), *where, table, np.ones(len(members)), counts)
        return counts[len(self.table) :]

    def persons(self, responses: Responses) -> tuple[Answers, Histories, Ints]:
        """The aligned answers, who each row is, and each person's row of the tables."""
        histories = histories_of(responses, self.transitions)
        groups = histories.largest(self.static.groups(responses) % np.int32(len(self.tables)))
        return self.static.align(responses), histories, groups

    def _count(
        self, entries: Entries, persons: Ints, occasions: Ints, groups: Ints, table: Floats, weights: Floats, by: Floats
    ) -> Floats:
        """Add the persons' expected counts to `by`, and return their log-likelihoods."""
        graphs, counts = self.factors.graphs(entries, persons, occasions, groups)[0], np.zeros_like(self.chances)
        arrays = self.static.factors.levels, table, self.chances, groups, weights
        return message_passing.expect(graphs, *arrays, SWEEPS, Counts(by, counts)).logliks

    def _smooth(self, answers: Answers, persons: Ints, occasions: Ints, groups: Ints) -> Floats:
        """(rows, attributes, most levels) posteriors."""
        items = self.static.factors
        graphs, at = self.factors.graphs(items.entries(answers), persons, occasions, groups, whole=True)
        arrays = items.levels, self.table, self.chances, groups, np.zeros(len(groups))
        beliefs = message_passing.expect(graphs, *arrays, SWEEPS, NO_COUNTS, True).beliefs
        # Every attribute has a variable at each of a person's occasions, so the variables fill a table exactly.
        firsts, table = graphs.variable_start // len(items.levels), np.empty_like(beliefs)
        table = table.reshape(-1, len(items.levels), beliefs.shape[1])
        table[firsts[:-1].repeat(np.diff(graphs.variable_start)) + at, graphs.attributes] = beliefs
        return table[firsts[persons] + occasions]

    def _filter(self, answers: Answers, persons: Ints, occasions: Ints, groups: Ints) -> Floats:
        """(rows, attributes, most levels) posteriors, each given the rows so far.

        This is assumed-density filtering. A person's state is the posterior of their ability, and of each attribute
        given the ability. That has the form of the population, so a row is scored with its person as a whole group.
        """
        items, first_attribute = self.static.factors, np.zeros(1, np.int32)
        states = self.chances[groups].reshape(len(groups), len(items.levels), -1, len(DENSITY))
        abilities, beliefs = np.tile(DENSITY, (len(groups), 1)), np.empty((len(answers), *states.shape[1:3]))
        last = np.zeros(len(groups), np.int64)
        np.maximum.at(last, persons, occasions)
        for occasion in range(int(last.max()) + 1):
            rows = np.flatnonzero(occasions == occasion)
            own, before = persons[rows], states[persons[rows]]
            chances, joint = before.copy(), np.zeros_like(before)
            # The trait's density is fixed, so the person's own enters as a factor of one attribute's chances.
            chances[:, 0] *= (abilities[own] / DENSITY)[:, None]
            graphs = items.graphs(items.entries(answers.take(rows)), len(rows), first_attribute)
            flat, each = (len(rows), self.chances.shape[1]), np.arange(len(rows), dtype=np.int32)
            arrays = items.levels, self.table, chances.reshape(flat), each, np.ones(len(rows))
            counts = Counts(np.zeros_like(self.table), joint.reshape(flat))
            abilities[own] = message_passing.expect(graphs, *arrays, trait_scorer.SWEEPS, counts).abilities
            totals = joint.sum(axis=2, keepdims=True)
            states[own] = np.divide(joint, totals, out=before, where=totals > 0)
            beliefs[rows] = np.einsum("pkla,pa->pkl", before, abilities[own])
            going_on, step = np.flatnonzero(last > occasion), min(occasion, self.tables.shape[1] - 1)
            states[going_on] = self.tables[groups[going_on], step].mT @ states[going_on]
        return beliefs


_path_scorer_of = once_per_object(TraitPathScorer)


def trait_paths_of(calibration: Calibration, responses: Responses) -> TraitPathScorer | None:
    """The approximate calibration's scorer of paths, if it has transitions and the responses have occasions."""
    return _path_scorer_of(calibration) if calibration.transitions and responses.occasions is not None else None


def level_posteriors_of(calibration: Calibration, responses: Responses, filtered: bool) -> LevelPosteriors:
    """With occasions or without, and averaged over the calibration's draws."""
    scorer, versions = trait_scorer_of(calibration), calibration.drawn or [calibration]
    if trait_paths_of(calibration, responses):
        found = (_path_scorer_of(each).level_posteriors(responses, filtered) for each in versions)
    else:
        answers, groups = scorer.align(responses), scorer.groups(responses)
        by_version = scorer.groups_by_draw(answers, groups, len(versions)) if calibration.drawn else groups[None]
        pairs = zip(versions, by_version, strict=True)
        found = (trait_scorer_of(each).level_posteriors(answers, own) for each, own in pairs)
    total, answered = next(found)
    for reached, _ in found:
        total += reached
    return LevelPosteriors(np.divide(total, len(versions), out=total), answered)


def reduced_posteriors_of(calibration: Calibration, responses: Responses) -> Callable[[Ints, Ints, Ints], Floats]:
    """A function that returns the scorer's `reduced_posteriors`, whether or not there are occasions.

    It takes some rows, each target's position among those rows, and each target's item.
    """
    if paths := trait_paths_of(calibration, responses):
        persons = paths.persons(responses)
        return lambda rows, own, items: paths.reduced_posteriors(*persons, rows[own], items)
    scorer = trait_scorer_of(calibration)
    answers, groups = scorer.align(responses), scorer.groups(responses)
    return lambda rows, own, items: scorer.reduced_posteriors(answers.take(rows), groups[rows], own, items)
