"""A test of each prerequisite in a forest, at a cost that follows the answers given.

A hierarchy rules profiles out, so a wrong one makes calls that are both wrong and sure. For each prerequisite and its
dependent, the shares of their pairs of levels are estimated twice: freely, and without those that the hierarchy rules
out. The evidence is the answers to items that need one of the two alone, with the items held at their estimates. Those
were fitted under the hierarchy, so the test errs in its favour.
"""

import numpy as np
from scipy import sparse
from scipy.special import chdtri, softmax

from cogdx.common.types import Floats
from cogdx.engine.factor_graph import ROOT
from cogdx.model import trait
from cogdx.statistics.answered import Answered

LEVEL = 0.001
"""The chance that any prerequisite of a right hierarchy is contradicted."""
LEAST_SHARE = 0.05
"""A prerequisite that fewer persons break does little harm, however sure that is."""
MOST_PERSONS, ITERATIONS = 5_000, 40


def contradicted_prerequisites(answered: Answered) -> tuple[tuple[str, str], ...]:
    """The (prerequisite, dependent) pairs in which clearly some persons have the second without the first."""
    design, parents = answered.design, trait.parents(answered.design)
    dependents = np.flatnonzero(parents != ROOT).tolist()
    if not dependents:
        return ()
    evidence, found = _log_likelihoods(answered), []
    for dependent in dependents:
        pair = int(parents[dependent]), dependent
        own = [evidence[:, k * max(design.levels) + np.arange(design.levels[k])].tocsr() for k in pair]
        rows = np.flatnonzero((np.diff(own[0].indptr) > 0) & (np.diff(own[1].indptr) > 0) & (answered.weights > 0))
        if len(rows := rows[:: 1 + len(rows) // MOST_PERSONS]):
            first, second = (softmax(each[rows].toarray(), axis=1) for each in own)
            share, ratio = _ruled_out(first, second, answered.weights[rows])
            if share >= LEAST_SHARE and ratio > chdtri(design.levels[dependent] - 1, LEVEL / len(dependents)):
                found.append((design.attributes[pair[0]], design.attributes[dependent]))
    return tuple(found)


def _log_likelihoods(answered: Answered) -> sparse.csc_array:
    """(persons, attributes x most levels) those of a person's answers to the items that need the attribute alone."""
    design, answers, most = answered.design, answered.answers, max(answered.design.levels)
    firsts = np.append(0, np.cumsum(answered.top_scores + 1))
    tables = sparse.csr_array((firsts[-1], len(design.attributes) * most))
    for (shape, positions, _), chances in zip(design.batches, answered.calibration.batch_probabilities, strict=True):
        if len(shape.levels) == 1:
            item, level, score = np.indices(chances.shape).reshape(3, -1)
            places = firsts[positions][item] + score, answered.q_matrix[positions].indices[item] * most + level
            tables += sparse.csr_array((np.log(chances).ravel(), places), tables.shape)
    given = np.ones(len(answers.items)), firsts[answers.items] + answers.scores, answers.starts
    return (sparse.csr_array(given, (len(answers), firsts[-1])) @ tables).tocsc()


def _ruled_out(first: Floats, second: Floats, weights: Floats) -> tuple[float, float]:
    """From two attributes' (persons, levels) likelihoods, the share who have the second without the first.

    It comes with the likelihood-ratio statistic against a share of 0, over Kish's design effect.
    """

    def fit(shares: Floats) -> tuple[Floats, float]:
        for _ in range(ITERATIONS):
            likelihoods = (first @ shares * second).sum(axis=1) + 1e-300
            shares = shares * (first.T * (weights / likelihoods) @ second) / weights.sum()
        return shares, float(weights @ np.log(likelihoods))

    free, free_loglik = fit(np.ones((first.shape[1], second.shape[1])))
    allowed = free.copy()
    allowed[0, 1:] = 0
    return float(free[0, 1:].sum()), 2 * (free_loglik - fit(allowed)[1]) * float(weights.sum() / (weights @ weights))
