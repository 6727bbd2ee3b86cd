"""The row of the responses from which each target of a prediction is predicted."""

from itertools import compress

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.types import Bools, Ints
from cogdx.io.reading import cells, names
from cogdx.model.answers import Answers
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.model.histories import timeline_of
from cogdx.model.targets import Targets


def target_occasions(
    calibration: Calibration, responses: Responses, targets: Targets
) -> tuple[tuple[str, ...], Ints | None]:
    """All occasions from first to last, and each target's if they have any. Raises InputError for an unknown one."""
    own = calibration.transitions
    timeline = timeline_of(responses.occasion_names, own) if own else responses.occasion_names
    if targets.occasions is None:
        return timeline, None
    if responses.occasions is None:
        raise InputError("The targets have occasions, and the responses have none. Add that column.", "responses")
    position = {cells.label_code(name): at for at, name in enumerate(timeline)}
    found = {name: position.get(cells.label_code(name), -1) for name in targets.occasions.tolist()}
    if unknown := [name for name, at in found.items() if at < 0]:
        raise InputError(
            f"The targets have the occasion {names.listed(unknown)}, and the fit and the responses have only "
            f"{names.listed(timeline)}. Use those, or leave the column out for each person's latest.",
            "targets",
        )
    return timeline, np.array([found[name] for name in targets.occasions.tolist()], np.int64)


def place_targets(calibration: Calibration, responses: Responses, targets: Targets) -> tuple[Responses, Ints, Bools]:
    """The responses, each target's row of them, and whether any answers inform that row.

    A person who has no row at a target's occasion gets an empty one, which their other occasions then inform. With no
    occasions, the row of a person who has none is -1.
    """
    is_answered = responses.answers.counts() > 0
    if responses.occasions is None:
        row_of = {person: row for row, person in enumerate(responses.persons)}
        rows = np.array([row_of.get(person, -1) for person in targets.persons], np.int64)
        return responses, rows, np.append(is_answered, False)[rows]

    timeline, wanted = target_occasions(calibration, responses, targets)
    at = [timeline.index(name) for name in responses.occasion_names]
    own = list(zip(responses.persons, np.array(at)[responses.occasions].tolist(), strict=True))
    latest = dict(sorted(own, key=lambda sitting: sitting[1]))
    occasions = [latest.get(person, max(at)) for person in targets.persons] if wanted is None else wanted.tolist()
    sittings = {sitting: row for row, sitting in enumerate(own)}
    rows = np.array([sittings.setdefault(each, len(sittings)) for each in zip(targets.persons, occasions, strict=True)])

    persons, added = [person for person, _ in sittings], len(sittings) - len(own)
    blank = Answers.blank(added, len(responses.items))
    groups = responses.groups
    if groups is not None:
        # A person with no answers gets the population's prediction, so their group does not matter.
        group_of = dict(zip(responses.persons, groups.tolist(), strict=True))
        groups = np.array([group_of.get(person, 0) for person in persons])
    answers, when = Answers.stack([responses.answers, blank]), np.array([occasion for _, occasion in sittings])
    padded = Responses(responses.items, persons, answers, None, groups, responses.group_names, when, timeline)
    if not calibration.transitions:
        return padded, rows, np.append(is_answered, np.zeros(added, bool))[rows]
    active = set(compress(responses.persons, is_answered))
    return padded, rows, np.array([person in active for person in targets.persons])
