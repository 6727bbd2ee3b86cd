"""An assessment as appends and scores need it, which each process keeps until the assessment changes."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property, lru_cache

import numpy as np
from sqlalchemy import Connection, select

from cogdx.common.types import Ints
from cogdx.io.reading import read_q_matrix
from cogdx.jobs.response_reader import ResponseReader
from cogdx.model.calibrated_transitions import with_assumed_transitions
from cogdx.model.calibration import Calibration
from cogdx.scoring.classify import THRESHOLD
from cogdx.scoring.serving import Pool
from cogdx_service.assessments import assessments, schedules
from cogdx_service.assessments.corrections import Corrections
from cogdx_service.assessments.definition import Definition
from cogdx_service.assessments.excluded import Excluded
from cogdx_service.common.problems import Problem
from cogdx_service.store import assessment_tables as tables
from cogdx_service.store import database, freshness, model_documents


@dataclass(frozen=True)
class AssessmentState:
    """All that an append or a score needs of an assessment."""

    id: str
    tenant: str
    edition: int
    reader: ResponseReader
    """It knows every item that the assessment ever had."""
    top_scores: dict[str, int]
    """The top score of every item that it ever had."""
    zone: tzinfo
    live: int | None
    """The number of the live calibration."""
    calibration: Calibration | None
    calibration_id: str
    pool: Pool | None
    """The items that may be offered next, once there is a live calibration."""
    excluded: Excluded
    corrections: Corrections
    links_attempts: bool

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each item's position, by which stored answers refer to it."""
        return {item: j for j, item in enumerate(self.top_scores)}

    @cached_property
    def calibrated_items(self) -> tuple[tuple[str, ...], Ints]:
        """The live calibration's items, and for each position the item's place among them, or -1."""
        items = tuple(self.calibration.design.q_matrix.items if self.calibration else ())
        place = {item: j for j, item in enumerate(items)}
        return items, np.array([place.get(item, -1) for item in self.top_scores])


def current(tenant: str, name: str) -> AssessmentState:
    """The assessment as it is now. That takes one small query while it is unchanged."""
    return _load(tenant, name, *assessments.version(tenant, name))


def cached(tenant: str, name: str) -> AssessmentState:
    """The assessment as `freshness` allows it to be cached, so that most live scores need no query."""
    return _within_period(freshness.period(), tenant, name)


@lru_cache(maxsize=64)
def _within_period(_period: Hashable, tenant: str, name: str) -> AssessmentState:
    return current(tenant, name)


@lru_cache(maxsize=256)
def _load(tenant: str, name: str, _id: str, _edition: int, live: int | None, model: str | None) -> AssessmentState:
    assessment = assessments.get(tenant, name)
    definition, pool = Definition.of(assessment), None
    if calibration := model_documents.find(tenant, model) if model else None:
        calibration = with_assumed_transitions(calibration) if definition.link_attempts else calibration
        calibration = replace(calibration, thresholds=thresholds_for(calibration, definition.thresholds))
        pool = Pool(calibration, definition.in_service(), **definition.serving)
    q_matrix = read_q_matrix(definition.q_matrix)
    # An item that has no q-vectors any more is still accepted.
    others = {item: (0,) * top for item, top in assessment.top_scores.items() if item not in q_matrix.items}
    read = definition.read | {"retired": frozenset((*definition.retired, *others))}
    return AssessmentState(
        id=assessment.id,
        tenant=tenant,
        edition=assessment.edition,
        reader=ResponseReader(replace(q_matrix, items=q_matrix.items | others), read),
        top_scores=assessment.top_scores,
        zone=schedules.zone_of(definition.schedule),
        live=live,
        calibration=calibration,
        calibration_id=model or "",
        pool=pool,
        excluded=Excluded.of(assessment),
        corrections=Corrections.of(assessment),
        links_attempts=definition.link_attempts,
    )


def thresholds_for(calibration: Calibration, thresholds: float | dict[str, float] | None) -> float | dict[str, float]:
    """The thresholds without those of attributes that were added after the calibration was made."""
    if isinstance(thresholds, dict):
        return {name: cut for name, cut in thresholds.items() if name in calibration.design.attributes}
    return thresholds or THRESHOLD


def lock(connection: Connection, test: AssessmentState) -> tuple[int, float]:
    """Lock the assessment, and return its revision and the time. Raises a conflict if its items have moved."""
    table = tables.assessments
    query = select(table.c.revision, table.c.edition, database.now().label("now")).where(table.c.id == test.id)
    row = connection.execute(query.with_for_update(key_share=True)).first()
    if row and row.edition != test.edition:
        top_scores = connection.execute(select(table.c.top_scores).where(table.c.id == test.id)).scalar_one()
        row = row if list(top_scores.items())[: len(test.top_scores)] == list(test.top_scores.items()) else None
    if row is None:
        detail = "The assessment was changed during this request. Send it again."
        raise Problem("conflict", detail, headers={"Retry-After": "0"})
    return row.revision, row.now
