"""The algebra of the items' prior, block by block. `estimation.item_prior` describes the model.

A block's likelihood is taken as exp(h'b - b'Hb / 2) in its coefficients b. Each part of the mixture is normal, with a
mean m and a precision P, so the posterior has the precision A = H + P, and every integral has a closed form.
"""

import math
from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine import algebra
from cogdx.engine.algebra import dot
from cogdx.engine.jit import inner, kernel

ORDINARY, UNUSUAL, FLAT, PARTS = range(4)


class PriorBlocks(NamedTuple):
    """The blocks that have a normal prior."""

    table: Ints
    """(blocks, 5) each one's first coordinate, size, offset in `Prior.precisions` and family, and whether its patterns
    and kinds differ from those of the block before."""
    patterns: Floats
    """(coordinates, patterns)"""
    kinds: Ints
    """(coordinates,) which of the residual variances each has."""


class Mixture(NamedTuple):
    """The prior's own parameters."""

    means: Floats
    """(families, parts, patterns)"""
    variances: Floats
    """(parts, patterns + kinds)"""
    shares: Floats
    """(parts,) the probability of each part before a block's answers are seen."""


class MixedModelSums(NamedTuple):
    """Derivatives of the ordinary blocks' marginal log-likelihood, each weighted by its chance of being ordinary."""

    gradients: Floats
    """(families, patterns) by the means."""
    information: Floats
    """(families, patterns, patterns) on the means."""
    squares: Floats
    """(patterns + kinds,) the sum of the squared gradients of the effects that have each variance."""
    traces: Floats
    """(patterns + kinds,) the sum of their information."""


@inner
def _largest(blocks: PriorBlocks) -> int:
    most = 0
    for block in range(len(blocks.table)):
        most = max(most, blocks.table[block, 1])
    return most


@inner
def _fill_covariance(blocks: PriorBlocks, first: int, n: int, variances: Floats, matrix: Floats) -> None:
    count = blocks.patterns.shape[1]
    for i in range(n):
        for j in range(n):
            total = variances[count + blocks.kinds[first + i]] if i == j else 0.0
            for p in range(count):
                total += blocks.patterns[first + i, p] * variances[p] * blocks.patterns[first + j, p]
            matrix[i * n + j] = total


@inner
def _log_root_determinant(factor: Floats, n: int) -> float:
    total, product = 0.0, 1.0
    for i in range(n):
        product *= factor[i * n + i]
        if i % 16 == 15:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@inner
def _invert(matrix: Floats, n: int, inverse: Floats) -> None:
    """Fill the whole of `inverse`, and leave the Cholesky factor in `matrix`."""
    algebra.factorize(matrix, n)
    for i in range(n):
        row = inverse[i * n :]
        for j in range(n):
            row[j] = i == j
        algebra.solve(matrix, row, n)


@kernel
def fill_prior(blocks: PriorBlocks, mixture: Mixture, shares: Floats, means: Floats, precisions: Floats) -> Floats:
    """Give each block the normal prior with the moments of the parts, weighted by its (blocks, parts) `shares`.

    Returns the variance at each coordinate.
    """
    most, count, variances = _largest(blocks), blocks.patterns.shape[1], np.zeros(len(means))
    covariances, own_means, mixed = np.zeros((PARTS, most * most)), np.zeros((PARTS, most)), np.zeros(most * most)
    for block in range(len(blocks.table)):
        first, n, offset, family, is_new = blocks.table[block]
        for part in range(PARTS if is_new else 0):
            _fill_covariance(blocks, first, n, mixture.variances[part], covariances[part])
        for i in range(n):
            mean = 0.0
            for part in range(PARTS):
                own_means[part, i] = dot(blocks.patterns[first + i], mixture.means[family, part], count)
                mean += shares[block, part] * own_means[part, i]
            for part in range(PARTS):
                own_means[part, i] -= mean
            for j in range(i + 1):
                total = 0.0
                for part in range(PARTS):
                    total += shares[block, part] * (
                        covariances[part, i * n + j] + own_means[part, i] * own_means[part, j]
                    )
                mixed[i * n + j] = total
            means[first + i], variances[first + i] = mean, mixed[i * n + i]
        _invert(mixed, n, precisions[offset:])
    return variances


@kernel
def take_out_prior(
    blocks: PriorBlocks, point: Floats, gradients: Floats, factors: Floats, means: Floats, precisions: Floats
) -> tuple[Floats, Floats]:
    """Each block's H and h, from the gradient and the factor of the information that an M-step found at `point`."""
    information, linear = np.zeros(len(factors)), np.zeros(len(means))
    for first, n, offset, _, _ in blocks.table:
        factor, precision = factors[offset:], precisions[offset:]
        for i in range(n):
            linear[first + i] = gradients[first + i]
            for j in range(n):
                total = dot(factor[i * n :], factor[j * n :], min(i, j) + 1)
                information[offset + i * n + j] = total - precision[i * n + j]
                linear[first + i] += total * point[first + j] - precision[i * n + j] * means[first + j]
    return information, linear


@inner
def _marginalize(
    information: Floats, linear: Floats, mean: Floats, precision: Floats, n: int, factor: Floats, whitened: Floats
) -> float:
    """The log of the likelihood's integral over a normal prior, but for the prior's determinant and a constant.

    It leaves the Cholesky factor L of A, and L^-1 times the likelihood's gradient at the mean.
    """
    at_mean = 0.0
    for i in range(n):
        whitened[i] = linear[i] - dot(information[i * n :], mean, n)
        at_mean += mean[i] * (linear[i] + whitened[i])
        for j in range(i + 1):
            factor[i * n + j] = information[i * n + j] + precision[i * n + j]
    algebra.factorize(factor, n)
    algebra.forward(factor, whitened, n)
    return (at_mean + dot(whitened, whitened, n)) / 2 - _log_root_determinant(factor, n)


@kernel
def weigh_blocks(
    blocks: PriorBlocks, mixture: Mixture, information: Floats, linear: Floats, sums: MixedModelSums
) -> Floats:
    """Add to the sums, and return the (blocks, parts) likelihood of each part, relative to the block's likeliest.

    A block's random effects load on the columns Z of its patterns and of the identity. By their means, its marginal
    log-likelihood has the gradient (L^-1 P Z)'w, where w is what `_marginalize` leaves, and the information
    Z'PZ - (L^-1 P Z)'(L^-1 P Z).
    """
    most, count = _largest(blocks), blocks.patterns.shape[1]
    precisions, factor, log_roots = np.zeros((PARTS, most * most)), np.zeros(most * most), np.zeros(PARTS)
    loadings, solved, among = np.zeros((count + most, most)), np.zeros((count + most, most)), np.zeros((count, count))
    mean, whitened, evidence = np.zeros(most), np.zeros(most), np.zeros((len(blocks.table), PARTS))
    for block in range(len(blocks.table)):
        first, n, offset, family, is_new = blocks.table[block]
        if is_new:
            for part in range(PARTS):
                _fill_covariance(blocks, first, n, mixture.variances[part], factor)
                _invert(factor, n, precisions[part])
                log_roots[part] = _log_root_determinant(factor, n)
            _fill_loadings(blocks.patterns[first : first + n], precisions[ORDINARY], loadings, among)
        # The ordinary part comes last, so that its factor is left.
        for part in range(PARTS - 1, -1, -1):
            for i in range(n):
                mean[i] = dot(blocks.patterns[first + i], mixture.means[family, part], count)
            found = _marginalize(information[offset:], linear[first:], mean, precisions[part], n, factor, whitened)
            evidence[block, part] = found - log_roots[part]
        largest = max(evidence[block, ORDINARY], evidence[block, UNUSUAL], evidence[block, FLAT])
        for part in range(PARTS):
            evidence[block, part] = math.exp(evidence[block, part] - largest)
        weight = mixture.shares[ORDINARY] * evidence[block, ORDINARY] / dot(mixture.shares, evidence[block], PARTS)

        for effect in range(count + n):
            algebra.copy(solved[effect], loadings[effect], n)
            algebra.forward(factor, solved[effect], n)
            gradient, is_pattern = dot(solved[effect], whitened, n), effect < count
            variance = effect if is_pattern else count + blocks.kinds[first + effect - count]
            own = among[effect, effect] if is_pattern else loadings[effect, effect - count]
            sums.squares[variance] += weight * gradient**2
            sums.traces[variance] += weight * (own - dot(solved[effect], solved[effect], n))
            if is_pattern:
                sums.gradients[family, effect] += weight * gradient
                for other in range(effect + 1):
                    both = among[effect, other] - dot(solved[effect], solved[other], n)
                    sums.information[family, effect, other] += weight * both
                    sums.information[family, other, effect] = sums.information[family, effect, other]
    return evidence


@inner
def _fill_loadings(patterns: Floats, precision: Floats, loadings: Floats, among: Floats) -> None:
    """Fill `loadings` with (P Z)', and `among` with Z'PZ among the patterns."""
    n, count = patterns.shape
    for i in range(n):
        algebra.copy(loadings[count + i], precision[i * n :], n)
        for p in range(count):
            loadings[p, i] = dot(precision[i * n :], patterns[:, p], n)
    for p in range(count):
        for q in range(count):
            among[p, q] = dot(loadings[p], patterns[:, q], n)
