"""Results as self-contained HTML pages.

A kind's page is the module here that is named as the kind is. It holds `page(result) -> Page`, and builds that from
`cogdx.reports.blocks` and `cogdx.reports.plots`. Every string is shown as text, so no page escapes anything.
"""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from cogdx.common.display import heading
from cogdx.common.records import Record
from cogdx.common.types import Json
from cogdx.jobs import kinds
from cogdx.jobs.kind import Kind
from cogdx.reports import drawing
from cogdx.reports.blocks import Page, Section, Table, warnings_of

CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
"""All that a page needs. It runs no script and loads nothing."""


def render(kind: Kind, result: Any) -> str:
    """The kind's own page, or else its tables."""
    module = f"{__name__}.{kind.name}"
    if find_spec(module):
        return to_html(import_module(module).page(result))
    tables = [Section(heading(name), Table(rows)) for name, rows in kind.tables(result).items()]
    return to_html(Page(heading(kind.name), kind.summary, [*tables, warnings_of(result)]))


def render_person(fit_result: Any, person: Json) -> str:
    """One person's skill report. `person` is an entry of `Profiles.to_list`."""
    if isinstance(fit_result, dict):
        fit_result = kinds.by_command("fit" if "estimation" in fit_result else "score").load_result(fit_result)
    if isinstance(fit_result, Record) and not issubclass(kinds.by_command("fit").result, Record):
        fit_result = fit_result.to_dict()
    return to_html(import_module(f"{__name__}.person").page(fit_result, person))


def to_html(page: Page) -> str:
    return _template().render(page=page, policy=CONTENT_SECURITY_POLICY)


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__name__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["svg"] = drawing.svg
    return environment.get_template("page.html")
