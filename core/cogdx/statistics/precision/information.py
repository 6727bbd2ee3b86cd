"""Persons' score vectors, the information that is their outer product, and the covariance of the estimates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
from scipy.linalg import solve_triangular

from cogdx.common import threads
from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine.information_kernels import Slopes, add_scores, empty_scores, sparse_products
from cogdx.estimation.fitting import Estimate
from cogdx.estimation.prior import PSEUDO_PERSONS, LearnedPrior
from cogdx.estimation.weight_prior import trait_persons
from cogdx.model.data import Responses
from cogdx.model.options import OptionShape
from cogdx.model.structures import Tilt
from cogdx.statistics.matrices import factorize
from cogdx.statistics.observed import Block, Observed
from cogdx.statistics.precision.coordinates import Coordinates
from cogdx.statistics.survey_design import Sampling

THREADED_PERSONS = 20_000
BATCH_COORDINATES = 3_000
"""The most coordinates in all the blocks that threads hold at one time, which bounds their memory."""
SPARSE = 0.25
"""With a smaller share of the scores other than 0, a loop over those beats the matrix product."""
BINDING = 2.0
"""A coordinate at a boundary is held there by the data if its score statistic exceeds this."""


@dataclass(frozen=True)
class Covariance:
    """The covariance of the estimates. It gives that of any function of them by the delta method."""

    coordinates: Coordinates
    matrix: Floats
    """A generalized inverse, which is right for every function that the data identify."""
    scales: Floats
    """(coordinates,) one over the root of the information on each; 0 where there is none."""
    null_space: Floats | None
    """Z Z', where Z spans the directions in the scaled coordinates along which no likelihood changes."""
    inverse: Floats
    """The inverse of the information, which turns a person's score vector into their influence on the estimates."""
    prior: Floats | None = None
    """The prior's part of the information."""

    def of_items(self, positions: Sequence[int], gradients: Floats) -> Floats:
        """The (functions, functions) covariance, with NaN in the row and column of one that is not identified.

        `gradients` is (functions, coefficients), by the coefficients of these items, one item after another.
        """
        items, bases = self.coordinates.observed.design.items, self.coordinates.bases
        edges = np.cumsum([len(items[j].columns) for j in positions])[:-1]
        parts = [part @ bases[j] for j, part in zip(positions, np.split(gradients, edges, axis=1), strict=True)]
        columns, rotated = np.concatenate([items[j].columns for j in positions]), np.hstack(parts)
        covariance = rotated @ _among(self.matrix, columns) @ rotated.T
        lost = self._unidentified(columns, rotated)
        covariance[lost] = covariance[:, lost] = np.nan
        return covariance

    def errors(self, columns: Ints, gradients: Floats) -> Floats:
        """(..., functions) errors, from (..., functions, n) gradients by the (..., n) coordinates `columns`."""
        variances = _quadratic(self.matrix, columns, gradients)
        return np.where(self._unidentified(columns, gradients), np.nan, np.sqrt(variances.clip(0)))

    @cached_property
    def _is_held(self) -> Bools:
        return np.append(self.coordinates.held, np.zeros(len(self.scales) - len(self.coordinates.held), bool))

    def _unidentified(self, columns: Ints, gradients: Floats) -> Bools:
        scales, sizes = self.scales[columns][..., None, :], gradients**2
        unknown = (scales == 0) & ~self._is_held[columns][..., None, :]
        lost = (sizes * unknown).sum(axis=-1) > 1e-4 * sizes.sum(axis=-1)
        if self.null_space is not None:
            scaled = gradients * scales
            lost |= _quadratic(self.null_space, columns, scaled) > 1e-8 * (scaled**2).sum(axis=-1)
        return lost


def covariance_of(fitted: Estimate, responses: Responses) -> Covariance:
    """The covariance of a fit's estimates, given the responses that it was fitted to."""
    observed = Observed(fitted.calibration, responses)
    return covariance(Coordinates(observed, fitted.estimation.anchors), fitted.prior)


def covariance(coordinates: Coordinates, prior: LearnedPrior | None, sampling: Sampling | None = None) -> Covariance:
    """The inverse of the information, with the prior's under `map`. With weights or clusters it is a sandwich."""
    bread, meat = information(coordinates)
    if sampling and sampling.is_complex:
        meat = _variance_of_scores(coordinates, sampling)
    if not prior:
        return inverted(coordinates, bread, meat)
    curvature = prior_curvature(coordinates, prior)
    bread += curvature
    return replace(inverted(coordinates, bread, None if meat is None else meat + curvature), prior=curvature)


def inverted(coordinates: Coordinates, bread: Floats, meat: Floats | None) -> Covariance:
    """The inverse of the information `bread`, or with `meat` the sandwich."""
    factor, order, scales = factorize(bread)
    size, rank = factor.shape
    kept, null_space = order[:rank], None
    root = solve_triangular(factor[:rank], np.eye(rank), lower=True, check_finite=False)
    placed = np.zeros((size, rank))
    placed[kept] = root.T
    placed *= scales[:, None]
    inverse = placed @ placed.T
    dependent = rank + np.flatnonzero(scales[order[rank:]])
    if len(dependent):
        directions = np.zeros((size, len(dependent)))
        directions[kept] = -(factor[dependent] @ root).T
        directions[order[dependent], np.arange(len(dependent))] = 1
        directions /= np.linalg.norm(directions, axis=0)
        null_space = directions @ directions.T
    return Covariance(coordinates, inverse if meat is None else inverse @ meat @ inverse, scales, null_space, inverse)


def information(coordinates: Coordinates) -> tuple[Floats, Floats | None]:
    """The persons' outer products summed with their weights and, if those differ, with the weights' squares.

    They measure information only where the scores have a mean of 0. A coordinate that the data press against its
    boundary has not, and would inflate its neighbours' errors, so it is given none.
    """
    observed, size, slopes = coordinates.observed, coordinates.size, slopes_of(coordinates)
    edge = np.flatnonzero(coordinates.at_boundary)

    def sums_of(block: Block) -> tuple[Floats, list[Floats]]:
        vectors, unanswered = score_vectors(coordinates, slopes, block), np.count_nonzero(block.scores < 0)
        is_sparse = 1 - unanswered / block.scores.size * observed.design.size / size < SPARSE
        gradient, products = vectors[edge] @ block.weights, []
        for _ in range(1 + observed.weighted):
            if observed.weighted:
                vectors *= np.sqrt(block.weights)
            products.append(sparse_products(vectors) if is_sparse else vectors @ vectors.T)
        return gradient, products

    gradient, totals, blocks = np.zeros(len(edge)), np.zeros((1 + observed.weighted, size, size)), observed.blocks()
    threaded = observed.persons >= THREADED_PERSONS
    # The blocks are added in their order, so the number of threads changes nothing.
    while batch := list(islice(blocks, max(BATCH_COORDINATES // max(size, 256), 1))):
        for slope, products in threads.spread(sums_of, batch) if threaded else map(sums_of, batch):
            gradient += slope
            for total, product in zip(totals, products, strict=True):
                total += product
    binding = edge[gradient**2 > BINDING * totals[0, edge, edge]]
    totals[:, binding] = totals[:, :, binding] = 0
    return totals[0], totals[1] if observed.weighted else None


def _variance_of_scores(coordinates: Coordinates, sampling: Sampling) -> Floats:
    """The covariance of the sum of the persons' score vectors, under the design."""
    slopes, total = slopes_of(coordinates), np.zeros((coordinates.size, coordinates.size))
    for units, rows in sampling.runs():
        deviations = sampling.deviations[units]
        sums = np.zeros((deviations.shape[0], coordinates.size))
        for block in coordinates.observed.blocks(among=rows):
            sums += deviations[:, block.rows] @ score_vectors(coordinates, slopes, block).T
        total += sums.T @ sums
    return total


def score_vectors(coordinates: Coordinates, slopes: Slopes, block: Block) -> Floats:
    """(coordinates, persons) each person's score vector: the gradient of their log-likelihood."""
    observed, persons = coordinates.observed, len(block.rows)
    vectors, weights = empty_scores(coordinates.size, persons), observed.scorer.weights[block.group]
    row_of = np.full(len(weights), -1)
    own = coordinates.weights[block.group] if block.group < len(coordinates.weights) else None
    if own:
        row_of[own.classes] = own.span.start + np.arange(len(own.classes))
    for run, posterior in observed.posteriors(block):
        add_scores(posterior, block.scores[run], slopes, row_of, weights, vectors, run.start)
        if own and own.slopes is not None:
            vectors[own.span, run] = (posterior @ own.slopes).T
    return vectors[:, :persons]


def item_scores(slopes: Slopes, size: int, posterior: Floats, answers: Ints) -> Floats:
    """(size, persons) the items' part of the persons' score vectors, under any (persons, classes) `posterior`."""
    vectors, classes = empty_scores(size, len(posterior)), posterior.shape[1]
    add_scores(posterior, answers, slopes, np.full(classes, -1), np.zeros(classes), vectors, 0)
    return vectors[:, : len(posterior)]


def slopes_of(coordinates: Coordinates) -> Slopes:
    """The derivatives of the items' log probabilities, laid out for the kernels."""
    observed, first_cell, distinct, items = coordinates.observed, dict[int, int](), [], []
    cells_so_far = slopes_so_far = 0
    for cells, slopes in zip(observed.cells, coordinates.slopes, strict=True):
        if id(cells) not in first_cell:
            first_cell[id(cells)] = cells_so_far
            distinct.append(cells)
            cells_so_far += len(slopes)
        items.append((first_cell[id(cells)], *slopes.shape, slopes_so_far))
        slopes_so_far += slopes.size
    return Slopes(
        np.add(np.transpose(distinct), list(first_cell.values()), dtype=np.int32, order="C"),
        cells_so_far,
        np.array(items),
        np.array([column for item in observed.design.items for column in item.columns]),
        np.concatenate(coordinates.slopes, axis=None),
    )


def prior_curvature(coordinates: Coordinates, prior: LearnedPrior) -> Floats:
    """The normal prior's precision, and the outer products of the pseudo-persons, who count as persons do."""
    observed, design = coordinates.observed, coordinates.observed.design
    curvature, scorer = np.zeros((coordinates.size, coordinates.size)), observed.scorer
    curvature[: design.size, : design.size] = prior.items.precision_matrix()
    for item, unit, basis, slopes in zip(
        design.items, scorer.units, coordinates.bases, coordinates.slopes, strict=True
    ):
        among = np.ix_(item.columns, item.columns)
        if isinstance(shape := item.shape, OptionShape):
            curvature[among] = basis.T @ prior.options.normal(shape)[1] @ basis
        elif item.shape.rule.is_bounded:
            persons = np.bincount(unit.cell_of[item.shape.allowed]) * PSEUDO_PERSONS / slopes.shape[1]
            roots = (slopes * np.sqrt(persons)[:, None, None]).reshape(-1, len(basis))
            curvature[among] += roots.T @ roots
        else:
            curvature[among] = basis.T @ curvature[among] @ basis
    classes = scorer.class_of[design.allowed]
    for own, counts in zip(coordinates.weights, prior.profile_counts, strict=True):
        if own.slopes is None:
            curvature[own.span, own.span] = _shrinkage_curvature(
                Tilt(design.prerequisites, design.levels), counts, classes, own.classes
            )
        else:
            curvature[own.span, own.span] = own.slopes.T * np.bincount(classes, counts) @ own.slopes
            curvature[own.span, own.span] += design.structure.prior_precision * np.eye(own.slopes.shape[1])
    return curvature


def _shrinkage_curvature(trait: Tilt, counts: Floats, classes: Ints, free: Ints) -> Floats:
    """The information that the profiles' pseudo-counts hold on the log weights of the `free` classes.

    They shrink towards a model that was fitted to the same persons. Along that model's own parameters they therefore
    add nothing but its prior, and the rest of their information in those directions is taken out.
    """
    total, shares = counts.sum(), np.bincount(classes, counts) / counts.sum()
    sums = np.array([np.bincount(classes, counts * feature) for feature in trait.features().T]).T / total
    deviations = sums - np.outer(shares, sums.sum(axis=0))
    fitted = deviations[free] @ np.linalg.pinv(deviations.T / shares @ deviations, 1e-9) @ deviations[free].T
    whole = np.diag(shares[free]) - np.outer(shares[free], shares[free])
    return total * whole - max(total - trait_persons(trait.levels), 0) * fitted


def _among(matrix: Floats, columns: Ints) -> Floats:
    return matrix[columns[..., :, None], columns[..., None, :]]


def _quadratic(matrix: Floats, columns: Ints, gradients: Floats) -> Floats:
    return (gradients @ _among(matrix, columns) * gradients).sum(axis=-1)
