"""An approximate calibration applied to responses, by message passing.

Responses may hold any of the calibration's items, in any order. A person whose group the calibration does not know is
scored in each group, and the results are averaged by how probable their answers make each.
"""

from typing import NamedTuple

import numpy as np

from cogdx.common import radix, threads
from cogdx.common.caching import once_per_object
from cogdx.common.types import Floats, Ints
from cogdx.engine import message_passing
from cogdx.engine.factor_graph import ROOT, Graphs
from cogdx.engine.level_kernels import add_reached, count_answered
from cogdx.engine.message_passing import Counts, Posteriors
from cogdx.estimation.factors import Entries, ItemFactors, parts_of
from cogdx.model import trait
from cogdx.model.answers import Alignment, Answers
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses

SWEEPS = 4
"""More than a fit takes, since what is said of one person does not average out."""
UNKNOWN_GROUP = -1
NO_COUNTS = Counts(np.zeros(0), np.zeros((1, 0)))


class LevelPosteriors(NamedTuple):
    reached: Floats
    """(persons, `radix.steps`) the probability of being at or above each level."""
    answered: Ints
    """(persons, attributes) how many answered items need each."""


class TraitScorer:
    """A calibration laid out for message passing. Get it from `trait_scorer_of`."""

    def __init__(self, calibration: Calibration) -> None:
        assert calibration.structure_parameters is not None
        self.design = design = calibration.design
        self.group_names, self.group_shares = calibration.group_names, np.array(calibration.group_shares)
        self.factors, self._alignment = ItemFactors(design), Alignment(design.item_names)
        self.table = self.factors.table_of(calibration.batch_probabilities)
        chances = trait.level_chances(design, trait.step_chances(design, calibration.structure_parameters))
        self.chances = chances.reshape(len(chances), -1)
        self.owners, self.top_steps = radix.steps(design.levels)[0], radix.top_steps(design.levels)
        self._dependents = np.flatnonzero(self.factors.network.parents != ROOT).astype(np.int32)

    def align(self, responses: Responses) -> Answers:
        """The answers, with the design's items as their columns."""
        return self._alignment(responses.items, responses.answers)

    def groups(self, responses: Responses) -> Ints:
        """(persons,) each one's group among the calibration's, or UNKNOWN_GROUP."""
        return responses.groups_among(self.group_names, UNKNOWN_GROUP if len(self.group_names) > 1 else 0)

    def level_posteriors(self, answers: Answers, groups: Ints) -> LevelPosteriors:
        """For answers that `align` gave."""
        levels = self.factors.levels
        reached = np.zeros((len(answers), len(self.owners)))
        found = LevelPosteriors(reached, np.zeros((len(answers), len(levels)), np.int32))

        def fill(rows: slice) -> None:
            own = answers.take(rows)
            graphs = self.factors.graphs(self.factors.entries(own), len(own), self._dependents)
            total = np.full(len(own), -np.inf)
            for group, log_priors in self._candidate_groups(groups[rows]):
                posteriors = self._expect(graphs, self.table, group, with_beliefs=True)
                # A running mean over the groups so far, weighted by their posterior probabilities.
                total = np.logaddexp(total, joint := log_priors + posteriors.logliks)
                shares = np.exp(joint - total)
                reached[rows] *= 1 - shares[:, None]
                add_reached(graphs, posteriors, levels, self.chances, group, shares, reached[rows])
            count_answered(graphs, found.answered[rows])

        threads.spread(fill, parts_of(answers.counts() + len(self._dependents) + 1))
        return found

    def groups_by_draw(self, answers: Answers, groups: Ints, draws: int) -> Ints:
        """(draws, persons) a group for each, so that a mean over the draws is also one over a person's groups.

        An unknown group is taken at evenly spaced quantiles of its posterior. Scoring every draw in every group would
        cost their product, for a gain that is smaller than the draws' own error.
        """
        found, quantiles = np.tile(groups, (draws, 1)), (np.arange(draws) + 0.5) / draws
        for rows in parts_of(answers.counts()) if UNKNOWN_GROUP in groups else ():
            own = answers.take(rows)
            graphs = self.factors.graphs(self.factors.entries(own), len(own))
            mixture, _ = self._mixture(graphs, self.table, groups[rows])
            bounds = np.cumsum([shares for _, shares in mixture], axis=0)
            chosen = (quantiles[:, None, None] > bounds).sum(axis=1)
            found[:, rows] = np.where(groups[rows] == UNKNOWN_GROUP, chosen, groups[rows])
        return found

    def expected_counts(self, answers: Answers, groups: Ints, weights: Floats) -> tuple[list[Floats], float]:
        """Each batch's (items, reduced profiles, scores) expected persons, and the deviance."""
        counts, loglik = np.zeros_like(self.table), 0.0
        for rows in parts_of(answers.counts()):
            own = answers.take(rows)
            graphs = self.factors.graphs(self.factors.entries(own), len(own))
            logliks = self._count(graphs, self.table, groups[rows], weights[rows], counts)
            loglik += float((weights[rows] * logliks).sum())
        return self.factors.by_batch(counts), -2 * loglik

    def reduced_posteriors(self, answers: Answers, groups: Ints, rows: Ints, items: Ints) -> Floats:
        """The posteriors of the targets' reduced profiles, one after another. A target is a row and an item.

        A target joins the person's graph as an answer that every profile gives for certain. So it changes nothing, and
        its expected counts are what is wanted. That keeps the dependence among the item's attributes, which the product
        of their posteriors would lose.
        """
        factors, sizes = self.factors, self.factors.cells[items]
        firsts = sizes.cumsum() - sizes
        certain = factors.allowed[factors.first_rows(items)]
        both = zip(factors.entries(answers), Entries(rows, items, factors.size + firsts), strict=True)
        graphs = factors.graphs(Entries(*map(np.concatenate, both)), len(answers))
        counts = np.zeros(factors.size + len(certain))
        self._count(graphs, np.concatenate([self.table, certain]), groups, np.ones(len(answers)), counts)
        return counts[factors.size :]

    def _expect(self, graphs: Graphs, table: Floats, groups: Ints, with_beliefs: bool = False) -> Posteriors:
        arrays = self.factors.levels, table, self.chances, groups, np.zeros(len(groups))
        return message_passing.expect(graphs, *arrays, SWEEPS, NO_COUNTS, with_beliefs)

    def _count(self, graphs: Graphs, table: Floats, groups: Ints, weights: Floats, by_answer: Floats) -> Floats:
        """Add the persons' expected counts to `by_answer`, and return their log-likelihoods."""
        mixture, logliks = self._mixture(graphs, table, groups)
        counts = Counts(by_answer, np.zeros_like(self.chances))
        for group, shares in mixture:
            arrays = self.factors.levels, table, self.chances, group, weights * shares
            found = message_passing.expect(graphs, *arrays, SWEEPS, counts)
        return found.logliks if logliks is None else logliks

    def _mixture(self, graphs: Graphs, table: Floats, groups: Ints) -> tuple[list[tuple[Ints, Floats]], Floats | None]:
        """The groups in which to score the persons, each with its posterior probability for each person.

        Where some person's group is unknown, it also returns the log-likelihoods that it had to find.
        """
        each, log_priors = zip(*self._candidate_groups(groups), strict=True)
        if len(each) == 1:
            return [(groups, np.ones(len(groups)))], None
        joint = np.add(log_priors, [self._expect(graphs, table, group).logliks for group in each])
        logliks = np.logaddexp.reduce(joint)
        return list(zip(each, np.exp(joint - logliks), strict=True)), logliks

    def _candidate_groups(self, groups: Ints) -> list[tuple[Ints, Floats]]:
        """The groups in which to score the persons, each with the log of its prior probability for each person."""
        if UNKNOWN_GROUP not in groups:
            return [(groups, np.zeros(len(groups)))]
        return [
            (np.full_like(groups, group), np.log(np.where(groups == UNKNOWN_GROUP, share, groups == group) + 1e-300))
            for group, share in enumerate(self.group_shares)
        ]


@once_per_object
def trait_scorer_of(calibration: Calibration) -> TraitScorer:
    """For an approximate calibration."""
    return TraitScorer(calibration)
