"""Scoring: classify persons by a calibration that is already made."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

import numpy as np
from marshmallow import fields

from cogdx.common import limits
from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.records import Record, doc
from cogdx.common.types import Json, Tables
from cogdx.io import document
from cogdx.io.reading import Upload
from cogdx.io.request_fields import about
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Kind, Outcome, Request
from cogdx.jobs.live_scores import ScoringSchema, score, with_groups
from cogdx.jobs.response_reader import reader_of
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.model.histories import histories_of
from cogdx.model.reading_summary import ReadingSummary
from cogdx.scoring.classify import thresholds_of
from cogdx.scoring.deferred_profiles import AnyProfiles, pieces
from cogdx.scoring.profiles import Profiles
from cogdx.scoring.row_blocks import level_sums
from cogdx.statistics.level_shares import LevelShares, as_shares, call_counts, level_rows, level_shares, top_shares
from cogdx.statistics.matrices import plain


def calibration_field() -> fields.Raw:
    """A request's field for `resolve_calibration`."""
    return fields.Raw(
        required=True,
        metadata=about(
            "The calibration: a model document, or on a server the id of a fit or of an imported model. "
            'An id may also be written as {"fit": id}.',
            oneOf=[{"type": "string"}, {"type": "object"}],
        ),
    )


class ScoreRequest(ScoringSchema):
    model = calibration_field()


class ScoredAttribute(Record):
    """One attribute, over the persons who were scored."""

    name: Annotated[str, doc("The attribute's name.")]
    mastery: Annotated[float, doc("The mean of the persons' probabilities of mastering it.")]
    called: Annotated[float | None, doc("The share of masters among those who get a call. Null if nobody does.")]
    levels: LevelShares = ()


class ScoredOccasion(Record):
    """One occasion, over the persons who were scored at it."""

    name: Annotated[str, doc("Its value in the column `read.occasion`.")]
    persons: Annotated[int, doc("How many persons have a row at it.")]
    mastery: Annotated[Mapping[str, float], doc("By attribute, the mean of their probabilities of mastering it.")]


class ScoreResult(Record):
    """A summary of the persons who were scored. Each person's own classification is in the job's profiles.

    With occasions, `attributes` and `counts` are about each person's latest.
    """

    persons: Annotated[int, doc("The number of persons who were scored.")]
    calibration: Annotated[str | None, doc("The calibration's id, or null if the request gave a model document.")]
    attributes: Annotated[tuple[ScoredAttribute, ...], doc("The attributes, in the order of a profile's digits.")]
    counts: Annotated[Mapping[str, int], doc("The persons given each profile with no `?`, commonest first.")]
    reading: Annotated[ReadingSummary, doc("How the responses were read.")]
    warnings: Annotated[tuple[str, ...], doc("What needs attention, such as columns or rows that were left out.")]
    occasions: Annotated[tuple[ScoredOccasion, ...], doc("From first to last. Empty without `read.occasion`.")] = ()


def prepare(request: Json, sources: Sources) -> Request:
    calibration, id = resolve_calibration(request, "model", sources)
    sample = reader_of(calibration).sample(request, sources)
    responses = with_groups(calibration, sample.responses, request.get("group"))
    attributes = calibration.design.attributes
    thresholds_of(attributes, request.get("thresholds", calibration.thresholds))
    spec: Json = {name: request[name] for name in ("thresholds", "next_items") if name in request}
    spec |= {"model": document.dump(calibration), "id": id}
    memory = memory_needed(calibration, responses, request.get("next_items", 0))
    return Request(spec, replace(sample, responses=responses), memory, calibration=calibration)


def memory_needed(calibration: Calibration, responses: Responses, next_items: int = 0) -> int:
    """The peak in bytes. The profiles of many attributes are deferred, unless there are occasions."""
    design, answers = calibration.design, responses.answers
    levels = min(sum(design.levels), limits.EXACT_ATTRIBUTES * max(design.levels))
    if responses.occasions is not None:
        levels = 3 * sum(design.levels)
    return len(answers) * (300 + 12 * levels + 64 * next_items) + 20 * len(answers.scores) + 1_000 * design.size


def resolve_calibration(request: Json, field: str, sources: Sources) -> tuple[Calibration, str | None]:
    """The calibration in a request's field, and its id if it has one."""
    model = request[field]
    model = model["fit"] if isinstance(model, dict) and model.keys() == {"fit"} else model
    try:
        if isinstance(model, Upload):
            return document.decode(model.data), None
        if isinstance(model, dict):
            return document.load(model), None
        return sources.calibration(model), None if sources.files else model
    except InputError as error:
        raise type(error)(f"The {field}: {error.detail}", field) from None


def run(request: Request, progress: Progress) -> Outcome[ScoreResult]:
    spec, sample = request.spec, request.sample
    assert sample
    progress({"stage": "classifying"})
    profiles = score(request.calibration or document.load(spec["model"]), sample.responses, spec)
    latest, occasions = profiles, tuple[ScoredOccasion, ...]()
    if isinstance(profiles, Profiles) and profiles.occasions is not None:
        latest, occasions = profiles.take(histories_of(sample.responses).latest), _occasions(profiles)
    attributes, counts = _summary(latest, progress)
    result = ScoreResult(
        persons=len(latest),
        calibration=spec["id"],
        attributes=attributes,
        counts=counts,
        reading=sample.reading,
        warnings=tuple(sample.warnings),
        occasions=occasions,
    )
    return Outcome(result, profiles=profiles)


def _occasions(profiles: Profiles) -> tuple[ScoredOccasion, ...]:
    assert profiles.occasions is not None
    persons = np.bincount(profiles.occasions)
    means = np.transpose([np.bincount(profiles.occasions, column) for column in profiles.mastery.T]) / persons[:, None]
    by_attribute = (dict(zip(profiles.attributes, row, strict=True)) for row in means.tolist())
    return tuple(map(ScoredOccasion, profiles.occasion_names, persons.tolist(), by_attribute))


def _summary(profiles: AnyProfiles, progress: Progress) -> tuple[tuple[ScoredAttribute, ...], dict[str, int]]:
    """The result's `attributes` and `counts`."""
    persons, counts = max(len(profiles), 1), Counter[str]()
    calls = shares = np.zeros(1)
    for rows, piece in pieces(profiles):
        progress({"stage": "classifying"})
        ones = np.ones(len(rows))
        shares, calls = shares + level_sums(piece, ones) / persons, calls + call_counts(piece, ones)
        counts.update(piece.counts())
    called = as_shares(calls)
    mastery, masters = (plain(top_shares(each, piece.levels)) for each in (shares, called))
    levels = level_shares(piece.level_names, shares, called) if piece.level_names else [()] * len(masters)
    attributes = tuple(map(ScoredAttribute, piece.attributes, mastery, masters, levels))
    return attributes, dict(counts.most_common(limits.PROFILES))


def tables(result: ScoreResult) -> Tables:
    levels = [row for each in result.attributes for row in level_rows(each.name, each.levels)]
    occasions = [
        {"occasion": each.name, "persons": each.persons, "attribute": name, "mastery": mastery}
        for each in result.occasions
        for name, mastery in each.mastery.items()
    ]
    return {
        "attributes": [
            {"name": each.name, "mastery": each.mastery, "called": each.called} for each in result.attributes
        ],
        **({"levels": levels} if levels else {}),
        **({"occasions": occasions} if occasions else {}),
        "counts": [{"profile": profile, "persons": persons} for profile, persons in result.counts.items()],
    }


KIND = Kind(
    name="score",
    route="scores",
    summary="Classify persons by a calibration that is already made.",
    request=ScoreRequest,
    result=ScoreResult,
    example={
        "responses": {"items": ["i1", "i2"], "persons": ["p1", "p2"], "scores": [[1, 0], [None, 1]]},
        "model": {
            "version": 1,
            "q_matrix": {"attributes": ["add", "carry"], "items": {"i1": [1, 0], "i2": [1, 1], "i3": [0, 1]}},
            "model": {"rule": "dina"},
            "guess": {"i1": 0.2, "i2": 0.1, "i3": 0.25},
            "slip": 0.1,
        },
        "next_items": 1,
    },
    prepare=prepare,
    run=run,
    tables=tables,
    inputs=("responses", "model"),
)
