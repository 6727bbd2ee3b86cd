"""An assessment's definition: as `PUT /v1/assessments/{name}` gives it, and as it is stored."""

from typing import Self

import msgspec
from marshmallow import fields, validate
from sqlalchemy import Row

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io import reading, request_fields
from cogdx.io.model_schemas import EstimationSchema, ModelSchema, Thresholds
from cogdx.io.reading import names
from cogdx.io.reading.q_matrix import read_stated
from cogdx.io.request_fields import Strict, about
from cogdx.io.sources import Sources
from cogdx.jobs.recalibration.gates import GatesSchema
from cogdx.jobs.recalibration.run import design_of
from cogdx.model.data import QMatrix
from cogdx.scoring.classify import THRESHOLD, thresholds_of
from cogdx.scoring.serving import SEED_SHARE
from cogdx_service.assessments import schedules
from cogdx_service.common.encoding import encode

_NOT_KEPT = {
    *("weight", "sampling_weights", "frequency", "group", "occasions"),
    *("covariates", "categorical", "covariate_missing", "cluster"),
    *("jackknife", "jackknife_zone", "jackknife_half", "replicate_weights", "fay", "replicate_factor"),
}
"""The settings of `read` that are about persons, of whom an assessment keeps only ids and answers."""


class Definition(msgspec.Struct, frozen=True, omit_defaults=True):
    """A checked definition. The parts that are JSON are those of a fit's request, which the core reads."""

    q_matrix: Json
    """In the JSON form, with a q-vector for each step. It includes the retired items."""
    gates: Json
    schedule: schedules.Schedule | None
    window_days: float | None
    model: Json = {}
    read: Json = {}
    estimation: Json = {}
    serving: Json = {}
    thresholds: float | dict[str, float] | None = None
    link_attempts: bool = True
    retired: tuple[str, ...] = ()

    @classmethod
    def of(cls, assessment: Row) -> Self:
        return msgspec.convert(assessment.definition, cls)

    def to_dict(self) -> Json:
        return msgspec.to_builtins(self)

    def in_service(self) -> list[str]:
        """The items that have not retired."""
        retired = set(self.retired)
        return [item for item in self.q_matrix["items"] if item not in retired]

    def top_scores(self) -> dict[str, int]:
        items = self.q_matrix["items"].items()
        return {item: len(own["options"]) - 1 if "options" in own else len(own) for item, own in items}

    def calibrates_like(self, other: Self) -> bool:
        """Whether the two differ only in what a run does not read."""
        return msgspec.structs.replace(self, schedule=other.schedule, serving=other.serving) == other


class ScheduleSchema(Strict):
    cron = fields.String(
        required=True,
        validate=validate.Length(1, 500),
        metadata=about("When runs start, in five fields such as `0 2 * * *`."),
    )
    timezone = fields.String(
        load_default="UTC", metadata=about("The time zone of the schedule, such as `Europe/Vienna`.")
    )


class ServingSchema(Strict):
    seed_share = fields.Float(
        validate=validate.Range(0, 1),
        metadata=about(f"The share of `next_items` that are new items, if there are any. The default is {SEED_SHARE}."),
    )
    max_exposure = fields.Float(
        validate=validate.Range(0, 1, min_inclusive=False),
        metadata=about("The largest share of persons to whom one item is ever offered. The default is 1."),
    )


class RunEstimationSchema(EstimationSchema):
    class Meta:
        exclude = ("start",)

    anchors = fields.List(fields.String(), metadata=about("Items that are held at their live values."))


class DefinitionSchema(Strict):
    q_matrix = reading.QMatrixField(required=True)
    model = fields.Nested(ModelSchema)
    read = fields.Nested(reading.ReadSchema)
    estimation = fields.Nested(RunEstimationSchema)
    thresholds = Thresholds()
    schedule = fields.Nested(
        ScheduleSchema, allow_none=True, metadata=about("When runs start. With no schedule, they are started by hand.")
    )
    window_days = fields.Float(
        allow_none=True,
        validate=validate.Range(0, 100_000, min_inclusive=False),
        metadata=about("Calibrate on the answers of this many days. On all by default."),
    )
    gates = fields.Nested(GatesSchema)
    serving = fields.Nested(ServingSchema, metadata=about("How `next_items` are chosen."))
    link_attempts = fields.Boolean(
        metadata=about(
            "Whether a person's earlier attempts count towards their present mastery, as they do by default. With "
            "false, each attempt is taken alone."
        )
    )


def checked(body: Json, sources: Sources) -> tuple[Definition, tuple[str, ...]]:
    """The definition, with the gates' defaults filled in, and any warnings about how its Q-matrix was read."""
    read = body.get("read", {})
    check_read(read)
    given = read_stated(body["q_matrix"], sources, read.get("encoding"), full=False)
    q_matrix = reading.declare_top_scores(given.q_matrix, read)
    _check_model(q_matrix, body)
    thresholds_of(q_matrix.attributes, body.get("thresholds", THRESHOLD))
    by_item = {f"read.{name}": list(value) for name, value in read.items() if isinstance(value, dict)}
    for field, named in by_item.items():
        positions = names.match(named, list(q_matrix.items))
        _refuse_unknown(field, [name for name, position in zip(named, positions, strict=True) if position is None])
    anchors = body.get("estimation", {}).get("anchors", ())
    _refuse_unknown("estimation.anchors", [name for name in anchors if name not in q_matrix.items])
    gates = body.get("gates") or request_fields.load(GatesSchema, {})
    stored = {"schedule": None, "window_days": None, **body, "q_matrix": q_matrix.to_dict(), "gates": gates}
    # By way of JSON, so that it compares equal to itself as stored.
    definition = msgspec.json.decode(encode(stored), type=Definition)
    schedules.next_run(definition.schedule, 0)
    return definition, tuple(given.warnings)


def check_read(read: Json) -> None:
    """Refuse the settings that a fit takes and an assessment cannot keep."""
    for setting in sorted(read.keys() & _NOT_KEPT):
        detail = f"An assessment keeps only persons' attempts and answers. Remove read.{setting}, or run a fit."
        raise InputError(detail, f"read.{setting}")


def _check_model(q_matrix: QMatrix, body: Json) -> None:
    """Refuse now what would make every run fail."""
    if body.get("model", {}).get("transitions", "pooled") != "pooled":
        detail = "A person may make any number of attempts, so an assessment's transitions are pooled. Leave it out."
        raise InputError(detail, "model.transitions")
    design_of(q_matrix, body)


def _refuse_unknown(field: str, unknown: list[str]) -> None:
    if unknown:
        raise InputError(f"{field} names {names.listed(unknown)}, which is not an item. Correct or remove it.", field)
