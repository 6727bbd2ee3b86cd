"""Stores what a job produced: its result, calibration, profiles, generated data and files."""

from dataclasses import dataclass

from sqlalchemy import Connection, Row, insert, select

from cogdx.common.types import Json
from cogdx.io import document
from cogdx.jobs.kind import Outcome
from cogdx_service.common.encoding import encode
from cogdx_service.common.problems import not_found
from cogdx_service.store import chunks, database, formats, model_documents
from cogdx_service.store.tables import files


@dataclass(frozen=True)
class Outputs:
    """An outcome, encoded in advance so that the transaction which stores it is short."""

    outcome: Outcome
    result: str
    model: Json | None
    chunk_rows: list[Json]

    @classmethod
    def of(cls, outcome: Outcome) -> "Outputs":
        rows = []
        if outcome.profiles is not None:
            rows += chunks.rows_of("profiles", formats.of_profiles(outcome.profiles))
        if outcome.sample is not None:
            rows += chunks.rows_of("sample", formats.of_sample(outcome.sample))
        model = document.dump(outcome.calibration) if outcome.calibration else None
        return cls(outcome, encode(outcome.result).decode(), model, rows)

    def save(self, connection: Connection, job: Row) -> Json:
        """Store all but the job's own row, and return the values for that."""
        chunks.save(connection, job.tenant, job.id, self.chunk_rows)
        if self.model:
            model_documents.save(connection, job.tenant, job.id, self.model, job.parent_id or job.id)
        for name, data in self.outcome.files.items():
            connection.execute(insert(files).values(job_id=job.id, name=name, tenant=job.tenant, data=data))
        held = {
            "model": self.model is not None,
            "profiles": self.outcome.profiles is not None,
            "sample": self.outcome.sample is not None,
            "files": list(self.outcome.files),
        }
        return {"result": self.result, "outputs": held}


def file(job: Row, name: str) -> bytes:
    """One of the further downloads of a job that has succeeded."""
    query = select(files.c.data).filter_by(job_id=job.id, name=name)
    if name in job.outputs["files"] and (found := database.query(query).first()):
        return found.data
    raise not_found("file", name)
