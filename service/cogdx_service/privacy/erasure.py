"""Erasing one person from all that a tenant has stored. Each step is safe to repeat."""

from collections.abc import Sequence

import msgspec
from sqlalchemy import delete, select, update

from cogdx.common.types import Json
from cogdx.io.reading import Table, erasure, names
from cogdx.io.reading.cells import quote
from cogdx_service.assessments import assessments
from cogdx_service.common.encoding import encode
from cogdx_service.common.problems import Problem
from cogdx_service.privacy import overwriting
from cogdx_service.queue import lifecycle
from cogdx_service.store import assessment_tables as tables
from cogdx_service.store import chunks, database
from cogdx_service.store.assessment_tables import datasets
from cogdx_service.store.datasets import AS_ITEMS, AS_OVERRULED
from cogdx_service.store.tables import jobs


def erase(tenant: str, person: str, id_columns: Sequence[str], other_columns: Sequence[str]) -> Json:
    """Returns how many attempts, jobs and datasets held them. Raises at the end if a dataset may still do so."""
    spellings = sorted(erasure.spellings(person))
    attempts = sum(_from_assessments(tenant, each) for each in spellings)
    # Datasets come before jobs, so that no new job can copy the person from one.
    with database.read() as connection:
        ids = connection.scalars(select(datasets.c.id).filter_by(tenant=tenant)).all()
    changed, doubts = 0, []
    for id in ids:
        is_changed, doubtful = _from_dataset(id, person, id_columns, other_columns)
        changed += is_changed
        doubts += doubtful
    from_jobs = {id for each in spellings for id in _from_jobs(tenant, each) | _from_replies(tenant, each)}
    overwriting.overwrite_deleted()
    if doubts:
        more = f" and {len(doubts) - 20:,} more" if len(doubts) > 20 else ""
        detail = (
            f"The person is erased from all else, but the id is left in {', '.join(doubts[:20])}{more}. Send the "
            "request again, with any earlier answers, and with ?id_column=DATASET:NUMBER for each column in which the "
            "id means this person, whose rows are then deleted, and ?other_column=DATASET:NUMBER for each of the "
            "others. A column's name in place of DATASET:NUMBER answers for every dataset."
        )
        raise Problem("conflict", detail, "id_column")
    return {"attempts": attempts, "datasets": changed, "jobs": len(from_jobs)}


def _from_assessments(tenant: str, person: str) -> int:
    table, attempts = tables.assessments, tables.attempts
    own = select(table.c.id).where(table.c.tenant == tenant)
    holding = select(attempts.c.assessment_id).where(attempts.c.assessment_id.in_(own), attempts.c.person == person)
    count = 0
    with database.write() as connection:
        for id in sorted(set(connection.scalars(holding))):
            assessments.revise(connection, id)
            count += connection.execute(delete(attempts).filter_by(assessment_id=id, person=person)).rowcount
    return count


def _positions(table: Table, id: str, columns: Sequence[str]) -> list[int]:
    """Each is given by its name, or as `dataset:number`."""
    folded = set(map(names.fold, columns))
    return [j for j, name in enumerate(table.names) if f"{id}:{j + 1}" in columns or names.fold(name) in folded]


def _from_dataset(
    id: str, person: str, id_columns: Sequence[str], other_columns: Sequence[str]
) -> tuple[bool, list[str]]:
    """Whether it changed, and its doubtful columns.

    It is rewritten outside the transaction, and stored only if no other change came between.
    """
    forms = erasure.spellings(person) | erasure.misreadings(person)
    while True:
        with database.read() as connection:
            row = connection.execute(select(datasets.c.data, datasets.c.uses).where(datasets.c.id == id)).first()
        if row is None or not any(each.encode() in row.data for each in forms):
            return False, []
        table = Table.from_bytes(row.data)
        known = erasure.Known(
            ids=_positions(table, id, id_columns),
            others=_positions(table, id, other_columns),
            read_by=_positions(table, id, [use["id"] for use in row.uses if "id" in use]),
            is_misleading=AS_ITEMS in row.uses or AS_OVERRULED in row.uses,
        )
        rest, doubtful = erasure.erase(table, person, known)
        doubts = [f"{id}:{j + 1} ({quote(table.names[j])})" for j in doubtful]
        if rest is None:
            return False, doubts
        # A file of one person alone is often named after them.
        values: Json = {"data": rest.to_bytes()} | ({} if len(rest) else {"name": "erased"})
        # Or else a repeat without the answers would find the id in one column alone, and take it for the person's.
        if known.ids and AS_OVERRULED not in row.uses:
            values["uses"] = [*row.uses, AS_OVERRULED]
        unchanged = (datasets.c.id == id) & (datasets.c.data == row.data) & (datasets.c.uses == row.uses)
        replacing = update(datasets).where(unchanged).values(values)
        with database.write() as connection:
            if connection.execute(replacing).rowcount:
                return True, doubts


def _from_jobs(tenant: str, person: str) -> set[str]:
    changed = set()
    # A worker holds its input in memory, so its job starts again. The second pass is for one that finished first.
    for _ in range(2):
        with database.write() as connection:
            for id, role in sorted(chunks.erase(connection, tenant, person)):
                changed.add(id)
                if role == "input":
                    lifecycle.restart(connection, id)
    return changed


def _from_replies(tenant: str, person: str) -> set[str]:
    """A job names persons in two places besides: in its error, and in the `assignments` of forms."""
    changed = set()
    own = select(jobs.c.id).where(jobs.c.tenant == tenant).with_for_update(key_share=True)
    with database.write() as connection:
        may_hold = jobs.c.result.contains(encode(person).decode(), autoescape=True)
        for id, text in connection.execute(
            own.add_columns(jobs.c.result).where(jobs.c.kind == "forms", may_hold)
        ).all():
            result = msgspec.json.decode(text)
            if form := result["assignments"].pop(person, None):
                result["forms"][form - 1]["students"] -= 1
                connection.execute(update(jobs).where(jobs.c.id == id).values(result=encode(result).decode()))
                changed.add(id)
        failed = own.add_columns(jobs.c.error).where(jobs.c.status == "failed")
        for id, error in connection.execute(failed).all():
            if (named := f"erson {quote(person)}") in error["detail"]:
                detail = error["detail"].replace(named, "erson (erased)")
                connection.execute(update(jobs).where(jobs.c.id == id).values(error={**error, "detail": detail}))
                changed.add(id)
    return changed
