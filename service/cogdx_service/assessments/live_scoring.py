"""Scores that are answered in their request, by a fit or by an assessment's live calibration."""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from cogdx.common.errors import InputError, LimitError
from cogdx.common.types import Ints, Json
from cogdx.io.reading import names, size_limits
from cogdx.jobs.live_scores import cost_per_person, requested_thresholds, score_as_records, with_groups
from cogdx.jobs.response_reader import ResponseReader
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses, Sample
from cogdx.scoring.classify import THRESHOLD, classify, thresholds_of
from cogdx.scoring.serving import Offer
from cogdx_service.assessments.state import AssessmentState, thresholds_for
from cogdx_service.common import slots
from cogdx_service.common.problems import Problem
from cogdx_service.common.settings import settings
from cogdx_service.store import datasets, jobs, model_documents
from cogdx_service.store.stored_sources import StoredSources

MOST_COST = 500_000_000
"""The most that one request may cost, in the units of `cost_per_person`. It takes about a second."""


def calibration_of(tenant: str, id: str) -> Calibration:
    """The calibration of a fit or an imported model."""
    if calibration := model_documents.find(tenant, id):
        return calibration
    job = jobs.succeeded(tenant, id, with_result=False)
    raise Problem("not-found", f"Job {id} is a {job.kind}, and made no calibration. Give the id of a fit.")


def turn_to_read(tenant: str, body: Json, sources: StoredSources | None) -> AbstractContextManager[object]:
    """Wait for a turn if the responses are a file or a dataset, which may be far larger than the request."""
    return nullcontext() if type(body["responses"]) is dict and not sources else slots.heavy_work(tenant)


def batch_limit() -> AbstractContextManager[None]:
    """Hold what is parsed within the block to the persons of one request, so that too many are refused early."""
    remedy = "COGDX_MAX_BATCH_PERSONS sets it. Send them in parts, or score them as a job with POST /v1/scores."
    return size_limits.persons_at_most(settings().max_batch_persons, remedy)


def read(tenant: str, reader: ResponseReader, body: Json, sources: StoredSources | None) -> Sample:
    with turn_to_read(tenant, body, sources), batch_limit():
        sample = reader.sample(body, sources)
    if sources:
        datasets.note_uses(tenant, body, sample)
    return sample


def check_cost(calibration: Calibration, id: str, persons: int, body: Json, remedy: str = "Send them in parts") -> None:
    """Refuse a request that would take too long. One person is always scored, since that cannot be split."""
    next_items = body.get("next_items", 0)
    if persons > (most := max(MOST_COST // cost_per_person(calibration, next_items), 1)):
        raise LimitError(
            f"There are {persons:,} persons, and with this test's attributes and items one request scores at most "
            f"{most:,}{' with next_items' if next_items else ''}. {remedy}, or score them as a job, with "
            f'POST /v1/scores and "model": "{id}".',
            "responses",
        )


def turn_to_score(
    tenant: str, calibration: Calibration, id: str, persons: int, body: Json
) -> AbstractContextManager[object]:
    """A costly request waits for a turn, so that many of them cannot take every core."""
    check_cost(calibration, id, persons, body)
    cost = persons * cost_per_person(calibration, body.get("next_items", 0))
    return slots.heavy_work(tenant) if cost > MOST_COST / 200 else nullcontext()


def profiles(tenant: str, calibration: Calibration, id: str, responses: Responses, body: Json) -> tuple[Any, ...]:
    """Score the persons by a fit."""
    with turn_to_score(tenant, calibration, id, len(responses.answers), body):
        return tuple(score_as_records(calibration, with_groups(calibration, responses, body.get("group")), body))


def assessment_profiles(test: AssessmentState, responses: Responses, body: Json) -> tuple[Any, ...]:
    """Score the persons by the live calibration, and choose any next items among those in service."""
    assert test.calibration
    with turn_to_score(test.tenant, test.calibration, test.calibration_id, len(responses.answers), body):
        found = classify(test.calibration, responses, thresholds(test, body))
        return tuple(found.records(**next_items(test, responses, body)))


def thresholds(test: AssessmentState, body: Json) -> float | dict[str, float]:
    """The request's thresholds laid over the assessment's, for the attributes of the live calibration."""
    assert test.calibration
    thresholds_of(test.reader.q_matrix.attributes, body.get("thresholds", THRESHOLD))
    return thresholds_for(test.calibration, requested_thresholds(test.calibration, body))


def next_items(
    test: AssessmentState, responses: Responses, body: Json, rows: Ints | None = None
) -> dict[str, list[list[Offer]]]:
    """The field `next_items` of these rows or of all, if it is asked for. An excluded item is not offered."""
    if not (test.pool and (count := body.get("next_items"))):
        return {}
    rows = np.arange(len(responses.answers)) if rows is None else rows
    return {"next_items": test.pool.offers(responses, rows, count, test.excluded.items_at(time.time()))}


def score_unstored(test: AssessmentState, sample: Sample, body: Json) -> tuple[tuple[Any, ...], tuple[str, ...]]:
    """The profiles and warnings for responses that are not stored. They are taken to be given now."""
    responses, said = sample.responses, warnings(sample)
    if test.pool and test.pool.max_exposure < 1 and body.get("next_items") and sample.reading.id is None:
        detail = "serving.max_exposure goes by the persons' ids. Give `persons`, or name their column in read.id."
        raise InputError(detail, "responses")
    if excluded := sorted(test.excluded.items_at(time.time())):
        is_excluded = np.isin(responses.answers.items, responses.columns_of(excluded))
        if met := [responses.items[j] for j in np.unique(responses.answers.items[is_excluded])]:
            said += (f"These items are excluded at present, and did not count: {names.listed(met)}.",)
        responses = replace(responses, answers=responses.answers.where(~is_excluded))
    return assessment_profiles(test, responses, body), said


def left_out(items: Sequence[str]) -> list[str]:
    return [f"These are not among the test's items, and were left out: {names.listed(items)}."] if items else []


def warnings(sample: Sample, retired: Sequence[str] = ()) -> tuple[str, ...]:
    """The reader's warnings, and what it left out, since these replies have no account of the reading."""
    reading = sample.reading
    found = [*sample.warnings, *left_out([*retired, *reading.ignored_items, *reading.ignored_columns])]
    if dropped := [f"{rows:,} as {reason}" for reason, rows in reading.dropped.items()]:
        found.append(f"Rows were left out: {', '.join(dropped)}.")
    return tuple(found)
