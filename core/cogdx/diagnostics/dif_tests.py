"""A score test of whether the groups share an item's parameters, and the size of their differences.

Scores and their information are conditional on a person's other answers. That expected information, unlike the outer
product of the scores, keeps the test's level where an answer is rare.
"""

from math import log
from typing import NamedTuple

import numpy as np

from cogdx.common.types import Bools, Floats
from cogdx.diagnostics.dif_scores import ScoreSums, inverse_root
from cogdx.diagnostics.significance import ChiSquare, chi_square, least_squares
from cogdx.statistics.algebra import ratio
from cogdx.statistics.coordinates import Coordinates

MIN_EVENTS = 0.5
"""A group is tested on a coordinate only if its score rests on this many of the rarer answers."""
MIN_RETAINED = 0.4
"""The least share of its information that an item retains, once the group's profile weights have taken theirs."""
CLEAR_RATIO = 2.5
"""Two groups clearly differ if their unsigned difference is this many times its profiles' mean standard error."""


class ItemTest(NamedTuple):
    """What the test finds for one item. `ItemDif` describes the fields that it shares with this."""

    uniform: ChiSquare
    nonuniform: ChiSquare
    p: float | None
    tested: list[bool]
    """For each group, whether it gave enough answers."""
    effect: float
    differences: dict[int, list[float]]
    """By group, the signed difference from the reference, its standard error, and the unsigned difference."""


class Batch(NamedTuple):
    """Items with equally many cells and coordinates, which are tested together."""

    positions: list[int]
    shifts: Floats
    """(items, coordinates) the direction in which every step gets easier for every profile alike."""
    shares: Floats
    """(items, cells) each cell's share of all persons."""
    slopes: Floats
    """(items, cells, coordinates) the derivatives of the mean score, as a share of the top score."""


def batches_of(coordinates: Coordinates) -> list[Batch]:
    observed, alike = coordinates.observed, dict[tuple[int, ...], list[Batch]]()
    for shape, positions, _ in observed.design.batches:
        tables, slopes, bases = (
            np.array([each[j] for j in positions]) for each in (observed.tables, coordinates.slopes, coordinates.bases)
        )
        shifts = np.linalg.lstsq(shape.expansion, shape.readout.sum(axis=1))[0] @ bases
        shares = [np.bincount(observed.cells[j], observed.scorer.weights[-1], tables.shape[1]) for j in positions]
        slopes = np.einsum("jcx,jcxt->jct", tables * np.arange(tables.shape[2]) / len(shape.steps), slopes)
        alike.setdefault(slopes.shape[1:], []).append(Batch(positions, shifts, np.array(shares), slopes))
    return [
        Batch([j for each in own for j in each.positions], *map(np.concatenate, list(zip(*own, strict=True))[1:]))
        for own in alike.values()
    ]


def score_tests(
    batches: list[Batch], by_group: list[list[ScoreSums]], freed: list[int], reference: int
) -> list[ItemTest]:
    """Test each item, from each group's sums. The `freed` items had each group's own parameters in the posteriors."""
    found = dict[int, ItemTest]()
    for batch in batches:
        fields = range(len(ScoreSums._fields))
        sums = ScoreSums(*(np.array([[own[j][n] for own in by_group] for j in batch.positions]) for n in fields))
        tests, tested, moves, covariances = _test(sums, batch.shifts, np.isin(batch.positions, freed))
        effects, differences = _sizes(batch, tested, moves, covariances, reference)
        for j, own, known, effect, rows in zip(
            batch.positions, tests, tested.tolist(), effects.tolist(), differences.tolist(), strict=True
        ):
            p = _fisher_combination(*own)
            others = [g for g in range(len(known)) if g != reference and known[g] and known[reference]]
            found[j] = ItemTest(*own, p, known, effect, {g: rows[g] for g in others if p is not None})
    return [found[j] for j in range(len(found))]


def _fisher_combination(uniform: ChiSquare, nonuniform: ChiSquare) -> float | None:
    """The p-value of the two independent tests. Their plain sum would drown the commoner, uniform kind of DIF in the
    other's degrees of freedom."""
    known = [max(p, 1e-300) for p in (uniform.p, nonuniform.p) if p is not None]
    return chi_square(-2 * sum(map(log, known)), 2 * len(known)).p


def _test(
    sums: ScoreSums, shifts: Floats, freed: Bools
) -> tuple[list[tuple[ChiSquare, ChiSquare]], Bools, Floats, Floats]:
    """Regress the groups' standardized one-step estimates on shared parameters, and then on a shift for each group.

    The sums are (items, groups, ...). A coordinate that a group cannot estimate is a row of zeros. Returns each item's
    uniform and nonuniform test and, by item and group: whether it was tested, how far its own estimates lie from the
    shared ones, and their covariance.
    """
    items, groups, size = sums.score.shape
    kept = sums.events >= MIN_EVENTS
    root = inverse_root(sums.information, kept)
    ranks = root.any(axis=-2).sum(axis=-1)
    # In coordinates in which the information is the identity, and the part that is lost is diagonal.
    lost, axes = np.linalg.eigh(root.mT @ sums.lost @ root)
    retained, root = (1 - lost).clip(MIN_RETAINED, 1), root @ axes
    # The weights were fitted beside a freed item's own parameters, so its score has lost nothing to them.
    moves = root.mT @ sums.score[..., None] / np.where(freed[:, None, None], 1, retained)[..., None]
    inflation = ratio((root * (sums.squared_weights @ root)).sum(axis=(-2, -1)), ranks.astype(float), 1.0)
    errors = np.sqrt(inflation[..., None] / retained)[..., None]
    shared = root.mT @ sums.information * kept[:, :, None].any(axis=1, keepdims=True) / errors
    own = shared @ shifts[:, None, :, None] * np.eye(groups)[:, None]
    designs = np.concatenate([shared, own], axis=-1).reshape(items, groups * size, -1)
    targets = (moves / errors).reshape(items, -1)
    (whole, fewer), (rest, more) = least_squares(designs[..., :size], targets), least_squares(designs, targets)
    columns = whole - rest, more - fewer, rest, ranks.sum(axis=1) - more
    rows = zip(*(column.tolist() for column in columns), strict=True)
    tests = [(chi_square(*row[:2]), chi_square(*row[2:])) for row in rows]
    return tests, ranks > 0, (root @ moves)[..., 0], root @ (errors**2 * root.mT)


def _sizes(batch: Batch, tested: Bools, moves: Floats, covariances: Floats, reference: int) -> tuple[Floats, Floats]:
    """The (items,) effects, and the (items, groups, 3) rows of `ItemTest.differences`.

    An effect is the largest unsigned difference between two groups that clearly differ, or else that of the clearest
    pair: a small group's is mostly chance.
    """
    shares, slopes = batch.shares[..., None], batch.slopes[:, None]
    means, variances = moves @ batch.slopes.mT, (slopes @ covariances * slopes).sum(axis=-1).clip(0)
    groups = range(tested.shape[1])
    gaps = np.concatenate([np.abs(means - means[:, [g]]) @ shares for g in groups], axis=-1)
    errors = np.concatenate([np.sqrt(variances + variances[:, [g]]) @ shares for g in groups], axis=-1)
    gaps *= tested[:, None] & tested[..., None]
    clarity = ratio(gaps, errors)
    effects = (gaps * (clarity >= clarity.max(axis=(1, 2), keepdims=True).clip(max=CLEAR_RATIO))).max(axis=(1, 2))

    overall, signed = shares.mT @ batch.slopes, (means - means[:, [reference]]).clip(-1, 1)
    spreads = overall[:, None] @ (covariances + covariances[:, [reference]]) @ overall[..., None, :].mT
    columns = signed @ shares, np.sqrt(spreads[..., 0].clip(0)), np.abs(signed) @ shares
    return effects.clip(max=1), np.concatenate(columns, axis=-1)
