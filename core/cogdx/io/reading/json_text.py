"""From JSON that a user wrote to its value."""

import io
import json
from typing import Any

import msgspec

from cogdx.common.errors import InputError
from cogdx.io.reading import cells, counting, limits, names


def decode_json(data: bytes) -> Any:
    """Raises InputError for what is not JSON or has a key twice, and LimitError for what is too large or too deep."""
    if len(data) > 2**12 or data.count(b"[") + data.count(b"{") > limits.JSON_DEPTH:
        counting.check_text(io.BytesIO(data), is_json=True)
    return decode_counted(data.removeprefix(b"\xef\xbb\xbf"))


def decode_counted(data: bytes) -> Any:
    """For JSON that is known to be within the limits."""
    try:
        value = msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"This is not valid JSON: {error}. Correct it; a missing value is written null.") from None
    # msgspec keeps the last of equal keys. Each key has a colon, so none was lost if all colons are accounted for.
    if b"\\u003" in data or data.count(b":") != msgspec.json.encode(value).count(b":"):
        json.loads(data, object_pairs_hook=_refuse_repeats)
    return value


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        twice = names.repeated(key for key, _ in pairs)
        raise InputError(f"The key {cells.quote(twice)} is given twice in one object. Remove or rename one.")
