"""What a request may refer to, beyond the data that it holds."""

from typing import Any, Protocol

from cogdx.model.calibration import Calibration


class Sources(Protocol):
    """Resolves what a request refers to. Both methods raise InputError for what the caller may not see."""

    files: bool
    """Whether a string may be opened as a path. Never so in the service."""

    def dataset(self, id: str) -> Any:
        """A stored dataset, as something that `cogdx.io.reading` reads."""

    def calibration(self, reference: Any) -> Calibration:
        """A fit's or an imported model's id; with no server, a result, a model document or the path of one."""
