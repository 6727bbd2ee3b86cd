"""How a population divides among an attribute's levels."""

from typing import Annotated

import numpy as np

from cogdx.common.records import Record, doc
from cogdx.common.types import Floats, Json
from cogdx.scoring.profiles import Profiles
from cogdx.statistics.matrices import plain, ratio


class LevelShare(Record):
    """One level of an attribute."""

    name: Annotated[str, doc("The level's name in `model.levels`, or else its digit.")]
    share: Annotated[float, doc("The estimated share of the persons who are at this level.")]
    called: Annotated[float | None, doc("The share of the calls that name it. Null if there are no calls.")] = None


LevelShares = Annotated[
    tuple[LevelShare, ...], doc("Its levels from the lowest up. Empty if every attribute has two unnamed levels.")
]


def level_shares(
    names: tuple[tuple[str, ...], ...], shares: Floats, called: Floats | None = None
) -> list[tuple[LevelShare, ...]]:
    """Each attribute's records, from its levels' names and (attributes, levels) shares."""
    called = np.full_like(shares, np.nan) if called is None else called
    return [tuple(map(LevelShare, *own)) for own in zip(names, shares.tolist(), map(plain, called), strict=True)]


def call_counts(profiles: Profiles, weights: Floats) -> Floats:
    """(attributes, levels) the sum of the (persons,) weights of those who were called at each."""
    met = profiles.answered > 0
    return np.column_stack([weights @ (met & (profiles.calls == level)) for level in range(max(profiles.levels))])


def top_shares(shares: Floats, levels: tuple[int, ...]) -> Floats:
    """(..., attributes) the masters' shares, from (..., attributes, most levels) shares."""
    return shares[..., np.arange(len(levels)), np.array(levels) - 1]


def as_shares(counts: Floats) -> Floats:
    return ratio(counts, counts.sum(axis=1, keepdims=True), np.nan)


def level_rows(attribute: str, levels: tuple[LevelShare, ...]) -> list[Json]:
    """An attribute's rows of the table `levels`."""
    return [{"attribute": attribute, "level": digit, **each.to_dict()} for digit, each in enumerate(levels)]
