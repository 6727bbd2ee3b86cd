"""Slow, obvious versions of the statistics: whole tables of persons by profiles, and derivatives by differences."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
from scipy.special import softmax

from cogdx.common import bits


class Case:
    """A calibration and the persons who count, with the weights scaled to a mean of 1."""

    def __init__(self, calibration, responses):
        self.calibration = calibration
        scores = responses.answers.dense()[:, [responses.items.index(item.name) for item in calibration.design.items]]
        weights = np.ones(len(scores)) if responses.weights is None else responses.weights
        self.kept = (scores >= 0).any(axis=1) & (weights > 0)
        self.scores, self.weights = scores[self.kept].astype(int), weights[self.kept] / weights[self.kept].mean()
        self.groups = np.zeros(len(self.scores), int) if responses.groups is None else responses.groups[self.kept]

    def joint(self, calibration):
        """(persons, profiles)"""
        joint = calibration.weights[self.groups]
        for table, column in zip(tables(calibration), self.scores.T, strict=True):
            joint = joint * np.where(column >= 0, table[:, column], 1).T
        return joint

    @property
    def posterior(self):
        joint = self.joint(self.calibration)
        return joint / joint.sum(axis=1, keepdims=True)


def tables(calibration):
    """For each item, (profiles, scores)."""
    profiles = np.arange(calibration.weights.shape[1])
    pairs = zip(calibration.design.items, calibration.probabilities, strict=True)
    return [table[bits.reduce(profiles, item.attributes)] for item, table in pairs]


def jacobian(calibration, function, step=1e-5):
    """Of a function of a calibration: by the coefficients, then by each group's log weights or parameters."""
    design, saturated = calibration.design, calibration.structure_parameters is None
    own = np.log(calibration.weights[:, design.allowed]) if saturated else calibration.structure_parameters

    def at(point):
        weights, rows = np.zeros_like(calibration.weights), point[design.size :].reshape(own.shape)
        if saturated:
            weights[:, design.allowed] = softmax(rows, axis=1)
        else:
            weights[:] = [design.structure.weights_and_jacobian(row)[0] for row in rows]
        moved = replace(calibration, coefficients=point[: design.size], weights=weights)
        return np.asarray(function(moved))

    point = np.append(calibration.coefficients, own)
    return np.array([(at(point + shift) - at(point - shift)) / (2 * step) for shift in step * np.eye(len(point))]).T


def covariance(case, held=(), precisions=None, pseudo_counts=None):
    """Over the parameters of `jacobian`. The log weights are one too many, hence the pseudo-inverse."""
    scores = jacobian(case.calibration, lambda moved: np.log(case.joint(moved).sum(axis=1)), 1e-6)
    scores[:, list(held)] = 0
    prior = 0
    if precisions is not None:
        pseudo_persons = jacobian(case.calibration, lambda moved: np.log(moved.weights[0]))
        prior = pseudo_persons.T * pseudo_counts @ pseudo_persons
        prior[: len(precisions), : len(precisions)] += precisions
    inverse = np.linalg.pinv(scores.T * case.weights @ scores + prior, 1e-13)
    return inverse @ (scores.T * case.weights**2 @ scores + prior) @ inverse


def m2(case):
    """The statistic and its df, with the covariance from every possible pattern of answers."""
    calibration, items = case.calibration, case.scores.shape[1]
    moments = [[j] for j in range(items)] + [list(pair) for pair in combinations(range(items), 2)]
    seen = np.array([(case.scores[:, each] >= 0).all(axis=1) for each in moments]).T * case.weights[:, None]
    enough = seen.sum(axis=0) ** 2 >= 10 * (seen**2).sum(axis=0) + 1e-300
    moments, seen = [each for each, kept in zip(moments, enough, strict=True) if kept], seen[:, enough]

    def implied(moved):
        means = np.array([table @ np.arange(table.shape[1]) for table in tables(moved)])
        return moved.weights @ np.array([means[each].prod(axis=0) for each in moments]).T

    patterns = np.array(list(product(*(range(item.top_score + 1) for item in calibration.design.items))))
    chances = np.prod([table[:, column] for table, column in zip(tables(calibration), patterns.T, strict=True)], axis=0)
    values = np.array([patterns[:, each].prod(axis=1) for each in moments]).T
    variance = 0
    for group, expected in enumerate(implied(calibration)):
        own, shares = case.groups == group, calibration.weights[group]
        if np.ptp(case.weights):
            shares = np.average(case.posterior[own], axis=0, weights=case.weights[own] ** 2)
        variance += (seen[own].T @ seen[own]) * ((values - expected).T * (shares @ chances) @ (values - expected))
    observed = np.array([case.scores[:, each].prod(axis=1) for each in moments]).T
    whiten = np.linalg.inv(np.linalg.cholesky(variance))
    residuals = whiten @ (seen * (observed - implied(calibration)[case.groups])).sum(axis=0)
    answered = np.eye(len(calibration.weights))[case.groups].T @ seen
    slopes = whiten @ jacobian(calibration, lambda moved: (answered * implied(moved)).sum(axis=0))
    step, _, rank, _ = np.linalg.lstsq(slopes, residuals, 1e-8)
    return ((residuals - slopes @ step) ** 2).sum(), len(moments) - rank


def pair(case, j, k):
    """The observed and the implied correlation, and z."""
    both = (case.scores[:, [j, k]] >= 0).all(axis=1)
    weights, (first, second) = case.weights[both], [tables(case.calibration)[each] for each in (j, k)]
    shares = np.average(case.calibration.weights[case.groups[both]], axis=0, weights=weights)
    joint = first.T * shares @ second
    matrices = (
        np.cov(case.scores[both][:, [j, k]].T, aweights=weights),
        np.cov(np.indices(joint.shape).reshape(2, -1), aweights=joint.ravel(), ddof=0),
    )
    observed, implied = (matrix[0, 1] / np.sqrt(matrix[0, 0] * matrix[1, 1]) for matrix in matrices)
    persons = weights.sum() ** 2 / (weights**2).sum()
    return observed, implied, (np.arctanh(observed) - np.arctanh(implied)) * np.sqrt(persons - 3)


def item_rmsea(case):
    """With the profiles' posteriors pooled over those that the test cannot tell apart."""
    all_tables = tables(case.calibration)
    allowed = case.calibration.design.allowed
    _, examples, which = np.unique(np.hstack(all_tables)[allowed].round(14), True, True, axis=0)
    posterior = case.posterior[:, allowed] @ np.eye(len(examples))[which] * case.weights[:, None]
    found = []
    for table, column in zip(all_tables, case.scores.T, strict=True):
        counts = np.array([posterior[column == score].sum(axis=0) for score in range(table.shape[1])])
        gaps = counts / counts.sum(axis=0) - table[allowed][examples].T
        found.append(np.sqrt((gaps**2).sum(axis=0) @ posterior.sum(axis=0) / len(column)))
    return found


def reliability(case, calls):
    """Accuracy and consistency for each attribute and then for the profile, from the persons' called profiles."""
    posterior, profiles = case.posterior * case.weights[:, None], np.arange(case.calibration.weights.shape[1])
    design, found = case.calibration.design, []
    masks = [sum(1 << k for k in item.attributes) for item in design.items]
    met = np.bitwise_or.reduce((case.scores >= 0) * masks, axis=1)
    for mask in [*(1 << k for k in range(len(design.attributes))), profiles[-1]]:
        is_right = ((calls[:, None] ^ profiles) & (met & mask)[:, None]) == 0
        accuracy = np.average((case.posterior * is_right).sum(axis=1), weights=case.weights * (met & mask > 0))
        complete, consistency, pairs = met & mask == mask, 0, 0
        is_paired_with_self = mask != profiles[-1] or not case.calibration.draws
        for group, profile in product(np.unique(case.groups), profiles[design.allowed]):
            masses = posterior[:, profile] * (case.groups == group) * complete
            by_call, own = np.bincount(calls & mask, masses), 0 if is_paired_with_self else masses @ masses
            consistency += (by_call @ by_call - own) / masses.sum()
            pairs += (masses.sum() ** 2 - own) / masses.sum()
        found.append([accuracy, consistency / pairs])
    return np.array(found).T
