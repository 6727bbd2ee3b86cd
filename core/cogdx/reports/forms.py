"""The forms' page: each form's order, the items to rate again, and who takes which form."""

from cogdx.blueprints.forms_result import FormsResult, tables
from cogdx.common.display import count, listing
from cogdx.reports.blocks import Details, Figures, Finding, Page, Section, Table


def page(result: FormsResult) -> Page:
    rows, disputed = tables(result), [each.item for each in result.disagreements]
    sizes = {f"Form {form.form}": form.students or None for form in result.forms}
    blocks = [
        Finding(f"The raters differ on {listing(disputed)}.", "caution") if disputed else None,
        Figures({f"{name.title()} items": len(items) for name, items in result.blocks.items()}),
        Section("The order of items", Table(rows["forms"])),
        Section("Where the raters differ", Table(rows["disagreements"], ["item", "ratings", "block"])),
        Section("Students", Figures(sizes), Details("Each student's form", Table(rows["assignments"]))),
    ]
    return Page("Test forms", f"{count(len(result.forms), 'form')} of {count(len(rows['forms']), 'item')}.", blocks)
