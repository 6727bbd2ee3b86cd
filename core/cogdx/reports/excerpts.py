"""What is shown of a whole curriculum: the weakest attributes, and the items that most need a look."""

from collections.abc import Sequence

from msgspec.structs import replace

from cogdx.common.types import Json
from cogdx.reports.blocks import MOST_ROWS
from cogdx.statistics.fit_result import AttributeReport, FitResult
from cogdx.statistics.verdict import is_incoherent, is_unsettled

MOST_ATTRIBUTES = 30
MOST_ITEMS = 200
"""A curriculum with more is cut down. Any other test is cut down only past the rows that a page's table holds."""
SHOWN_ITEMS = 50
"""The items that are left once they are cut down."""


def of_fit(result: FitResult) -> FitResult:
    """The result with only the attributes and the items to show. If some are left out, the rest are the worst first."""
    is_curriculum = len(result.attributes) > MOST_ATTRIBUTES
    if is_curriculum:
        shown = weakest_first(result.attributes)[:MOST_ATTRIBUTES]
        names = {each.name for each in shown}
        structure = [each for each in result.structure if names.issuperset(each.term)]
        result = replace(result, attributes=shown, structure=structure)
    if len(result.items) > (MOST_ITEMS if is_curriculum else MOST_ROWS):
        result = replace(result, items=sorted(result.items, key=lambda item: item.rank or 0)[:SHOWN_ITEMS])
    return result


def weakest_first(attributes: Sequence[AttributeReport]) -> list[AttributeReport]:
    """Those whose rates the answers do not confirm come last, since such a rate may be low by chance."""
    return sorted(attributes, key=lambda each: (is_incoherent(each) or is_unsettled(each), each.mastery))


def for_a_glance(name: str, rows: list[Json]) -> list[Json]:
    """A long table of attributes or items with the weakest first, for where only its first rows are shown."""
    if name == "attributes" and len(rows) > MOST_ATTRIBUTES and "mastery" in rows[0]:
        return sorted(rows, key=lambda row: row["mastery"])
    if name == "items" and len(rows) > MOST_ITEMS and "rank" in rows[0]:
        return sorted(rows, key=lambda row: row["rank"] or 0)
    return rows


def note(shown: int, total: int, what: str, tables: str) -> str | None:
    """What a section leaves out, and where that is."""
    if shown == total:
        return None
    return f"These are the {shown:,} {what}, of {total:,}. Download {tables} for the rest."
