"""Corrected keys, which mark the stored choices again.

That is done as answers are read. So a correction holds at once and for everybody, however many answers are stored.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Row

from cogdx.common.types import Json
from cogdx.io.reading import cells, marking, names
from cogdx_service.assessments.definition import Definition


@dataclass(frozen=True)
class Corrections:
    """An assessment's corrected keys, by the position of their item in its `top_scores`."""

    keys: dict[int, frozenset[str | float]]
    revisions: dict[int, int]

    @classmethod
    def of(cls, assessment: Row) -> Self:
        stored = assessment.corrections or {}
        found = {j: stored[item] for j, item in enumerate(assessment.top_scores) if item in stored}
        keys = {j: marking.right_choices(each["key"]) for j, each in found.items()}
        return cls(keys, {j: each["revision"] for j, each in found.items()})

    def applied(self, answers: NDArray[Any], choices: NDArray[Any]) -> NDArray[Any]:
        """The stored answers as the corrected keys mark them. To a run they are as new as their correction."""
        if not self.keys:
            return answers
        places = np.flatnonzero(np.isin(answers["item"], list(self.keys)) & choices.astype(bool))
        marked, items = answers.copy(), answers["item"][places].tolist()
        codes = {choice: cells.choice(choice) for choice in set(choices[places])}
        pairs = zip(items, choices[places], strict=True)
        marked["score"][places] = [codes[choice] in self.keys[item] for item, choice in pairs]
        marked["revision"][places] = np.maximum(marked["revision"][places], [self.revisions[item] for item in items])
        return marked


def changed_keys(items: Sequence[str], old: Definition, definition: Definition) -> Json:
    """The keys of a new definition that differ from those by which the old one has been marking these items."""
    before, after = (names.by_item(each.read.get("key"), items) for each in (old, definition))
    return {
        item: new
        for item, held, new in zip(items, before, after, strict=True)
        if new is not None
        and "options" not in definition.q_matrix["items"].get(item, ())
        and (held is None or marking.right_choices(held) != marking.right_choices(new))
    }


def warnings(items: Sequence[str]) -> tuple[str, ...]:
    """What to tell the client whose definition has corrected the keys of these items."""
    warning = (
        f"The key of {names.listed(items)} has changed, and the stored choices are marked again. An answer that was "
        "stored without its choice keeps its score: exclude it if that is wrong. Then run a calibration."
    )
    return (warning,) if items else ()
