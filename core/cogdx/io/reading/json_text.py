"""From JSON that a user wrote to its value."""

import json
import re
from typing import Any

import msgspec
import numpy as np

from cogdx.common.errors import InputError, LimitError
from cogdx.io.reading import cells, limits, names

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_NESTING = np.zeros(256, np.int8)
_NESTING[list(b"[{")], _NESTING[list(b"]}")] = 1, -1


def decode_json(data: bytes) -> Any:
    """Raises InputError for what is not JSON or has a key twice, and LimitError for what is nested too deeply."""
    if data.count(b"[") + data.count(b"{") > limits.JSON_DEPTH:
        _check_depth(data)
    data = data.removeprefix(b"\xef\xbb\xbf")
    try:
        value = msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"This is not valid JSON: {error}. Correct it; a missing value is written null.") from None
    if _may_have_lost_keys(data, value):
        json.loads(data, object_pairs_hook=_refuse_repeats)
    return value


def _may_have_lost_keys(data: bytes, value: Any) -> bool:
    """msgspec keeps the last of equal keys. Each key has a colon, so none was lost if all are accounted for."""
    colons = data.count(b":")
    if type(value) is dict and colons == _outer_keys(value):
        return False
    return b"\\u003" in data or colons != msgspec.json.encode(value).count(b":")


def _outer_keys(value: dict[str, Any]) -> int:
    """Those that are in no list, so that a matrix is never walked."""
    return len(value) + sum([_outer_keys(inner) for inner in value.values() if type(inner) is dict])


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    keys = [key for key, _ in pairs]
    if names.any_repeated(keys):
        raise InputError(
            f"The key {cells.quote(names.repeated(keys))} is given twice in one object. Remove or rename one."
        )


def _check_depth(data: bytes) -> None:
    marks = np.frombuffer(re.sub(rb'\\[\\"]', b"", data).translate(None, _NOT_STRUCTURE), np.uint8)
    depth, quoted = 0, False
    for start in range(0, len(marks), 2**20):
        block = marks[start : start + 2**20]
        in_string = np.logical_xor.accumulate(block == ord('"')) ^ quoted
        depths = depth + np.cumsum(_NESTING[block] * ~in_string)
        if depths.max() > limits.JSON_DEPTH:
            raise LimitError(f"The JSON is nested past the limit of {limits.JSON_DEPTH} levels. Flatten it.")
        depth, quoted = depths[-1], in_string[-1]
