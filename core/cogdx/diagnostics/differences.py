"""A score test for each item, of whether the groups share its parameters, and the size of their differences.

Scores and their information are conditional on a person's other answers. That expected information, unlike the outer
product of the scores, keeps the test's level where a score is rare.
"""

from math import log
from typing import NamedTuple

import numpy as np

from cogdx.common.types import Bools, Floats
from cogdx.diagnostics.conditional import Sums, inverse_root
from cogdx.diagnostics.testing import Test, least_squares
from cogdx.statistics.algebra import ratio
from cogdx.statistics.coordinates import Coordinates

LEAST_EVENTS = 0.5
"""A group is tested on a coordinate only where its score rests on this many of the rarer answers."""
LEAST_LEFT = 0.4
"""The share of its information that an item keeps at least, once the group's profile weights have taken theirs."""
CLEAR = 2.5
"""Two groups clearly differ if their unsigned difference is this many times its profiles' mean standard error."""


class Difference(NamedTuple):
    """`GroupDifference` describes each."""

    signed: float
    signed_se: float
    unsigned: float


class Finding(NamedTuple):
    uniform: Test
    nonuniform: Test
    p: float | None
    tested: list[bool]
    """For each group, whether it has enough answers."""
    effect: float
    differences: dict[int, Difference]
    """Of each other group that was tested, from the reference."""


class Batch(NamedTuple):
    """Items with equally many cells and coordinates, which are tested together."""

    positions: list[int]
    shifts: Floats
    """(items, coordinates) the direction in which every step gets easier for every profile alike."""
    shares: Floats
    """(items, cells) of all persons."""
    slopes: Floats
    """(items, cells, coordinates) of the mean score over the top score."""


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


def findings(batches: list[Batch], by_batch: list[Sums], freed: list[int], reference: int) -> list[Finding]:
    """For each item. The `freed` ones had each group's own parameters in the posteriors."""
    found = dict[int, Finding]()
    for batch, sums in zip(batches, by_batch, strict=True):
        is_freed = np.array([j in freed for j in batch.positions])
        tests, tested, moves, covariances = _test(sums, batch.shifts, is_freed)
        effects, differences = _sizes(batch, tested, moves, covariances, reference)
        for j, own, known, effect, rows in zip(
            batch.positions, tests, tested.tolist(), effects.tolist(), differences.tolist(), strict=True
        ):
            p = _joined(*own)
            others = [g for g in range(len(known)) if g != reference and known[g] and known[reference]]
            found[j] = Finding(*own, p, known, effect, {g: Difference(*rows[g]) for g in others if p is not None})
    return [found[j] for j in range(len(found))]


def _joined(uniform: Test, nonuniform: Test) -> float | None:
    """The two tests are independent. Fisher's method joins them, so that the commoner uniform kind is not drowned in
    the other's degrees of freedom."""
    known = [max(p, 1e-300) for p in (uniform.p, nonuniform.p) if p is not None]
    return Test(-2 * sum(map(log, known)), 2 * len(known)).p


def _test(sums: Sums, shifts: Floats, freed: Bools) -> tuple[list[tuple[Test, Test]], Bools, Floats, Floats]:
    """Each group's own estimates, standardized, are regressed on shared parameters, and then on a shift for each.

    The sums are (items, groups, ...). A coordinate that a group cannot estimate is a row of zeros. Returns each item's
    uniform and nonuniform test and, by item and group: whether it was tested, how far its own estimates lie from the
    shared ones, and their covariance.
    """
    items, groups, size = sums.score.shape
    kept = sums.events >= LEAST_EVENTS
    root = inverse_root(sums.information, kept)
    ranks = root.any(axis=-2).sum(axis=-1)
    # In coordinates in which the information is the identity, and the part that is lost is diagonal.
    lost, axes = np.linalg.eigh(root.mT @ sums.lost @ root)
    left, root = (1 - lost).clip(LEAST_LEFT, 1), root @ axes
    # The weights were fitted beside a freed item's own parameters, so its score has lost nothing to them.
    moves = root.mT @ sums.score[..., None] / np.where(freed[:, None, None], 1, left)[..., None]
    inflation = ratio((root * (sums.squares @ root)).sum(axis=(-2, -1)), ranks.astype(float), 1.0)
    errors = np.sqrt(inflation[..., None] / left)[..., None]
    shared = root.mT @ sums.information * kept[:, :, None].any(axis=1, keepdims=True) / errors
    own = shared @ shifts[:, None, :, None] * np.eye(groups)[:, None]
    designs = np.concatenate([shared, own], axis=-1).reshape(items, groups * size, -1)
    targets = (moves / errors).reshape(items, -1)
    (whole, fewer), (rest, more) = least_squares(designs[..., :size], targets), least_squares(designs, targets)
    columns = whole - rest, more - fewer, rest, ranks.sum(axis=1) - more
    rows = zip(*(column.tolist() for column in columns), strict=True)
    tests = [(Test(*row[:2]), Test(*row[2:])) for row in rows]
    return tests, ranks > 0, (root @ moves)[..., 0], root @ (errors**2 * root.mT)


def _sizes(batch: Batch, tested: Bools, moves: Floats, covariances: Floats, reference: int) -> tuple[Floats, Floats]:
    """The (items,) effects, and the (items, groups, 3) fields of `Difference`.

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
    effects = (gaps * (clarity >= clarity.max(axis=(1, 2), keepdims=True).clip(max=CLEAR))).max(axis=(1, 2))

    overall, signed = shares.mT @ batch.slopes, (means - means[:, [reference]]).clip(-1, 1)
    spreads = overall[:, None] @ (covariances + covariances[:, [reference]]) @ overall[..., None, :].mT
    columns = signed @ shares, np.sqrt(spreads[..., 0].clip(0)), np.abs(signed) @ shares
    return effects.clip(max=1), np.concatenate(columns, axis=-1)
