"""A class's results as an Excel workbook."""

import io
from collections.abc import Sequence

import xlsxwriter
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from cogdx.common.errors import LimitError
from cogdx_service.console import wording
from cogdx_service.console.class_table import ClassTable, Standing
from cogdx_service.console.cohorts import Cohort

MIMETYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
MOST_RESULTS = 1_000_000
"""The most students times skills. A workbook is built in memory, so that no student's data reach a temporary file."""

_FILLS = {Standing.NOT_YET: "#FCECEA", Standing.UNSURE: "#FDF4E3", Standing.MASTERED: "#EAF6F0"}


def write(cohort: Cohort, table: ClassTable) -> bytes:
    if table.standings.size > MOST_RESULTS:
        raise LimitError(
            f"A workbook holds up to {MOST_RESULTS:,} results, and this has {table.standings.size:,}. "
            "Download the results as CSV."
        )
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"in_memory": True}) as book:
        header = book.add_format({"bold": True, "bottom": 1, "text_wrap": True, "valign": "top"})
        words = [book.add_format({"bg_color": _FILLS[each]} if each in _FILLS else {}) for each in Standing]
        percent = book.add_format({"num_format": "0%"})
        _about(book.add_worksheet("About"), cohort, book.add_format({"text_wrap": True, "valign": "top"}))

        results = _sheet(book.add_worksheet("Results"), ["Student", *table.skills], table.students, header)
        chances = _sheet(
            book.add_worksheet("Chance of that level" if table.level_names else "Chance of mastery"),
            ["Student", *table.skills],
            table.students,
            header,
        )
        for row in range(len(table.students)):
            for column, cell in enumerate(table.cells(row, range(len(table.skills))), 1):
                results.write_string(row + 1, column, cell.text, words[cell.standing])
                if cell.chance is not None:
                    chances.write_number(row + 1, column, round(cell.chance, 4), percent)

        skills = _sheet(
            book.add_worksheet("Skills"), ["Skill", *(each.label for each in Standing)], table.skills, header
        )
        for row, counts in enumerate(table.counts.tolist(), 1):
            skills.write_row(row, 1, counts)
    return data.getvalue()


def _about(sheet: Worksheet, cohort: Cohort, wrapped: Format) -> None:
    verdict = cohort.verdict
    lines = [
        ("Test", cohort.name),
        ("Date", cohort.held_on or ""),
        ("Students", cohort.extent),
        ("Verdict", wording.VERDICTS[verdict.level][1]),
        *(("Why", wording.plain(reason, cohort.own_names)) for reason in verdict.reasons),
        *((each.label, wording.STANDINGS[each.key]) for each in Standing),
    ]
    sheet.set_column(0, 0, 14)
    sheet.set_column(1, 1, 100)
    for row, line in enumerate(lines):
        for column, text in enumerate(line):
            sheet.write_string(row, column, text, wrapped)


def _sheet(sheet: Worksheet, titles: Sequence[str], names: Sequence[str], header: Format) -> Worksheet:
    """A table's header and first column. `write_string` keeps them text, where `write` would run "{=...}"."""
    for column, title in enumerate(titles):
        sheet.write_string(0, column, title, header)
    for row, name in enumerate(names, 1):
        sheet.write_string(row, 0, name)
    sheet.set_column(0, 0, 28)
    sheet.set_column(1, len(titles) - 1, 16)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(names), len(titles) - 1)
    return sheet
