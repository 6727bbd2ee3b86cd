"""Which students and skills a page of the class shows, as its address says."""

from dataclasses import dataclass
from math import ceil
from typing import Any, Generic, TypeVar

import numpy as np
from flask import request, url_for

from cogdx.common.types import Ints
from cogdx_service.common.searching import fold
from cogdx_service.console.class_table import ClassTable, Standing
from cogdx_service.console.forms import printable

T = TypeVar("T", Ints, list[int])

_OF_CLASS = ("group", "sitting")
_OF_PAGE = ("q", "skill", "show", "sort", "down", "columns", "page")


def address(endpoint: str = "", **changes: Any) -> str:
    """This page, or another of the same class, with these parameters changed. None leaves one out."""
    values: dict[str, Any] = {
        name: value for name, value in request.args.items() if value and name in (*_OF_CLASS, *_OF_PAGE)
    }
    return url_for(endpoint or str(request.endpoint), **values | (request.view_args or {}) | changes)


def within(endpoint: str, **values: Any) -> str:
    """Another page of the same class, without this one's search, order or place."""
    return address(endpoint, **dict.fromkeys(_OF_PAGE) | values)


@dataclass(frozen=True)
class Paged(Generic[T]):
    """One page of a list. The address gives its number under `parameter`."""

    every: T
    size: int
    parameter: str = "page"

    @property
    def pages(self) -> int:
        return max(ceil(len(self.every) / self.size), 1)

    @property
    def number(self) -> int:
        return min(max(request.args.get(self.parameter, 1, int), 1), self.pages)

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def shown(self) -> T:
        return self.every[self.start : self.start + self.size]

    def address(self, number: int) -> str:
        return address("", **{self.parameter: number})


@dataclass(frozen=True)
class Selection:
    """A search, a filter and an order. Whatever in an address is out of range is ignored."""

    words: str
    skill: int | None
    standing: Standing | None
    """Shows only those who stand so on `skill`, or on any skill if there is none."""
    sort: int | str
    descending: bool

    @classmethod
    def of(cls, table: ClassTable) -> "Selection":
        query, numbers = request.args, {str(k): k for k in range(len(table.skills))}
        sorts: dict[str, int | str] = {**numbers, "name": "name", "needs": "needs"}
        standing = {each.key: each for each in Standing}.get(query.get("show", ""))
        skill, sort = numbers.get(query.get("skill", "")), sorts.get(query.get("sort", ""), "")
        return cls(printable(query.get("q")), skill, standing, sort, bool(query.get("down")))

    @property
    def is_filtered(self) -> bool:
        return bool(self.words) or self.standing is not None

    def rows(self, table: ClassTable) -> Ints:
        order = table.order(self.sort, self.descending)
        if not self.is_filtered:
            return order
        kept = table.named(self.words)
        if self.standing is not None:
            skills = slice(None) if self.skill is None else [self.skill]
            kept &= (table.standings[skills] == self.standing.value).any(axis=0)
        return order[kept[order]]

    def columns(self, table: ClassTable) -> list[int]:
        """The chosen skill comes first, so that it is in sight among a hundred."""
        return sorted(range(len(table.skills)), key=lambda k: k != self.skill)


def skills_by_need(table: ClassTable, words: str) -> list[int]:
    """The skills whose names hold the words. Those that the most students lack come first."""
    named = [k for k, name in enumerate(table.skills) if all(word in fold(name) for word in fold(words).split())]
    return sorted(named, key=lambda k: (-table.counts[k, Standing.NOT_YET], -table.counts[k, Standing.UNSURE]))


def students_at(table: ClassTable, skill: int, standing: Standing, most: int) -> list[str]:
    rows = np.flatnonzero(table.standings[skill] == standing.value)[:most]
    return [table.students[row] for row in rows]
