"""Caching what is built from an object, for as long as the object lives."""

from collections.abc import Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

from cachetools import cached

K = TypeVar("K")
V = TypeVar("V")


def once_per_object(build: Callable[[K], V]) -> Callable[[K], V]:
    """The result must not refer to the argument, or neither is ever freed."""
    return cached(WeakKeyDictionary[K, V](), key=lambda argument: argument)(build)
