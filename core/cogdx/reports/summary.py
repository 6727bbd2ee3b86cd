"""A result in a few lines, for a prompt, a notebook or a terminal. They are taken from the top of its page."""

from dataclasses import dataclass
from textwrap import fill
from typing import Any

from cogdx import reports
from cogdx.common.display import count, heading, plain
from cogdx.jobs.kind import Kind, R
from cogdx.reports import excerpts
from cogdx.reports.blocks import Figures, Finding, Page, Table
from cogdx.reports.labels import shortened

MOST_ROWS = 10
MOST_WARNINGS = 3
_WIDTH = 100


@dataclass(frozen=True)
class Summary:
    page: Page
    table: Table
    """The start of the first table that has several rows. A single row holds figures that the findings give."""
    warnings: list[str]
    contents: dict[str, str]
    """The names in `tables` and in `plots`."""

    @classmethod
    def of(cls, kind: Kind[Any], result: Any) -> "Summary":
        page, tables = reports.page_of(kind, result), kind.tables(result)
        name, rows = max(tables.items(), key=lambda table: min(len(table[1]), 2), default=("", []))
        cut = f", the first {MOST_ROWS} of {len(rows):,} rows" if len(rows) > MOST_ROWS else ""
        warnings = list(getattr(result, "warnings", ()))
        if (left := len(warnings) - MOST_WARNINGS) > 1:
            warnings[MOST_WARNINGS:] = [f"There are {count(left, 'more warning')} in .result.warnings."]
        contents = {".tables": ", ".join(tables), ".plots": ", ".join(reports.plots_of(page))}
        table = Table(excerpts.for_a_glance(name, rows)[:MOST_ROWS], caption=heading(name) + cut)
        return cls(page, table, warnings, {name: listed for name, listed in contents.items() if listed})


def headlines(page: Page) -> list[str]:
    """The findings and the figures that stand outside any section, as plain sentences."""
    lines = []
    for block in filter(None, page.blocks):
        if isinstance(block, Finding):
            lines += [f"{block.lead} {block.text}".strip(), *(f"- {line}" for line in block.lines)]
        elif isinstance(block, Figures):
            lines.append("; ".join(f"{label}: {value}" for label, value in block.figures.items()))
    return list(map(plain, lines))


def as_text(kind: Kind[R], result: R) -> str:
    import pandas as pd

    summary = Summary.of(kind, result)
    page, table = summary.page, summary.table
    columns = (shortened((plain(cell.text) for cell in column), 40) for column in zip(*table.rows, strict=True))
    frame = pd.DataFrame(zip(*columns, strict=True), columns=list(map(plain, table.titles)))
    grid = f"{table.caption}\n{frame.to_string(index=False, line_width=_WIDTH)}" if table else ""
    parts = [
        _wrapped([f"{page.title}: {page.subtitle}", *headlines(page)]),
        _wrapped([f"Warning: {warning}" for warning in summary.warnings]),
        grid,
        _wrapped([f"{name}: {listed}" for name, listed in summary.contents.items()]),
    ]
    return "\n\n".join(filter(None, parts))


def as_html(kind: Kind[R], result: R) -> str:
    return reports.template("summary.html").render(summary=Summary.of(kind, result))


def _wrapped(lines: list[str]) -> str:
    return "\n".join(fill(plain(line), _WIDTH, subsequent_indent="  ") for line in lines)
