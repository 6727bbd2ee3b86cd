"""Draws a `Plot` with matplotlib, as a figure or as inline SVG."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import StringIO
from typing import TYPE_CHECKING

from markupsafe import Markup

from cogdx.reports.blocks import Plot
from cogdx.reports.plots import COLOURS, GREY, GRID, INK, MUTED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "cogdx",
    "font.size": 9,
    "text.color": INK,
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.edgecolor": GREY,
    "axes.labelcolor": MUTED,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": GRID,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
}
# matplotlib keeps its settings and its fonts in globals.
_LOCK = threading.RLock()


def figure(plot: Plot) -> "Figure":
    """The plot on a figure of its own, which pyplot does not hold."""
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    with _styled():
        layout = ConstrainedLayoutEngine()
        drawn = Figure((plot.width, plot.height), dpi=144, layout=layout)
        FigureCanvasSVG(drawn)
        plot.draw(drawn)
        # A figure that keeps its layout engine is drawn twice each time it is saved.
        layout.execute(drawn)
        drawn.set_layout_engine(None)
    # A notebook shows figures of its own accord only once pyplot has been imported.
    drawn._repr_svg_ = partial(_svg_of, drawn)  # type: ignore[attr-defined]
    return drawn


def svg(plot: Plot) -> Markup:
    return Markup(_svg_of(figure(plot)))


def _svg_of(drawn: "Figure") -> str:
    buffer = StringIO()
    with _styled():
        drawn.savefig(buffer, format="svg", dpi=72, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    # Groups are numbered afresh in each figure, so their ids would clash on a page.
    text = re.sub(r'<g id="[^"]*"', "<g", buffer.getvalue())
    return text[text.index("<svg") :]


@contextmanager
def _styled() -> Iterator[None]:
    """The pages' style, in which `$x$` is plain text."""
    from matplotlib import style

    with _LOCK, style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield
