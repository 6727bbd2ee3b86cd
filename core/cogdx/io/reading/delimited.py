"""CSV and its kin. The csv module reads any such file, and `large_csv` a large, regular one faster."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from cogdx.common.errors import InputError
from cogdx.io.reading import grid
from cogdx.io.reading.cells import quote
from cogdx.io.reading.large_csv import read_regular
from cogdx.io.reading.table import Table

_DELIMITERS = "\t;,|"
_LARGE_BYTES = 2**12


def read_delimited(data: bytes) -> Table:
    """`data` is UTF-8."""
    declared = re.match(rb'"?sep=([\t;,|])"?\r?\n', data)
    delimiter = declared[1].decode() if declared else _delimiter(data)
    if b'"' in data and b'" ' in data:
        # Parsing is strict, so that an unclosed quote cannot swallow rows; a space after a closing one does no harm.
        data = re.sub(rb'" +(?=[%b\r\n])' % delimiter.encode(), b'"', data)
    reader = _reader(data, delimiter)
    try:
        head = list(islice(reader, grid.HEAD_ROWS))
        first, named = grid.find_header(head)
        reader = _reader(data, delimiter, strict=True)
        for _ in range(first + named):
            next(reader)
        header = head[first]
        width = _width(header, head[first + 1 :])
        columns = None
        if len(data) >= _LARGE_BYTES:
            sample = [row for row in head[first + named :] if len(row) == width]
            columns = read_regular(data, delimiter, reader.line_num, sample)
        columns = columns or grid.columns_of(_even_rows(reader, width), width)
    except csv.Error as error:
        raise InputError(
            f"Line {reader.line_num} cannot be read as CSV ({error}). Look for an unmatched quote on or above it."
        ) from None
    origin = {"format": "csv", "delimiter": delimiter, "header_row": first + 1 if named else None}
    origin["escaped"] = b"'" in data
    return grid.table_of([*header, ""][:width] if named else None, columns, origin)


def _reader(data: bytes, delimiter: str, strict: bool = False) -> Any:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="replace", newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _delimiter(data: bytes) -> str:
    """The one that gives the most rows of one width. csv.Sniffer is misled by titles and by decimal commas."""

    def regularity(delimiter: str) -> tuple[int, int]:
        try:
            widths = Counter(len(row) for row in islice(_reader(data, delimiter), grid.HEAD_ROWS) if len(row) > 1)
        except csv.Error:
            return 0, 0
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    present = [mark for mark in _DELIMITERS if mark.encode() in data] or [","]
    return max(present, key=regularity) if len(present) > 1 else present[0]


def _width(header: list[str], rows: list[list[str]]) -> int:
    """The header's width, less a delimiter that ends the header alone, or plus one that ends only the rows."""
    usual = Counter(len(row) for row in rows if len(row) > 1).most_common(1)
    width = usual[0][0] if usual else len(header)
    if width < len(header) and not "".join(header[width:]).strip():
        return width
    if width == len(header) + 1 and not any(row[-1].strip() for row in rows if len(row) == width):
        return width
    return len(header)


def _even_rows(reader: Any, width: int) -> Iterator[list[str]]:
    for row in reader:
        if len(row) == width:
            yield row
        elif len(row) > width and not "".join(row[width:]).strip():
            yield row[:width]
        elif len(row) < width and not "".join(row[1:]).strip():
            # A note, or a person with no answers. Nothing in it can have slipped into the wrong column.
            if row and row[0].strip():
                yield row[:1] + [""] * (width - 1)
        else:
            raise InputError(
                f"Line {reader.line_num}, which starts with {quote(row[0])}, has {len(row)} cells where the header has "
                f"{width}. Give every row a cell for each column, empty where there is no value."
            )
