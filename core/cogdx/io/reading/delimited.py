"""CSV and its kin, of any size. The first rows show the delimiter and the header, and Arrow parses the table."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from cogdx.common.errors import InputError
from cogdx.io.reading import arrow_columns, cells, grid
from cogdx.io.reading.table import Column, Origin, Table

_QUOTED = rb'"(?:[^"]++|"")*+"'
_LINE_END = re.compile(rb"\r\n?|\n|\Z")


def read_delimited(data: bytes, encoding: str) -> Table:
    """`data` is UTF-8, whatever the file's own encoding was."""
    declared = re.match(rb'"?sep=([\t;,|])"?\r?\n', data)
    delimiter = declared[1].decode() if declared else _delimiter(data)
    data = _unpadded(data, delimiter)
    reader, head, lines = _rows(data, delimiter), [], [0]  # the first rows, and the number of lines above each
    try:
        for row in islice(reader, grid.HEAD_ROWS):
            head.append(row)
            lines.append(reader.line_num)
    except csv.Error as error:
        raise _unreadable(reader.line_num, str(error)) from None
    first, named = grid.find_header(head)
    header, usual = head[first], _usual_width(head[first + 1 :])[1] or len(head[first])
    if delimiter in " \t" and data.startswith(b'"') and usual == len(header) + 1 and head[-1][-1:] != [""]:
        header = ["", *header]  # R's write.table puts nothing above the row names.
    while usual < len(header) and not header[-1].strip():
        header = header[:-1]  # Delimiters end the line.
    start = max((end.end() for end in islice(_LINE_END.finditer(data), lines[first + named])), default=0)
    _check_quotes(data, start, delimiter)
    columns = _columns(data, start, delimiter, header, usual)
    origin = Origin(format="csv", encoding=encoding, delimiter=delimiter, escaped=b"'" in data)
    return grid.table_of(header, first + 1 if named else None, columns, origin)


def _unpadded(data: bytes, delimiter: str) -> bytes:
    """Without the spaces around quoted cells, or those that line up a space-separated file."""
    if delimiter == " ":
        return re.sub(rb"(?<![^ \r\n])(%b)|(?<![^\r\n]) +| +(?![^ \r\n])" % _QUOTED, rb"\1", data)
    if b'"' in data and (b'" ' in data or b' "' in data):
        inside = _inside(delimiter)
        return re.sub(rb"(?<!%b) *+(%b) *+(?!%b)" % (inside, _QUOTED, inside), rb"\1", data)
    return data


def _inside(delimiter: str) -> bytes:
    """A pattern for any character that does not end a cell."""
    return rb"[^%b\r\n]" % delimiter.encode()


def _check_quotes(data: bytes, start: int, delimiter: str) -> None:
    """A quote that opens a cell must close at the end of one. Arrow would let it swallow the rows that follow."""
    inside = _inside(delimiter)
    sound = re.compile(rb'(?:[^"]++|(?<=%b)"|%b(?!%b))*+' % (inside, _QUOTED, inside))
    if b'"' in data and (match := sound.match(data, start)) and match.end() < len(data):
        raise _unreadable(_line_number(data, match.end()), "a quote is not closed where its cell ends")


def _unreadable(line: int, reason: str) -> InputError:
    return InputError(f"Line {line} cannot be read as CSV ({reason}). Look for an unmatched quote on or above it.")


def _line_number(data: bytes, position: int) -> int:
    return 1 + max(data.count(b"\n", 0, position), data.count(b"\r", 0, position))


def _rows(data: bytes, delimiter: str) -> Any:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _usual_width(rows: Sequence[list[str]]) -> tuple[int, int]:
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


def _columns(data: bytes, start: int, delimiter: str, header: list[str], usual: int) -> list[Column]:
    """`usual` is the commonest number of cells in a row, which exceeds the header's if delimiters end each line."""
    width, padded = len(header), header + [""] * (usual - len(header))

    def mend(text: str) -> list[str]:
        """A note or a lone id is filled out. In any other uneven row, scores may have slipped into wrong columns."""
        row = next(_rows(text.encode(), delimiter))
        if len(row) != width and "".join(row[width if len(row) > width else 1 :]).strip():
            found = re.compile(rb"(?<![^\r\n])%b(?![^\r\n])" % re.escape(text.encode())).search(data, start)
            raise InputError(
                f"Line {_line_number(data, found.start() if found else start)}, which starts with "
                f"{cells.quote(row[0])}, has {len(row)} cells where the header has {width}. "
                "Give every row a cell for each column, empty where there is no value."
            )
        return (row + [""] * len(padded))[: len(padded)] if "".join(row).strip() else []

    columns = arrow_columns.parse(memoryview(data)[start:], delimiter, padded, mend)
    if any(column.map(cells.text, bool).any() for column in columns[width:]):
        return _columns(data, start, delimiter, header, width)  # This finds and names the row that is too long.
    return columns[:width]
