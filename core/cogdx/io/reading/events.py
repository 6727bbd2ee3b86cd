"""Responses that are to be kept: each row with its own attempt and time, and each answer with its raw choice."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cogdx.common.types import Bools, Floats, Ints
from cogdx.model.answers import Answers

FIRST_ATTEMPT = "1"


@dataclass(frozen=True)
class Events:
    """Rows of answers. A person may have many, and may answer an item more than once in an attempt."""

    persons: Sequence[str]
    attempts: Sequence[str]
    times: Floats
    """(rows,) seconds since 1970, or NaN."""
    items: Sequence[str]
    answers: Answers
    """(rows, items)"""
    blank: Bools
    """(entries,) whether a 0 stands for a skipped question."""
    choices: NDArray[Any]
    """(entries,) the text that a key marked, or None."""

    @classmethod
    def one_to_a_row(
        cls,
        persons: Sequence[str],
        attempts: Sequence[str],
        times: Floats,
        items: Sequence[str],
        columns: Ints,
        scores: Ints,
        blank: Bools,
        choices: NDArray[Any],
    ) -> Self:
        """All but `items` have a value for each row. A row whose score is negative has no answer."""
        given = scores >= 0
        answers = Answers.from_triples(np.arange(len(persons)), columns, scores, (len(persons), len(items)))
        return cls(persons, attempts, times, items, answers, blank[given], choices[given])


def default_attempts(times: Floats, zone: tzinfo) -> list[str]:
    """The attempt of an answer that names none: its day, or the first if it has no time either.

    An attempt keeps one answer to each item, so a whole year in one would lose answers, and hide all learning.
    """
    # No zone's day begins within a quarter of an hour.
    quarters, places = np.unique(times // 900 * 900, return_inverse=True)
    days = [FIRST_ATTEMPT if np.isnan(at) else datetime.fromtimestamp(at, zone).date().isoformat() for at in quarters]
    return [days[place] for place in places.tolist()]
