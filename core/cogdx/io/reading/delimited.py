"""CSV and its kin. The first rows show the dialect and the header, and `pandas.read_csv` then reads the cells."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from string import digits
from typing import Any

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.reading import cells, grid, limits, names
from cogdx.io.reading.table import Codes, Column, Origin, Table

_CHUNK_CELLS = 2**20


def read_delimited(data: bytes, read: Json) -> Table:
    """`data` is UTF-8."""
    declared = re.match(rb'"?sep=([\t;,|])"?\r?\n', data)
    delimiter = declared[1].decode() if declared else _delimiter(data)
    if delimiter != " " and b'"' in data:
        # A space after a closing quote does no harm, but would fail the check for stray quotes.
        data = re.sub(rb'" +(?=[%b\r\n])' % delimiter.encode(), b'"', data)
    reader = _rows(data, delimiter)
    try:
        head = list(islice(reader, grid.HEAD_ROWS))
        first, named = grid.find_header(head)
        header, body = head[first], head[first + named :]
        if delimiter in " \t" and data.startswith(b'"') and {len(row) for row in body} == {len(header) + 1}:
            # R's write.table puts nothing above the row names.
            header = ["", *header] if all(row[-1] for row in body) else header
        width = _width(header, head[first + 1 :])
        reader = _rows(data, delimiter, strict=True)
        list(islice(reader, first + named))
        start = max((end.end() for end in islice(re.finditer(rb"\r\n?|\n|$", data), reader.line_num)), default=0)
        if not _is_regular(data[start:], delimiter, width):
            _check_widths(reader, width)
    except csv.Error as error:
        raise InputError(
            f"Line {reader.line_num} cannot be read as CSV ({error}). Look for an unmatched quote on or above it."
        ) from None
    header = [*header, ""][:width]
    # A first row of full width tells pandas the number of columns.
    text = delimiter.join("0" * width).encode() + b"\n" + data[start:]
    columns = _columns(text, delimiter, header, [row for row in body if len(row) >= width], read)
    origin: Origin = {"format": "csv", "delimiter": delimiter, "header_row": first + 1 if named else None}
    return grid.table_of(header if named else None, columns, {**origin, "escaped": b"'" in data})


def _rows(data: bytes, delimiter: str, strict: bool = False) -> Any:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _delimiter(data: bytes) -> str:
    """The one that gives the most rows of one width. csv.Sniffer is misled by titles and by decimal commas."""
    counts = {",": (0, 0)}
    for mark in "\t;,| ":
        with suppress(csv.Error):
            rows = [row for row in islice(_rows(data, mark), grid.HEAD_ROWS) if len(row) > 1]
            # Spaces part the columns only if what ends a row is an answer, and not somebody's surname.
            rows = [row for row in rows if mark != " " or re.fullmatch(r"[-\d.]+|\w|NA|\*", row[-1] or row[-2])]
            counts[mark] = max(((count, width) for width, count in Counter(map(len, rows)).items()), default=(0, 0))
    spaced = counts.pop(" ", (0, 0))[0]
    best = max(counts, key=counts.__getitem__)
    return " " if spaced > 2 * counts[best][0] else best


def _width(header: list[str], rows: list[list[str]]) -> int:
    """The header's width, less a delimiter that ends the header alone."""
    usual = Counter(len(row) for row in rows if len(row) > 1).most_common(1)
    width = usual[0][0] if usual else len(header)
    return width if width < len(header) and not "".join(header[width:]).strip() else len(header)


def _is_regular(body: bytes, delimiter: str, width: int) -> bool:
    """A quick proof that every line has `width` cells. Spaces may run together, so they prove nothing."""
    others = bytes(set(range(256)) - set(f'{delimiter}"\n'.encode()))
    marks, line = body.translate(None, others).replace(b'""', b""), delimiter.encode() * (width - 1) + b"\n"
    return delimiter != " " and marks == line * (len(marks) // len(line)) and body.endswith(b"\n")


def _check_widths(reader: Any, width: int) -> None:
    """pandas pads a short row, whose scores may then stand in the wrong columns. A note or a lone id does no harm."""
    for row in reader:
        if len(row) != width and "".join(row[width if len(row) > width else 1 :]).strip():
            raise InputError(
                f"Line {reader.line_num}, which starts with {cells.quote(row[0])}, has {len(row)} cells where the "
                f"header has {width}. Give every row a cell for each column, empty where there is no value."
            )


def _columns(text: bytes, delimiter: str, header: list[str], sample: list[list[str]], read: Json) -> list[Column]:
    import pandas as pd

    folded = list(map(names.fold, header))
    persons = [j for j, name in enumerate(folded) if name in names.ID_COLUMNS or header[j] == read.get("id")]
    is_long, width = "item" in read or names.is_long(header), len(header)
    seen = [{row[j] for row in sample} for j in range(width)]
    # Cells stay as they are written, since any column may hold ids. Only one that starts with many single digits is
    # parsed as numbers, which is three times faster. It keeps its own spelling of a blank.
    blanks = {j: min(filter(cells.is_blank, values), default="") for j, values in enumerate(seen)}
    named = {*names.ID_COLUMNS, *names.ITEM_COLUMNS, *(names.fold(each) for each in read.values() if type(each) is str)}
    numeric = {j for j in blanks if len(sample) > 50 and folded[j] not in named and seen[j] <= {*digits, blanks[j]}}
    coders = {j: Codes() for j in range(width) if is_long or 2 * len(seen[j]) <= len(sample)}
    parts: list[list[Any]] = [[] for _ in header]
    options = {"header": None, "usecols": range(width), "skipinitialspace": True, "keep_default_na": False}
    options |= {
        "dtype": {j: object for j in blanks if j not in numeric},
        "na_values": {j: [blanks[j]] for j in numeric},
    }
    size = max(_CHUNK_CELLS // width, 1000)
    try:
        for chunk in pd.read_csv(io.BytesIO(text), sep=delimiter, chunksize=size, low_memory=False, **options):
            limits.check_table(chunk.index[-1], width, limits.ROWS_PER_PERSON if is_long else 1)
            for j, series in chunk.items():
                values = series.to_numpy()[0 if parts[j] else 1 :]
                if j in coders:
                    codes, levels = pd.factorize(values, use_na_sentinel=False)
                    values = coders[j].encode([cells.text(level) if level == level else blanks[j] for level in levels])
                    values = values.take(codes)
                parts[j].append(values)
            limits.check_sample(min((len(coders[j]) - 100 for j in persons if j in coders), default=0), 0)
    except pd.errors.ParserError as error:
        raise InputError(f"The file cannot be read as CSV ({error}). Look for an unmatched quote.") from None
    return [Column(np.concatenate(part), list(coders[j]) if j in coders else None) for j, part in enumerate(parts)]
