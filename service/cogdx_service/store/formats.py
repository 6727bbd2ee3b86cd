"""Samples, profiles, targets and predictions as chunks of persons, and a chunk as bytes.

The bytes are MessagePack: a version, a header, and each array's type, shape and contents. Version 1
held a sample's answers as the dense array `scores`, its Q-matrix as the masks `steps` in every header,
and a person's profiles as bit masks.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from cogdx.common import bits
from cogdx.common.types import Ints, Json
from cogdx.io import export
from cogdx.io.export import to_csv
from cogdx.model.answers import Answers
from cogdx.model.calibration import Calibration
from cogdx.model.data import Covariate, Options, QMatrix, Replicates, Responses, Sample
from cogdx.model.reading_summary import ReadingSummary
from cogdx.model.targets import Targets
from cogdx.scoring.deferred_profiles import DeferredProfiles
from cogdx.scoring.profiles import Profiles
from cogdx_service.common.encoding import encode

VERSION = 2
CHUNK_PERSONS = 4096
_EXTRA = "extra."


@dataclass(frozen=True)
class Chunk:
    """Each array has one row for each person. The header names no person."""

    header: Json
    persons: Sequence[str]
    arrays: dict[str, NDArray[Any]]
    answers: Answers | None = None

    def take(self, rows: Ints | slice) -> "Chunk":
        persons = self.persons[rows] if isinstance(rows, slice) else [self.persons[row] for row in rows.tolist()]
        arrays = {name: array[rows] for name, array in self.arrays.items()}
        return Chunk(self.header, persons, arrays, None if self.answers is None else self.answers.take(rows))

    def split(self) -> Iterator["Chunk"]:
        """At least one chunk, for the header. Only the first has a sample's test, which may take megabytes."""
        yield self.take(slice(CHUNK_PERSONS))
        rest = replace(self, header={name: value for name, value in self.header.items() if name != "test"})
        for start in range(CHUNK_PERSONS, len(self.persons), CHUNK_PERSONS):
            yield rest.take(slice(start, start + CHUNK_PERSONS))

    def to_columns(self) -> Json:
        arrays = {name: _pack(array) for name, array in self.arrays.items()}
        document = {"version": VERSION, "header": encode(self.header), "arrays": arrays}
        if (answers := self.answers) is not None:
            items = answers.items.astype(np.min_scalar_type(answers.width))
            document["answers"] = [*map(_pack, (answers.starts, items, answers.scores)), answers.width]
        data = msgspec.msgpack.encode(document)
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
    answers = Answers.from_dense(arrays.pop("scores")) if "scores" in arrays else None
    if "answers" in document:
        starts, items, scores, width = document["answers"]
        answers = Answers(_unpack(*starts), _unpack(*items).astype(np.int32), _unpack(*scores), width)
    return Chunk(msgspec.json.decode(document["header"]), msgspec.json.decode(persons), arrays, answers)


def join(chunks: Sequence[Chunk]) -> Chunk:
    arrays = {name: np.concatenate([chunk.arrays[name] for chunk in chunks]) for name in chunks[0].arrays}
    persons = [person for chunk in chunks for person in chunk.persons]
    answers = [chunk.answers for chunk in chunks if chunk.answers is not None]
    return Chunk(chunks[0].header, persons, arrays, Answers.stack(answers) if answers else None)


def _arrays_of(record: Responses | Profiles) -> dict[str, NDArray[Any]]:
    values = {each.name: getattr(record, each.name) for each in fields(record) if each.name != "persons"}
    return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def of_sample(sample: Sample) -> Chunk:
    responses, q_matrix = sample.responses, sample.q_matrix
    # A mask of a thousand attributes would take three hundred digits.
    needs = {item: list(map(bits.members, steps)) for item, steps in q_matrix.items.items()}
    options = {
        item: (own.labels, list(map(bits.members, own.needs)), own.wrong) for item, own in q_matrix.options.items()
    }
    header = {
        "test": {"items": responses.items, "needs": needs, "needed_levels": q_matrix.needed_levels, "options": options},
        "attributes": q_matrix.attributes,
        "group_names": responses.group_names,
        "occasion_names": responses.occasion_names,
        "covariates": [[each.name, each.categories] for each in responses.covariates],
        "replicate_factor": responses.replicates and responses.replicates.factor,
        "reading": sample.reading,
        "warnings": sample.warnings,
    }
    arrays = _arrays_of(responses) | {f"covariate.{each.name}": each.values for each in responses.covariates}
    if responses.replicates:
        arrays["replicates"] = responses.replicates.weights
    return Chunk(header, responses.persons, arrays, responses.answers)


def to_sample(chunk: Chunk) -> Sample:
    header, arrays = chunk.header | chunk.header.get("test", {}), dict(chunk.arrays)
    assert chunk.answers is not None
    covariates = tuple(
        Covariate(name, arrays.pop(f"covariate.{name}"), tuple(categories))
        for name, categories in header.get("covariates", ())
    )
    replicates = Replicates(arrays.pop("replicates"), header["replicate_factor"]) if "replicates" in arrays else None
    responses = Responses(
        tuple(header["items"]),
        chunk.persons,
        chunk.answers,
        group_names=tuple(header["group_names"]),
        occasion_names=tuple(header.get("occasion_names", ())),
        covariates=covariates,
        replicates=replicates,
        **arrays,
    )
    needed = {item: tuple(map(tuple, steps)) for item, steps in header.get("needed_levels", {}).items()}
    masks = header.get("steps") or {
        item: [sum([1 << k for k in step]) for step in steps] for item, steps in header["needs"].items()
    }
    options = {
        item: Options(tuple(labels), tuple(sum(1 << k for k in each) for each in needs), wrong)
        for item, (labels, needs, wrong) in header.get("options", {}).items()
    }
    return Sample(
        responses,
        QMatrix(tuple(header["attributes"]), {item: tuple(steps) for item, steps in masks.items()}, needed, options),
        ReadingSummary.from_dict(header["reading"]),
        tuple(header["warnings"]),
    )


def of_profiles(profiles: Profiles) -> Chunk:
    extra = {_EXTRA + name: array for name, array in profiles.extra.items()}
    header = {"attributes": profiles.attributes, "level_names": profiles.level_names}
    header |= {"occasion_names": profiles.occasion_names}
    return Chunk(header, profiles.persons, {**_arrays_of(profiles), **extra})


def to_profiles(chunk: Chunk) -> Profiles:
    own = {name: array for name, array in chunk.arrays.items() if not name.startswith(_EXTRA)}
    extra = {name.removeprefix(_EXTRA): array for name, array in chunk.arrays.items() if name not in own}
    attributes, level_names = tuple(chunk.header["attributes"]), tuple(map(tuple, chunk.header.get("level_names", ())))
    if "profile" in own:
        own |= _digits_of_masks(own, len(attributes))
        own["calls"] = own.pop("profile")
    occasions = tuple(chunk.header.get("occasion_names", ()))
    return Profiles(attributes, chunk.persons, level_names=level_names, extra=extra, occasion_names=occasions, **own)


def _digits_of_masks(arrays: dict[str, NDArray[Any]], attributes: int) -> dict[str, NDArray[Any]]:
    types = {"profile": np.int8, "map_profile": np.int8, "mle_profile": np.int8, "undetermined": np.bool_}
    return {name: bits.digits(arrays[name], attributes).astype(dtype) for name, dtype in types.items()}


def of_deferred(profiles: DeferredProfiles) -> Chunk:
    """The answers, which are far smaller than the profiles that they give. The calibration is stored apart."""
    responses = profiles.responses
    arrays = {_EXTRA + name: array for name, array in profiles.extra.items()}
    arrays |= {} if responses.groups is None else {"groups": responses.groups}
    header = {"thresholds": profiles.thresholds, "group_names": responses.group_names}
    return Chunk(header, responses.persons, arrays, responses.answers)


def to_deferred(chunk: Chunk, calibration: Calibration) -> DeferredProfiles:
    assert chunk.answers is not None
    items, names = tuple(calibration.design.q_matrix.items), tuple(chunk.header["group_names"])
    responses = Responses(items, chunk.persons, chunk.answers, None, chunk.arrays.get("groups"), names)
    extra = {name.removeprefix(_EXTRA): array for name, array in chunk.arrays.items() if name.startswith(_EXTRA)}
    return DeferredProfiles(calibration, responses, chunk.header["thresholds"], extra)


def of_targets(targets: Targets) -> Chunk:
    occasions = {} if targets.occasions is None else {"occasions": targets.occasions}
    return Chunk({}, targets.persons, {"items": targets.items, "true_scores": targets.scores, **occasions})


def to_targets(chunk: Chunk) -> Targets:
    return Targets(chunk.persons, chunk.arrays["items"], chunk.arrays["true_scores"], chunk.arrays.get("occasions"))


def of_table(columns: Mapping[str, NDArray[Any]]) -> Chunk:
    """From columns by name, of which one is `person`."""
    return Chunk({}, columns["person"].tolist(), {name: own for name, own in columns.items() if name != "person"})


def to_table(chunk: Chunk) -> dict[str, NDArray[Any]]:
    return {"person": np.array(chunk.persons, object), **chunk.arrays}


def sample_to_csv(chunks: Iterable[Chunk]) -> Iterator[bytes]:
    header: Json = {}
    for position, chunk in enumerate(chunks):
        header |= chunk.header
        yield export.sample_to_csv(to_sample(replace(chunk, header=header)), header=position == 0)


def profiles_to_csv(chunks: Iterable[Chunk]) -> Iterator[bytes]:
    for position, chunk in enumerate(chunks):
        yield to_csv(to_profiles(chunk).columns(), header=position == 0)
