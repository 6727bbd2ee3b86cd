"""Errors that reach users. Each message names the thing, its value and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The request cannot be run as it stands. `field` is the dotted path of the part at fault."""

    type = "invalid-input"

    def __init__(self, detail: str, field: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.field = field


class LimitError(InputError):
    """The request is past a stated limit."""

    type = "limit-exceeded"


def field_path(*names: str) -> str:
    """Dotted, without the names that are empty."""
    return ".".join(filter(None, names))


@contextmanager
def blame(field: str) -> Iterator[None]:
    """Errors that name no field of the request are this one's."""
    try:
        yield
    except InputError as error:
        error.field = error.field or field
        raise
