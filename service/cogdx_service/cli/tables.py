"""Rows as tables that a terminal's width can hold. rich's own tables would add a quarter to a small fit's time."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from textwrap import wrap

import click
from rich.cells import cell_len, chop_cells

from cogdx.common.display import heading, is_empty, is_number, show
from cogdx.common.types import Json
from cogdx.io.export import columns_of
from cogdx_service.cli.terminal import plain

_WIDEST = 48
"""A cell that is wider wraps."""
_GAP = 3


class _Column:
    def __init__(self, cells: list[str], right: bool, widest: int = _WIDEST) -> None:
        self.cells, self.right = list(map(plain, cells)), right
        self.width = max(min(widest, max(map(cell_len, self.cells), default=0)), 1)

    def lines(self, row: int) -> list[str]:
        text = self.cells[row]
        if cell_len(text) <= self.width:
            return [text]
        return [part for line in wrap(text, self.width) for part in chop_cells(line, self.width)]

    def pad(self, line: str) -> str:
        space = " " * (self.width - cell_len(line))
        return space + line if self.right else line + space


def print_table(title: str, rows: Sequence[Json], note: str = "") -> None:
    """Columns that do not fit go in a further table, again after the first. A column of nulls is left out."""
    values = {key: [row.get(key) for row in rows] for key in columns_of(rows)}
    columns = [
        _Column([heading(key), *map(show, own)], any(map(is_number, own)), min(_WIDEST, (_width() - _GAP) // 2))
        for key, own in values.items()
        if not all(map(is_empty, own))
    ]
    if len(rows) == 1 and len(columns) > 6:
        return print_facts(title, rows[0])
    _print_title(title)
    for group in _groups(columns, _width()) if columns else ():
        head, *body = _rows(group)
        rule = "\N{BOX DRAWINGS LIGHT HORIZONTAL}" if "utf" in (sys.stdout.encoding or "").lower() else "-"
        click.echo("\n".join([head, rule * (sum(each.width + _GAP for each in group) - _GAP), *body, ""]))
    if note:
        click.echo(f"{note}\n")


def print_facts(title: str, facts: Json) -> None:
    """One value a line, after its name."""
    known = {key: value for key, value in facts.items() if not is_empty(value)}
    names = _Column(list(map(heading, known)), False)
    values = _Column(
        list(map(show, known.values())), all(map(is_number, known.values())), _width() - names.width - _GAP
    )
    _print_title(title)
    click.echo("\n".join([*_rows([names, values]), ""]))


def _print_title(title: str) -> None:
    click.echo(click.style(plain(title), bold=True) if sys.stdout.isatty() else plain(title))


def _width() -> int:
    # A file or a pipe has no edge to wrap at.
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 160


def _rows(columns: list[_Column]) -> Iterator[str]:
    for row in range(len(columns[0].cells)):
        lines = zip_longest(*(column.lines(row) for column in columns), fillvalue="")
        yield "\n".join((" " * _GAP).join(map(_Column.pad, columns, line)).rstrip() for line in lines)


def _groups(columns: list[_Column], width: int) -> Iterator[list[_Column]]:
    group = columns[:2]
    for column in columns[2:]:
        if sum(each.width + _GAP for each in group) + column.width > width:
            yield group
            group = columns[:1]
        group.append(column)
    yield group
