"""The parts of a fit's page that are about growth over occasions."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from cogdx.common.display import count, listing, p_value, percent
from cogdx.common.types import Json
from cogdx.reports import plots
from cogdx.reports.blocks import Column, Columns, Details, Finding, Plot, Section, Table
from cogdx.reports.labels import shortened
from cogdx.statistics import result_tables, verdict
from cogdx.statistics.fit_result import FitResult
from cogdx.statistics.growth_result import AttributeGrowth, Growth

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEVEL = 0.05
"""The chance of claiming any change where there is none, over all attributes together. Likewise for groups."""
MOST_PANELS = 12
MOST_NAMED = 6
MOST_TICKS = 8


def findings(result: FitResult) -> list[Finding | None]:
    """Growth is claimed only where it is more than chance, on rates that can be stated."""
    first, last = result.occasions[0].name, result.occasions[-1].name
    shown = [each for each in result.growth if each.change is not None]
    if not shown:
        text = f"No common items link {first} to {last}, or nobody was tested at both. See the warnings."
        return [Finding(text, "caution", "These answers cannot show growth.")]
    sound = {each.name for each in result.attributes if verdict.has_sound_rate(result, each)}
    if not (shown := [each for each in shown if each.attribute in sound]):
        return [Finding("The rates of mastery are in doubt.", "caution", "No growth can be claimed.")]
    span, shown = f"from {first} to {last}", sorted(shown, key=lambda each: -abs(each.change or 0))
    if all(each.change_p is None for each in shown):
        text = "There are no standard errors, so some of it may be chance."
        return [Finding(text, "neutral", f"The change in mastery {span} was not tested.", _changes(shown))]
    clear = [each for each in shown if each.change_p is not None and each.change_p < LEVEL / len(shown)]
    if not clear:
        text = "The changes are within what chance gives with this many persons."
        return [Finding(text, "neutral", f"No change in mastery is clear {span}."), _groups(result)]
    rises = {(each.change or 0) > 0 for each in clear}
    verb = "changed" if len(rises) > 1 else "rose" if rises.pop() else "fell"
    rest = [each.attribute for each in result.growth if each not in clear]
    text = f"No change is clear for {listing(rest)}." if rest else ""
    return [Finding(text, "neutral", f"Mastery {verb} {span}.", _changes(clear)), _groups(result)]


def _changes(growth: Sequence[AttributeGrowth]) -> list[str]:
    lines = [
        f"{each.attribute}: {percent(each.mastery[0] or 0)} to {percent(each.mastery[-1] or 0)}." for each in growth
    ]
    others = len(lines) - MOST_NAMED
    return [*lines[:MOST_NAMED], f"The table has {others:,} more."] if others > 1 else lines


def _groups(result: FitResult) -> Finding | None:
    if not (test := result.growth_test):
        return None
    text = f"The test gives {test.statistic:,.1f} on {test.df} df, and p is {p_value(test.p)}."
    if test.p >= LEVEL:
        return Finding(text, "neutral", "The groups do not clearly differ in their gains and losses.")
    tested = [(each.attribute, each.group_test.p) for each in result.growth if each.group_test]
    if names := [name for name, p in tested if p < LEVEL / len(tested)]:
        text += f" It is clear for {listing(names)}."
    return Finding(text, "neutral", "The groups differ in their gains and losses.")


def section(result: FitResult) -> Section:
    if not result.growth:
        return Section("Growth")
    names = [each.name for each in result.occasions]
    whole = [({"attribute": each.attribute}, each) for each in result.growth]
    by_group = [
        ({"attribute": each.attribute, "group": own.group}, own) for each in result.growth for own in each.groups
    ]
    tests: Columns = ["attribute", Column("statistic", "Chi-square"), Column("df", "df"), Column("p", show=p_value)]
    sittings = listing([f"{count(each.persons, 'person')} at {each.name}" for each in result.occasions], MOST_TICKS)
    return Section(
        "Growth",
        f"There were {sittings}.",
        _plot(result.growth, names),
        _mastery_table(whole, names),
        _steps_table(whole, names),
        Section(
            "Growth by group",
            _mastery_table(by_group, names),
            Table(result_tables.growth_tests(result), tests, "Wald tests that the groups gain and lose alike."),
            Details("Each group's gains and losses", _steps_table(by_group, names)),
        ),
    )


def _mastery_table(entries: Sequence[tuple[Json, Growth]], names: list[str]) -> Table | None:
    rows = [
        labels | own.to_dict() | {f"at {place}": rate for place, rate in enumerate(own.mastery)}
        for labels, own in entries
        if any(rate is not None for rate in own.mastery)
    ]
    columns: Columns = [
        "attribute",
        "group",
        *(Column(f"at {place}", names[place], percent) for place in _spread(len(names))),
        Column("change", "Change in points", lambda change: f"{100 * change:+.1f}"),
        Column("change_se", "SE", lambda se: f"{100 * se:.1f}"),
        Column("change_p", "p", p_value),
    ]
    return (
        Table(rows, columns, "The share of masters at each occasion. p is for the attribute alone.") if rows else None
    )


def _steps_table(entries: Sequence[tuple[Json, Growth]], names: list[str]) -> Table | None:
    rows = [
        labels
        | {"step": f"{before} to {after}", "gain": own.gain[step], "loss": own.loss[step]}
        | {"gain_interval": own.gain_interval and own.gain_interval[step]}
        | {"loss_interval": own.loss_interval and own.loss_interval[step]}
        for labels, own in entries
        for step, (before, after) in enumerate(pairwise(names))
        if (own.gain[step], own.loss[step]) != (None, None)
    ]
    columns: Columns = ["attribute", "group", "step"]
    for key, title in (("gain", "Gained"), ("loss", "Lost")):
        interval = Column(f"{key}_interval", "95% interval", lambda ends: " to ".join(map(percent, ends)))
        columns += [Column(key, title, percent, bar=True), interval]
    caption = "Gained is the share of non-masters who became masters. Lost is the share of masters who ceased to be."
    return Table(rows, columns, caption) if rows else None


def _spread(occasions: int) -> list[int]:
    """As many occasions as fit side by side, with the first and the last among them."""
    return np.unique(np.linspace(0, occasions - 1, MOST_TICKS).round()).astype(int).tolist()


def _plot(growth: Sequence[AttributeGrowth], names: list[str]) -> Plot | None:
    known = [each for each in growth if sum(rate is not None for rate in each.mastery) > 1]
    shown = known if len(known) <= MOST_PANELS else sorted(known, key=lambda e: -abs(e.change or 0))[:MOST_PANELS]
    if not shown:
        return None
    across = min(len(shown), 2 if len(shown) == 4 else 3)
    down, by_group = -(-len(shown) // across), 1 < len(shown[0].groups) <= len(plots.COLOURS)

    def draw(figure: "Figure") -> None:
        from matplotlib.ticker import PercentFormatter

        key, places, ticks = {}, np.arange(len(names)), _spread(len(names))
        titles = shortened((each.attribute for each in shown), 100 // across)
        labels = shortened((names[place] for place in ticks), 12)
        for position, each in enumerate(shown, 1):
            axes = figure.add_subplot(down, across, position, title=titles[position - 1])
            series: dict[str, Growth] = (
                {f"Group {own.group}": own for own in each.groups} if by_group else {"All": each}
            )
            for (name, own), colour in zip(series.items(), plots.COLOURS, strict=False):
                rates, margins = np.array(own.mastery, float), 1.96 * np.array(own.mastery_se or np.nan, float)
                key[name] = axes.plot(places, rates, "o-", color=colour, ms=4, clip_on=False)[0]
                axes.fill_between(places, rates - margins, rates + margins, color=colour, alpha=0.15, linewidth=0)
            is_crowded = sum(len(label) + 2 for label in labels) > 100 // across
            axes.set_xticks(ticks, labels, rotation=45 * is_crowded, ha="right" if is_crowded else "center")
            axes.set(ylim=(0, 1), xlim=(-0.2, len(names) - 0.8))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.grid(axis="y")
        if by_group:
            plots.legend(figure, key)

    caption = "The share of masters at each occasion" + (", with its 95% interval." if shown[0].mastery_se else ".")
    if len(shown) < len(known):
        caption += f" These are the {len(shown)} attributes that changed most."
    return Plot("growth", caption, draw, 2.3 * down + 0.3 * by_group)
