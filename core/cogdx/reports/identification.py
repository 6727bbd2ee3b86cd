"""The checks of a Q-matrix: a page of their own, and a section of a fit's and a blueprint's."""

from cogdx.common.display import count, listing
from cogdx.jobs.kinds.identify import IdentificationResult
from cogdx.reports.blocks import Column, Columns, Details, Finding, Page, Section, Table, Tone
from cogdx.reports.excerpts import MOST_ATTRIBUTES
from cogdx.statistics.identifiability import Identifiability, attribute_rows

_MOST_SETS = 8
_VERDICTS: dict[str, tuple[Tone, str]] = {
    "identified": ("good", "The model is identified."),
    "generically_identified": ("good", "The model is generically identified."),
    "not_identified": ("bad", "The model is not identified."),
    "not_known": ("caution", "Whether the model is identified is not known."),
}


def page(result: IdentificationResult) -> Page:
    subtitle = f"{count(len(result.measured), 'attribute')} · {result.model.rule.upper()}"
    return Page("Q-matrix checks", subtitle, section(result).blocks)


def section(found: Identifiability) -> Section:
    faults = [
        (found.never_alone, "The Q-matrix is not complete.", "No step needs {} alone."),
        (found.rarely_measured, "Too few items.", "Fewer than three measure {}."),
        *(
            (names, "Always together.", "Every step needs all of {} or none.")
            for names in found.always_together[:_MOST_SETS]
        ),
    ]
    columns: Columns = [
        "attribute",
        Column("items", tone=lambda row: "caution" if row["attribute"] in found.rarely_measured else None),
        Column("alone", "Measured alone", tone=lambda row: None if row["alone"] else "caution"),
        Column("always_with", "Always with"),
    ]
    table = Table(attribute_rows(found), columns)
    return Section(
        "Q-matrix checks",
        Finding(found.reason, *_VERDICTS[found.verdict]),
        *(
            Finding(text.format(listing(names, MOST_ATTRIBUTES)), "caution", lead)
            for names, lead, text in faults
            if names
        ),
        table if len(found.measured) <= MOST_ATTRIBUTES else Details("Each attribute's items", table),
    )
