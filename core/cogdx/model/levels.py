"""Each attribute's ordered levels, from `model.levels` and from the levels that a Q-matrix's items need."""

from collections.abc import Mapping, Sequence
from typing import Any

from cogdx.common import bits
from cogdx.common.errors import InputError
from cogdx.model.data import QMatrix, check_attributes

Scale = int | tuple[str, ...]
"""One attribute's number of levels, or their names from the lowest up."""
Levels = Scale | Mapping[str, Scale] | None
"""As `model.levels` states them: for all attributes, for some by name, or not at all."""


def as_levels(written: Any) -> Levels:
    """From their JSON form."""
    if isinstance(written, Mapping):
        return {name: own if isinstance(own, int) else tuple(own) for name, own in written.items()}
    return tuple(written) if isinstance(written, list) else written


def level_counts(q_matrix: QMatrix, stated: Levels) -> tuple[int, ...]:
    """Each attribute's number of levels. One that the model does not state has those that its items need."""
    counts = _implied(q_matrix)
    for k, scale in enumerate(_scales(q_matrix.attributes, stated)):
        count = len(scale) if isinstance(scale, tuple) else scale or counts[k]
        if count < counts[k]:
            raise InputError(
                f"An item needs level {counts[k] - 1} of {q_matrix.attributes[k]!r}, but model.levels gives it {count} "
                f"levels, 0 to {count - 1}. Give it at least {counts[k]}, or correct the Q-matrix.",
                "model.levels",
            )
        counts[k] = count
    return tuple(counts)


def level_names(attributes: Sequence[str], stated: Levels, counts: Sequence[int]) -> tuple[tuple[str, ...], ...]:
    """The names of each attribute's levels, which are their digits where the model gives none.

    There are none at all if every attribute has two unnamed levels, for results then speak of mastery alone.
    """
    scales = [own if isinstance(own, tuple) else () for own in _scales(attributes, stated)]
    if max(counts) == 2 and not any(scales):
        return ()
    return tuple(own or tuple(map(str, range(count))) for own, count in zip(scales, counts, strict=True))


def _implied(q_matrix: QMatrix) -> list[int]:
    counts = [2] * len(q_matrix.attributes)
    for name, steps in q_matrix.needed_levels.items():
        for mask, needed in zip(q_matrix.items[name], steps, strict=True):
            for k, level in zip(bits.members(mask), needed, strict=True):
                counts[k] = max(counts[k], level + 1)
    return counts


def _scales(attributes: Sequence[str], stated: Levels) -> list[Scale | None]:
    if not isinstance(stated, Mapping):
        return [stated] * len(attributes)
    check_attributes(stated, attributes, "model.levels")
    return [stated.get(name) for name in attributes]
