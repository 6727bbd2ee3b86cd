"""The parts of a result that describe growth over occasions."""

from typing import Annotated, NamedTuple

from cogdx.common.records import Record, doc

Rates = tuple[float | None, ...]
Intervals = tuple[tuple[float, float] | None, ...]


class OccasionReport(Record):
    """One occasion of a fit."""

    name: Annotated[str, doc("Its value in the column `read.occasion`.")]
    persons: Annotated[int, doc("How many persons answered something at it.")]


class GrowthTest(Record):
    """Wald's test that all groups have the same chances of gain and of loss, at every step."""

    statistic: Annotated[float, doc("The chi-square statistic.")]
    df: Annotated[int, doc("Its degrees of freedom.")]
    p: Annotated[float, doc("Its p-value. That of one attribute is not corrected for the number of attributes.")]


class Growth(Record, kw_only=True):
    """How the mastery of an attribute changes. A figure is null if the answers cannot show it: see the warnings."""

    mastery: Annotated[Rates, doc("By occasion, the share of masters.")]
    gain: Annotated[Rates, doc("By step, the chance that a non-master at one occasion is a master at the next.")]
    loss: Annotated[Rates, doc("By step, the chance that a master at one occasion is a non-master at the next.")]
    change: Annotated[float | None, doc("The share of masters at the last occasion, less that at the first.")]
    gain_first_to_last: Annotated[float | None, doc("The chance that a first non-master is a master at the last.")]
    loss_first_to_last: Annotated[float | None, doc("The chance that a first master is a non-master at the last.")]
    mastery_se: Annotated[Rates | None, doc("The standard errors of `mastery`.")] = None
    gain_se: Annotated[Rates | None, doc("The standard errors of `gain`.")] = None
    loss_se: Annotated[Rates | None, doc("The standard errors of `loss`.")] = None
    change_se: Annotated[float | None, doc("The standard error of `change`.")] = None
    gain_first_to_last_se: Annotated[float | None, doc("The standard error of `gain_first_to_last`.")] = None
    loss_first_to_last_se: Annotated[float | None, doc("The standard error of `loss_first_to_last`.")] = None
    gain_interval: Annotated[Intervals | None, doc("The 95% confidence intervals of `gain`.")] = None
    loss_interval: Annotated[Intervals | None, doc("The 95% confidence intervals of `loss`.")] = None
    change_p: Annotated[
        float | None, doc("The two-sided p-value of no change, not corrected for the number of attributes.")
    ] = None


class GroupGrowth(Growth, kw_only=True):
    """One group's growth on an attribute."""

    group: Annotated[str, doc("The group's value in the column `read.group`.")]


class AttributeGrowth(Growth, kw_only=True):
    """The growth on an attribute, over all groups that have every figure."""

    attribute: Annotated[str, doc("The attribute's name in the Q-matrix.")]
    groups: Annotated[tuple[GroupGrowth, ...], doc("Each group's own growth. Empty without `read.group`.")] = ()
    group_test: Annotated[GrowthTest | None, doc("Whether the groups differ in gaining and losing it.")] = None


class GrowthReport(NamedTuple):
    """A fit's `growth` and its `growth_test`."""

    attributes: tuple[AttributeGrowth, ...] = ()
    group_test: GrowthTest | None = None
