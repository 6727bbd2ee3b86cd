"""Excel workbooks."""

import io
import re
import zipfile
import zlib
from typing import IO, Any

from cogdx.common.errors import InputError
from cogdx.io.reading import grid, limits, names
from cogdx.io.reading.table import Table

_Q_SHEETS = ("qmatrix", "q")
_ROW = re.compile(rb"""\sr\s*=\s*["'][A-Za-z]*(\d{1,12})""")
_COLUMN = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,8})\d""")
_UNREADABLE = "The file cannot be read as an Excel workbook ({}). Save it again as .xlsx or CSV, with no password."


def read_workbook(data: bytes, sheet: str | None, for_q_matrix: bool) -> Table:
    import python_calamine as calamine

    try:
        if data.startswith(b"PK"):
            _check_size(data)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            about.name: book.get_sheet_by_name(about.name, load_merged_cells=False)
            for about in book.sheets_metadata
            if about.typ == calamine.SheetTypeEnum.WorkSheet
            and (about.visible == calamine.SheetVisibleEnum.Visible or about.name == sheet)
        }
        chosen, others = _choose({title: _size(each) for title, each in sheets.items()}, sheet, for_q_matrix)
        rows: list[list[Any]] = sheets[chosen].to_python(skip_empty_area=False, preserve_errors=True)
    except InputError:
        raise
    except (
        calamine.CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        RuntimeError,
        ValueError,
    ) as error:
        raise InputError(_UNREADABLE.format(error)) from None
    for row in rows:
        if calamine.CellError in map(type, row):
            # As the same sheet would be saved to CSV.
            row[:] = [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
    start = next((index for index, row in enumerate(rows) if row.count("") < len(row)), 0)
    first, named = grid.find_header(rows[start : start + grid.HEAD_ROWS])
    first += start
    origin = {"format": "xlsx", "sheet": chosen, "other_sheets": others, "header_row": first + 1 if named else None}
    return grid.table_of(rows[first] if named else None, grid.columns_of(rows[first + named :], len(rows[0])), origin)


def _size(sheet: Any) -> int:
    """Cells, counting none on a sheet that is only notes."""
    return sheet.height * sheet.width if min(sheet.height, sheet.width) > 1 else 0


def _choose(sizes: dict[str, int], sheet: str | None, for_q_matrix: bool) -> tuple[str, list[str]]:
    """The sheet to read, and the others that could have been meant."""
    titles = list(sizes)
    if not titles:
        raise InputError(_UNREADABLE.format("it has no visible sheet"))
    if sheet is not None:
        position = names.match([sheet], titles)[0]
        if position is None:
            raise InputError(f"There is no sheet {sheet!r}. Choose one of {names.listed(titles)}.", "read.sheet")
        return titles[position], []
    fitting = [title for title in titles if (names.fold(title) in _Q_SHEETS) == for_q_matrix] or titles
    chosen = max(fitting, key=sizes.__getitem__)
    return chosen, [title for title in fitting if title != chosen and sizes[title]]


def _check_size(data: bytes) -> None:
    """The library holds a sheet as one dense rectangle, so one far cell in a tiny file could take all memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not any(name.lower() == "xl/workbook.xml" for name in archive.namelist()):
            raise InputError(_UNREADABLE.format("it is another kind of zip archive"))
        if sum(entry.file_size for entry in archive.infolist()) > limits.FILE_BYTES:
            raise limits.too_large()
        cells = 0
        for entry in archive.infolist():
            # Reading to the end also fails for an entry that understates its size.
            with archive.open(entry) as part:
                cells += _rectangle(part)
            remedy = "Delete any stray cells far below or beside the table, or save it as CSV."
            limits.check(cells, limits.SHEET_CELLS, "or more cells in the sheets' used ranges", remedy)


def _rectangle(part: IO[bytes]) -> int:
    """The cells from A1 to the last row and column that a part's XML refers to."""
    rows, columns, tail = 0, 0, b""
    while block := part.read(2**22):
        block = tail + block
        rows = max(rows, max(map(int, set(_ROW.findall(block))), default=0))
        # A cell need not give its place; it then follows the one before.
        unplaced = max(row.count(b"<c") for row in block.split(b"</row>")[:-1] or [b""])
        columns = max(columns, unplaced, *map(_column_number, set(_COLUMN.findall(block))))
        tail = block[-64:]
    return rows * columns


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters.upper())))
