"""Samples and profiles as chunks of persons, and a chunk as bytes.

The bytes are MessagePack: a version, a header, and each array's type, shape and contents.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from cogdx.common.types import Ints, Json
from cogdx.model.data import QMatrix, Responses, Sample
from cogdx.model.reading_summary import ReadingSummary
from cogdx.scoring.profiles import Profiles
from cogdx_service.common.encoding import encode

VERSION = 1
CHUNK_PERSONS = 4096
_EXTRA = "extra."


@dataclass(frozen=True)
class Chunk:
    """Each array has one row for each person. The header names no person."""

    header: Json
    persons: Sequence[str]
    arrays: dict[str, NDArray[Any]]

    def take(self, rows: Ints) -> "Chunk":
        arrays = {name: array[rows] for name, array in self.arrays.items()}
        return Chunk(self.header, [self.persons[row] for row in rows.tolist()], arrays)

    def split(self) -> Iterator["Chunk"]:
        """At least one chunk, so that the header is kept."""
        for start in range(0, max(len(self.persons), 1), CHUNK_PERSONS):
            rows = slice(start, start + CHUNK_PERSONS)
            yield Chunk(self.header, self.persons[rows], {name: array[rows] for name, array in self.arrays.items()})

    def to_columns(self) -> Json:
        arrays = {name: _pack(array) for name, array in self.arrays.items()}
        data = msgspec.msgpack.encode({"version": VERSION, "header": encode(self.header), "arrays": arrays})
        return {"size": len(self.persons), "persons": encode(list(self.persons)).decode(), "data": data}


def _pack(array: NDArray[Any]) -> list[Any]:
    # An array of objects holds pointers, which mean nothing once stored.
    return [array.dtype.str, array.shape, array.tolist() if array.dtype.hasobject else array.tobytes()]


def _unpack(dtype: str, shape: list[int], contents: bytes | list[Any]) -> NDArray[Any]:
    array = np.frombuffer(contents, dtype) if isinstance(contents, bytes) else np.array(contents, object)
    return array.reshape(shape)


def check_version(document: Json) -> Json:
    if document["version"] > VERSION:
        raise RuntimeError(f"Stored format {document['version']} is from a later release of cogdx.")
    return document


def from_columns(persons: str, data: bytes) -> Chunk:
    document = check_version(msgspec.msgpack.decode(data))
    arrays = {name: _unpack(*packed) for name, packed in document["arrays"].items()}
    return Chunk(msgspec.json.decode(document["header"]), msgspec.json.decode(persons), arrays)


def join(chunks: Sequence[Chunk]) -> Chunk:
    arrays = {name: np.concatenate([chunk.arrays[name] for chunk in chunks]) for name in chunks[0].arrays}
    return replace(chunks[0], persons=[person for chunk in chunks for person in chunk.persons], arrays=arrays)


def _arrays_of(record: Responses | Profiles) -> dict[str, NDArray[Any]]:
    values = {each.name: getattr(record, each.name) for each in fields(record) if each.name != "persons"}
    return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def of_sample(sample: Sample) -> Chunk:
    responses = sample.responses
    header = {
        "attributes": sample.q_matrix.attributes,
        "steps": sample.q_matrix.items,
        "items": responses.items,
        "group_names": responses.group_names,
        "reading": sample.reading,
        "warnings": sample.warnings,
    }
    return Chunk(header, responses.persons, _arrays_of(responses))


def to_sample(chunk: Chunk) -> Sample:
    header = chunk.header
    return Sample(
        Responses(tuple(header["items"]), chunk.persons, group_names=tuple(header["group_names"]), **chunk.arrays),
        QMatrix(tuple(header["attributes"]), {item: tuple(steps) for item, steps in header["steps"].items()}),
        ReadingSummary.from_dict(header["reading"]),
        tuple(header["warnings"]),
    )


def of_profiles(profiles: Profiles) -> Chunk:
    extra = {_EXTRA + name: array for name, array in profiles.extra.items()}
    return Chunk({"attributes": profiles.attributes}, profiles.persons, {**_arrays_of(profiles), **extra})


def to_profiles(chunk: Chunk) -> Profiles:
    own = {name: array for name, array in chunk.arrays.items() if not name.startswith(_EXTRA)}
    extra = {name.removeprefix(_EXTRA): array for name, array in chunk.arrays.items() if name not in own}
    return Profiles(tuple(chunk.header["attributes"]), chunk.persons, extra=extra, **own)
