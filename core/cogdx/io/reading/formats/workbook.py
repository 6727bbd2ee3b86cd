"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import PurePath
from typing import IO, Any
from xml.etree import ElementTree

from cogdx.common.errors import InputError
from cogdx.io.reading import grid, names, size_limits
from cogdx.io.reading.table import Origin, Table

_Q_SHEETS = ("qmatrix", "q")
_SHEET_ROWS = 2**20  # as in Excel
_SMALL_SHEET_CELLS = 1_000_000
_ROW = re.compile(rb"""\sr\s*=\s*["'][A-Za-z]*(\d{1,12})""")
_COLUMN = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,8})\d""")
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def format_of(archive: zipfile.ZipFile) -> str | None:
    """None for a zip archive that is no workbook."""
    parts = {name.lower() for name in archive.namelist()}
    return "xlsx" if "xl/workbook.xml" in parts else "ods" if {"content.xml", "mimetype"} <= parts else None


def read_workbook(data: bytes, sheet: str | None, for_q_matrix: bool) -> Table:
    import python_calamine as calamine

    try:
        kind = _check_size(zipfile.ZipFile(io.BytesIO(data)), for_q_matrix) if data.startswith(b"PK") else "xls"
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            about.name: book.get_sheet_by_name(about.name, load_merged_cells=False)
            for about in book.sheets_metadata
            if about.typ == calamine.SheetTypeEnum.WorkSheet
            and (about.visible == calamine.SheetVisibleEnum.Visible or about.name == sheet)
        }
        # A sheet of one row or column is only notes.
        sizes = {title: (each.height - 1) * (each.width - 1) * bool(each.width) for title, each in sheets.items()}
        origin = choose(sizes, sheet, for_q_matrix)
        rows: list[list[Any]] = sheets[origin["sheet"]].to_python(skip_empty_area=False, preserve_errors=True)
    except InputError:
        raise
    except Exception as error:  # from the zip, XML or workbook library
        raise InputError(f"This cannot be read as an Excel workbook or .ods ({error}). Save it again.") from None
    for row in (row for row in rows if calamine.CellError in map(type, row)):
        row[:] = [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]  # as in CSV
    start = next((index for index, row in enumerate(rows) if row.count("") < len(row)), 0)
    first, named = grid.find_header(rows[start : start + grid.HEAD_ROWS])
    first += start
    columns = grid.columns_of(rows[first + named :], len(rows[first]))
    return grid.table_of(rows[first], first + 1 if named else None, columns, {**origin, "format": kind})


def choose(sizes: dict[str, int], sheet: str | None, for_q_matrix: bool) -> Origin:
    """Which of a file's tables to read, and the others that could have been meant."""
    titles = list(sizes)
    if not titles:
        raise InputError("The file holds no table that can be read. Save the table as CSV or xlsx.")
    if sheet is not None:
        position = names.match([sheet], titles)[0]
        if position is None:
            raise InputError(f"There is no sheet {sheet!r}. Choose one of {names.listed(titles)}.", "read.sheet")
        return {"sheet": titles[position]}
    fitting = [title for title in titles if (names.fold(PurePath(title).stem) in _Q_SHEETS) == for_q_matrix] or titles
    chosen = max(fitting, key=sizes.__getitem__)
    return {"sheet": chosen, "other_sheets": [title for title in fitting if title != chosen and sizes[title]]}


def _check_size(archive: zipfile.ZipFile, for_q_matrix: bool) -> str:
    """The library holds a sheet as one dense rectangle, so one far cell in a tiny file could take all memory."""
    if (kind := format_of(archive)) is None:
        raise InputError("The file is a zip archive within an archive. Unpack it, and send the file that it holds.")
    size_limits.check_bytes(sum(entry.file_size for entry in archive.infolist()))
    remedy = "Delete any stray cells far below or beside the table, or save it as CSV."
    areas: dict[tuple[str, int], int] = {}
    total = 0
    for entry in archive.infolist():
        extents = _ods_extents if (kind, entry.filename) == ("ods", "content.xml") else _xlsx_extents
        with archive.open(entry) as part:
            for sheet, rows, columns in extents(part):
                total += rows * columns - areas.get((entry.filename, sheet), 0)
                areas[entry.filename, sheet] = rows * columns
                size_limits.check(total, size_limits.SHEET_CELLS, "or more cells in the sheets' used ranges", remedy)
                size_limits.check(rows, _SHEET_ROWS, "or more rows in a sheet", remedy)
                # The header is not known yet, so a large sheet is held to one row for each person.
                if rows * columns > _SMALL_SHEET_CELLS and not for_q_matrix:
                    size_limits.check_table(rows, columns, rows_per_person=1)
    return kind


def _ods_extents(part: IO[bytes]) -> Iterator[tuple[int, int, int]]:
    """Each sheet's number, rows and columns so far. The format repeats cells and rows, and pads with empty ones."""
    sheet = row = column = width = 0
    is_filled = False
    for _, element in ElementTree.iterparse(part):
        if element.tag.endswith("table-cell"):
            column += int(element.get(f"{_ODS}number-columns-repeated", 1))
            if len(element) or any(name.endswith("value-type") for name in element.attrib):
                width, is_filled = max(width, column), True
        elif element.tag == f"{_ODS}table-row":
            row += int(element.get(f"{_ODS}number-rows-repeated", 1))
            if is_filled:
                yield sheet, row, width
            column, is_filled = 0, False
            element.clear()
        elif element.tag == f"{_ODS}table":
            sheet, row, width = sheet + 1, 0, 0


def _xlsx_extents(part: IO[bytes]) -> Iterator[tuple[int, int, int]]:
    """As `_ods_extents`, for a part that holds one sheet. A row or cell that gives no place follows the one before."""
    rows = columns = ended = 0
    tail = b""
    while block := part.read(2**22):
        ended += block.count(b"</row>")
        block = tail + block
        rows = max(rows, ended, *map(int, set(_ROW.findall(block))))
        unplaced = max(row.count(b"<c") for row in block.split(b"</row>")[:-1] or [b""])
        columns = max(columns, unplaced, *map(_column_number, set(_COLUMN.findall(block))))
        tail = block[-64:]
        yield 0, rows, columns


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters.upper())))
