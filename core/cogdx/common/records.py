"""Typed, frozen records, which state each result's shape once: for Python, for JSON and for OpenAPI."""

from typing import Any, Self

import msgspec

from cogdx.common.types import Json


def doc(description: str) -> msgspec.Meta:
    """A field's description, as in `deviance: Annotated[float, doc("Minus twice the log-likelihood.")]`."""
    return msgspec.Meta(description=description)


class Record(msgspec.Struct, frozen=True):
    """A result, or a part of one. Its fields hold Python's own numbers, strings, tuples, mappings and other records.

    A field that a release adds needs a default, so that the results which earlier releases stored still load.
    """

    def to_dict(self) -> Json:
        """The record as plain JSON values. It is a copy, so changing it leaves the record as it was."""
        return msgspec.json.decode(msgspec.json.encode(self))

    @classmethod
    def from_dict(cls, value: Any) -> Self:
        """The record that `to_dict` gave this value for."""
        return msgspec.convert(value, cls)
