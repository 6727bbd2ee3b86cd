"""The colours and the common plots of the pages. matplotlib is slow to import, so it is loaded only to draw."""

import operator
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from cogdx.reports.blocks import WIDTH, Plot, Stacks
from cogdx.reports.labels import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, MUTED, GRID = "#1c2733", "#5b6875", "#e3e8ed"
BLUE, ORANGE, GREEN, RED, GREY = "#1f6fb2", "#e08a1e", "#1d8a63", "#c43d32", "#a9b4bf"
COLOURS = (BLUE, ORANGE, GREEN, RED, "#7a5cb0", "#4fb3d9", "#8c6a4a", MUTED)
ROW = 0.24
"""Inches for one labelled row."""

Values = Sequence[float | None]

_MARKERS = "osD^vP"


def label_rows(axes: "Axes", names: Sequence[str], most: int = 44, notes: Sequence[str] = ()) -> None:
    """Name rows 0, 1, ... from the top down. `notes` follow the names in brackets, and are shortened on their own."""
    most = min(most, int(cast("Figure", axes.figure).get_figwidth() * 7))
    endings = [f" ({note})" for note in shortened(notes, most // 2 - 2)] or [""] * len(names)
    labels = shortened(names, most - max(map(len, endings)))
    _label(axes, "y", dict(enumerate(map(operator.add, labels, endings))))
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def _label(axes: "Axes", axis: str, labels: Mapping[int, str], **look: Any) -> None:
    """Names along an axis. They are plain text, since ticks take several times as long to make and to lay out."""
    from matplotlib.transforms import offset_copy

    is_x = axis == "x"
    (axes.xaxis if is_x else axes.yaxis).set_ticks([])
    along = axes.get_xaxis_transform() if is_x else axes.get_yaxis_transform()
    beside = offset_copy(along, cast("Figure", axes.figure), 0 if is_x else -6, -4 if is_x else 0, "points")
    look |= {"ha": "center", "va": "top"} if is_x else {"ha": "right", "va": "center_baseline"}
    for place, text in labels.items():
        axes.text(*((place, 0) if is_x else (0, place)), text, transform=beside, **look)


def legend(figure: "Figure", entries: Mapping[str, Any]) -> None:
    """A key above the plot, from each label's artist."""
    labels = shortened(entries, 48)
    columns = max(1, int(figure.get_figwidth() * 13) // (max(map(len, labels)) + 8))
    figure.legend(list(entries.values()), labels, loc="outside upper left", ncols=columns)


def bars(
    names: Sequence[str],
    values: Values,
    caption: str,
    *,
    name: str,
    marks: Mapping[str, Values] | None = None,
    spans: Sequence[Sequence[float] | None] = (),
) -> Plot:
    """A bar from 0 to 100% for each name. `marks` are further series, drawn as points, and `spans`
    each name's (low, high), drawn as a line."""

    def draw(figure: "Figure") -> None:
        from matplotlib.ticker import PercentFormatter

        axes = figure.subplots()
        rows = np.arange(len(names))
        axes.barh(rows, np.array(values, float), 0.62)
        for row, span in enumerate(spans):
            if span:
                axes.plot(span, (row, row), "|-", color=INK, clip_on=False)
        label_rows(axes, names)
        axes.set_xlim(0, 1)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        if marks:
            points = {
                name: axes.plot(np.array(each, float), rows, marker, color=colour, mec="white", ms=7, clip_on=False)[0]
                for (name, each), marker, colour in zip(marks.items(), "DosP^v", COLOURS[1:], strict=False)
            }
            legend(figure, points)

    return Plot(name, caption, draw, 0.7 + 0.3 * bool(marks) + 1.25 * ROW * len(names), can_narrow=True)


def stacked_bars(stacks: Stacks) -> Plot:
    """The panels that a page leaves to the browser, as one plot."""
    across = min(len(stacks.panels), 4)
    down = -(-len(stacks.panels) // across)

    def draw(figure: "Figure") -> None:
        key, titles = {}, shortened((panel.title for panel in stacks.panels), 23)
        for position, (title, panel) in enumerate(zip(titles, stacks.panels, strict=True), 1):
            note = textwrap.fill(panel.note, 23, max_lines=2, placeholder="\N{HORIZONTAL ELLIPSIS}")
            axes = figure.add_subplot(down, across, position, title=f"{title}\n{note}")
            shares = np.array(list(panel.bars.values())).T
            places = np.arange(len(panel.bars))
            for (name, colour), share, top in zip(stacks.key.items(), shares, shares.cumsum(0), strict=False):
                key[name] = axes.bar(places, share, bottom=1 - top, color=colour)
            axes.set(ylim=(0, 1), yticks=(0, 0.5, 1))
            _label(axes, "x", dict(enumerate(panel.bars)), size=8)
        legend(figure, key)

    return Plot(stacks.name, stacks.caption, draw, 0.3 + 2.1 * down, WIDTH * max(across, 2) / 4)


def lines(
    panels: Mapping[str, Mapping[str, tuple[Values, Values]]],
    caption: str,
    *,
    name: str,
    x_label: str,
    y_label: str = "",
    targets: Mapping[str, float | None] | None = None,
) -> Plot:
    """Panels by title, each with its series of (x, y) by name. A name has one colour in all of them.

    `targets` are drawn as dashed lines, by the title of their panel.
    """
    names = list(dict.fromkeys(name for series in panels.values() for name in series))
    across = min(len(panels), 2 if len(panels) == 4 else 3)
    down = -(-len(panels) // across)

    def draw(figure: "Figure") -> None:
        from matplotlib.ticker import MaxNLocator

        drawn, labels = {}, shortened(panels, 100 // across)
        for position, (title, series) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(down, across, position, title=labels[position - 1], xlabel=x_label)
            for name, (x, y) in series.items():
                n = names.index(name)
                look: dict[str, Any] = {
                    "color": COLOURS[n % len(COLOURS)],
                    "marker": _MARKERS[n % len(_MARKERS)],
                    "ms": 4.5,
                }
                drawn[name] = axes.plot(np.array(x, float), np.array(y, float), **look)[0]
            if (target := (targets or {}).get(title)) is not None:
                drawn["Target"] = axes.axhline(target, color=MUTED, linestyle="--", linewidth=1)
            if (position - 1) % across == 0:
                axes.set_ylabel(y_label)
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
            axes.grid(axis="y")
        if len(drawn) > 1:
            legend(figure, drawn)

    return Plot(name, caption, draw, 2.6 * down + 0.2 + 0.12 * len(names))


def heat_map(
    rows: Sequence[str],
    columns: Sequence[str],
    values: Any,
    caption: str,
    *,
    name: str,
    limits: tuple[float, float] = (0, 1),
    label: str = "",
    numbers: str = "",
) -> Plot:
    """A matrix, with None left grey. Limits about 0 give two hues, `label` a colour bar, and `numbers` such as ".2f"
    the values in the cells. Where the names cannot all fit, every second, third, ... is shown."""
    matrix = np.array(values, float)
    cell = min(0.9 if numbers else 0.3, 6 / len(columns))
    tall = min(cell, 0.3, 9 / len(rows))
    rows, columns = shortened(rows, 24), shortened(columns, 24)
    left, top = (0.3 + 0.075 * max(map(len, names)) for names in (rows, columns))
    level = top - 0.2 <= cell

    def draw(figure: "Figure") -> None:
        axes = figure.subplots(subplot_kw={"facecolor": GRID})
        colours = "RdBu" if limits[0] < 0 else "Blues"
        image = axes.imshow(matrix, colours, vmin=limits[0], vmax=limits[1], aspect="auto", interpolation="none")
        for axis, names, size, turn in (("x", columns, cell, 0 if level else 90), ("y", rows, tall, 0)):
            shown = range(0, len(names), int(np.ceil(0.125 / size)))
            _label(axes, axis, {n: names[n] for n in shown}, size=8, rotation=turn)
        axes.spines[:].set_visible(False)
        if label:
            figure.colorbar(image, label=label, shrink=0.7, aspect=25).outline.set_visible(False)
        if numbers and cell >= 0.36 and tall >= 0.16:
            for row, column in np.argwhere(np.isfinite(matrix)):
                value = matrix[row, column]
                colour = "white" if abs(value) > 0.6 * limits[1] else INK
                axes.text(
                    column, row, format(value, numbers), ha="center", va="center", size=8, color=colour, in_layout=False
                )

    height = (0.3 if level else top) + max(tall * len(rows), 1.2)
    return Plot(name, caption, draw, height, min(WIDTH, left + cell * len(columns) + 1.2))
