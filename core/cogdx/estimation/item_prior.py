"""The normal prior of `map` on the coefficients of logit-scale items, learned from the test itself (empirical Bayes).

Items resemble each other in how easy they are and in how well they discriminate, far more than in any one coefficient.
So the coefficients of a block follow a linear mixed model in the `PATTERNS` that an item's logits can take:

    coefficients = X (m + u) + e

The columns of X are the patterns, written as coefficients. The test shares the means m. Each block has its own random
effects u, and each coefficient a residual e. The means and the variances of u and e are estimated from all blocks.

Alone, that prior would hide an item that is unlike the rest. So it is one part of a mixture, in which a block may also
be unusual in any way, or be flat, as an item is that everybody guesses. A block's prior is the normal distribution with
the mean and the covariance of the three parts, weighted by how probable the block's own answers make each.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.estimation import units
from cogdx.estimation.layout import Layout
from cogdx.model.design import Design
from cogdx.model.rules import KINDS
from cogdx.model.shape import Shape

ORDINARY, UNUSUAL, FLAT = range(3)
SHARES = np.array([0.85, 0.1, 0.05])
"""The prior probability of each part of the mixture."""
FIRST_SHARES = np.array([0.7, 0.3, 0.0])
"""The weights of the parts in the first, wide prior, under which no block has yet been judged."""

# Each row has three standard deviations in logits: of an ordinary block, until the test's own is learned; what an
# unusual block adds to that; and of a flat block.
PATTERNS = {
    "easiness": (0.7, 0.7, 1.0),
    "later steps are harder": (0.0, 0.0, 0.0),
    "discrimination": (0.6, 2.2, 0.5),
    "needs all attributes": (0.8, 1.0, 0.2),
    "needs any attribute": (0.5, 1.0, 0.2),
    "discriminates more with more attributes": (0.0, 0.0, 0.0),
}
RESIDUALS = {"intercept": (0.4, 0.3, 0.3), "main": (0.5, 0.3, 0.1), "interaction": (0.6, 0.3, 0.1)}
MEANS, MEAN_SDS = np.array([0.0, 0.0, 2.0, 0.0, 0.0, 0.5]), np.array([1.5, 1.0, 1.0, 0.4, 0.5, 2.0])
"""The prior on the mean of each pattern."""
KEPT_WHEN_FLAT = np.array([1, 1, 0, 0, 0, 0])
"""A flat block has a mean of 0 in the patterns that depend on the attributes."""
PRIOR_BLOCKS = 3.0
"""The first variances weigh as much as this many blocks, so that a few that happen to agree give no narrow prior."""

_VARIANCES = np.square([*PATTERNS.values(), *[RESIDUALS[kind] for kind in KINDS]]).T
_KEPT = np.stack(np.broadcast_arrays(1.0, 1.0, KEPT_WHEN_FLAT))
"""(parts, patterns) which of the patterns' means each part has."""


@lru_cache(maxsize=512)
def _patterns(shape: Shape) -> Floats:
    """(coefficients, patterns) the coefficients whose logits come nearest to each of `PATTERNS`."""
    steps = units.stepwise(shape)
    held = np.stack([unit.levels[unit.cell_of[shape.allowed], 0] for unit in steps], axis=1)
    widths = np.array([len(unit.attributes) for unit in steps])
    order = (len(steps) - 1) / 2 - np.arange(len(steps))
    logits = np.broadcast_arrays(1, order, held - 0.5, (held == 1) - held, (held > 0) - held, (widths - 1) * held)
    rows = shape.matrix[shape.allowed].reshape(-1, len(shape.terms))
    return np.linalg.lstsq(rows, np.reshape(logits, (len(logits), -1)).T)[0].astype(float)


@dataclass
class _Blocks:
    """All the blocks that have n coefficients."""

    coordinates: Ints
    """(blocks, n) in a point."""
    entries: Ints
    """(blocks, n, n) in `Prior.precisions` and `ItemScratch.factors`."""
    patterns: Floats
    """(blocks, n, patterns)."""
    kinds: Ints
    """(blocks, n) indices into KINDS."""
    shares: Floats
    """(parts, blocks) the probability that each block belongs to each part of the mixture."""

    def by_variance(self, of_patterns: Floats, of_coefficients: Floats) -> Floats:
        """Sum (blocks, patterns) and (blocks, n) values over the ordinary blocks, into one for each variance."""
        ordinary = self.shares[ORDINARY]
        by_kind = np.bincount(self.kinds.ravel(), (ordinary[:, None] * of_coefficients).ravel(), len(KINDS))
        return np.concatenate([ordinary @ of_patterns, by_kind])


class ItemPrior:
    """`means` and `precisions` are those of the engine's `Prior`, and `update` changes them in place."""

    def __init__(self, design: Design, layout: Layout) -> None:
        patterns, kinds = np.zeros((layout.size, len(PATTERNS))), np.full(layout.size, -1)
        for shape, _, columns in design.batches:
            if not shape.rule.is_bounded:
                patterns[layout.coordinate_of[columns]] = _patterns(shape)
                kinds[layout.coordinate_of[columns]] = [KINDS.index(term.kind) for term in shape.terms]
        firsts, ends, _, _, offsets = layout.items.blocks.T
        sizes = (ends - firsts) * (np.append(kinds, -1)[firsts] >= 0)
        self._by_size = []
        for n in np.unique(sizes[sizes > 0]):
            at = firsts[sizes == n, None] + np.arange(n)
            entries = offsets[sizes == n, None, None] + np.arange(n * n).reshape(n, n)
            self._by_size.append(_Blocks(at, entries, patterns[at], kinds[at], np.tile(FIRST_SHARES, (len(at), 1)).T))
        self._column_of = np.argsort(layout.coordinate_of)
        self._pattern_means, self._variances = MEANS, _VARIANCES[ORDINARY]
        self.means, self.precisions = np.zeros(layout.size), np.zeros(((ends - firsts) ** 2).sum())
        self._fill()

    def _parts(self, blocks: _Blocks) -> tuple[Floats, Floats]:
        """The (parts, blocks, n, 1) means and the (parts, blocks, n, n) covariances of the mixture."""
        means = self._pattern_means * _KEPT
        variances = np.array([self._variances, self._variances + _VARIANCES[UNUSUAL], _VARIANCES[FLAT]])
        covariances = blocks.patterns * variances[:, None, None, : len(PATTERNS)] @ blocks.patterns.mT
        np.einsum("pbii->pbi", covariances)[:] += variances[:, len(PATTERNS) + blocks.kinds]
        return blocks.patterns @ means[:, None, :, None], covariances

    def _moments(self, blocks: _Blocks) -> tuple[Floats, Floats]:
        """The (blocks, n) means and (blocks, n, n) covariances of the blocks' priors."""
        (means, covariances), shares = self._parts(blocks), blocks.shares[..., None, None]
        mean = (shares * means).sum(axis=0)
        return mean[..., 0], (shares * (covariances + (means - mean) * (means - mean).mT)).sum(axis=0)

    def _fill(self) -> None:
        for blocks in self._by_size:
            self.means[blocks.coordinates], covariances = self._moments(blocks)
            self.precisions[blocks.entries] = np.linalg.inv(covariances)

    def update(self, point: Floats, factors: Floats) -> None:
        """Learn from the estimates at `point`, and the Cholesky `factors` of the information that the M-step left.

        With the prior taken out, these give each block's likelihood as exp(h'b - b'Hb / 2) in its coefficients b.
        """
        likelihoods = []
        for blocks in self._by_size:
            lower, precision = np.tril(factors[blocks.entries]), self.precisions[blocks.entries]
            information = lower @ lower.mT
            linear = information @ point[blocks.coordinates, None] - precision @ self.means[blocks.coordinates, None]
            likelihoods.append((information - precision, linear))
        for _ in range(2):
            self._fit_mixed_model(likelihoods)
        self._fill()

    def _fit_mixed_model(self, likelihoods: list[tuple[Floats, Floats]]) -> None:
        """One step: generalized least squares for the means, and MacKay's fixed point for the variances."""
        matrix, right = np.diag(MEAN_SDS**-2), (MEANS - self._pattern_means) / MEAN_SDS**2
        squares = PRIOR_BLOCKS * _VARIANCES[ORDINARY]
        degrees_of_freedom = np.full(len(squares), PRIOR_BLOCKS)
        for blocks, likelihood in zip(self._by_size, likelihoods, strict=True):
            evidence, gradient, information = _marginalize(*likelihood, *self._parts(blocks))
            odds = SHARES[:, None] * np.exp(evidence - evidence.max(axis=0))
            blocks.shares = odds / odds.sum(axis=0)
            by_pattern = (gradient.mT @ blocks.patterns)[:, 0]
            among_patterns = blocks.patterns.mT @ information @ blocks.patterns
            matrix += np.einsum("b,bpq->pq", blocks.shares[ORDINARY], among_patterns)
            right += blocks.shares[ORDINARY] @ by_pattern
            squares += self._variances**2 * blocks.by_variance(by_pattern**2, gradient[..., 0] ** 2)
            diagonals = among_patterns.diagonal(0, 1, 2), information.diagonal(0, 1, 2)
            degrees_of_freedom += self._variances * blocks.by_variance(*diagonals)
        self._pattern_means = self._pattern_means + np.linalg.solve(matrix, right)
        self._variances = squares / degrees_of_freedom

    def mean_sampler(self, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        """A Gibbs step for the patterns' means: from a point, it draws the `means` of the coefficients anew."""
        slopes, weighted = np.zeros((2, len(self.means), len(PATTERNS)))
        for blocks in self._by_size:
            kept = 1 - np.outer(blocks.shares[FLAT], 1 - KEPT_WHEN_FLAT)
            slopes[blocks.coordinates] = own = blocks.patterns * kept[:, None]
            weighted[blocks.coordinates] = self.precisions[blocks.entries] @ own
        covariance = np.linalg.inv(np.diag(MEAN_SDS**-2) + slopes.T @ weighted)
        root, others = np.linalg.cholesky(covariance), self.means * ~slopes.any(axis=1)

        def draw(point: Floats) -> Floats:
            expected = covariance @ (MEANS / MEAN_SDS**2 + point[: len(slopes)] @ weighted)
            return others + slopes @ (expected + root @ rng.standard_normal(len(PATTERNS)))

        return draw

    def precision_matrix(self) -> Floats:
        """(design.size, design.size) the precision of all coefficients, with 0 for those that have no normal prior."""
        matrix = np.zeros((len(self._column_of), len(self._column_of)))
        for blocks in self._by_size:
            columns = self._column_of[blocks.coordinates]
            matrix[columns[:, :, None], columns[:, None, :]] = self.precisions[blocks.entries]
        return matrix

    def outlying_columns(self) -> set[int]:
        """The design's coefficients whose blocks are probably not ordinary."""
        own = [self._column_of[blocks.coordinates[blocks.shares[ORDINARY] < 0.5]] for blocks in self._by_size]
        return {column for columns in own for column in columns.ravel().tolist()}

    def by_kind(self) -> dict[str, tuple[float, float]]:
        """The prior mean and standard deviation of a coefficient of each kind, picked from the test at random."""
        sums = np.zeros((len(KINDS), 3))
        for blocks in self._by_size:
            means, covariances = self._moments(blocks)
            powers = np.stack([np.ones_like(means), means, means**2 + covariances.diagonal(0, 1, 2)], axis=-1)
            np.add.at(sums, blocks.kinds, powers)
        return {
            kind: (total / count, (squares / count - (total / count) ** 2) ** 0.5)
            for kind, (count, total, squares) in zip(KINDS, sums.tolist(), strict=True)
            if count
        }


def _marginalize(
    information: Floats, linear: Floats, means: Floats, covariances: Floats
) -> tuple[Floats, Floats, Floats]:
    """Integrate each block's likelihood over each part of the mixture.

    Returns the (parts, blocks) log of the integral up to a constant. For the ordinary part, it also returns that log's
    gradient and information by the mean.
    """
    gradient, system = linear - information @ means, np.eye(means.shape[2]) + information @ covariances
    solved = np.linalg.solve(system, gradient)
    exponent = (linear + gradient) * means + gradient * (covariances @ solved)
    evidence = (exponent.sum(axis=(2, 3)) - np.linalg.slogdet(system)[1]) / 2
    return evidence, solved[ORDINARY], np.linalg.solve(system[ORDINARY], information)
