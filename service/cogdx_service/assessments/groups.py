"""How a group stands on each attribute, and who in it needs help with what."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from cogdx.common.records import Record, doc
from cogdx.common.types import Ints
from cogdx_service.assessments import persons
from cogdx_service.assessments.state import AssessmentState

_NO_CALL = -1


class GroupAttribute(Record):
    """A group on one attribute. A person with no answer that counts towards it is in none of the figures or lists."""

    name: Annotated[str, doc("The attribute's name.")]
    mastery: Annotated[float | None, doc("The mean probability of mastery among the assessed. Null if there are none.")]
    assessed: Annotated[int, doc("How many of the group's persons have answered an item that measures it.")]
    not_yet: Annotated[tuple[str, ...], doc("The ids of the assessed who are not called masters.")]
    mastered: Annotated[tuple[str, ...], doc("The ids of the assessed who are called masters.")]
    by_level: Annotated[tuple[int, ...], doc("How many of the assessed are called at each level, from the lowest.")]


class GroupMastery(Record):
    """A group now."""

    name: Annotated[str, doc("The name in its address.")]
    persons: Annotated[tuple[str, ...], doc("Its roster, in the order of the ids.")]
    calibration: Annotated[int | None, doc("The number of the live calibration, or null before the first.")]
    attributes: Annotated[tuple[GroupAttribute, ...], doc("Those of the live calibration, so none before the first.")]


def summarise(test: AssessmentState, name: str, members: Sequence[str]) -> GroupMastery:
    if test.calibration is None:
        return GroupMastery(name, tuple(members), None, ())
    design, ids = test.calibration.design, np.array(members, object)
    parts, totals = [np.empty((0, len(design.attributes)), np.int8)], np.zeros(len(design.attributes))
    for standings in persons.now(test, members):
        parts.append(np.where(standings.profiles.answered > 0, standings.profiles.calls, np.int8(_NO_CALL)))
        totals += standings.profiles.mastery.sum(axis=0, where=parts[-1] != _NO_CALL)

    def summary(attribute: str, levels: int, calls: Ints, total: float) -> GroupAttribute:
        is_assessed, is_master = calls != _NO_CALL, calls == levels - 1
        return GroupAttribute(
            attribute,
            total / is_assessed.sum() if is_assessed.any() else None,
            int(is_assessed.sum()),
            tuple(ids[is_assessed & ~is_master]),
            tuple(ids[is_master]),
            tuple(np.bincount(calls[is_assessed], minlength=levels).tolist()),
        )

    attributes = map(summary, design.attributes, design.levels, np.concatenate(parts).T, totals)
    return GroupMastery(name, tuple(members), test.live, tuple(attributes))
