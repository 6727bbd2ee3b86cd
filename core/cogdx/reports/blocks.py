"""What a page is made of. A block that is None or empty is left out, and so is a section with no blocks."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from cogdx.common.display import heading, is_empty, is_number, show
from cogdx.common.records import Record
from cogdx.common.types import Json
from cogdx.io.export import columns_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Tone = Literal["good", "caution", "bad", "neutral"]

WIDTH = 8.6
"""The width, in inches, of a plot that fills the page's column."""
NARROW_WIDTH = 4.2
"""The same on a phone."""
MOST_ROWS = 5_000
"""The most rows that a page shows of one table. The CSV download has them all."""


class Block:
    macro: ClassVar[str]
    """The macro of `templates/blocks.html` that writes it."""


Content = Block | str | None
"""A string is a paragraph."""


@dataclass(frozen=True)
class Finding(Block):
    """A sentence or two that the reader should not miss, led by `lead` in bold."""

    macro = "finding"
    text: str
    tone: Tone = "neutral"
    lead: str = ""
    lines: Sequence[str] = ()
    """Points that are listed beneath it."""


class Figures(Block):
    """Headline figures side by side, by their label. Those that are None are left out."""

    macro = "figures"

    def __init__(self, figures: Mapping[str, Any]) -> None:
        self.figures = {label: show(value) for label, value in figures.items() if value is not None}

    def __bool__(self) -> bool:
        return bool(self.figures)


@dataclass(frozen=True)
class Bullets(Block):
    macro = "bullets"
    lines: Sequence[str]

    def __bool__(self) -> bool:
        return bool(self.lines)


@dataclass(frozen=True)
class Plot(Block):
    """A plot that is drawn only when it is wanted: as SVG on a page, or as a matplotlib figure in the library."""

    macro = "plot"
    name: str
    """Its key in a result's `plots`, such as "mastery". No other plot of the page has it."""
    caption: str
    """How to read it."""
    draw: Callable[["Figure"], None]
    """Draws on a blank figure, in the pages' style."""
    height: float = 3.2
    width: float = WIDTH
    """The height and the width are in inches."""
    can_narrow: bool = False
    """Whether it can be drawn again for a phone. Any other plot is scaled down there, and the reader can enlarge it."""

    @property
    def narrow(self) -> "Plot":
        """A little taller, for a key that takes more lines."""
        return replace(self, width=NARROW_WIDTH, height=self.height + 0.3)


class BarPanel(NamedTuple):
    """One panel of `Stacks`."""

    title: str
    note: str
    bars: Mapping[str, Sequence[float]]
    """Each bar's shares, which sum to 1, by the bar's label."""


@dataclass(frozen=True)
class Stacks(Block):
    """Many small panels of stacked bars. They need no axes, so the browser lays them out, in a tenth of the time."""

    macro = "stacks"
    panels: Sequence[BarPanel]
    shares: Collection[str]
    """The name of each share, from the top of a bar."""
    caption: str
    name: str = "score_probabilities"

    def __bool__(self) -> bool:
        return bool(self.panels)

    @property
    def key(self) -> dict[str, str]:
        """Each share's colour, by its name. It needs matplotlib, which a page that is only summarised never loads."""
        from matplotlib import colormaps, colors

        shades = colormaps["YlGnBu"](np.linspace(0.12, 0.9, len(self.shares)))
        return dict(zip(self.shares, map(colors.to_hex, shades), strict=True))


@dataclass(frozen=True)
class Column:
    """How a table shows one key of its rows."""

    key: str
    title: str | None = None
    """By default it is made from the key."""
    show: Callable[[Any], str] = show
    """Writes a value as text. It is never called with None."""
    tone: Callable[[Json], Tone | None] | None = None
    """Marks a cell, given its row."""
    bar: bool = False
    """Draws a value from 0 to 1 as a bar beside it."""
    link: Callable[[Json], str] | None = None
    """The address that a cell leads to, given its row."""


Columns = list[Column | str]
"""A bare key is a column with every default."""


class Cell(NamedTuple):
    text: str
    tone: Tone | None
    bar: float | None
    link: str | None = None


class Table(Block):
    """Rows, each a dictionary or a record; by default every key is a column. An empty column is left out."""

    macro = "table"

    def __init__(self, data: Sequence[Json | Record], columns: Sequence[Column | str] = (), caption: str = "") -> None:
        rows = [row.to_dict() if isinstance(row, Record) else row for row in data]
        wanted = [Column(each) if isinstance(each, str) else each for each in columns or columns_of(rows)]
        kept = [column for column in wanted if not all(is_empty(row.get(column.key)) for row in rows)]
        cut = f" The first {MOST_ROWS:,} of {len(rows):,} rows are shown." if len(rows) > MOST_ROWS else ""
        self.caption = (caption + cut).strip()
        self.titles = [heading(column.key) if column.title is None else column.title for column in kept]
        self.numeric = [not column.bar and any(is_number(row.get(column.key)) for row in rows) for column in kept]
        self.rows = [[_cell(column, row) for column in kept] for row in rows[:MOST_ROWS]]

    def __bool__(self) -> bool:
        return bool(self.titles)


def _cell(column: Column, row: Json) -> Cell:
    value = row.get(column.key)
    if value is None:
        return Cell(show(None), None, None)
    tone, link = column.tone(row) if column.tone else None, column.link(row) if column.link else None
    return Cell(column.show(value), tone, value if column.bar else None, link)


class Group(Block):
    """Blocks under a title."""

    def __init__(self, title: str, *blocks: Content) -> None:
        self.title = title
        self.blocks = [block for block in blocks if block]

    def __bool__(self) -> bool:
        return bool(self.blocks)


class Section(Group):
    """Blocks under a heading. A section within a section has a smaller one."""

    macro = "section"


class Details(Group):
    """Blocks that stay folded until the reader opens them."""

    macro = "details"


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    blocks: Sequence[Content]


def warnings_of(result: Any) -> Section:
    """The warnings of a result, whether it is a record or, as an internal job's is, plain JSON."""
    return Section("Warnings", Bullets(result.get("warnings", ()) if isinstance(result, dict) else result.warnings))
