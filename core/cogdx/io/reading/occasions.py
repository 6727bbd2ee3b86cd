"""The order of occasions: one that is given, or one that their names make plain. It is never the alphabet's."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from cogdx.common.errors import InputError, blame
from cogdx.common.types import Ints
from cogdx.io.reading import cells, names, size_limits, times
from cogdx.io.reading.table import Column

COLUMNS = ("occasion", "wave", "sitting", "session", "timepoint", "answeredat", "timestamp", "date", "attempt", "week")
"""Names that a column of occasions or times often has. None is used unless `read.occasion` names it."""

# Each pattern matches folded names, and comes in time before the next.
_STUDY = (
    "(pre|before|baseline|initial|start|begin(ning)?|boy)",
    "(mid(way|dle|line|term|year|point)?|interim|during|moy)",
    "(post|after|end(line)?|final|eoy)",
    "(followup|delayed(post)?|retention)",
)
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_SUFFIX = "(test|assessment|exam|wave|sitting|attempt|(of)?(the)?(unit|term|year|course))?"


def in_order(column: Column, title: str, given: Any, categories: Sequence[str]) -> tuple[Ints, tuple[str, ...]]:
    """Each row's occasion, and the names from first to last. `categories` is the order of an ordered factor."""
    codes, labels = column.labels()
    with blame("read.occasion"):
        remedy = "Number the sittings, such as by week, in a column of their own."
        size_limits.check(len(labels), size_limits.OCCASIONS, f"occasions in column {title!r}", remedy)
        names.check(labels, "occasion")
    order = as_listed(labels, given or categories) if given or categories else plain_order(labels)
    if order is None:
        fault = f"The order of the occasions in column {title!r} is not plain: {names.listed(labels)}."
        raise InputError(f"{fault} List them from first to last in `read.occasions`.", "read.occasions")
    return np.argsort(order).astype(np.int32)[codes], tuple(labels[j] for j in order)


def as_listed(labels: Sequence[str], listed: Sequence[Any]) -> list[int]:
    ranks = {cells.label_code(cells.text(name)): rank for rank, name in enumerate(listed)}
    if len(ranks) < len(listed):
        raise InputError("`read.occasions` lists an occasion twice. Give each once.", "read.occasions")
    if unlisted := [label for label in labels if cells.label_code(label) not in ranks]:
        raise InputError(f"`read.occasions` lacks {names.listed(unlisted)}. List every occasion.", "read.occasions")
    return sorted(range(len(labels)), key=lambda j: ranks[cells.label_code(labels[j])])


def plain_order(labels: Sequence[str]) -> list[int] | None:
    """The one order that every reading of the names gives, with no ties."""
    readings: list[Any] = []
    with suppress(InputError):
        readings = times.orders(Column.of(labels), "")
    if not readings:
        ways = _counted(labels), _months(labels), _named(labels, _STUDY), _named(labels, _ORDINALS)
        readings = [ranks for ranks in ways if ranks]
    orders = {tuple(np.argsort(ranks).tolist()) if len(set(ranks)) == len(ranks) else None for ranks in readings}
    if len(labels) == 1:
        return [0]
    return list(order) if len(orders) == 1 and (order := orders.pop()) else None


def _counted(labels: Sequence[str]) -> list[int] | None:
    """The numbers in names that differ by one number alone, such as t1, t2 and t10."""
    parts = [re.split(r"([0-9]{1,18})", names.fold(label)) for label in labels]
    if len(set(map(len, parts))) > 1:
        return None
    varying = [j for j, pieces in enumerate(zip(*parts, strict=True)) if len(set(pieces)) > 1]
    has_minus = any(re.search(r"(^|[\s(_])-[0-9]", label) for label in labels)
    return [int(each[varying[0]]) for each in parts] if len(varying) == 1 and varying[0] % 2 and not has_minus else None


def _months(labels: Sequence[str]) -> list[int] | None:
    """Months that are written as 2026-03."""
    are_months = all(re.fullmatch("[0-9]{4}-(0[1-9]|1[0-2])", label) for label in labels)
    return [int(label.replace("-", "")) for label in labels] if are_months else None


def _named(labels: Sequence[str], stages: Sequence[str]) -> list[int] | None:
    folded = map(names.fold, labels)
    ranks = [rank for name in folded for rank, stage in enumerate(stages) if re.fullmatch(stage + _SUFFIX, name)]
    return ranks if len(ranks) == len(labels) else None
