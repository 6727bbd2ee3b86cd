"""Plots of a fit's items."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from cogdx.common.types import Floats
from cogdx.reports import plots
from cogdx.reports.blocks import BarPanel, Plot, Stacks
from cogdx.statistics.fit_result import ItemPair, ItemReport

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ITEMS = 200
"""Past this, a page plots only those that most need a look."""
_ROWS = 40
"""Items in one plot, so that it fits a printed page."""
_MOST_BARS = 8


def worst(items: Sequence[ItemReport], badness: Callable[[ItemReport], float]) -> list[ItemReport]:
    """The MOST_ITEMS worst items, in their own order."""
    order = sorted(range(len(items)), key=lambda j: -badness(items[j]))
    return [items[j] for j in sorted(order[:MOST_ITEMS])]


def expected_scores(items: Sequence[ItemReport]) -> list[Plot]:
    """A row for each item, with a point for each of its reduced profiles."""
    pieces = np.array_split(np.arange(len(items)), -(-len(items) // _ROWS))
    names = ["items", *(f"items_{number + 1}" for number in range(1, len(pieces)))]
    return [_expected_scores(name, [items[j] for j in piece]) for name, piece in zip(names, pieces, strict=True)]


def _expected_scores(name: str, items: Sequence[ItemReport]) -> Plot:
    graded = any(item.top_score > 1 for item in items)
    caption = "The longer an item's line, the better it separates those who have its attributes from those who do not."

    def draw(figure: "Figure") -> None:
        axes, rows = figure.subplots(), np.arange(len(items))
        shares = [_shares(item) for item in items]
        none, every = np.array([(each[0], each[-1]) for each in shares]).T
        some = [(share, row) for row, each in enumerate(shares) for share in _between(each)]
        axes.hlines(rows, none, every, plots.GREY, linewidth=1.5, zorder=1.8)
        key = {"None of the item's attributes": axes.plot(none, rows, "o", color=plots.ORANGE, clip_on=False)[0]}
        if some:
            key["Some"] = axes.plot(*np.transpose(some), "o", ms=4, color=plots.MUTED, mfc="white", zorder=1.9)[0]
        key["All"] = axes.plot(every, rows, "D", ms=5.5, color=plots.BLUE, clip_on=False)[0]
        plots.label_rows(axes, [item.name for item in items])
        plots.legend(figure, key)
        label = "Expected score, as a share of the top score" if graded else "Probability of a right answer"
        axes.set_xlim(0, 1)
        axes.set_xlabel(label, loc="right")

    return Plot(name, caption, draw, height=0.95 + 0.2 * len(items), can_narrow=True)


def _profiles(item: ItemReport) -> list[str]:
    """From none of the item's attributes to all of them."""
    return sorted(item.probabilities, key=lambda label: (sum(map(int, label)), label[::-1]))


def _shares(item: ItemReport) -> Floats:
    table = np.array([item.probabilities[label] for label in _profiles(item)])
    return table @ np.linspace(0, 1, table.shape[1])


def _between(shares: Floats) -> Floats:
    """The shares that would not be hidden behind the first or the last."""
    rounded = shares.round(3 if len(shares) <= 100 else 2)
    return np.setdiff1d(rounded, rounded[[0, -1]])


def score_probabilities(items: Sequence[ItemReport]) -> Stacks:
    """A panel for each item, with a stacked bar for each of its reduced profiles."""
    top, panels = max((item.top_score for item in items), default=0), []
    for item in items:
        labels = _profiles(item)
        labels = labels if len(labels) <= _MOST_BARS else [labels[0], labels[-1]]
        bars = {label: item.probabilities[label] for label in labels}
        panels.append(BarPanel(item.name, ", ".join(item.attributes), bars))
    caption = (
        "The probability of each score, from 0 to 1. A bar's digits are the levels of the attributes above it, of "
        "which the highest is mastery."
    )
    return Stacks(panels, [f"Score {score}" for score in range(top + 1)], caption)


def residuals(items: Sequence[ItemReport], pairs: Sequence[ItemPair]) -> Plot:
    names = [item.name for item in items]
    index = {name: j for j, name in enumerate(names)}
    z = np.full((len(names), len(names)), np.nan)
    for pair in pairs:
        first, second = map(index.get, pair.items)
        if None not in (first, second):
            z[first, second] = z[second, first] = pair.z
    caption = (
        "Blue pairs of items go together more than the model implies, and red pairs less. Chance alone gives values up "
        "to about 3. Grey pairs have no value."
    )
    return plots.heat_map(names, names, z, caption, name="residuals", limits=(-6, 6), label="Residual (z)")
