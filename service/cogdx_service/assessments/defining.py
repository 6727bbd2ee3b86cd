"""Making an assessment, and replacing its definition in a way that keeps the meaning of what it has stored."""

from sqlalchemy import Connection, exists, select

from cogdx.common.types import Json
from cogdx.io.reading import names
from cogdx_service.assessments import assessments, corrections, retirement, schedules
from cogdx_service.assessments.assessments import Assessment
from cogdx_service.assessments.definition import Definition, checked
from cogdx_service.common.encoding import encode
from cogdx_service.common.problems import Problem
from cogdx_service.store import database, datasets
from cogdx_service.store.assessment_tables import attempts
from cogdx_service.store.stored_sources import StoredSources


def put(tenant: str, name: str, body: Json) -> tuple[bool, tuple[str, ...]]:
    """Store the definition that `DefinitionSchema` has loaded. Returns whether the assessment is new, and warnings."""
    given, warnings = checked(body, StoredSources(tenant))
    datasets.note_uses(tenant, body)
    seen = assessments.find(tenant, name)
    with database.read() as connection:
        expected = _definition_in_use(connection, seen) if seen else None
    # A large Q-matrix takes seconds, so this is done before other writers must wait.
    prepared = retirement.to_store(given, expected)
    with database.write() as connection:
        old = assessments.lock_or_create(connection, tenant, name, prepared)
        in_use = _definition_in_use(connection, old)
        definition = prepared if in_use == expected else retirement.to_store(given, in_use)
        corrected = _replace(connection, old, definition, in_use is not None)
    return not old.edition, warnings + corrections.warnings(corrected)


def _definition_in_use(connection: Connection, assessment: Assessment) -> Definition | None:
    """None while no stored answer and no live calibration depends on it."""
    has_attempts = select(exists().where(attempts.c.assessment_id == assessment.id))
    return Definition.of(assessment) if assessment.live or connection.scalar(has_attempts) else None


def _replace(connection: Connection, old: Assessment, new: Definition, is_in_use: bool) -> list[str]:
    """Give the locked assessment its new definition. Returns the items whose keys that corrects."""
    before, top_scores = Definition.of(old), new.top_scores()
    # Text is compared, since the order of the items counts.
    if old.edition and encode(before) == encode(new):
        return []
    corrected: Json = {}
    values: Json = {"definition": new, "edition": old.edition + 1, "top_scores": top_scores, "corrections": None}
    if is_in_use:
        _check_change(old, top_scores, new.q_matrix["attributes"])
        _check_options(before.q_matrix["items"], new.q_matrix["items"])
        corrected = corrections.changed_keys(list(old.top_scores), before, new)
        added = {item: {"key": key, "revision": old.revision + 1} for item, key in corrected.items()}
        values |= {"top_scores": old.top_scores | top_scores, "corrections": (old.corrections or {}) | added}
    if not old.edition or before.schedule != new.schedule:
        values["next_run_at"] = schedules.next_run(new.schedule, database.time_in(connection))
    if corrected or (old.revision and not before.calibrates_like(new)):
        values["revision"] = old.revision + 1
    assessments.change(connection, old.id, **values)
    return list(corrected)


def _check_change(old: Assessment, top_scores: dict[str, int], attributes: list[str]) -> None:
    """Raise a conflict if what is stored would change its meaning."""
    for item, top in top_scores.items():
        if old.top_scores.get(item, top) != top:
            detail = (
                f"Item {item!r} has a top score of {old.top_scores[item]}, which cannot become {top} now that it is in "
                "use. Give the changed item a new name."
            )
            raise Problem("conflict", detail, "q_matrix")
    earlier = Definition.of(old).q_matrix["attributes"]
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
