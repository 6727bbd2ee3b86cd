"""What a request may refer to: its own tenant's datasets and calibrations, and never a file."""

import re
from dataclasses import dataclass
from typing import Any

from cogdx.common.errors import InputError
from cogdx.io.reading import Table
from cogdx.model.calibration import Calibration
from cogdx_service.store import calibrations, datasets
from cogdx_service.store.database import ID_PATTERN


def _is_id(value: Any) -> bool:
    return isinstance(value, str) and re.fullmatch(ID_PATTERN, value) is not None


@dataclass
class StoredSources:
    tenant: str
    files: bool = False

    def dataset(self, id: str) -> Table:
        if _is_id(id) and (found := datasets.use(self.tenant, id)):
            return found[1]
        raise InputError(f"There is no dataset {id!r:.80}. Store the file with POST /v1/datasets, and use its id.")

    def calibration(self, reference: Any) -> Calibration:
        if _is_id(reference) and (calibration := calibrations.find(self.tenant, reference)):
            return calibration
        raise InputError(f"There is no fit or model {reference!r:.80}. Give the id of a fit that has succeeded.")
