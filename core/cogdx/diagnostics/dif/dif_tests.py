"""A score test of whether the groups share an item's parameters, and the size of their differences.

Scores and their information are conditional on a person's other answers. That expected information, unlike the outer
product of the scores, keeps the test's level where an answer is rare.
"""

from math import log
from typing import NamedTuple

import numpy as np

from cogdx.common.types import Bools, Floats
from cogdx.diagnostics.dif.dif_scores import ScoreSums, inverse_root, step_shifts
from cogdx.diagnostics.significance import ChiSquare, chi_square, least_squares
from cogdx.statistics.matrices import ratio
from cogdx.statistics.precision.coordinates import Coordinates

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
    """Items with equally many steps, cells and coordinates, which are tested together."""

    positions: list[int]
    shifts: Floats
    """(items, coordinates) the direction in which every step gets easier for every profile alike."""
    shares: Floats
    """(items, cells) each cell's share of all persons."""
    slopes: Floats
    """(items, cells, coordinates) the derivatives of the mean score, as a share of the top score."""


class _GroupEstimates(NamedTuple):
    """One scoring step from the shared parameters towards each group's own. The leading axes are items and groups."""

    tested: Bools
    moves: Floats
    """(..., coordinates) how far a group's estimates lie from the shared ones."""
    covariances: Floats
    """(..., coordinates, coordinates) of the errors that are the group's own."""
    common_errors: Floats
    """(..., coordinates, ability slopes) a root of the covariance that comes from the slopes, which groups share."""


def batches_of(coordinates: Coordinates) -> list[Batch]:
    observed, alike = coordinates.observed, dict[tuple[int, ...], list[Batch]]()
    for shape, positions, _ in observed.design.batches:
        tables, slopes, bases = (
            np.array([each[j] for j in positions]) for each in (observed.tables, coordinates.slopes, coordinates.bases)
        )
        shifts = step_shifts(shape, bases).sum(axis=-1)
        shares = [np.bincount(observed.cells[j], observed.scorer.weights[-1], tables.shape[1]) for j in positions]
        slopes = np.einsum("jcx,jcxt->jct", tables * np.arange(tables.shape[2]) / len(shape.steps), slopes)
        alike.setdefault((len(shape.steps), *slopes.shape[1:]), []).append(
            Batch(positions, shifts, np.array(shares), slopes)
        )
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
        tests, estimates = _test(
            *_given_ability(sums, batch.shifts.shape[1]), batch.shifts, np.isin(batch.positions, freed)
        )
        effects, differences = _sizes(batch, estimates, reference)
        for j, own, known, effect, rows in zip(
            batch.positions, tests, estimates.tested.tolist(), effects.tolist(), differences.tolist(), strict=True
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


def _given_ability(sums: ScoreSums, size: int) -> tuple[ScoreSums, Floats]:
    """Take out of the scores on the item's `size` coordinates what the persons' abilities explain.

    The ability slopes are estimated within groups, so that no difference between groups can pass for one. Also returns
    (items, groups, size, slopes) a root of the covariance that the slopes' sampling error adds to the scores.
    """
    own, slopes = slice(size), slice(size, None)
    information, cross = sums.information[..., own, own], sums.information[..., own, slopes]
    root = inverse_root(information, sums.events[..., own] >= MIN_EVENTS)
    explained = root.mT @ cross
    total = sums.information[..., slopes, slopes].sum(axis=1)
    within = total - (explained.mT @ explained).sum(axis=1)
    score = (sums.score[..., slopes, None] - explained.mT @ root.mT @ sums.score[..., own, None]).sum(axis=1)
    slope_root = inverse_root(
        within, (_diagonal(within) > 1e-6 * _diagonal(total)) & (sums.events[..., slopes].sum(axis=1) >= MIN_EVENTS)
    )
    # The shared parameters were fitted without the slopes, and so hold the part that all groups have in common.
    pooled = np.linalg.pinv(information.sum(axis=1), rtol=1e-10, hermitian=True) @ cross.sum(axis=1)
    effects = (cross - information @ pooled[:, None]) @ slope_root[:, None]
    adjusted = sums.score[..., own] - (effects @ (slope_root.mT @ score)[:, None])[..., 0]
    inflation = ratio(_diagonal(sums.variance)[..., slopes].sum(axis=(1, 2)), _diagonal(total).sum(axis=1), 1.0)
    rest = information, sums.variance[..., own, own], sums.events[..., own], sums.lost[..., own, own]
    return ScoreSums(adjusted, *rest), effects * np.sqrt(inflation)[:, None, None, None]


def _diagonal(matrices: Floats) -> Floats:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def _test(
    sums: ScoreSums, common: Floats, shifts: Floats, freed: Bools
) -> tuple[list[tuple[ChiSquare, ChiSquare]], _GroupEstimates]:
    """Regress the groups' standardized one-step estimates on shared parameters, and then on a shift for each group.

    The first two arguments come from `_given_ability`. A coordinate that a group cannot estimate is a row of zeros.
    Returns each item's uniform and nonuniform test, and the estimates.
    """
    items, groups, size, slopes = common.shape
    kept = sums.events >= MIN_EVENTS
    root = inverse_root(sums.information, kept)
    ranks = root.any(axis=-2).sum(axis=-1)
    # In coordinates in which the information is the identity, and the part that is lost is diagonal.
    lost, axes = np.linalg.eigh(root.mT @ sums.lost @ root)
    retained, root = (1 - lost).clip(MIN_RETAINED, 1), root @ axes
    # The weights were fitted beside a freed item's own parameters, so its score has lost nothing to them.
    to_moves = root.mT / np.where(freed[:, None, None], 1, retained)[..., None]
    moves, common = to_moves @ sums.score[..., None], to_moves @ common
    unused = np.eye(size) - root.mT @ sums.information @ root
    errors = np.linalg.cholesky(root.mT @ sums.variance @ root + unused) / np.sqrt(retained)[..., None]
    shared = root.mT @ sums.information * kept[:, :, None].any(axis=1, keepdims=True)
    own = shared @ shifts[:, None, :, None] * np.eye(groups)[:, None]
    rows = np.linalg.solve(errors, np.concatenate([moves, common, shared, own], axis=-1))
    rows = rows.reshape(items, groups * size, -1)
    # The slopes' errors are regressors too, each with one more row that holds it near 0.
    rows = np.concatenate([rows, np.tile(np.eye(slopes, rows.shape[2], 1), (items, 1, 1))], axis=1)
    null, null_rank = least_squares(rows[..., 1 : 1 + slopes + size], rows[..., 0])
    rest, rank = least_squares(rows[..., 1:], rows[..., 0])
    uniform = map(chi_square, (null - rest).tolist(), (rank - null_rank).tolist())
    nonuniform = map(chi_square, rest.tolist(), (ranks.sum(axis=1) + slopes - rank).tolist())
    estimates = _GroupEstimates(ranks > 0, (root @ moves)[..., 0], root @ errors @ (root @ errors).mT, root @ common)
    return list(zip(uniform, nonuniform, strict=True)), estimates


def _sizes(batch: Batch, estimates: _GroupEstimates, reference: int) -> tuple[Floats, Floats]:
    """The (items,) effects, and the (items, groups, 3) rows of `ItemTest.differences`.

    An effect is the largest unsigned difference between two groups that clearly differ, or else that of the clearest
    pair: a small group's is mostly chance.
    """

    def differences_from(group: int, slopes: Floats) -> tuple[Floats, Floats]:
        """(items, groups, n) the differences in the figures that have these (items, n, coordinates) slopes; errors."""
        means, slopes = estimates.moves @ slopes.mT, slopes[:, None]
        variances, common = (slopes @ estimates.covariances * slopes).sum(axis=-1), slopes @ estimates.common_errors
        variances = variances + variances[:, [group]] + ((common - common[:, [group]]) ** 2).sum(axis=-1)
        return means - means[:, [group]], np.sqrt(variances.clip(0))

    shares, tested = batch.shares[..., None], estimates.tested
    by_group = (differences_from(group, batch.slopes) for group in range(tested.shape[1]))
    gaps, errors = np.concatenate([np.abs(each) @ shares for each in by_group], axis=-1)
    gaps *= tested[:, None] & tested[..., None]
    clarity = ratio(gaps, errors)
    effects = (gaps * (clarity >= clarity.max(axis=(1, 2), keepdims=True).clip(max=CLEAR_RATIO))).max(axis=(1, 2))

    signed = differences_from(reference, batch.slopes)[0].clip(-1, 1)
    columns = signed @ shares, differences_from(reference, shares.mT @ batch.slopes)[1], np.abs(signed) @ shares
    return effects.clip(max=1), np.concatenate(columns, axis=-1)
