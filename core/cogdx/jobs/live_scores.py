"""New responses, read and scored by a calibration that is already made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
from marshmallow import ValidationError, fields

from cogdx.common.errors import InputError, blame
from cogdx.common.types import Json
from cogdx.io import reading
from cogdx.io.model_schemas import Thresholds
from cogdx.io.reading import Table, cells, marking, names
from cogdx.io.reading.inputs import as_table
from cogdx.io.request_fields import Strict, about, whole
from cogdx.io.score_settings import COLUMNS, COVARIATE_SETTINGS
from cogdx.io.sources import Sources
from cogdx.model.calibration import Calibration
from cogdx.model.covariates import CovariateEffects, term_matrix
from cogdx.model.data import QMatrix, Responses, Sample
from cogdx.model.histories import timeline_of
from cogdx.model.transitions import Transitions
from cogdx.scoring.adaptive import next_items
from cogdx.scoring.classify import classify
from cogdx.scoring.deferred_profiles import AnyProfiles, classify_or_defer

MOST_NEXT_ITEMS = 100


class Group(fields.Field[str | list[str | None]]):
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
    group = Group("For a fit with groups, one group for all or one for each person. By default groups are pooled.")


@dataclass(frozen=True)
class ResponseReader:
    """Reads new responses to one test, by the settings that the test keeps."""

    q_matrix: QMatrix
    read: Json
    transitions: Transitions | None = None
    """Those of the calibration that will score the responses, against which their occasions are checked."""
    covariates: CovariateEffects | None = None
    """Likewise."""

    @classmethod
    def of(cls, calibration: Calibration) -> "ResponseReader":
        if (reader := _readers.get(calibration)) is None:
            design = calibration.design
            items = design.q_matrix.items | {name: (0,) * top for name, top in calibration.unused}
            keyed = [name for name, _ in calibration.unused if calibration.read.get("key", {}).get(name)]
            reader = _readers[calibration] = cls(
                QMatrix(design.attributes, items, options=design.q_matrix.options),
                calibration.read | {"retired": frozenset(keyed)} if keyed else calibration.read,
                calibration.transitions,
                calibration.covariates,
            )
        return reader

    @cached_property
    def _cell_settings(self) -> Json:
        return marking.with_options(reading.scoring_settings(self.read, self.q_matrix), self.q_matrix)

    @cached_property
    def item_names(self) -> names.ItemNames:
        return names.ItemNames(self.q_matrix.items)

    def sample(self, request: Json, sources: Sources | None) -> Sample:
        """The responses of a request that `ScoringSchema` has loaded."""
        return self.read_table(self.table(request, sources), request)

    def table(self, request: Json, sources: Sources | None) -> Table:
        """The request's responses as cells, not yet interpreted."""
        with blame("responses"):
            return as_table(
                request["responses"], sources, {"encoding": self.read.get("encoding")} | request.get("read", {})
            )

    def cell_settings(self, items: Sequence[str]) -> Json:
        """The test's settings for marking these items."""
        key = self._cell_settings.get("key")
        return self._cell_settings | ({"key": {item: key[item] for item in items}} if key else {})

    def settings(self, table: Table, request: Json) -> Json:
        """The request's `read`, laid over the test's."""
        source, read = request["responses"], self._cell_settings
        # The test's settings for files do not apply to the JSON form, unless it has a group, occasion or covariate.
        has_column = any(self.read.get(name) in table.names for name in ("group", "occasion"))
        has_column |= any(name in table.names for name in self.read.get("covariates", ()))
        if has_column or not (type(source) is dict and "items" in source):
            titles = set(map(names.fold, table.names))
            absent = [name for name in COLUMNS if name in self.read and names.fold(self.read[name]) not in titles]
            absent += ["occasions"] if "occasion" in absent and "occasion" not in request.get("read", {}) else []
            if not titles.issuperset(map(names.fold, self.read.get("covariates", ()))):
                absent += COVARIATE_SETTINGS
            read = {name: value for name, value in self.read.items() if name not in absent} | read
        return read | request.get("read", {})

    def read_table(self, table: Table, request: Json) -> Sample:
        """Score the request's table."""
        read = self.settings(table, request)
        sample = reading.read_responses(table, self.q_matrix, read, None, known=self.item_names)
        if any(found := (self._check_occasions(sample.responses), self._check_characteristics(sample.responses))):
            sample = replace(sample, warnings=(*sample.warnings, *filter(None, found)))
        if "group" in read and "group" not in request.get("read", {}):
            # The fit's column of groups is still read, but it changes calls only if this request names it.
            return replace(sample, responses=replace(sample.responses, groups=None, group_names=()))
        return sample

    def _check_characteristics(self, responses: Responses) -> str | None:
        """A warning if covariates are wanted and lacking, or if something is given that changes no score."""
        if self.covariates:
            terms, rows = self.covariates.terms, len(responses.answers)
            if lacking := int(np.isnan(term_matrix(terms, responses.covariates, rows)).any(axis=1).sum()):
                return (
                    f"The model's calls use {names.listed(list(dict.fromkeys(term.covariate for term in terms)))}. "
                    f"{lacking:,} of {rows:,} lack a value that it knows, and are scored by their answers alone."
                )
        elif responses.covariates:
            return "The covariates are not used. For them to inform calls, fit with calls_by_covariates."
        if responses.clusters is not None or responses.replicates:
            return "The clusters or replicate weights are not used, since a score has no standard errors."
        return None

    def _check_occasions(self, responses: Responses) -> str | None:
        """Raises InputError for an occasion that the model cannot place. Returns a warning if only one has any."""
        if self.transitions and responses.occasions is not None:
            timeline_of(responses.occasion_names, self.transitions)
        elif self.transitions:
            return (
                "The model was fitted over occasions, and these responses have none, so each person is scored as at "
                "the first. For a later one, give a column of occasions and name it in read.occasion."
            )
        elif len(responses.occasion_names) > 1:
            return (
                "The model was fitted without occasions, so each of a person's occasions is scored alone. For one to "
                "inform the others, fit with read.occasion."
            )
        return None


_readers: WeakKeyDictionary[Calibration, ResponseReader] = WeakKeyDictionary()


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
