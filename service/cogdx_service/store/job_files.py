"""A job's files: its downloads, and the parts of its outputs that are too large to be read with its row."""

from collections.abc import Mapping
from functools import lru_cache

from sqlalchemy import Connection, Row, insert, select

from cogdx.io import document
from cogdx.model.calibration import Calibration
from cogdx_service.common.problems import not_found
from cogdx_service.store import database
from cogdx_service.store.tables import files

CALIBRATION = "profiles/model"
"""The model document by which deferred profiles are classified. It is a copy, as a model can be deleted."""


def save(connection: Connection, job: Row, contents: Mapping[str, bytes]) -> None:
    for name, data in contents.items():
        connection.execute(insert(files).values(job_id=job.id, name=name, tenant=job.tenant, data=data))


def read(job_id: str, name: str) -> bytes:
    """The caller has checked whose job it is."""
    if found := database.query(select(files.c.data).filter_by(job_id=job_id, name=name)).first():
        return found.data
    raise not_found("job", job_id)


@lru_cache(maxsize=4)
def calibration(job_id: str) -> Calibration:
    return document.decode(read(job_id, CALIBRATION))
