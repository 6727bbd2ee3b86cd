"""Stores what a job produced: its result, calibration, profiles, predictions, generated data and files."""

from dataclasses import dataclass

from sqlalchemy import Connection, Row

from cogdx.common.types import Json
from cogdx.io import document
from cogdx.jobs.kind import Outcome
from cogdx.scoring.deferred_profiles import DeferredProfiles
from cogdx_service.common.encoding import encode
from cogdx_service.common.problems import not_found
from cogdx_service.store import chunks, formats, job_files, model_documents, result_items


@dataclass(frozen=True)
class Outputs:
    """An outcome, encoded in advance so that the transaction which stores it is short."""

    outcome: Outcome
    result: str
    model: Json | None
    chunk_rows: list[Json]
    files: dict[str, bytes]
    paged_items: int | None

    @classmethod
    def of(cls, outcome: Outcome) -> "Outputs":
        result, files, paged_items = result_items.split(outcome.result)
        model = document.dump(outcome.calibration) if outcome.calibration else None
        rows = []
        if isinstance(profiles := outcome.profiles, DeferredProfiles):
            rows += chunks.rows_of("profiles", formats.of_deferred(profiles))
            files[job_files.CALIBRATION] = encode(model or document.dump(profiles.calibration))
        elif profiles is not None:
            rows += chunks.rows_of("profiles", formats.of_profiles(profiles))
        if outcome.sample is not None:
            rows += chunks.rows_of("sample", formats.of_sample(outcome.sample))
        if outcome.predictions is not None:
            rows += chunks.rows_of("predictions", formats.of_table(outcome.predictions))
        return cls(outcome, encode(result).decode(), model, rows, files | outcome.files, paged_items)

    def save(self, connection: Connection, job: Row) -> Json:
        """Store all but the job's own row, and return the values for that."""
        chunks.save(connection, job.tenant, job.id, self.chunk_rows)
        if self.model:
            model_documents.save(connection, job.tenant, job.id, self.model, job.parent_id or job.id)
        job_files.save(connection, job, self.files)
        held = {
            "model": self.model is not None,
            "profiles": self.outcome.profiles is not None,
            "sample": self.outcome.sample is not None,
            "predictions": self.outcome.predictions is not None,
            "files": list(self.outcome.files),
            "paged_items": self.paged_items,
        }
        return {"result": self.result, "outputs": held}


def file(job: Row, name: str) -> bytes:
    """One of the further downloads of a job that has succeeded."""
    if name not in job.outputs["files"]:
        raise not_found("file", name)
    return job_files.read(job.id, name)
