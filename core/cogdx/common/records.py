"""Typed, frozen records, which state each result's shape once: for Python, for JSON and for OpenAPI."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn, Self, dataclass_transform

import msgspec
import numpy as np

from cogdx.common.types import Json

_already_frozen = ContextVar("already_frozen", default=False)


def doc(description: str) -> msgspec.Meta:
    """A field's description, as in `deviance: Annotated[float, doc("Minus twice the log-likelihood.")]`."""
    return msgspec.Meta(description=description)


# Type checkers do not know that the subclasses of a frozen struct are frozen too.
@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Record(msgspec.Struct, frozen=True):
    """A result, or a part of one. Nothing in it can be changed.

    Its fields hold Python's own numbers and strings, tuples, mappings and other records. The lists, dictionaries and
    numpy values that it is given are copied into those.

    A field that a release adds needs a default, so that the results which earlier releases stored still load.
    """

    def __post_init__(self) -> None:
        if _already_frozen.get():
            return
        for name in self.__struct_fields__:
            if type(value := getattr(self, name)) not in _SCALARS:
                msgspec.structs.force_setattr(self, name, _frozen(value))

    def to_dict(self) -> Json:
        """The record as plain JSON values. It is a copy, so changing it leaves the record as it was."""
        return msgspec.json.decode(msgspec.json.encode(self))

    @classmethod
    def from_dict(cls, value: Any) -> Self:
        """The record that `to_dict` gave this value for."""
        return msgspec.convert(value, cls)


@contextmanager
def already_frozen() -> Iterator[None]:
    """For making records by the ten thousand, from nothing but scalars, tuples, records and `FrozenDict`.

    They are then not copied.
    """
    token = _already_frozen.set(True)
    try:
        yield
    finally:
        _already_frozen.reset(token)


class FrozenDict(dict[str, Any]):
    """A read-only dictionary. Unlike `types.MappingProxyType` it pickles, and msgspec and pandas take it."""

    __slots__ = ()

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("A result cannot be changed. Change a copy, such as the one that to_dict() returns.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


_SCALARS = frozenset((str, int, float, bool, type(None)))


def _frozen(value: Any) -> Any:
    """A copy that cannot be changed. One result has thousands of values, so the commonest cases come first."""
    if isinstance(value, (tuple, list)):
        return tuple(value if _SCALARS.issuperset(map(type, value)) else map(_frozen, value))
    if isinstance(value, Record):
        return value
    if isinstance(value, dict):
        is_flat = _SCALARS.issuperset(map(type, value.values()))
        return FrozenDict(value if is_flat else {key: _frozen(each) for key, each in value.items()})
    return _frozen(value.tolist()) if isinstance(value, (np.ndarray, np.generic)) else value
