"""Erasing one person from all that a tenant has stored. Each step is safe to repeat."""

from collections.abc import Collection, Sequence
from typing import Annotated

from sqlalchemy import ColumnElement, Connection, Select, Table, delete, select, union

from cogdx.common.errors import InputError
from cogdx.common.records import Record, doc
from cogdx.io.reading import names
from cogdx_service.assessments import assessments
from cogdx_service.common.problems import Problem
from cogdx_service.privacy import from_datasets, from_jobs, matching
from cogdx_service.store import assessment_tables as tables
from cogdx_service.store import datasets, overwriting, reserve, tombstones
from cogdx_service.store.assessment_tables import attempts, members, statements

_MOST_LISTED = 20


class Erased(Record, omit_defaults=True):
    """Where the person was found."""

    attempts: Annotated[int, doc("How many of their attempts were deleted, over all assessments.")]
    datasets: Annotated[int, doc("How many datasets held the person.")]
    jobs: Annotated[int, doc("How many jobs held the person.")]
    warnings: Annotated[tuple[str, ...], doc("Present if an assessment has a similar id, such as 7.0 for 7.")] = ()
    rosters: Annotated[int, doc("How many rosters held the person. It is absent if none did.")] = 0


def erase(tenant: str, person: str, id_column: Sequence[str] = (), other_column: Sequence[str] = ()) -> Erased:
    """Erase the person wherever they are known to be. Then raise a conflict if a dataset may still hold them."""
    if not (person := person.strip()):
        raise InputError("The id is blank. Give the id of the person to erase.", "person")
    # Datasets come first, so that no new job or append can copy the person from one.
    outcomes = [from_datasets.erase(tenant, id, person, id_column, other_column) for id in datasets.ids_of(tenant)]
    deleted, rosters, similar = _from_assessments(tenant, person)
    counts = deleted, sum(changed for changed, _ in outcomes), len(from_jobs.erase(tenant, person))
    if any(counts) or rosters:
        # Another request's rebuild may have begun since a step asked for one, and not yet have ended.
        overwriting.request_rebuild()
    overwriting.overwrite_deleted()
    if left := [column for _, columns in outcomes for column in columns]:
        more = f" and {len(left) - _MOST_LISTED:,} more" if len(left) > _MOST_LISTED else ""
        detail = (
            f"The person is erased from all else, but the id is left in {', '.join(left[:_MOST_LISTED])}{more}. "
            "Send the request again with ?id_column=DATASET:NUMBER for the column of a dataset that holds persons' "
            "ids (0 if they are the columns' names), ?other_column=DATASET:NUMBER for one that does not, or "
            "?other_column=DATASET:* if none does. A column's name in place of DATASET:NUMBER answers for every "
            "dataset. The answers are kept."
        )
        raise Problem("conflict", detail, "id_column")
    warning = f"An assessment has the person {names.listed(similar)}. If that is the same person, erase that id too."
    return Erased(*counts, (warning,) if similar else (), rosters)


@reserve.deletion
def _from_assessments(connection: Connection, tenant: str, person: str) -> tuple[int, int, list[str]]:
    """Returns how many attempts and rosters held the person, and stored ids that spell the same number otherwise."""
    if "\0" in person:
        # Only a dataset can hold such an id, and PostgreSQL refuses it as a parameter.
        return 0, 0, []
    # With these locks, an append either has committed or will see the tombstone.
    table = tables.assessments
    own = select(table.c.id).where(table.c.tenant == tenant)
    connection.execute(own.order_by(table.c.id).with_for_update(key_share=True)).all()
    tombstones.add(connection, tenant, person)

    def delete_from(holder: Table) -> Sequence[str]:
        deleting = delete(holder).where(_theirs(holder, own, matching.spellings(person)))
        return connection.scalars(deleting.returning(holder.c.assessment_id)).all()

    changed, rosters, _ = map(delete_from, (attempts, members, statements))
    for id in set(changed):
        assessments.revise(connection, id)
    if changed or rosters:
        overwriting.request_rebuild()
    as_floats = matching.as_floats(person)
    similar = union(*(select(each.c.person).where(_theirs(each, own, as_floats)) for each in (attempts, members)))
    return len(changed), len(rosters), list(connection.scalars(similar))


def _theirs(holder: Table, assessment_ids: Select, persons: Collection[str]) -> ColumnElement[bool]:
    return holder.c.assessment_id.in_(assessment_ids) & holder.c.person.in_(persons)
