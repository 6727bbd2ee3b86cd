"""Growth: each attribute's mastery by occasion, and its chances of being gained and lost.

A figure is held as a vector whose first entry is its value, and whose others, if errors are wanted, are its gradient.
Sums and differences of such vectors are right as they stand, and `_ratio` does the rest of the delta method.
"""

from typing import NamedTuple

import numpy as np

from cogdx.common.types import Bools, Floats, Ints, Json
from cogdx.model.calibration import Calibration
from cogdx.model.transitions import MOST_OCCASIONS
from cogdx.statistics.growth.occasion_links import OccasionLinks
from cogdx.statistics.growth.path_information import PathCoordinates
from cogdx.statistics.growth.path_shares import master_shares
from cogdx.statistics.growth_result import AttributeGrowth, GroupGrowth, GrowthReport, GrowthTest, Intervals
from cogdx.statistics.matrices import plain, share_errors
from cogdx.statistics.precision.information import Covariance
from cogdx.statistics.survey_design import Sampling
from cogdx.statistics.wald import t_tests, wald_test

NOBODY = 1e-6
"""A smaller share of the population is none, so that no chance can be conditional on it."""


class _Figures(NamedTuple):
    """Each is (attributes, figures, vector), with a value of NaN where it is not given."""

    mastery: Floats
    gain: Floats
    loss: Floats
    change: Floats
    gain_first_to_last: Floats
    loss_first_to_last: Floats


def growth_of(calibration: Calibration) -> tuple[AttributeGrowth, ...]:
    """The growth that a calibration implies, with no errors. It is empty if there are no transitions."""
    own = calibration.transitions
    if not own:
        return ()
    shape = len(calibration.weights), len(own.levels), min(max(len(own.occasions), 2), MOST_OCCASIONS)
    return growth_report(calibration, OccasionLinks(np.ones(shape, bool), np.ones(shape, bool)[..., 1:], [])).attributes


def growth_report(
    calibration: Calibration,
    links: OccasionLinks,
    covariance: Covariance | None = None,
    is_arbitrary: Bools | None = None,
    sampling: Sampling | None = None,
) -> GrowthReport:
    """The figures that `links` allow. With a covariance they have errors, and the groups are tested.

    A rate that `is_arbitrary` hangs on how weight is split among profiles that answer alike, and has no error.
    """
    coordinates = covariance.coordinates if covariance else None
    assert calibration.transitions
    assert coordinates is None or isinstance(coordinates, PathCoordinates)
    has_rate, has_step, _ = links
    shares = master_shares(calibration, has_rate.shape[2], coordinates)
    if is_arbitrary is not None:
        shares[:, is_arbitrary, :, 1:] = 0
    by_group = [_figures(*own) for own in zip(shares, has_rate, has_step, strict=True)]

    # The whole is over the groups that have every figure, so that its occasions are about the same persons.
    is_whole = np.asarray((has_rate == has_rate.any(axis=0)).all(axis=2))
    sizes = np.array(calibration.group_shares)[:, None] * is_whole
    mixed = np.einsum("gk,gkpv->kpv", sizes / sizes.sum(axis=0).clip(1e-300), shares)
    known = (np.any(each & is_whole[..., None], axis=0) for each in (has_rate, has_step))
    df = sampling.df if sampling else np.inf
    group_df = sampling.group_df(np.eye(len(shares))) if sampling else np.full(len(shares), df)
    whole = _fields(_figures(mixed, *known), covariance, df)

    names = calibration.group_names
    groups = [_fields(figures, covariance, own) for figures, own, _ in zip(by_group, group_df, names, strict=False)]
    contrasts = _contrasts(by_group, calibration.transitions.is_open_ended) if covariance and names[1:] else []
    attributes = tuple(
        AttributeGrowth(
            attribute=attribute,
            **whole[k],
            groups=tuple(GroupGrowth(group=name, **own[k]) for name, own in zip(names, groups, strict=True)),
            group_test=_wald(contrasts[k], covariance, df) if covariance and contrasts else None,
        )
        for k, attribute in enumerate(calibration.design.attributes)
    )
    return GrowthReport(attributes, _wald(np.vstack(contrasts), covariance, df) if covariance and contrasts else None)


def _figures(shares: Floats, has_rate: Bools, has_step: Bools) -> _Figures:
    """From one population's `master_shares`."""
    mastery, at_both, at_ends = np.split(shares, [has_rate.shape[1], -1], axis=1)
    everybody, first, last = np.eye(1, shares.shape[2]), mastery[:, :1], mastery[:, -1:]
    has_ends, has_path = has_rate[:, :1] & has_rate[:, -1:], has_step.all(axis=1, keepdims=True)
    given = (
        (mastery, has_rate),
        (_ratio(mastery[:, 1:] - at_both, everybody - mastery[:, :-1]), has_step),
        (_ratio(mastery[:, :-1] - at_both, mastery[:, :-1]), has_step),
        (last - first, has_ends),
        (_ratio(last - at_ends, everybody - first), has_path),
        (_ratio(first - at_ends, first), has_path),
    )
    return _Figures(*(np.where(np.expand_dims(is_known, -1), figure, np.nan) for figure, is_known in given))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    divisor = np.where(bottom[..., :1] > NOBODY, bottom[..., :1], np.nan)
    value = (top[..., :1] / divisor).clip(0, 1)
    return np.concatenate([value, (top[..., 1:] - value * bottom[..., 1:]) / divisor], axis=-1)


def _columns(covariance: Covariance) -> Ints:
    """The coordinates that the gradients are by."""
    return np.arange(covariance.coordinates.observed.design.size, covariance.coordinates.size)


def _errors(figures: Floats, covariance: Covariance) -> Floats:
    """NaN for a figure that is not given, or that the data do not determine."""
    gradients = np.nan_to_num(figures[..., 1:]).reshape(-1, figures.shape[-1] - 1)
    return share_errors(covariance.errors(_columns(covariance), gradients).reshape(figures.shape[:-1]))


def _fields(figures: _Figures, covariance: Covariance | None, df: float) -> list[Json]:
    """For each attribute, the fields of a `Growth`."""
    columns = {name: own[..., 0].clip(-1, 1) for name, own in figures._asdict().items()}
    if covariance:
        columns |= {f"{name}_se": _errors(own, covariance) for name, own in figures._asdict().items()}
        columns["change_p"] = t_tests(columns["change"], columns["change_se"], df)[0]
    found: list[Json] = []
    for k in range(len(figures.mastery)):
        own: Json = {name: plain(values[k]) for name, values in columns.items()}
        found.append(
            {name: each if name.removesuffix("_se") in _Figures._fields[:3] else each[0] for name, each in own.items()}
        )
        for name in ("gain", "loss") if covariance else ():
            found[k][f"{name}_interval"] = _intervals(columns[name][k], columns[f"{name}_se"][k], df)
    return found


def _intervals(rates: Floats, errors: Floats, df: float) -> Intervals:
    """Each end is the further of a normal interval's on the arcsine scale, and on the rate's own.

    The first leans away from 0 and 1, as the likelihood does. The second can reach them, which the prior would prevent.
    """
    plain_margins = t_tests(rates, errors, df)[1]
    angles, margins = np.arcsin(np.sqrt(rates)), plain_margins / np.sqrt(4 * rates * (1 - rates)).clip(1e-12)
    reaches = np.abs(np.sin(np.clip([angles - margins, angles + margins], 0, np.pi / 2)) ** 2 - rates)
    # Very near 0 or 1 the arcsine scale would stretch an end without limit.
    below, above = reaches.clip(plain_margins, 2 * plain_margins)
    ends = np.clip([rates - below, rates + above], 0, 1).T.tolist()
    return tuple(None if np.isnan(low) else (low, high) for low, high in ends)


def _contrasts(by_group: list[_Figures], is_pooled: bool) -> list[Floats]:
    """For each attribute, the differences in each gain and loss between the groups that have it."""
    rates = np.array([[own.gain, own.loss] for own in by_group]).transpose(2, 1, 3, 0, 4)
    found = []
    for by_kind in rates:
        contrasts = [np.zeros((0, rates.shape[-1]))]
        for by_step in by_kind:
            steps = [np.diff(groups[~np.isnan(groups[:, 0])], axis=0) for groups in by_step]
            # Pooled rates are the same at every step, so one step stands for all.
            contrasts += [max(steps, key=len)] if is_pooled else steps
        found.append(np.vstack(contrasts))
    return found


def _wald(contrasts: Floats, covariance: Covariance, df: float) -> GrowthTest | None:
    """A contrast that the data do not determine is left out."""
    contrasts, columns = contrasts[~np.isnan(_errors(contrasts, covariance))], _columns(covariance)
    slopes = contrasts[:, 1:]
    found = wald_test(contrasts[:, 0], slopes @ covariance.matrix[np.ix_(columns, columns)] @ slopes.T, df)
    return GrowthTest(found.statistic, found.df, found.p) if found else None
