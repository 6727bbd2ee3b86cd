"""The reader's parts of a request. The fields check little, because marshmallow is slow over a large matrix."""

from typing import Any

from marshmallow import ValidationError, fields, validate, validates_schema

from cogdx.common import limits
from cogdx.common.types import Json
from cogdx.io.parameters.values import OneOrMany
from cogdx.io.reading import cells, names, size_limits
from cogdx.io.request_fields import Strict, about, choice

ENCODINGS = (
    *(f"windows-{page}" for page in range(1250, 1259)),
    *("cp932", "cp949", "gb18030", "big5", "cp850", "cp866", "cp874", "koi8-r", "iso8859-2", "mac-roman"),
)


def _array(items: Json, description: str | None = None) -> Json:
    return {"type": "array", "items": items} | ({"description": description} if description else {})


def _object(required: list[str], **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


_SCORE = fields.Integer(strict=True, validate=validate.Range(-1000, 1000))
_NAME = {"type": "string"}
_ROWS = _array(_array({"type": ["number", "string", "boolean", "null"]}))
_LABELS = {"items": _array(_NAME, "The columns' names."), "persons": _array(_NAME, "The rows' ids.")}
_DATASET = _object(["dataset"], dataset=_NAME | about("The id of a stored dataset."))
_LEVEL = {"type": "integer", "minimum": 0, "maximum": limits.LEVELS - 1}
_STEP = [_array(_LEVEL), _array(_NAME), {"type": "object", "additionalProperties": _LEVEL}]
_OPTIONS = _object(
    ["options"],
    options=about("By option, the attributes that lead to it.", type="object", additionalProperties={"anyOf": _STEP}),
    key=about("The right option or options. By default, those that need all.", anyOf=[_NAME, _array(_NAME)]),
)
_NEEDS = {"additionalProperties": {"anyOf": [*_STEP, _array({"anyOf": _STEP}), _OPTIONS]}, "type": "object"}
_SCORES = _object(["scores"], **_LABELS, scores=_ROWS | about("A row for each person. Null is a missing answer."))
_ANSWERS = _object(["answers"], **_LABELS, answers=_ROWS | about("Raw choices, which need an answer key."))
_ITEMS = _NEEDS | about(
    "By item: a q-vector, its attributes' names, or levels by name; or one for each step or option."
)
_PARTIAL_VECTOR = _array({"anyOf": [{"enum": [0, 1]}, {"enum": ["?"]}, {"type": "null"}]})
_PARTIAL_ITEMS = about(
    "By item: a q-vector with null for each unknown cell, one for each step, or the names of its attributes.",
    type="object",
    additionalProperties={"anyOf": [_PARTIAL_VECTOR, _array(_PARTIAL_VECTOR), _array(_NAME), {"type": "null"}]},
)


class ResponsesField(fields.Raw):
    def __init__(self, description: str = "The persons' scores or choices, or a dataset.", **options: Any) -> None:
        metadata = about(description, oneOf=[_SCORES, _ANSWERS, _DATASET])
        super().__init__(metadata=metadata | options.pop("metadata", {}), **options)


class QMatrixField(fields.Raw):
    def __init__(
        self,
        description: str = "The attributes that each item needs, or a dataset.",
        partial: bool = False,
        **options: Any,
    ) -> None:
        form = _object(["items"], attributes=_array(_NAME), items=_PARTIAL_ITEMS if partial else _ITEMS)
        metadata = about(description, oneOf=[form, _DATASET])
        super().__init__(metadata=metadata | options.pop("metadata", {}), **options)


class _Code(fields.Field[Any]):
    """A cell as it is written; with `several`, also a list of them."""

    def __init__(self, several: bool = False, **settings: Any) -> None:
        self.several = several
        one = {"type": ["number", "string", "boolean"]}
        super().__init__(metadata={"oneOf": [one, _array(one), {"type": "null"}]} if several else one, **settings)

    def _deserialize(self, value: Any, attr: Any, data: Any, **_: Any) -> Any:
        if self.several and isinstance(value, list | tuple) and value:
            return [self._one(choice) for choice in value]
        return self._one(value)

    def _one(self, value: Any) -> Any:
        # numpy's numbers come from a key that was read with pandas.
        value = value.item() if getattr(value, "shape", None) == () else value
        if not isinstance(value, str | int | float) or value != value or (self.several and not cells.text(value)):
            raise ValidationError("Give a number or text, as the cell is written.")
        return value


def _column(description: str) -> fields.String:
    return fields.String(metadata=about(description))


def _columns(description: str, most: int) -> fields.List:
    return fields.List(fields.String(), validate=validate.Length(max=most), metadata=about(description))


_COMPANIONS = (
    *(("occasions", "occasion"), ("categorical", "covariates"), ("covariate_missing", "covariates")),
    *(("jackknife_zone", "jackknife_half"), ("jackknife_half", "jackknife_zone"), ("jackknife", "jackknife_zone")),
    *(("fay", "replicate_weights"), ("replicate_factor", "replicate_weights"), ("replicate_weights", "weight")),
)
"""A setting, and one that it needs."""
_RIVALS = (
    *(("frequency", "occasion"), ("frequency", "replicate_weights"), ("frequency", "jackknife_zone")),
    *(("replicate_weights", "jackknife_zone"), ("cluster", "jackknife_zone"), ("cluster", "replicate_weights")),
    ("fay", "replicate_factor"),
)


class ReadSchema(Strict):
    id = _column("The column of ids. By default `id`, a name like it, or the platform's own.")
    weight = _column("The column of weights. None is used unless it is named.")
    sampling_weights = fields.Boolean(metadata=about("Confirms that weights which look like counts are not counts."))
    frequency = _column("The column that says how many persons each row stands for, as in a table of patterns.")
    group = _column("The column of groups. None is used unless it is named.")
    occasion = _column("The column of sittings. A person may then have a row, or answers, at each.")
    occasions = fields.List(_Code(), metadata=about("The occasions from first to last, if their order is not plain."))
    covariates = _columns("Columns of numbers or categories that predict mastery.", size_limits.COVARIATES)
    categorical = _columns("The covariates whose numbers are codes of categories.", size_limits.COVARIATES)
    covariate_missing = fields.Dict(
        fields.String(), fields.List(_Code()), metadata=about("By covariate, the codes for a missing value.")
    )
    cluster = _column("The column of the schools or classes that were sampled whole.")
    jackknife_zone = _column("The column of jackknife zones, such as TIMSS's `JKZONE`.")
    jackknife_half = _column("The column that halves each zone by 0 and 1, such as TIMSS's `JKREP`.")
    jackknife = choice(("both_halves", "one_half"), "Whether each zone gives two replicates, the default, or one.")
    replicate_weights = _columns("Columns of replicate weights, such as PISA's `W_FSTURWT*`.", size_limits.REPLICATES)
    fay = fields.Float(
        validate=validate.Range(0, 1, max_inclusive=False),
        metadata=about("Fay's coefficient, for weights of balanced repeated replication. PISA's is 0.5."),
    )
    replicate_factor = fields.Float(
        validate=validate.Range(1e-6, 1e6),
        metadata=about(
            "For other replicate weights, what multiplies the sum of squared deviations to give a variance."
        ),
    )
    item = _column("In a long file, the column of items. `item` by default.")
    score = _column("In a long file, the column of scores or choices. `resp`, `score` or a name like them by default.")
    time = _column("The column of time taken, for `seconds`. By default `seconds`, `duration` or the platform's own.")
    order = _column("The column that orders attempts, for `repeats`. By default `attempt` or a date, else row order.")
    sheet = _column("The workbook's sheet, the archive's file or the R object. The largest by default.")
    encoding = choice(ENCODINGS, "The code page of files that are not Unicode. `windows-1252` by default.")
    missing = fields.List(_Code(), metadata=about("Codes for a missing answer, such as 9 or -99."))
    lowest_score = OneOrMany(_SCORE, ("object",), "The lowest possible score: one, or by item. 0 by default.")
    top_score = OneOrMany(_SCORE, ("object",), "The highest possible score, as it is written: one, or by item.")
    key = fields.Dict(
        fields.String(),
        _Code(several=True, allow_none=True),
        metadata=about("By item, the right choice or a list of them. Null if the cells are scores. Or a file."),
    )
    blank = choice(("wrong", "missing"), "What a skipped question counts as. Under a key there is no default.")
    full_marks = OneOrMany(
        fields.Float(validate=validate.Range(1e-6, 1e6)),
        ("object",),
        "Says that cells are marks out of this many: one, or by item. Moodle and Canvas files state their own.",
    )
    partial_marks = choice(("down", "nearest", "up"), "Where a mark between two scores goes. It is refused by default.")
    seconds = fields.List(
        fields.Float(allow_none=True, validate=validate.Range(min=0)),
        validate=validate.Length(equal=2),
        metadata=about("`[least, most]`: attempts that took less or more are dropped. Null leaves an end open."),
    )
    repeats = choice(
        ("first", "last", "best"), "Which of a person's attempts is kept. By default only a log's few are allowed."
    )
    complete = fields.Boolean(metadata=about("Drop persons who have any missing answer."))

    @validates_schema
    def _check_together(self, read: Json, **_: Any) -> None:
        least, most = read.get("seconds", (None, None))
        if least is not None and most is not None and least > most:
            raise ValidationError("Give the least time first.", "seconds")
        if "frequency" in read and "weight" in read and names.fold(read["frequency"]) == names.fold(read["weight"]):
            raise ValidationError("One column cannot hold both counts and weights. Remove `weight`.", "frequency")
        for setting, needed in _COMPANIONS:
            if setting in read and needed not in read:
                raise ValidationError(f"This needs `{needed}`. Give both, or neither.", setting)
        for setting, rival in _RIVALS:
            if setting in read and rival in read:
                raise ValidationError(f"This cannot be used with `{rival}`. Remove one.", setting)
        if "replicate_weights" in read and "fay" not in read and "replicate_factor" not in read:
            raise ValidationError("Give `fay`, which is 0.5 for PISA, or `replicate_factor`.", "replicate_weights")
