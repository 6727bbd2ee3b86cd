"""Prints a result's tables, with rich."""

import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import click
from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.table import Column, Table

from cogdx.common.display import heading, is_empty, is_number, plain, show
from cogdx.common.types import Json
from cogdx.io.export import columns_of

_WIDEST = 48
"""A cell that is wider wraps."""
_GAP = 3
_MOST_WRAPPED = 1_000
"""rich takes a second to wrap a few thousand rows. In a table of more, each row is one line under rich's heading."""


class _Cells(NamedTuple):
    title: str
    texts: list[str]
    width: int
    justify: JustifyMethod

    def padded(self, text: str) -> str:
        space = " " * (self.width - cell_len(text))
        return space + text if self.justify == "right" else text + space


def print_table(title: str, rows: Sequence[Json], note: str = "") -> None:
    """Print rows, without their empty columns. A single wide row is printed downwards."""
    console, columns = _console(), []
    for key in columns_of(rows):
        values = [row.get(key) for row in rows]
        if not all(map(is_empty, values)):
            name, texts = plain(heading(key)), [plain(show(value)) for value in values]
            width = min(max(map(cell_len, [name, *texts])), _WIDEST, (console.width - _GAP) // 2)
            columns.append(_Cells(name, texts, width, "right" if any(map(is_number, values)) else "left"))
    if len(rows) == 1 and len(columns) > 6:
        return print_facts(title, rows[0])
    console.print(plain(title), style="bold")
    for group in _side_by_side(columns, console.width):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for each in group:
            table.add_column(each.title, width=each.width, justify=each.justify, overflow="fold")
        if len(rows) <= _MOST_WRAPPED:
            for row in zip(*(each.texts for each in group), strict=True):
                table.add_row(*row)
            console.print(table)
        else:
            console.print(table)
            lines = zip(*(map(each.padded, each.texts) for each in group), strict=True)
            click.echo("\n".join(map((" " * _GAP).join, lines)))
        console.print()
    if note:
        console.print(note, end="\n\n")


def print_facts(title: str, facts: Json) -> None:
    """Print one value a line, after its name."""
    known = {key: value for key, value in facts.items() if not is_empty(value)}
    values = Column(justify="right" if all(map(is_number, known.values())) else "left", overflow="fold")
    table = Table.grid(Column(overflow="fold"), values, padding=(0, _GAP))
    for key, value in known.items():
        table.add_row(plain(heading(key)), plain(show(value)))
    console = _console()
    console.print(plain(title), style="bold")
    console.print(table, "")


def print_paragraphs(lines: Sequence[str]) -> None:
    if lines:
        _console().print(*map(plain, lines), sep="\n", end="\n\n")


def _console() -> Console:
    """Names come from users' files, so nothing in them is markup. A file or a pipe has no edge to wrap at."""
    return Console(width=None if sys.stdout.isatty() else 160, markup=False, emoji=False, highlight=False)


def _side_by_side(columns: list[_Cells], width: int) -> Iterator[list[_Cells]]:
    """The columns in groups that fit, each led by the first. rich would squeeze them all in, and break figures."""
    group = columns[:2]
    for column in columns[2:]:
        if sum(each.width + _GAP for each in group) + column.width > width:
            yield group
            group = columns[:1]
        group.append(column)
    if group:
        yield group
