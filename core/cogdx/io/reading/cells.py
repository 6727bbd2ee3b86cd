"""What one cell says, however it was typed or saved."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from cogdx.common.errors import InputError

_BLANKS = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "null", ".", "-", "--", "\u2013", "\u2014"])
_TRUE = ("true", "yes", "correct", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_FALSE = ("false", "no", "incorrect", "falsch", "faux", "falso", "onwaar")
_TRUTHS = dict.fromkeys(_TRUE, 1.0) | dict.fromkeys(_FALSE, 0.0)
_PLAIN_NUMBERS: dict[Any, float] = {kind(value): float(value) for kind in (int, str) for value in range(10)}
_NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?")
# As spreadsheets write them in any language: #DIV/0!, #NAME?, #WERT!, #NV, Err:502.
_ERROR = re.compile(r"#[^\sa-z]{3,14}[!?]|#N(?:/[A-Z]|V)|Err:5\d\d")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d\d0")
_GROUPED = {
    ".": re.compile(r"[1-9]\d{0,2}(?:[, '\u2019]\d{3})+(?:\.\d*)?"),
    ",": re.compile(r"[1-9]\d{0,2}(?:[. '\u2019]\d{3})+(?:,\d*)?"),
}


def text(cell: Any) -> str:
    """The cell as a name or an id. A spreadsheet's 7.0 is 7."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float):
        return "" if math.isnan(cell) else str(int(cell)) if cell.is_integer() else repr(float(cell))
    return "" if cell is None else str(cell)


def texts(cells: Sequence[Any]) -> list[str]:
    try:
        return list(map(str.strip, cells))
    except TypeError:
        return list(map(text, cells))


def name(cell: Any) -> str:
    """The name of a column, an item or an attribute, with plain single spaces."""
    return unescaped(" ".join(text(cell).split()))


def unescaped(written: str) -> str:
    """Less the apostrophe with which a CSV keeps a spreadsheet from running it, as in '=1+1."""
    return written[1:] if written[:2] in ("'=", "'+", "'-", "'@") else written


def is_blank(cell: Any) -> bool:
    return text(cell).lower() in _BLANKS


def is_word(cell: Any) -> bool:
    return number(cell) is None and not is_blank(cell) and not is_error(cell)


def is_error(cell: Any) -> bool:
    """Whether a spreadsheet's formula failed here."""
    return isinstance(cell, str) and bool(_ERROR.fullmatch(cell.strip()))


def number(cell: Any) -> float | None:
    """A score or a mark, or None. These are small, so a comma in one is a decimal comma."""
    if type(cell) in (int, str) and cell in _PLAIN_NUMBERS:
        return _PLAIN_NUMBERS[cell]
    written = text(cell).lower().lstrip("'").replace("\u2212", "-")
    if _NUMBER.fullmatch(written):
        value = float(written.replace(",", "."))
        return value if math.isfinite(value) else None
    return _TRUTHS.get(written)


def amounts(cells: Sequence[Any], column: str, decimal_comma: bool) -> list[float]:
    """Weights or times, NaN where there is none. These may be large, so the whole column decides what 1,234 means."""
    written = [unicodedata.normalize("NFKC", text(cell)) for cell in cells]
    readings = {mark: [_amount(cell, mark) for cell in written] for mark in ".,"}
    failures = {mark: values.count(None) for mark, values in readings.items()}
    mark = min(",." if decimal_comma else ".,", key=failures.__getitem__)
    if failures["."] == failures[","]:
        for cell, point, comma in zip(written, *readings.values(), strict=True):
            if point != comma and ("." if decimal_comma else ",") in cell:
                fault = f"Column {column!r} holds {cell!r}, whose separator may mark decimals or thousands."
                raise InputError(f"{fault} Save its numbers with no thousands separator, or with more decimals.")
    return [math.nan if value is None else value for value in readings[mark]]


def _amount(written: str, mark: str) -> float | None:
    if _GROUPED[mark].fullmatch(written):
        written = re.sub(rf"[^\d{mark}]", "", written)
    if ("," if mark == "." else ".") in written or not _NUMBER.fullmatch(written.lower()):
        return None
    return float(written.replace(",", "."))


def code(cell: Any) -> str | float:
    """What a choice or a missing code is compared by: `b` is `B`, and `2.0` is 2."""
    value = number(cell)
    return " ".join(text(cell).casefold().split()) if value is None else value


def choice(cell: Any) -> str | float:
    """As `code`, except that among the choices of one question 1,000 is not 1."""
    written = text(cell)
    return written if _THOUSANDS.fullmatch(written) else code(cell)


def label_code(label: str) -> str:
    """What the name of a group or an occasion is compared by: `Female` is `female`, and 1.0 is 1."""
    folded = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return re.sub(r"(?<=\d)[.,]0$|\.$", "", folded)


def quote(cell: Any) -> str:
    """The cell for a message, cut short."""
    written = text(cell)
    return repr(written if len(written) <= 60 else written[:57] + "...")
