"""The normal prior of `map` on the coefficients of logit-scale items, learned from the test itself (empirical Bayes).

Items resemble each other in how easy they are and in how well they discriminate, far more than in any one coefficient.
So the coefficients of a block follow a linear mixed model in the `PATTERNS` that an item's logits can take:

    coefficients = X (m + f + u) + e

The columns of X are the patterns, written as coefficients. The test shares the means m. Each block has its own random
effects u, and each coefficient a residual e. The means and the variances of u and e are estimated from all blocks. In
an item bank, the blocks that need the same attributes form a *family* with effects f of its own, so that an item with
ten answers borrows most from those that are most like it.

Alone, that prior would hide an item that is unlike the rest. So it is one part of a mixture, in which a block may also
be unusual in any way, or be flat, as an item is that everybody guesses. A block's prior is the normal distribution with
the mean and the covariance of the three parts, weighted by how probable the block's own answers make each.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache

import numpy as np

from cogdx.common.ranges import ranges
from cogdx.common.types import Floats, Ints
from cogdx.engine.item_arrays import FIRST_ROW, ItemScratch
from cogdx.engine.prior_kernels import (
    FLAT,
    ORDINARY,
    UNUSUAL,
    MixedModelSums,
    Mixture,
    PriorBlocks,
    fill_prior,
    take_out_prior,
    weigh_blocks,
)
from cogdx.estimation import units
from cogdx.estimation.layout import Layout
from cogdx.model.design import Design
from cogdx.model.rules import KINDS
from cogdx.model.shape import Shape

SHARES = np.array([0.85, 0.1, 0.05])
"""The probability of each part of the mixture. An item bank learns its own."""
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
BANK_ITEMS = 200
"""From this many items a test is an item bank, which has enough to learn families' effects and the parts' shares."""
FAMILY_SDS = np.array([0.5, 0.0, 0.5, 0.3, 0.3, 0.0])
"""Of the families' effects on each pattern, until the bank's own are learned."""
SHARE_BLOCKS, SHARE_STEPS = 100, 20
"""`SHARES` weigh as much as this many blocks, and EM takes this many steps towards a bank's own in each update."""

_VARIANCES = np.square([*PATTERNS.values(), *[RESIDUALS[kind] for kind in KINDS]]).T
_KEPT = np.stack(np.broadcast_arrays(1.0, 1.0, KEPT_WHEN_FLAT))
"""(parts, patterns) which of the patterns' means each part has."""


@lru_cache(maxsize=512)
def _patterns(shape: Shape) -> Floats:
    """(coefficients, patterns) the coefficients whose logits come nearest to each of `PATTERNS`."""
    steps = units.stepwise(shape)
    held = np.stack([unit.levels[unit.cell_of[shape.corners], 0] for unit in steps], axis=1)
    widths = np.array([len(unit.attributes) for unit in steps])
    order = (len(steps) - 1) / 2 - np.arange(len(steps))
    logits = np.broadcast_arrays(1, order, held - 0.5, (held == 1) - held, (held > 0) - held, (widths - 1) * held)
    kept, found = units.terms_under_prior(shape), np.zeros((len(shape.terms), len(logits)))
    rows = shape.matrix[shape.corners].reshape(-1, len(shape.terms))[:, kept]
    found[kept] = np.linalg.lstsq(rows, np.reshape(logits, (len(logits), -1)).T)[0]
    return found


def _prior_blocks(design: Design, layout: Layout, is_bank: bool) -> PriorBlocks:
    """The blocks of the logit-scale items."""
    patterns, kinds = np.zeros((layout.size + 1, len(PATTERNS))), np.full(layout.size + 1, -1)
    shared, families = np.zeros((2, layout.size + 1), int)
    firsts, ends, first_units, _, offsets = layout.items.blocks.T
    for shape, positions, columns in design.batches:
        if shape.has_item_prior:
            at = layout.coordinate_of[columns]
            patterns[at], kinds[at] = _patterns(shape), [KINDS.index(term.kind) for term in shape.terms]
            shared[at] = at if shape.rule.shares else 0
            families[at] = design.scopes.of_item[positions][:, None] if is_bank else 0
    kept = (kinds[firsts] >= 0) & (ends > firsts)
    firsts, sizes, rows = firsts[kept], (ends - firsts)[kept], layout.items.units[first_units[kept], FIRST_ROW]
    # Blocks of one item each are alike if their units have the same rows.
    is_new = (np.diff(rows, prepend=-1) != 0) | (np.diff(shared[firsts], prepend=-1) != 0)
    return PriorBlocks(np.column_stack([firsts, sizes, offsets[kept], families[firsts], is_new]), patterns, kinds)


class ItemPrior:
    """`means` and `precisions` are those of the engine's `Prior`, and `update` changes them in place."""

    def __init__(self, design: Design, layout: Layout) -> None:
        self.is_bank = len(design.item_names) >= BANK_ITEMS
        self._blocks = blocks = _prior_blocks(design, layout, self.is_bank)
        self._column_of = np.argsort(layout.coordinate_of)
        self._pattern_means, self._variances, self._part_shares = MEANS, _VARIANCES[ORDINARY], SHARES
        self._family_effects = np.zeros((blocks.table[:, 3].max(initial=0) + 1, len(PATTERNS)))
        self._family_variances = FAMILY_SDS**2 * self.is_bank
        self._shares = np.tile(FIRST_SHARES, (len(blocks.table), 1))
        """(blocks, parts) the probability that each block belongs to each part of the mixture."""
        sizes = layout.items.blocks[:, 1] - layout.items.blocks[:, 0]
        self.means, self.precisions = np.zeros(layout.size), np.zeros(sizes @ sizes)
        self._fill()

    def _mixture(self) -> Mixture:
        variances = np.array([self._variances, self._variances + _VARIANCES[UNUSUAL], _VARIANCES[FLAT]])
        return Mixture((self._pattern_means + self._family_effects)[:, None] * _KEPT, variances, self._part_shares)

    def _fill(self) -> None:
        self._coefficient_variances = fill_prior(
            self._blocks, self._mixture(), self._shares, self.means, self.precisions
        )

    def update(self, point: Floats, scratch: ItemScratch) -> None:
        """Learn from the gradients and the information that an M-step at `point` has left in the scratch."""
        likelihoods = take_out_prior(
            self._blocks, point, scratch.gradients, scratch.factors, self.means, self.precisions
        )
        for _ in range(1 if self.is_bank else 2):
            families, count = self._family_effects.shape
            by_family = np.zeros((families, count)), np.zeros((families, count, count))
            sums = MixedModelSums(*by_family, *np.zeros((2, len(self._variances))))
            self._update_shares(weigh_blocks(self._blocks, self._mixture(), *likelihoods, sums))
            self._update_means(sums)
            self._variances = _learned_variances(self._variances, _VARIANCES[ORDINARY], sums.squares, sums.traces)
        self._fill()

    def _update_shares(self, evidence: Floats) -> None:
        for _ in range(SHARE_STEPS if self.is_bank else 0):
            blocks = self._part_shares * ((1 / (evidence @ self._part_shares)) @ evidence)
            self._part_shares = (blocks + SHARE_BLOCKS * SHARES) / (len(evidence) + SHARE_BLOCKS)
        self._shares = evidence * self._part_shares / (evidence @ self._part_shares)[:, None]

    def _update_means(self, sums: MixedModelSums) -> None:
        """Generalized least squares for the patterns' means, with the families' effects integrated out."""
        gradients = sums.gradients[..., None] + sums.information @ self._family_effects[..., None]
        system = np.eye(len(PATTERNS)) + sums.information * self._family_variances
        solved = np.linalg.solve(system, np.concatenate([sums.information, gradients], axis=2))
        information, gradients = solved[..., :-1], solved[..., -1]
        right = (MEANS - self._pattern_means) / MEAN_SDS**2 + gradients.sum(axis=0)
        step = np.linalg.solve(np.diag(MEAN_SDS**-2) + information.sum(axis=0), right)
        self._pattern_means = self._pattern_means + step
        if self.is_bank:
            gradients = gradients - information @ step
            self._family_effects = gradients * self._family_variances
            squares, traces = (gradients**2).sum(axis=0), information.sum(axis=0).diagonal()
            self._family_variances = _learned_variances(self._family_variances, FAMILY_SDS**2, squares, traces)

    @cached_property
    def _coordinates(self) -> tuple[Ints, Ints]:
        """Those that have a normal prior, and each one's block."""
        block, coordinates = ranges(*self._blocks.table[:, :2].T)
        return coordinates, block

    def _precision_entries(self) -> Iterator[tuple[Ints, Floats]]:
        """For each size of block, the (blocks, n) coordinates and the (blocks, n, n) precisions."""
        firsts, sizes, offsets = self._blocks.table[:, :3].T
        for n in np.unique(sizes):
            entries = offsets[sizes == n, None, None] + np.arange(n * n).reshape(n, n)
            yield firsts[sizes == n, None] + np.arange(n), self.precisions[entries]

    def mean_sampler(self, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        """A Gibbs step for the patterns' means: from a point, it draws the `means` of the coefficients anew."""
        (at, block), (slopes, weighted) = self._coordinates, np.zeros((2, len(self.means), len(PATTERNS)))
        slopes[at] = self._blocks.patterns[at] * (1 - np.outer(self._shares[block, FLAT], 1 - KEPT_WHEN_FLAT))
        for coordinates, precisions in self._precision_entries():
            weighted[coordinates] = precisions @ slopes[coordinates]
        covariance = np.linalg.inv(np.diag(MEAN_SDS**-2) + slopes.T @ weighted)
        root, fixed = np.linalg.cholesky(covariance), self.means - slopes @ self._pattern_means

        def draw(point: Floats) -> Floats:
            expected = covariance @ (MEANS / MEAN_SDS**2 + (point[: len(slopes)] - fixed) @ weighted)
            return fixed + slopes @ (expected + root @ rng.standard_normal(len(PATTERNS)))

        return draw

    def precision_matrix(self) -> Floats:
        """(design.size, design.size) the precision of all coefficients, with 0 for those that have no normal prior."""
        matrix = np.zeros((len(self._column_of), len(self._column_of)))
        for coordinates, precisions in self._precision_entries():
            columns = self._column_of[coordinates]
            matrix[columns[:, :, None], columns[:, None, :]] = precisions
        return matrix

    def outlying_columns(self) -> set[int]:
        """The design's coefficients whose blocks are probably not ordinary."""
        at, block = self._coordinates
        return set(self._column_of[at[self._shares[block, ORDINARY] < 0.5]].tolist())

    def by_kind(self) -> dict[str, tuple[float, float]]:
        """The prior mean and standard deviation of a coefficient of each kind, picked from the test at random."""
        at, found = self._coordinates[0], {}
        for index, kind in enumerate(KINDS):
            if len(own := at[self._blocks.kinds[at] == index]):
                variance = self.means[own].var() + self._coefficient_variances[own].mean()
                found[kind] = float(self.means[own].mean()), float(variance**0.5)
        return found


def _learned_variances(variances: Floats, first: Floats, squares: Floats, traces: Floats) -> Floats:
    """One step of MacKay's fixed point: the effects' sum of squares, over the number that the data determine."""
    return (PRIOR_BLOCKS * first + variances**2 * squares) / (PRIOR_BLOCKS + variances * traces)
