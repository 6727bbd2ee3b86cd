"""Pairs of items: the sample's sums, and its correlations against those that the model implies."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from cogdx.common.records import already_frozen
from cogdx.common.types import Floats, Ints
from cogdx.statistics.fit_result import ItemPair
from cogdx.statistics.matrices import ratio
from cogdx.statistics.observed import Observed

MOST_LISTED = 20_000


@dataclass(frozen=True)
class PairSums:
    """Each is (items, items), and sums over the persons who answered both. A diagonal is about one item."""

    persons: Floats
    group_weights: dict[int, Floats]
    weights: Floats
    squared_weights: Floats
    scores: Floats
    """The row's item's, weighted, as are the next two."""
    squares: Floats
    products: Floats
    design_effect: float = 1.0

    @property
    def effective(self) -> Floats:
        """The number of unweighted persons who would give the same precision (Kish), if sampled one by one."""
        return ratio(self.weights**2, self.squared_weights * self.design_effect)


def pair_sums(observed: Observed, design_effect: float = 1.0) -> PairSums:
    items = len(observed.design.items)
    persons, squared_weights, scores, squares, products = np.zeros((5, items, items))
    group_weights: dict[int, Floats] = {}
    # Without weights a block's sums are whole numbers under 2^24, which single precision holds exactly.
    kind: type[np.floating] = np.float64 if observed.weighted else np.float32
    for block in observed.blocks():
        seen, weights = block.seen.astype(kind), block.weights[:, None]
        values, both = observed.marks(block).clip(0).astype(kind), seen.T @ seen
        weighted, weighted_values = (seen * weights, values * weights) if observed.weighted else (seen, values)
        total = group_weights.setdefault(block.group, np.zeros((items, items)))
        total += seen.T @ weighted if observed.weighted else both
        persons += both
        squared_weights += weighted.T @ weighted if observed.weighted else both
        sums = weighted_values.T @ seen
        scores += sums
        squares += (weighted_values * values).T @ seen if block.scores.max() > 1 else sums
        products += weighted_values.T @ values
    weights = np.sum(list(group_weights.values()), axis=0)
    return PairSums(persons, group_weights, weights, squared_weights, scores, squares, products, design_effect)


@dataclass(frozen=True)
class Residuals:
    """One entry for each pair that has a correlation: more than 3 persons, among whom both items vary."""

    first: Ints
    second: Ints
    persons: Floats
    effective: Floats
    observed: Floats
    implied: Floats
    z: Floats
    p: Floats
    design_effect: float

    @property
    def srmsr(self) -> float | None:
        return float(np.sqrt(np.mean((self.observed - self.implied) ** 2))) if len(self.z) else None

    @property
    def chance_srmsr(self) -> float | None:
        """About what sampling alone gives: a correlation from n persons has a variance of about 1 / n."""
        return float(np.sqrt(np.mean(1 / self.effective))) if len(self.z) else None

    def by_item(self, names: list[str]) -> list[tuple[float, float, str] | None]:
        """Each item's largest absolute residual, its Bonferroni p-value and the other item; None if it has no pair."""
        sizes = np.full((len(names), len(names)), -1.0)
        sizes[self.first, self.second] = sizes[self.second, self.first] = np.abs(self.z)
        largest, pairs = sizes.max(axis=1), (sizes >= 0).sum(axis=1)
        rows = zip(largest, np.minimum(2 * ndtr(-largest) * pairs, 1), sizes.argmax(axis=1), strict=True)
        return [(z, p, names[other]) if z >= 0 else None for z, p, other in rows]

    def largest(self, names: list[str]) -> tuple[ItemPair, ...]:
        """The pairs with the MOST_LISTED largest residuals, in the items' order."""
        listed = np.sort(np.argsort(-np.abs(self.z), kind="stable")[:MOST_LISTED])
        pairs = zip(*np.array(names, object)[np.array([self.first, self.second])[:, listed]].tolist(), strict=True)
        figures = self.persons.astype(int), self.observed, self.implied, self.z, self.p
        with already_frozen():
            return tuple(map(ItemPair, pairs, *(each[listed].tolist() for each in figures)))


def residuals(observed: Observed, sums: PairSums) -> Residuals:
    """Chen, de la Torre & Zhang (2013). A pair's model has the groups in the shares in which they answered it."""
    means, variances = observed.item_moments
    scores, squares, products = np.zeros((3, *sums.weights.shape))
    for group, answered in sums.group_weights.items():
        weights = observed.scorer.weights[group]
        scores += answered * (means @ weights)[:, None]
        squares += answered * ((variances + means**2) @ weights)[:, None]
        products += answered * (means * weights @ means.T)
    seen = _correlations(sums.weights, sums.scores, sums.squares, sums.products)
    implied = _correlations(sums.weights, scores, squares, products)
    effective = sums.effective
    pair = np.nonzero(np.triu(np.isfinite(seen + implied) & (effective > 3 + 1e-9), 1))
    seen, implied, effective = seen[pair], implied[pair], effective[pair]
    # A correlation of 1 would be infinitely far from any other, however few persons showed it.
    transformed = np.arctanh(np.clip([seen, implied], 1 / effective - 1, 1 - 1 / effective))
    z = (transformed[0] - transformed[1]) * np.sqrt(effective - 3)
    return Residuals(
        pair[0], pair[1], sums.persons[pair], effective, seen, implied, z, 2 * ndtr(-np.abs(z)), sums.design_effect
    )


def excess_srmsr(observed: Observed) -> float:
    """The root mean square gap between the items' observed and implied correlations, beyond sampling error."""
    found = residuals(observed, pair_sums(observed))
    return max((found.srmsr or 0) ** 2 - (found.chance_srmsr or 0) ** 2, 0) ** 0.5


def _correlations(weights: Floats, scores: Floats, squares: Floats, products: Floats) -> Floats:
    spreads = weights * squares - scores**2
    spreads[spreads < 1e-12 * weights * squares] = 0
    return ratio(weights * products - scores * scores.T, np.sqrt(spreads * spreads.T), np.nan).clip(-1, 1)
