"""A large CSV file with each row on one line and of one width, through `numpy.loadtxt`.

Every cell stays text, because any column may turn out to hold ids. Making text is slow, so short cells are read as
fixed-width bytes and told apart as the integers that those bytes spell.
"""

import io
import re
from collections.abc import Iterator
from itertools import chain, filterfalse, islice, takewhile
from typing import Any

import numpy as np

from cogdx.io.reading import limits
from cogdx.io.reading.table import Codes, Column

_CHUNK_CELLS = 2**19
_FOOT_BYTES = 2**13
_SIZES = (2, 4, 8)
_FEW_VALUES = 16
_ASCII = [chr(code).strip("\0") for code in range(128)]
_EMPTY_LINES = frozenset([b"\n", b"\r\n"])


class _Truncated(Exception):
    """A cell did not fit."""


def read_regular(data: bytes, delimiter: str, skipped: int, sample: list[list[str]]) -> list[Column] | None:
    """The columns below the first `skipped` lines, of which `sample` holds a few rows. None for any other file."""
    # numpy would take a quote after a space for part of the cell.
    if not sample or (b'"' in data and b' "' in data and re.search(rb'[%b\n] +"' % delimiter.encode(), data)):
        return None
    start = max((end.end() for end in islice(re.finditer(rb"\r\n?|\n", data), skipped)), default=0)
    seen = [set(values) for values in zip(*sample, strict=True)]
    varied = [2 * len(values) > len(sample) for values in seen]
    sizes = [0 if many else _size(values) for many, values in zip(varied, seen, strict=True)]
    # A longer cell, such as a missing code, may come late. Then the file is read again with more room.
    for room in (sizes, [size and _SIZES[-1] for size in sizes], [0] * len(sizes)):
        try:
            return _read(_lines(data, start, delimiter.encode(), len(sizes)), delimiter, room, varied)
        except _Truncated:
            continue
    return None


def _size(cells: set[str]) -> int:
    """The bytes that hold any of these cells with one to spare, or 0 if they are too long."""
    longest = max(map(len, map(str.encode, cells)))
    return next((size for size in _SIZES if longest < size), 0)


def _lines(data: bytes, start: int, delimiter: bytes, width: int) -> Iterator[bytes]:
    """Less the empty ones, and with any notes at the foot filled out."""
    last_lines = reversed(data[max(start, len(data) - _FOOT_BYTES) :].splitlines(keepends=True)[1:])
    notes = list(takewhile(lambda line: delimiter not in line, last_lines))[::-1]
    body = io.BytesIO(data[: len(data) - sum(map(len, notes))])
    body.seek(start)
    foot = [note.strip() + delimiter * (width - 1) for note in notes if note.strip()]
    return chain(filterfalse(_EMPTY_LINES.__contains__, body), foot)


def _read(lines: Iterator[bytes], delimiter: str, sizes: list[int], varied: list[bool]) -> list[Column] | None:
    kinds = np.dtype([("", f"S{size}" if size else object) for size in sizes])
    # Latin-1 passes the bytes through unchanged.
    options: Any = {"delimiter": delimiter, "quotechar": '"', "comments": None, "encoding": "latin-1", "ndmin": 1}
    coders, rows = [Codes() for _ in sizes], 0
    parts: list[list[Any]] = [[] for _ in sizes]
    while batch := list(islice(lines, max(_CHUNK_CELLS // len(sizes), 1000))):
        try:
            chunk = np.loadtxt(batch, kinds, **options)
        except ValueError:
            return None
        # A cell that spans lines may be a stray quote that swallowed rows, which only the csv module can tell.
        if len(chunk) < len(batch):
            return None
        rows += len(chunk)
        limits.check_table(rows, len(sizes))
        for j, name in enumerate(kinds.names or ()):
            if sizes[j]:
                parts[j].append(_encode(chunk[name], coders[j]))
            else:
                texts = _decoded(chunk[name].tolist())
                parts[j].append(Column.of(texts).values if varied[j] else coders[j].encode(texts))
    levels = [
        None if many else _ASCII if size == 2 else list(coder)
        for many, size, coder in zip(varied, sizes, coders, strict=True)
    ]
    return [Column(np.concatenate(parts.pop(0)), each) for each in levels]


def _decoded(cells: list[str]) -> list[str]:
    return cells if "".join(cells).isascii() else [cell.encode("latin-1").decode() for cell in cells]


def _encode(values: Any, coder: Codes) -> Any:
    size = values.itemsize
    numbers = values.view(f"<u{size}").copy()
    # A cell that reaches the last byte may have been cut short.
    if numbers.max() >> 8 * (size - 1):
        raise _Truncated
    if size == 2:
        return numbers.astype(np.uint8)
    ordered = np.sort(numbers)
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    if len(distinct) > _FEW_VALUES:
        codes = np.searchsorted(distinct, numbers)
    else:
        # Comparing with each is several times faster than a search.
        codes = (numbers >= distinct[1:, None]).sum(axis=0, dtype=np.uint8)
    return coder.encode([cell.decode() for cell in distinct.view(f"S{size}").tolist()]).take(codes)
