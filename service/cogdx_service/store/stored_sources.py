"""What a request may refer to: its own tenant's datasets and calibrations, and never a file."""

import re
from dataclasses import dataclass, field
from typing import Any

from cogdx.common.errors import InputError
from cogdx.io.reading import Table
from cogdx.model.calibration import Calibration
from cogdx_service.common.problems import Problem
from cogdx_service.store import database, datasets, model_documents
from cogdx_service.store.database import ID_PATTERN


def _is_id(value: Any) -> bool:
    return isinstance(value, str) and re.fullmatch(ID_PATTERN, value) is not None


@dataclass
class StoredSources:
    tenant: str
    files: bool = False
    _sizes: dict[str, int] = field(default_factory=dict)
    """The bytes of each dataset when it was first read."""

    def dataset(self, id: str) -> Table:
        if _is_id(id) and (found := datasets.use(self.tenant, id)):
            self._sizes.setdefault(id, len(found[0].data))
            return found[1]
        raise InputError(f"There is no dataset {id!r:.80}. Store the file with POST /v1/datasets, and use its id.")

    def check_unchanged(self, connection: database.Transaction) -> None:
        """Refuse to store a copy of a dataset that an erasure has changed since it was read. It would be missed."""
        if any(datasets.locked_size(connection, id) != size for id, size in sorted(self._sizes.items())):
            detail = "A dataset was changed during this request, by an erasure or a deletion. Send the request again."
            raise Problem("conflict", detail, headers={"Retry-After": "0"})

    def calibration(self, reference: Any) -> Calibration:
        if _is_id(reference) and (calibration := model_documents.find(self.tenant, reference)):
            return calibration
        raise InputError(f"There is no fit or model {reference!r:.80}. Give the id of a fit that has succeeded.")
