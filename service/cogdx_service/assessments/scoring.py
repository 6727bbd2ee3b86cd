"""Scores that are answered in their request, by a fit or by an assessment's live calibration."""

import threading
from contextlib import nullcontext

from msgspec import Struct

from cogdx.common.errors import LimitError
from cogdx.common.types import Json
from cogdx.io.reading import names
from cogdx.jobs.live_scores import Intake, ScoringSchema, score_as_records, with_groups
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses, Sample
from cogdx_service.assessments import assessments
from cogdx_service.common.problems import Problem
from cogdx_service.common.settings import settings
from cogdx_service.store import calibrations, datasets, jobs
from cogdx_service.store.sources import StoredSources

_reading_files = threading.Semaphore(4)
"""A small file may expand to a large one, so only a few are read at once."""


class AssessmentScoringSchema(ScoringSchema):
    class Meta:
        exclude = ("group",)


def by_fit(tenant: str, id: str, body: Json) -> Json:
    calibration = calibration_of(tenant, id)
    sample = read(Intake.of(calibration), body, None)
    return {"profiles": profiles(calibration, sample.responses, body), "calibration": id, "warnings": warnings(sample)}


def by_assessment(tenant: str, name: str, body: Json, sources: StoredSources | None = None) -> Json:
    test = assessments.recently_serving(tenant, name)
    sample = read(test.intake, body, sources)
    if test.calibration is None:
        detail = f"Assessment {name!r} has no live calibration yet. Append responses and run one, or put a fit live."
        raise Problem("conflict", detail)
    scored = profiles(test.calibration, sample.responses, body)
    return {"profiles": scored, "calibration": test.live, "warnings": warnings(sample)}


def calibration_of(tenant: str, id: str) -> Calibration:
    if calibration := calibrations.find(tenant, id):
        return calibration
    job = jobs.succeeded(tenant, id, with_result=False)
    raise Problem("not-found", f"Job {id} is a {job.kind}, and made no calibration. Give the id of a fit.")


def read(intake: Intake, body: Json, sources: StoredSources | None) -> Sample:
    with nullcontext() if type(body["responses"]) is dict and not sources else _reading_files:
        sample = intake.sample(body, sources)
    if (persons := len(sample.responses.scores)) > (most := settings().max_batch_persons):
        raise LimitError(
            f"There are {persons:,} persons, and the limit for one request is {most:,} (COGDX_MAX_BATCH_PERSONS). "
            "Send them in parts, or score them as a job with POST /v1/scores.",
            "responses",
        )
    if sources:
        datasets.note_uses(sources.tenant, body, sample)
    return sample


def warnings(sample: Sample) -> list[str]:
    """With what was left out, since these replies have no account of the reading."""
    found, reading = list(sample.warnings), sample.reading
    if ignored := [*reading.get("ignored_items", ()), *reading["ignored_columns"]]:
        found.append(f"These are not among the test's items, and were left out: {names.listed(ignored)}.")
    if dropped := [f"{rows:,} as {reason}" for reason, rows in reading["dropped"].items()]:
        found.append(f"Rows were left out: {', '.join(dropped)}.")
    return found


def profiles(calibration: Calibration, responses: Responses, body: Json) -> list[Struct]:
    return score_as_records(calibration, with_groups(calibration, responses, body.get("group")), body)
