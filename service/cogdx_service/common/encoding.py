"""How values are written as JSON, for clients and for the database alike."""

from datetime import UTC, datetime
from typing import Annotated, overload

import msgspec

encode = msgspec.json.Encoder(enc_hook=lambda from_numpy: from_numpy.tolist()).encode

Moment = Annotated[str, msgspec.Meta(extra_json_schema={"format": "date-time"})]
"""A time, as `timestamp` writes it."""


@overload
def timestamp(seconds: float) -> str: ...
@overload
def timestamp(seconds: float | None) -> str | None: ...
def timestamp(seconds: float | None) -> str | None:
    """Write seconds since 1970 as an ISO 8601 time."""
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
