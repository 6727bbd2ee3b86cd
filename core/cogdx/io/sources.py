"""How a request finds the stored datasets and the calibrations that it refers to."""

from typing import Any, Protocol

from cogdx.model.calibration import Calibration


class Sources(Protocol):
    """Resolves what a request refers to. Both methods raise InputError for what the caller may not see."""

    files: bool
    """Whether a string may be opened as a file's path. The service never allows it."""

    def dataset(self, id: str) -> Any:
        """The stored dataset with this id, in a form that `cogdx.io.reading` reads."""

    def calibration(self, reference: Any) -> Calibration:
        """The calibration that is referred to.

        On a server, the reference is the id of a fit or of an imported model. With no server, it is a result, a model
        document or the path of one.
        """
