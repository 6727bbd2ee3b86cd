"""The order of a person's attempts where their times do not settle it. The alphabet would put `post` before `pre`."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from cogdx.common.types import Floats
from cogdx.io.reading import occasions

_NUMBERS = re.compile(r"(\d+)")
_STEP = 0.001
"""The least time that an export can tell."""


@lru_cache(maxsize=256)
def by_name(names: frozenset[str]) -> list[str]:
    """In their plain order if they have one, and else with `week 2` before `week 10`."""
    listed = sorted(names, key=_natural)
    order = occasions.plain_order(listed) if len(listed) > 1 else None
    return [listed[j] for j in order] if order else listed


def _natural(name: str) -> tuple[list[str | int], str]:
    return [int(part) if j % 2 else part for j, part in enumerate(_NUMBERS.split(name))], name


def lags(attempts: Sequence[tuple[str, str]], given: Sequence[object]) -> Floats:
    """For persons' attempts that share their request's time, how many seconds earlier to date each.

    That keeps them in the `given` order, or else in that in which they came. A plain order needs no such help.
    """
    names, found = list(dict.fromkeys(name for _, name in attempts)), np.zeros(len(attempts))
    if len(names) < 2 or (not given and occasions.plain_order(names)):
        return found
    ranks = {names[j]: rank for rank, j in enumerate(occasions.as_listed(names, given))} if given else {}
    later: dict[str, int] = {}
    for row in sorted(range(len(attempts)), key=lambda row: ranks.get(attempts[row][1], 0))[::-1]:
        person = attempts[row][0]
        later[person] = later.get(person, -1) + 1
        found[row] = later[person] * _STEP
    return found
