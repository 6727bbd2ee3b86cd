"""Blanks that are no skipped questions: a missed occasion, or an item that was not on an occasion's form.

Counted as wrong, they would pass for a loss of mastery.
"""

from collections.abc import Sequence

import numpy as np

from cogdx.common.display import count
from cogdx.common.types import Bools, Ints
from cogdx.io.reading.attempts import Attempts
from cogdx.io.reading.marking import Rule

LEAST_PERSONS = 10
"""Fewer than these might all have skipped an item."""


def are_possible(attempts: Attempts, rules: Sequence[Rule]) -> bool:
    """Whether such blanks can occur and would be scored as wrong."""
    return "occasion" in attempts.read and any(rule.blank == "wrong" for rule in rules)


def find(attempts: Attempts, rows: Ints, items: Ints, is_blank: Bools) -> Bools:
    """Which of these cells, each in a row of the table and of an item, are such blanks. A warning counts them."""
    if not (occasions := attempts.occasions()) or not is_blank.any():
        return np.zeros(len(rows), bool)
    sittings = attempts.sittings()[0][rows]
    came = np.bincount(sittings, ~is_blank)[sittings] > 0
    places = np.unique(items * np.int64(len(occasions[1])) + occasions[0][rows], return_inverse=True)[1]
    is_off_form = (np.bincount(places, ~is_blank) == 0) & (np.bincount(places, came) >= LEAST_PERSONS)
    found = ~came | is_off_form[places]
    if found.any():
        attempts.layout.warnings = [
            *attempts.layout.warnings,
            f"Read as missing, and not as wrong: {count(int(found.sum()), 'blank')} where a person answered nothing "
            "at an occasion, or where nobody answered an item at one.",
        ]
    return found
