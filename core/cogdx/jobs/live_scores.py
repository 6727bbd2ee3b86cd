"""The request to score new responses by a calibration that is already made, its cost, and its profiles."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from marshmallow import ValidationError, fields

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io import reading
from cogdx.io.model_schemas import Thresholds
from cogdx.io.reading import cells, names
from cogdx.io.request_fields import Strict, about, whole
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring.adaptive import next_items
from cogdx.scoring.classify import classify
from cogdx.scoring.deferred_profiles import AnyProfiles, classify_or_defer

MOST_NEXT_ITEMS = 100


class GroupField(fields.Field[str | list[str | None]]):
    def __init__(self, description: str) -> None:
        forms = [{"type": "string"}, {"type": "array", "items": {"type": ["string", "null"]}}]
        super().__init__(metadata=about(description, oneOf=forms))

    def _deserialize(self, value: Any, attr: Any, data: Any, **_: Any) -> Any:
        listed = value if isinstance(value, list) else [value]
        if not all(name is None or type(name) in (str, int) for name in listed):
            raise ValidationError("Give a group's name, or a list with a name or null for each person.")
        return [name if name is None else str(name) for name in value] if listed is value else str(value)


class ScoringSchema(Strict):
    responses = reading.ResponsesField("The responses, to any of the items and in any order.", required=True)
    read = fields.Nested(reading.ReadSchema)
    thresholds = Thresholds()
    next_items = whole(0, MOST_NEXT_ITEMS, "Also name this many of the most informative unanswered items.")
    group = GroupField("For a fit with groups, one group for all or one for each person. By default groups are pooled.")


def cost_per_person(calibration: Calibration, next_items: int) -> int:
    """The work of scoring one person, in steps that each take about two nanoseconds.

    Choosing next items weighs every item under every profile, and each item that is named costs 1,000 steps more.
    The posterior alone shares most of that work between items, and takes a twenty-fifth of it. Each of the
    calibration's draws adds a likelihood, at a two-hundredth, which next items need once more. Nobody answers the
    whole of a large bank. Under approximate inference, most of the work is to write out each attribute.
    """
    design, items = calibration.design, len(calibration.design.item_names)
    if not calibration.is_exact:
        return 250 * sum(design.levels) + 100 * min(items, 1000) + (50 * items + 1000 * next_items if next_items else 0)
    steps = design.profile_count * (items if next_items else min(items, 5000))
    for_draws = len(calibration.draws.shifts) * steps // 200 if calibration.draws else 0
    return steps + 2 * for_draws + 1000 * next_items if next_items else steps // 25 + for_draws + 1


def with_groups(calibration: Calibration, responses: Responses, group: str | list[str | None] | None) -> Responses:
    """The responses with the request's `group`, named as the calibration names it. An unknown group is refused."""
    if group is not None:
        listed = [group] * len(responses.answers) if isinstance(group, str) else group
        if len(listed) != len(responses.answers):
            raise InputError(
                f"`group` has {len(listed)} entries, for {len(responses.answers)} persons. Give one for each.", "group"
            )
        present, codes = np.unique(np.array([name or "" for name in listed], object), return_inverse=True)
        responses = replace(responses, groups=codes, group_names=tuple(present))
    if responses.groups is None:
        return responses
    if calibration.covariates:
        raise InputError("The model's calls use covariates, in place of groups. Leave the group out.", "group")
    known = {cells.code(name): name for name in calibration.group_names} | {"": ""}
    for name in responses.group_names:
        if cells.code(name) not in known:
            groups = names.listed(calibration.group_names)
            remedy = f"Use one of {groups}, or leave the group out." if groups else "It has none: leave the group out."
            raise InputError(f"The calibration has no group {cells.quote(name)}. {remedy}", "group")
    return replace(responses, group_names=tuple(known[cells.code(name)] for name in responses.group_names))


def score(calibration: Calibration, responses: Responses, request: Json) -> AnyProfiles:
    """Profiles for a table, with any next items in the columns `next_item_1`, `next_information_1` and so on."""
    profiles = classify_or_defer(calibration, responses, requested_thresholds(calibration, request))
    if not request.get("next_items"):
        return profiles
    positions, information = next_items(calibration, responses, request["next_items"])
    items, extra = np.array([*calibration.design.q_matrix.items, None], object), dict(profiles.extra)
    for rank in range(positions.shape[1]):
        extra[f"next_item_{rank + 1}"] = items[positions[:, rank]]
        extra[f"next_information_{rank + 1}"] = information[:, rank]
    return replace(profiles, extra=extra)


def score_as_records(calibration: Calibration, responses: Responses, request: Json) -> list[msgspec.Struct]:
    """Profiles for a reply, with any next items in each person's list `next_items`."""
    profiles = classify(calibration, responses, requested_thresholds(calibration, request))
    if not request.get("next_items"):
        return profiles.records()
    items = calibration.design.item_names
    positions, information = next_items(calibration, responses, request["next_items"])
    chosen = [
        [{"item": items[j], "information": gain} for j, gain in zip(best, gains, strict=True) if j >= 0]
        for best, gains in zip(positions.tolist(), information.tolist(), strict=True)
    ]
    return profiles.records(next_items=chosen)


def requested_thresholds(calibration: Calibration, request: Json) -> float | dict[str, float]:
    """An attribute that the request does not name keeps the calibration's."""
    own, given = calibration.thresholds, request.get("thresholds")
    if not isinstance(given, dict):
        return given or own
    return (own if isinstance(own, dict) else dict.fromkeys(calibration.design.attributes, own)) | given
