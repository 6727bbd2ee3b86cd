"""CSV and its kin, of any size. The first rows show the delimiter and the header, and Arrow parses the table."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count, islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from cogdx.common.errors import InputError
from cogdx.common.types import Ints
from cogdx.io.reading import cells, grid, names, size_limits
from cogdx.io.reading.table import Column, Origin, Table, Uncoded, encode, look_up

_QUOTED = rb'"(?:[^"]++|"")*+"'
_INSIDE = rb"[^%b\r\n]"  # any character that does not end a cell, given the delimiter
_LINE_END = re.compile(rb"\r\n?|\n|\Z")
_POOL = pa.system_memory_pool()  # Arrow's own allocator would keep what it frees.
_Block = tuple[Ints, Any]  # part of a column: each cell's code, and an Arrow array of what the codes stand for


class _Texts(Uncoded):
    def __init__(self, strings: Any) -> None:
        self.strings = strings

    def __len__(self) -> int:
        return len(self.strings)

    def __getitem__(self, position: Any) -> Any:
        return self.strings[position].as_py()

    def coded(self, positions: Ints) -> tuple[Ints, list[str]]:
        codes, levels = _hashed(compute.take(self.strings, positions, memory_pool=_POOL))
        return codes, levels.to_pylist()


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
    columns = _columns(data, start, delimiter, len(header), usual)
    origin = Origin(format="csv", encoding=encoding, delimiter=delimiter, escaped=b"'" in data)
    return grid.table_of(header, first + 1 if named else None, columns, origin)


def _unpadded(data: bytes, delimiter: str) -> bytes:
    """Without the spaces around quoted cells, or those that line up a space-separated file."""
    if delimiter == " ":
        return re.sub(rb"(?<![^ \r\n])(%b)|(?<![^\r\n]) +| +(?![^ \r\n])" % _QUOTED, rb"\1", data)
    if b'"' in data and (b'" ' in data or b' "' in data):
        inside = _INSIDE % delimiter.encode()
        return re.sub(rb"(?<!%b) *+(%b) *+(?!%b)" % (inside, _QUOTED, inside), rb"\1", data)
    return data


def _check_quotes(data: bytes, start: int, delimiter: str) -> None:
    """A quote that opens a cell must close at the end of one. Arrow would let it swallow the rows that follow."""
    inside = _INSIDE % delimiter.encode()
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
    return max(((times, width) for width, times in Counter(map(len, rows)).items() if width > 1), default=(0, 0))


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


def _columns(data: bytes, start: int, delimiter: str, width: int, usual: int) -> list[Column]:
    """`usual` is the commonest number of cells in a row, which exceeds the header's if delimiters end each line."""
    places: list[int] = []  # for each uneven row that is kept, the number of even rows above it
    filled_out: list[list[str]] = []
    fault, skipped = None, count(1)

    def set_aside(uneven: Any) -> str:
        """A note or a lone id is filled out. In any other uneven row, scores may have slipped into wrong columns."""
        nonlocal fault
        row, place = next(_rows(uneven.text.encode(), delimiter)), uneven.number - next(skipped)
        if len(row) != width and "".join(row[width if len(row) > width else 1 :]).strip():
            found = re.compile(rb"(?<![^\r\n])%b(?![^\r\n])" % re.escape(uneven.text.encode())).search(data, start)
            fault = (
                f"Line {_line_number(data, found.start() if found else start)}, which starts with "
                f"{cells.quote(row[0])}, has {len(row)} cells where the header has {width}. "
                "Give every row a cell for each column, empty where there is no value."
            )
        elif "".join(row).strip():
            places.append(place)
            filled_out.append(row + [""] * (width - len(row)))
        return "error" if fault else "skip"

    try:
        columns = _parse(memoryview(data)[start:], delimiter, max(width, usual), set_aside)
    except pa.ArrowInvalid as error:
        raise InputError(fault or f"The file cannot be read as CSV ({str(error)[:200]}). Save it again.") from None
    if any(column.map(cells.text, bool).any() for column in columns[width:]):
        return _columns(data, start, delimiter, width, width)  # This finds and names the row that is too long.
    for j, (codes, levels) in enumerate(map(Column.coded, columns[:width] if places else ())):
        recoded, levels = encode([*levels, *(row[j] for row in filled_out)])
        columns[j] = Column(np.insert(recoded[codes], places, recoded[-len(places) :]), levels)
    return columns[:width]


def _parse(text: memoryview, delimiter: str, width: int, on_uneven: Callable[[Any], str]) -> list[Column]:
    fields = names.numbered("column", width)
    options = (
        arrow_csv.ReadOptions(use_threads=False, block_size=size_limits.LINE_BYTES, column_names=fields),
        arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_uneven),
        arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(fields, pa.string())),
    )
    columns: list[list[_Block]] = [[] for _ in fields]
    for batch in arrow_csv.open_csv(pa.BufferReader(text), *options, _POOL) if text else ():
        for blocks, strings in zip(columns, batch.columns, strict=True):
            blocks.append(
                (np.arange(len(strings), dtype=np.int32), strings) if _are_distinct(blocks) else _coded(strings)
            )
    return [_joined(columns.pop(0)) for _ in fields]


def _are_distinct(blocks: list[_Block]) -> bool:
    """Whether a column's first block has hardly a cell twice, so that coding the rest would gain nothing."""
    return bool(blocks) and len(blocks[0][1]) > 0.9 * len(blocks[0][0])


def _coded(strings: Any) -> _Block:
    _, offsets, characters = strings.buffers()
    ends = np.frombuffer(offsets, np.int32, len(strings) + 1)
    lengths = np.diff(ends)
    if lengths.max(initial=0) > 1:
        return _hashed(strings)
    # A score or a choice is nearly always one character, which is its own code. Hashing them takes five times as long.
    codes = np.zeros(len(strings), np.uint8)
    codes[lengths > 0] = np.frombuffer(characters, np.uint8, ends[-1])
    top = int(codes.max(initial=0))
    starts, ascii_codes = np.r_[0, : top + 1].astype(np.int32), bytes(range(1, top + 1))
    return codes, pa.StringArray.from_buffers(top + 1, pa.py_buffer(starts), pa.py_buffer(ascii_codes))


def _hashed(strings: Any) -> _Block:
    encoded = compute.dictionary_encode(strings, memory_pool=_POOL)
    codes = np.frombuffer(encoded.indices.buffers()[1], np.int32, len(strings))
    return codes.astype(np.min_scalar_type(len(encoded.dictionary))), encoded.dictionary


def _joined(blocks: list[_Block]) -> Column:
    """One column from its blocks, each of which has codes of its own."""
    if not blocks:
        return Column(np.empty(0, np.uint8), [])
    strings = pa.concat_arrays([levels for _, levels in blocks], _POOL)
    is_uncoded = len(blocks) > 1 and _are_distinct(blocks)
    recoded, merged = (np.arange(len(strings), dtype=np.int32), strings) if is_uncoded else _hashed(strings)
    tables = np.split(recoded, np.cumsum([len(levels) for _, levels in blocks[:-1]], dtype=int))
    codes = [look_up(table, codes) for table, (codes, _) in zip(tables, blocks, strict=True)]
    return Column(np.concatenate(codes), _Texts(strings) if is_uncoded else merged.to_pylist())
