"""How values are written for people, on a page and in a terminal alike."""

import math
import re
from collections.abc import Sequence
from typing import Any

ABSENT = "\N{EN DASH}"
_ACRONYMS = re.compile("aic|bic|caic|idi|m2|ml|mle|pccr|pvaf|rmse|rmsea|rmsea2|sd|se|srmsr")
# Control characters, and the marks that reorder the text after them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """The text on one line, with each control character spelled out as an escape."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def show(value: Any) -> str:
    """Any JSON value as short text."""
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return ABSENT
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}" if abs(value) >= 10_000 else str(value)
    if isinstance(value, float):
        return f"{value:z,.1f}" if abs(value) >= 1_000 else f"{value:z.3f}"
    if isinstance(value, list | tuple):
        return ", ".join(map(show, value))
    if isinstance(value, dict):
        return ", ".join(f"{key}: {show(each)}" for key, each in value.items())
    return str(value)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | tuple | dict) and not value)


def percent(share: float | None, digits: int = 0) -> str:
    """A share as a percentage. One just above 0 or just below 1 is written "<1%" or ">99%", and not rounded."""
    if share is None:
        return ABSENT
    least = 10.0**-digits
    if 0 < 100 * share <= least / 2:
        return f"<{least:.{digits}f}%"
    if 0 < 100 - 100 * share <= least / 2:
        return f">{100 - least:.{digits}f}%"
    return f"{share:z.{digits}%}"


def p_value(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else show(p)


def heading(key: str) -> str:
    """A key such as `ml_deviance` as a heading, "ML deviance"."""
    if not re.fullmatch(r"\w+", key):
        return key[:1].upper() + key[1:]
    words = [word.upper() if _ACRONYMS.fullmatch(word) else word for word in key.split("_")]
    if len(words[0]) > 2:
        words[0] = words[0][0].upper() + words[0][1:]
    return " ".join(words)


def count(number: int, noun: str) -> str:
    """As in "1 item" and "1,200 persons"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Sequence[str], most: int = 6) -> str:
    """As in "a, b and c", or "a, b and 12 more"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)
