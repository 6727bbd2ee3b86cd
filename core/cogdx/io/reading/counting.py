"""Counting the rows and cells of CSV or JSON a block at a time, so that text past a limit is never parsed."""

import re
from collections import Counter
from typing import IO

import numpy as np

from cogdx.common.errors import LimitError
from cogdx.io.reading import names, size_limits

_BLOCK_BYTES = size_limits.LINE_BYTES
_JSON_RECORDS_PER_PERSON = 20
_NOT_JSON_MARKS = bytes(set(range(256)) - set(b'[]{},:"'))
_NOT_CSV_MARKS = bytes(set(range(256)) - set(b'\t;,|\r\n"'))
_AS_COMMAS = bytes.maketrans(b"\t;|", b",,,")
_NESTING = np.zeros(256, np.int8)
_NESTING[list(b"[{")], _NESTING[list(b"]}")] = 1, -1


def check_text(stream: IO[bytes], is_json: bool, is_long: bool | None = None) -> None:
    """Raises LimitError as soon as a count is past its limit. By default the header says whether the table is long."""
    seen: Counter[str] = Counter()
    ids: dict[bytes, set[bytes]] = {}
    open_quote = b""
    while block := stream.read(_BLOCK_BYTES):
        if is_long is None:
            is_long = names.is_long(re.split(r'[\t;,|"\r\n]', block[:8192].replace(b"\0", b"").decode("latin-1")))
        size_limits.check_bytes(stream.tell())
        if is_json and b"\\" in block:
            # An odd backslash at the end escapes the next block's first byte.
            block += stream.read((len(block) - len(block.rstrip(b"\\"))) % 2)
            block = block.replace(b"\\\\", b"").replace(b'\\"', b"")
        marks = open_quote + block.translate(_AS_COMMAS, _NOT_JSON_MARKS if is_json else _NOT_CSV_MARKS)
        # Every second piece is within quotes, where nothing counts.
        pieces = marks.replace(b'""', b"").split(b'"')
        open_quote, marks = b"" if len(pieces) % 2 else b'"', b"".join(pieces[::2])
        seen["cells"] += int(np.count_nonzero(np.frombuffer(marks, np.uint8) == ord(",")))
        if is_json:
            _count_json(marks, seen, _JSON_RECORDS_PER_PERSON if is_long else 1)
            if is_long and len(block) > size_limits.OTHER_ROWS:
                _count_json_persons(block, ids)
            continue
        seen["rows"] += max(marks.count(b"\n"), marks.count(b"\r"))
        if b"," in marks:
            widest = size_limits.COLUMNS + 1 if b"," * size_limits.COLUMNS in marks else 0
        else:
            widest = len(block[: 2**20].splitlines()[0].split())  # Spaces may part the columns.
        size_limits.check_table(seen["rows"], widest, size_limits.ROWS_PER_PERSON if is_long else 1)
        size_limits.check(seen["cells"], size_limits.CELLS, "or more cells", "Split the file.")
        if len(block) == _BLOCK_BYTES and b"\n" not in block and b"\r" not in block:
            raise LimitError("A line is longer than the limit of 4 MiB. Check that the file is a table.")


def _count_json(marks: bytes, seen: Counter[str], rows_per_person: int) -> None:
    seen["keys"] += marks.count(b":")
    size_limits.check(seen["cells"], size_limits.OBJECT_CELLS, "or more values in the JSON", "Send them as CSV.")
    size_limits.check(seen["keys"], size_limits.SHEET_CELLS, "or more keys in the JSON", "Send `scores`, or CSV.")
    brackets = marks.translate(None, b",:")
    seen["rows"] += brackets.count(b"][") + brackets.count(b"}{")
    # A list with no bracket in it, such as `persons`, has a value for each row.
    longest = max(map(len, re.findall(rb",{5000,}", marks)), default=0) if b"," * 5000 in marks else 0
    size_limits.check_table(max(seen["rows"], longest), 0, rows_per_person)
    depths = np.cumsum(_NESTING.take(np.frombuffer(brackets, np.uint8)), dtype=np.int32)
    if seen["depth"] + depths.max(initial=0) > size_limits.JSON_DEPTH:
        raise LimitError(f"The JSON is nested past the limit of {size_limits.JSON_DEPTH} levels. Flatten it.")
    seen["depth"] += int(depths[-1:].sum())


def _count_json_persons(block: bytes, ids: dict[bytes, set[bytes]]) -> None:
    """Collect the values of each key that may hold ids. There are at least as many persons as the fewest of them."""
    for key in set(re.findall(rb'"([\w .-]+)"\s*:', block[:8192])):
        if names.fold(key.decode()) in names.ID_COLUMNS:
            ids.setdefault(key, set()).update(re.findall(rb'"%b"\s*:\s*([^,}]+)' % re.escape(key), block))
    size_limits.check_ids(map(len, ids.values()))
