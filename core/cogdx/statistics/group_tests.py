"""Tests of whether groups differ in their mastery rates."""

from itertools import combinations
from typing import Annotated, NamedTuple

import numpy as np

from cogdx.common.records import Record, doc
from cogdx.common.types import Floats
from cogdx.model.calibration import Calibration
from cogdx.statistics.matrices import plain
from cogdx.statistics.survey_design import Sampling
from cogdx.statistics.wald import LEAST_DF, WaldTest, holm, t_tests, wald_test

ALL_PAIRS = 12
"""More groups than this are each compared with the largest alone."""
LEAST_PERSONS = 10
"""A smaller group's rate is far from normal, and mostly the prior's, so it is not tested."""
UNTESTED = f"Some groups are not tested against the others: that takes {LEAST_PERSONS} persons, and enough clusters."


class MasteryDifference(Record):
    """One group's mastery rate less another's."""

    group: Annotated[str, doc("The first group.")]
    other: Annotated[str, doc("The group whose rate is subtracted.")]
    difference: Annotated[float, doc("The difference of their rates.")]
    se: Annotated[float, doc("Its standard error, which allows for the items that both rates rest on.")]
    df: Annotated[float | None, doc("The degrees of freedom of the error. Null if persons were sampled one by one.")]
    interval: Annotated[tuple[float, float], doc("Its 95% confidence interval.")]
    p: Annotated[float, doc("The two-sided p-value of this pair alone.")]
    adjusted_p: Annotated[float, doc("The p-value by Holm's method, over the attribute's pairs.")]


class GroupComparison(Record):
    """Whether the groups differ in their mastery of one attribute."""

    attribute: Annotated[str, doc("The attribute's name.")]
    test: Annotated[WaldTest | None, doc("The test that all have one rate. Null if clusters are too few for it.")]
    differences: Annotated[
        tuple[MasteryDifference, ...], doc("Each pair of groups, or with over 12 groups each against the largest.")
    ]


class GroupTests(NamedTuple):
    """A fit's `group_comparisons` and its `group_test`."""

    by_attribute: tuple[GroupComparison, ...] = ()
    overall: WaldTest | None = None


def group_tests(calibration: Calibration, rates: Floats, covariance: Floats, sampling: Sampling) -> GroupTests:
    """From the (groups, attributes) rates, with NaN for one that has no error, and their flat covariance."""
    names, attributes, shares = calibration.group_names, calibration.design.attributes, calibration.group_shares
    sizes = np.bincount(sampling.observed.groups[sampling.observed.rows], minlength=len(names))
    is_tested = ~np.isnan(rates) & (sizes >= LEAST_PERSONS)[:, None]
    pairs_of = [_pairs(np.flatnonzero(own).tolist(), shares) for own in is_tested.T]
    if not (distinct := sorted({pair for pairs in pairs_of for pair in pairs})):
        return GroupTests()
    first, second = np.transpose(distinct)
    df_of = dict(zip(distinct, sampling.group_df(np.eye(len(names))[first] - np.eye(len(names))[second]), strict=True))
    flat, covariance = np.nan_to_num(rates).ravel(), np.nan_to_num(covariance)

    def test(contrasts: Floats, df: float) -> WaldTest | None:
        return wald_test(contrasts @ flat, contrasts @ covariance @ contrasts.T, df)

    found, bases, least_df = [], [], np.inf
    for k, pairs in enumerate(pairs_of):
        if not (pairs := [pair for pair in pairs if df_of[pair] >= LEAST_DF]):
            continue
        cells, df = np.eye(rates.size)[k :: len(attributes)], np.array([df_of[pair] for pair in pairs])
        contrasts = np.array([cells[a] - cells[b] for a, b in pairs])
        gaps, errors = contrasts @ flat, np.sqrt((contrasts @ covariance * contrasts).sum(axis=1))
        p, margins = t_tests(gaps, errors, df)
        intervals = np.clip([gaps - margins, gaps + margins], -1, 1).T
        columns = zip(pairs, gaps, errors, plain(df), intervals, p, holm(p.tolist()), strict=True)
        differences = tuple(MasteryDifference(names[a], names[b], *figures) for (a, b), *figures in columns)
        bases.append(np.diff(cells[np.unique(pairs)], axis=0))
        # Each pair's degrees of freedom count its two groups' clusters, and a joint test has those of all.
        joint_df = min(float(df.mean()) * max(len(bases[-1]) / 2, 1), max(sampling.df, float(df.mean())))
        least_df = min(least_df, joint_df)
        found.append(GroupComparison(attributes[k], test(bases[-1], joint_df), differences))
    return GroupTests(tuple(found), test(np.vstack(bases), least_df) if bases else None)


def _pairs(groups: list[int], shares: tuple[float, ...]) -> list[tuple[int, int]]:
    if len(groups) <= ALL_PAIRS:
        return [(later, earlier) for earlier, later in combinations(groups, 2)]
    largest = max(groups, key=shares.__getitem__)
    return [(group, largest) for group in groups if group != largest]
