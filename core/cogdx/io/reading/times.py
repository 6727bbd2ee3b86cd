"""How long attempts took, and in which order they were made."""

import math
import re
from datetime import UTC, datetime
from typing import Any

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.types import Floats
from cogdx.io.reading import cells
from cogdx.io.reading.table import Column

_CLOCK = re.compile(r"(\d{1,4}):(\d\d):(\d\d(?:\.\d+)?)")
_SPAN = re.compile(r"(\d{1,9}(?:[.,]\d+)?)\s*([^\W\d]+)\.?[\s,]*")
_UNITS = {"st": 3600, "s": 1, "min": 60, "h": 3600, "d": 86400, "tag": 86400, "jour": 86400}
_DATES = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%Y/%m/%d")
_TIMES = (" %I:%M %p", " %H:%M", " %H:%M:%S", " %I:%M:%S %p", "")


def seconds(column: Column, name: str, decimal_comma: bool) -> Floats:
    """Seconds, `0:14:05` or `14 mins 5 secs`. NaN for anything else."""
    codes, levels = column.coded()
    amounts = cells.amounts(levels, name, decimal_comma)
    spans = [_span(level) if math.isnan(amount) else amount for level, amount in zip(levels, amounts, strict=True)]
    return np.array(spans, float)[codes]


def _span(cell: Any) -> float:
    written = cells.text(cell).lower()[:100]
    if clock := _CLOCK.fullmatch(written):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3])
    if not written or _SPAN.sub("", written):
        return math.nan
    return sum(
        float(amount.replace(",", "."))
        * next((size for unit, size in _UNITS.items() if word.startswith(unit)), math.nan)
        for amount, word in _SPAN.findall(written.replace("m ", "min "))
    )


def orders(column: Column, name: str) -> list[Floats]:
    """Attempt numbers or dates as numbers, in each way that they can be read: 01/02/2026 has two."""
    codes, levels = column.coded()
    written = [" ".join(cells.text(level).replace(", ", " ").split()) for level in levels]
    readings = []
    for layout in ("number", "iso", *(date + time for date in _DATES for time in _TIMES)):
        try:
            readings.append(np.array([_moment(cell, layout) for cell in written], float)[codes])
        except ValueError:
            continue
    if not readings:
        raise InputError(
            f"Column {name!r} should give the order of attempts, but holds values such as {cells.quote(min(written))}. "
            "Write them as numbers or as 2026-03-02 09:00, or name another column in `read.order`.",
            "read.order",
        )
    return readings


def _moment(written: str, layout: str) -> float:
    if layout == "number":
        return float(written.replace(",", "."))
    if layout == "iso":
        moment = datetime.fromisoformat(written.removesuffix(" UTC"))
    else:
        moment = datetime.strptime(written, layout)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
