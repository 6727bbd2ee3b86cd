"""How long attempts took, and in which order they were made."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Any

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.types import Floats
from cogdx.io.reading import cells
from cogdx.io.reading.table import Column

_CLOCK = re.compile(r"(\d{1,4}):(\d\d):(\d\d(?:\.\d+)?)")
_SPAN = re.compile(r"(\d{1,9}(?:[.,]\d+)?)\s*([^\W\d]+)\.?[\s,]*")
_UNITS = {
    1: "s sec secs second seconds sek sekunde sekunden sekund seg segundo segundos seconde secondes secondi secondo "
    "seconden sn saniye",
    60: "m min mins minute minutes minuten minuto minutos minuti minuut minut minuty dk dakika",
    3600: "h hr hrs hour hours std stunde stunden hora horas heure heures ora ore uur godz saat",
    86400: "d day days tag tage día días dia dias jour jours giorno giorni dag dagen gün",
}
_SECONDS = {word: size for size, words in _UNITS.items() for word in words.split()}
_MONTHS = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "januari februari maart april mei juni juli augustus september oktober november december",
)
_MONTH_NUMBERS = {word: number for words in _MONTHS for number, word in enumerate(words.split(), 1)}
_DAY_MONTH_YEAR = re.compile(r"(?:[^\W\d][\w-]* )?(\d\d?)\.? (?:de )?(\w+) (?:de )?(\d{4})")
# The start of a date in any language, whether or not it can be read.
_DATE = re.compile(r"\d{1,4}([./-]) ?\d\d?\1 ?\d+\b(?!\.\d)|.{0,30}\d{4}\D.{0,20}\d[:.h]\d\d|\d\d?\W+\D+ \d{4}")
_DATES = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%Y/%m/%d")
_TIMES = (" %I:%M %p", " %H:%M", " %H:%M:%S", " %I:%M:%S %p", "")


def seconds(column: Column, name: str, decimal_comma: bool) -> Floats:
    """Seconds, `0:14:05` or `14 mins 5 secs`. NaN for anything else, such as a unit that is not known."""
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
    parts = _SPAN.findall(written)
    return sum(float(amount.replace(",", ".")) * _SECONDS.get(word, math.nan) for amount, word in parts)


def holds_dates(column: Column) -> bool:
    """Whether the first cells that are not blank all start as dates do."""
    written = [cell for cell in set(column.take(slice(1000)).texts()) if not cells.is_blank(cell)]
    return any(map(cells.is_word, written)) and all(map(_DATE.match, written))


def orders(column: Column, name: str, zone: tzinfo = UTC) -> list[Floats]:
    """Attempt numbers or dates as numbers, in each way that they can be read: 01/02/2026 has two."""
    codes, levels = column.coded()
    for layout in ("number", "iso"):
        with suppress(ValueError):
            return [_moments(map(cells.text, levels), layout, zone)[codes]]
    written, readings = list(map(_tidy_date, levels)), []
    for layout in ("number", "iso", *(date + time for date in _DATES for time in _TIMES)):
        with suppress(ValueError):
            readings.append(_moments(written, layout, zone)[codes])
    if not readings:
        fault = f"Column {name!r} should give the order of attempts, but holds {cells.quote(min(written))}."
        raise InputError(f"{fault} Write numbers or dates as 2026-03-02 09:00, or set `read.order`.", "read.order")
    return readings


def _tidy_date(cell: Any) -> str:
    """With single spaces, a foreign month as its number, and no name of a time zone, which one file's dates share."""
    written = re.sub(r" (UTC|GMT\S*|[A-Z]{1,3}[SDE]T)$", "", " ".join(cells.text(cell).replace(", ", " ").split()))
    if (date := _DAY_MONTH_YEAR.match(written)) and (month := _MONTH_NUMBERS.get(date[2].lower())):
        return f"{date[3]}/{month}/{date[1]}{written[date.end() :]}"
    return written


def _moments(written: Iterable[str], layout: str, zone: tzinfo) -> Floats:
    moments = np.fromiter((_moment(cell, layout, zone) for cell in written), float)
    if np.isnan(moments).any():
        raise ValueError
    return moments


def _moment(written: str, layout: str, zone: tzinfo) -> float:
    if layout == "number":
        return float(written.replace(",", "."))
    moment = datetime.fromisoformat(written) if layout == "iso" else datetime.strptime(written, layout)
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
