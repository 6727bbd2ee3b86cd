"""Counting the rows and cells of CSV or JSON a block at a time, so that text past a limit is never parsed."""

import csv
import re
from collections import Counter
from typing import IO

import numpy as np

from cogdx.common import limits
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
    open_quote, head = b"", stream.read(8192).replace(b"\0", b"").decode("latin-1")
    is_long = names.is_long(re.split(r'[\t;,|"\r\n]', head)) if is_long is None else is_long
    patterns = _id_patterns(head, is_json) if is_long else []
    ids: list[set[bytes]] = [set() for _ in patterns]
    stream.seek(0)
    while block := stream.read(_BLOCK_BYTES):
        size_limits.check_bytes(stream.tell())
        if is_json and b"\\" in block:
            # An odd backslash at the end escapes the next block's first byte.
            block += stream.read((len(block) - len(block.rstrip(b"\\"))) % 2)
            block = block.replace(b"\\\\", b"").replace(b'\\"', b"")
        block = open_quote + block
        marks = block.translate(_AS_COMMAS, _NOT_JSON_MARKS if is_json else _NOT_CSV_MARKS)
        # Every second piece is within quotes, where nothing counts.
        pieces = marks.replace(b'""', b"").split(b'"')
        open_quote, marks = b"" if len(pieces) % 2 else b'"', b"".join(pieces[::2])
        seen["cells"] += int(np.count_nonzero(np.frombuffer(marks, np.uint8) == ord(",")))
        if is_json:
            _count_json(marks, seen, _JSON_RECORDS_PER_PERSON if is_long else 1)
        else:
            _count_csv(block, marks, seen, size_limits.ROWS_PER_PERSON if is_long else 1)
        # Under the highest limit on persons, the limit on rows is soon met, and counting ids would only be slow.
        if seen["rows"] > size_limits.most_persons() < limits.PERSONS:
            size_limits.check_ids(ids, (re.findall(pattern, block) for pattern in patterns))


def _count_csv(block: bytes, marks: bytes, seen: Counter[str], rows_per_person: int) -> None:
    seen["rows"] += max(marks.count(b"\n"), marks.count(b"\r"))
    if b"," in marks:
        widest = size_limits.COLUMNS + 1 if b"," * size_limits.COLUMNS in marks else 0
    else:
        widest = len(block[: 2**20].splitlines()[0].split())  # Spaces may part the columns.
    size_limits.check_table(seen["rows"], widest, rows_per_person)
    size_limits.check(seen["cells"], size_limits.CELLS, "or more cells", "Split the file.")
    if len(block) >= _BLOCK_BYTES and b"\n" not in block and b"\r" not in block:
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


def _id_patterns(head: str, is_json: bool) -> list[bytes]:
    """For each key or column of a long table that may hold ids, a pattern that captures its values."""
    if is_json:
        keys = list(set(re.findall(r'"([\w .-]+)"\s*:', head, re.ASCII)))
        return [rb'"%b"\s*:\s*([^,}]+)' % re.escape(keys[j]).encode() for j in names.may_be_ids(keys)]
    for line in head.splitlines():
        delimiter = max("\t;,|", key=line.count)
        if names.is_long(header := next(csv.reader([line], delimiter=delimiter))):
            cell, rest = rf'(?:[^{delimiter}"\r\n]++|"[^"]*+")*+', r'(?:[^"\r\n]++|"[^"]*+")*+[\r\n]*'
            return [f"(?:(?:{cell}[{delimiter}]){{{j}}}({cell}))?{rest}".encode() for j in names.may_be_ids(header)]
    return []
