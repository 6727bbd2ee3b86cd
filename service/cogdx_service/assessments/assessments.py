"""Assessments and their definitions.

Every change first locks the assessment's row, so its revisions are committed in the order of their numbers.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from sqlalchemy import Connection, Result, Row, Select, bindparam, delete, exists, select, tuple_, update

from cogdx.common.errors import InputError
from cogdx.common.types import Ints, Json
from cogdx.io.reading import names, read_q_matrix
from cogdx.jobs.response_reader import ResponseReader
from cogdx.model.calibrated_transitions import with_assumed_transitions
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix
from cogdx.scoring.classify import THRESHOLD
from cogdx.scoring.serving import Pool
from cogdx_service.assessments import retirement, schedules
from cogdx_service.assessments.corrections import Corrections, changed_keys
from cogdx_service.assessments.excluded import Excluded
from cogdx_service.common.encoding import encode
from cogdx_service.common.problems import Problem, not_found
from cogdx_service.store import database, freshness, model_documents, reserve, tables
from cogdx_service.store.assessment_tables import assessments, attempts, members, numbered, statements
from cogdx_service.store.database import now

Assessment = Row
LONGEST_NAME = 200
_ROWS_AT_A_TIME = 500

_NAMED = (assessments.c.tenant == bindparam("tenant")) & (assessments.c.name == bindparam("name"))
_LIVE = (numbered.c.assessment_id == assessments.c.id) & (numbered.c.number == assessments.c.live)
_STATE = (
    select(assessments.c.id, assessments.c.edition, assessments.c.live, numbered.c.id)
    .outerjoin(numbered, _LIVE)
    .where(_NAMED)
)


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


def _named(tenant: str, name: str) -> Json:
    """The parameters of `_NAMED`."""
    if len(name) > LONGEST_NAME or not name.isprintable():
        raise InputError(f"An assessment's name is text of at most {LONGEST_NAME} characters. Choose another.", "name")
    return {"tenant": tenant, "name": name}


def _found(result: Result, name: str) -> Row:
    if row := result.first():
        return row
    raise not_found("assessment", name)


def current_state(tenant: str, name: str) -> AssessmentState:
    """The assessment as it is now. That takes one small query while it is unchanged."""
    return _state(tenant, name, *_found(database.query(_STATE, _named(tenant, name)), name))


def cached_state(tenant: str, name: str) -> AssessmentState:
    """The assessment as `freshness` allows it to be cached, so that most live scores need no query."""
    return _state_in(freshness.period(), tenant, name)


@lru_cache(maxsize=64)
def _state_in(_period: Hashable, tenant: str, name: str) -> AssessmentState:
    return current_state(tenant, name)


@lru_cache(maxsize=256)
def _state(tenant: str, name: str, _id: str, _edition: int, live: int | None, model: str | None) -> AssessmentState:
    assessment = get(tenant, name)
    definition, calibration = assessment.definition, model and model_documents.find(tenant, model)
    pool, links_attempts = None, definition.get("link_attempts", True)
    if calibration:
        calibration = with_assumed_transitions(calibration) if links_attempts else calibration
        calibration = replace(calibration, thresholds=thresholds_for(calibration, definition.get("thresholds")))
        pool = Pool(calibration, retirement.in_service(definition), **definition.get("serving", {}))
    q_matrix = q_matrix_of(assessment)
    # An item that has no q-vectors any more is still accepted.
    others = {item: (0,) * top for item, top in assessment.top_scores.items() if item not in q_matrix.items}
    read = definition.get("read", {}) | {"retired": frozenset((*definition.get("retired", ()), *others))}
    return AssessmentState(
        assessment.id,
        tenant,
        assessment.edition,
        ResponseReader(replace(q_matrix, items=q_matrix.items | others), read),
        assessment.top_scores,
        schedules.zone_of(definition["schedule"]),
        live,
        calibration or None,
        model or "",
        pool,
        Excluded.of(assessment),
        Corrections.of(assessment),
        links_attempts,
    )


def thresholds_for(calibration: Calibration, thresholds: float | dict[str, float] | None) -> float | dict[str, float]:
    """The thresholds without those of attributes that were added after the calibration was made."""
    if isinstance(thresholds, dict):
        return {name: cut for name, cut in thresholds.items() if name in calibration.design.attributes}
    return thresholds or THRESHOLD


def q_matrix_of(assessment: Assessment) -> QMatrix:
    return read_q_matrix(assessment.definition["q_matrix"])


def get(tenant: str, name: str) -> Assessment:
    return _found(database.query(select(assessments).where(_NAMED), _named(tenant, name)), name)


def lock(connection: Connection, tenant: str, name: str) -> Assessment:
    query = select(assessments).where(_NAMED).with_for_update(key_share=True)
    return _found(connection.execute(query, _named(tenant, name)), name)


def of_tenant(tenant: str) -> Select:
    return select(assessments).filter_by(tenant=tenant)


def outlines(tenant: str) -> Sequence[Row]:
    """The tenant's assessments without their definitions, which may be large."""
    columns = assessments.c.name, assessments.c.live, assessments.c.created_at
    return database.query(select(*columns).filter_by(tenant=tenant)).all()


def change(connection: Connection, id: str, **values: Any) -> None:
    connection.execute(update(assessments).where(assessments.c.id == id).values(values))


def revise(connection: Connection, id: str) -> None:
    """Note that the next run has something new."""
    change(connection, id, revision=assessments.c.revision + 1)


def redefine(connection: Connection, id: str) -> None:
    """Note that scores have changed too, so that every process reads the assessment's state again."""
    change(connection, id, revision=assessments.c.revision + 1, edition=assessments.c.edition + 1)


def put(tenant: str, name: str, definition: Json) -> tuple[bool, list[str]]:
    """Make an assessment or replace its definition. Returns whether it is new, and the items whose keys it corrects."""
    blank = {"edition": 0, "revision": 0, "calibrated_revision": 0, "definition": {}, "top_scores": {}}
    row = {"id": database.new_id(), **_named(tenant, name), "created_at": now(), **blank}
    with database.read() as connection:
        seen = connection.execute(select(assessments).where(_NAMED), _named(tenant, name)).first()
        expected = seen.definition if seen and _is_in_use(connection, seen) else None
    # A large Q-matrix takes seconds, so this is done before other writers must wait.
    prepared = retirement.to_store(definition, expected)
    with database.write() as connection:
        connection.execute(database.upsert(assessments).values(row).on_conflict_do_nothing())
        old = lock(connection, tenant, name)
        in_use = old.definition if _is_in_use(connection, old) else None
        definition = prepared if in_use == expected else retirement.to_store(definition, in_use)
        written = definition["q_matrix"]["items"].items()
        top_scores = {item: len(own["options"]) - 1 if "options" in own else len(own) for item, own in written}
        corrected: Json = {}
        if in_use:
            _check_change(old, top_scores, definition["q_matrix"]["attributes"])
            _check_options(in_use["q_matrix"]["items"], definition["q_matrix"]["items"])
            top_scores, corrected = old.top_scores | top_scores, changed_keys(old, definition)
        values: Json = {"definition": definition, "edition": old.edition + 1, "top_scores": top_scores}
        if old.definition.get("schedule") != definition["schedule"]:
            values["next_run_at"] = schedules.next_run(definition["schedule"], database.time_in(connection))
        if old.revision and not runs_alike(old.definition, definition):
            values["revision"] = old.revision + 1
        if corrected:
            new = {item: {"key": key, "revision": old.revision + 1} for item, key in corrected.items()}
            values |= {"corrections": (old.corrections or {}) | new, "revision": old.revision + 1}
        # Text is compared, since the order of the items counts.
        if encode(old.definition) != encode(definition):
            change(connection, old.id, **values)
    return not old.edition, list(corrected)


def runs_alike(first: Json, second: Json) -> bool:
    """Whether two definitions differ only in what a run does not read."""
    unread = dict.fromkeys(("schedule", "serving"))
    return first | unread == second | unread


def _is_in_use(connection: Connection, assessment: Assessment) -> bool:
    has_attempts = select(exists().where(attempts.c.assessment_id == assessment.id))
    return bool(assessment.live or connection.scalar(has_attempts))


def _check_change(old: Assessment, top_scores: dict[str, int], attributes: list[str]) -> None:
    """Raise a conflict if what is stored would change its meaning."""
    for item, top in top_scores.items():
        if old.top_scores.get(item, top) != top:
            detail = (
                f"Item {item!r} has a top score of {old.top_scores[item]}, which cannot become {top} now that it is in "
                "use. Give the changed item a new name."
            )
            raise Problem("conflict", detail, "q_matrix")
    earlier = old.definition["q_matrix"]["attributes"]
    if old.live and attributes[: len(earlier)] != earlier:
        detail = (
            f"The assessment has the attributes {names.listed(earlier)}, and a profile's digits are in that order. "
            "Keep them so and add any new ones after them, or make a new assessment."
        )
        raise Problem("conflict", detail, "q_matrix")


def _check_options(old: Json, new: Json) -> None:
    """A choice is stored as its place among the item's options, which their names and the key decide."""
    for item in old.keys() & new.keys():
        before, after = ("options" in own and (list(own["options"]), own["key"]) for own in (old[item], new[item]))
        if before != after:
            detail = (
                f"Item {item!r} is in use, so it cannot gain, lose or rename options, or change its right one. Give "
                "the changed item a new name."
            )
            raise Problem("conflict", detail, "q_matrix")


def remove(tenant: str, name: str) -> None:
    """Delete an assessment with all that it holds. What it holds of persons goes first, a batch at a time."""
    while not _remove_batch(tenant, name):
        pass


@reserve.deletion
def _remove_batch(connection: Connection, tenant: str, name: str) -> bool:
    """Returns whether the assessment is gone."""
    assessment = lock(connection, tenant, name)
    for table in (attempts, statements, members):
        own, key = table.c.assessment_id == assessment.id, table.primary_key.columns.values()[1:]
        first = select(*key).where(own).order_by(*key).limit(_ROWS_AT_A_TIME).correlate(None)
        if connection.execute(delete(table).where(own, tuple_(*key).in_(first))).rowcount == _ROWS_AT_A_TIME:
            return False
    models = select(numbered.c.id).where(numbered.c.assessment_id == assessment.id)
    connection.execute(delete(tables.calibrations).where(tables.calibrations.c.id.in_(models)))
    connection.execute(delete(assessments).where(assessments.c.id == assessment.id))
    return True
