"""CSV and its kin, of any size."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from cogdx.common.errors import InputError
from cogdx.io.reading import cells, grid
from cogdx.io.reading.table import Origin, Table


def read_delimited(data: bytes, encoding: str) -> Table:
    """`data` is UTF-8, whatever the file's own encoding was."""
    declared = re.match(rb'"?sep=([\t;,|])"?\r?\n', data)
    delimiter = declared[1].decode() if declared else _delimiter(data)
    if delimiter != " " and b'" ' in data:
        # Parsing is strict, so that an unclosed quote cannot swallow rows; a space after a closing one does no harm.
        data = re.sub(rb'("[^"]*")(?: +(?=[%b\r\n]))?' % delimiter.encode(), rb"\1", data)
    reader = _rows(data, delimiter)
    try:
        head = list(islice(reader, grid.HEAD_ROWS))
        first, named = grid.find_header(head)
        header, usual = head[first], _usual_width(head[first + 1 :])[1] or len(head[first])
        if delimiter in " \t" and data.startswith(b'"') and usual == len(header) + 1 and head[-1][-1:] != [""]:
            header = ["", *header]  # R's write.table puts nothing above the row names.
        while (usual < len(header) or delimiter == " ") and not header[-1].strip():
            header = header[:-1]  # Delimiters end the line.
        reader = _rows(data, delimiter, strict=True)
        list(islice(reader, first + named))
        origin = Origin(format="csv", encoding=encoding, delimiter=delimiter, escaped=b"'" in data)
        return grid.table_of(header, first + 1 if named else None, _even_rows(reader, len(header)), origin)
    except csv.Error as error:
        where = f"Line {reader.line_num} cannot be read as CSV"
        raise InputError(f"{where} ({error}). Look for an unmatched quote on or above it.") from None


def _rows(data: bytes, delimiter: str, strict: bool = False) -> Any:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest width above 1, and that width."""
    return max(((count, width) for width, count in Counter(map(len, rows)).items() if width > 1), default=(0, 0))


def _delimiter(data: bytes) -> str:
    """The one that gives the most rows of one width. csv.Sniffer is misled by titles and by decimal commas."""
    heads: dict[str, list[list[str]]] = {mark: [] for mark in "\t;,| "}
    for mark, rows in heads.items():
        with suppress(csv.Error):
            rows += islice(_rows(data, mark), grid.HEAD_ROWS)
    # Spaces part the columns only if most rows end in an answer, and are not names such as "Ann L" or "Pupil 12".
    split = [" ".join(row).strip() for row in heads.pop(" ") if row]
    spaced = [row for row in split if re.fullmatch(r"(\S+ .+|[-\d.]+|\S+(?= \S{3})) ([-\d.*A-H]+|\w|NA)", row)]
    best = max([mark for mark in heads if mark.encode() in data] or ",", key=lambda mark: _usual_width(heads[mark]))
    return " " if len(spaced) > max(2 * _usual_width(heads[best])[0], len(split) // 2) and " " in split[0] else best


def _even_rows(reader: Any, width: int) -> Iterator[list[str]]:
    """A note or a lone id is filled out. In any other short row, scores may have slipped into the wrong columns."""
    for row in reader:
        if len(row) == width:
            yield row
        elif "".join(row[width if len(row) > width else 1 :]).strip():
            raise InputError(
                f"Line {reader.line_num}, which starts with {cells.quote(row[0])}, has {len(row)} cells where the "
                f"header has {width}. Give every row a cell for each column, empty where there is no value."
            )
        elif "".join(row).strip():
            yield (row + [""] * width)[:width]
