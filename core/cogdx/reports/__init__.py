"""Results as self-contained HTML pages.

A kind's page is a function from its result to a `Page`, listed in `PAGES` and built from `cogdx.reports.blocks` and
`cogdx.reports.plots`. The templates show every string as text, so no page escapes anything.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from cogdx.common.display import heading
from cogdx.common.types import Json
from cogdx.jobs.kind import Kind, R
from cogdx.jobs.kinds.score import ScoreResult
from cogdx.reports import (
    blueprint,
    comparison,
    dif,
    discovery,
    drawing,
    excerpts,
    fit,
    forms,
    identification,
    person,
    plots,
    prediction,
    screening,
    selection,
    simulation,
    validation,
)
from cogdx.reports.blocks import Content, Group, Page, Plot, Section, Stacks, Table, warnings_of
from cogdx.statistics.comparison.model_comparison import ComparisonResult
from cogdx.statistics.fit_result import FitResult

if TYPE_CHECKING:
    from jinja2 import Template

CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
"""All that a page needs. It runs no script and loads nothing."""

PAGES: dict[str, Callable[[Any], Page]] = {
    "blueprint": blueprint.page,
    "dif": dif.page,
    "discovery": discovery.page,
    "fit": fit.page,
    "forms": forms.page,
    "identification": identification.page,
    "prediction": prediction.page,
    "screening": screening.page,
    "selection": selection.page,
    "simulation": simulation.page,
    "validation": validation.page,
}
"""By the kind's name."""


def page_of(kind: Kind[R], result: R, report_of: Callable[[str], str] | None = None) -> Page:
    """The kind's own page, or else a page of its tables. `report_of` gives the address of another job's report."""
    if isinstance(result, ComparisonResult):
        return comparison.page(result, report_of)
    if kind.name in PAGES:
        return PAGES[kind.name](result)
    tables = [
        Section(heading(name), Table(excerpts.for_a_glance(name, rows))) for name, rows in kind.tables(result).items()
    ]
    return Page(heading(kind.name), kind.summary, [*tables, warnings_of(result)])


def render(kind: Kind[R], result: R, report_of: Callable[[str], str] | None = None) -> str:
    return to_html(page_of(kind, result, report_of))


def render_person(result: FitResult | ScoreResult, *history: Json, fit: FitResult | None = None) -> str:
    """One person's skill report, from their entry of `Profiles.to_list`, or their entries from first to last."""
    return to_html(person.page(result, history, fit=fit))


def to_html(page: Page) -> str:
    return template("page.html").render(page=page, policy=CONTENT_SECURITY_POLICY)


@cache
def template(name: str) -> "Template":
    """A file of `templates`. jinja2 is imported only now, since most commands write no page."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__name__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["svg"] = drawing.svg
    return environment.get_template(name)


def plots_of(page: Page) -> dict[str, Plot]:
    """The page's plots by name, in its order. None is drawn yet."""
    return {plot.name: plot for plot in _plots(page.blocks)}


def _plots(blocks: Iterable[Content]) -> Iterator[Plot]:
    for block in filter(None, blocks):
        if isinstance(block, Group):
            yield from _plots(block.blocks)
        elif isinstance(block, Stacks):
            yield plots.stacked_bars(block)
        elif isinstance(block, Plot):
            yield block
