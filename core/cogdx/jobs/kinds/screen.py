"""A screening: which of some domains suit a diagnostic test."""

from typing import Any

from marshmallow import fields, validate

from cogdx.blueprints.blueprint_request import minutes_field
from cogdx.blueprints.domain_factors import COMBINATIONS, DomainAnswers, FactorThresholds, ScreeningResult, screen
from cogdx.common.errors import InputError
from cogdx.common.limits import CANDIDATES, EXACT_ATTRIBUTES, PERSONS
from cogdx.common.progress import Progress
from cogdx.common.types import Json, Tables
from cogdx.io.reading import names
from cogdx.io.request_fields import Strict, about, choice, whole
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Kind, Outcome, Request


class ExpertAnswers(fields.List):
    """One answer, or one for each expert."""

    def __init__(self, answer: fields.Field[Any], shape: Json, description: str) -> None:
        metadata = about(
            f"{description} One answer, or a list with each expert's.",
            type=[shape["type"], "array"],
            oneOf=[shape, {"type": "array", "items": shape}],
        )
        super().__init__(answer, validate=validate.Length(1, 1_000), metadata=metadata)

    def _deserialize(self, value: Any, attr: Any, data: Any, **settings: Any) -> list[Any]:
        return super()._deserialize(value if isinstance(value, list | tuple) else [value], attr, data, **settings)


class AttributesField(fields.Field[int | list[str]]):
    """The attributes' names, or their number."""

    def _deserialize(self, value: Any, attr: Any, data: Any, **_: Any) -> Any:
        is_list = isinstance(value, list | tuple)
        return (fields.List(fields.String()) if is_list else whole(0, 10_000, "")).deserialize(value)


def _yes_or_no(description: str) -> ExpertAnswers:
    return ExpertAnswers(fields.Boolean(), {"type": "boolean"}, description)


class DomainSchema(Strict):
    name = fields.String(required=True, validate=validate.Length(min=1), metadata=about("The domain's name."))
    attributes = AttributesField(
        metadata=about(
            "The attributes' names, or their number.",
            oneOf=[{"type": "integer", "minimum": 0}, {"type": "array", "items": {"type": "string"}}],
        )
    )
    binary = _yes_or_no("Can attributes be named that a student has or lacks? Yes by default, if `attributes` has any.")
    separable = _yes_or_no("Can each attribute be measured alone?")
    familiar = _yes_or_no("Would such items look familiar to students?")
    combination = ExpertAnswers(
        choice(COMBINATIONS, ""),
        {"type": "string", "enum": list(COMBINATIONS)},
        "Does an item need `all` of its attributes, or `any`, or does `each` help?",
    )
    item_minutes = minutes_field("An item's time in this domain.")


class ThresholdsSchema(Strict):
    min_attributes = whole(
        1, EXACT_ATTRIBUTES, "The fewest attributes: 4 by default, and fewer in a test of under 16 items."
    )
    max_attributes = whole(
        1, EXACT_ATTRIBUTES, "The most attributes: 8 for 20 items by default, and in proportion otherwise."
    )
    min_measures = whole(1, 100, "The times that each attribute must be measured. 3 by default.")
    agreement = fields.Float(
        validate=validate.Range(0, 1),
        metadata=about("A factor passes if more than this share of the experts say yes, or all do. 0.5 by default."),
    )
    small_sample = whole(1, PERSONS, "A sample of this many or fewer favours DINA. 500 by default.")


class ScreeningRequest(Strict):
    domains = fields.List(
        fields.Nested(DomainSchema),
        required=True,
        validate=validate.Length(1, 1_000),
        metadata=about("The experts' answers on each candidate domain."),
    )
    length = whole(1, CANDIDATES, "The number of items.")
    minutes = minutes_field("The testing time. With `length` too, the tighter of the two counts.")
    item_minutes = minutes_field("An item's time, where its domain gives none. 1 by default.")
    persons = whole(1, PERSONS, "The expected number of persons.", required=True)
    thresholds = fields.Nested(ThresholdsSchema, metadata=about("The cuts by which the factors are judged."))


def prepare(request: Json, sources: Sources) -> Request:
    if not request.keys() & {"length", "minutes"}:
        raise InputError("Say how long the test may be. Give length or minutes.", "length")
    thresholds = request.get("thresholds", {})
    if thresholds.get("min_attributes", 0) > thresholds.get("max_attributes", EXACT_ATTRIBUTES):
        raise InputError("thresholds.min_attributes is above max_attributes. Lower it.", "thresholds.min_attributes")
    lists = [("domain", [domain["name"] for domain in request["domains"]])]
    lists += [("attribute", d["attributes"]) for d in request["domains"] if isinstance(d.get("attributes"), list)]
    for what, listed in lists:
        names.check(listed, what)
        if len(set(listed)) < len(listed):
            raise InputError(f"The {what} {names.repeated(listed)!r} is listed twice. Remove one.", "domains")
    return Request(request)


def run(request: Request, progress: Progress) -> Outcome[ScreeningResult]:
    spec, domains, warnings = request.spec, [], []
    thresholds = FactorThresholds.from_dict(spec.get("thresholds", {}))
    for domain in map(DomainAnswers.from_dict, spec["domains"]):
        length = spec.get("length", CANDIDATES)
        if "minutes" in spec:
            each = domain.item_minutes or spec.get("item_minutes")
            if each is None:
                warnings = ["An item was taken to need one minute. Give item_minutes if it does not."]
            length = min(length, int(spec["minutes"] / (each or 1) + 1e-9))
        domains.append(screen(domain, length, spec["persons"], thresholds))
    passed = tuple(domain.name for domain in domains if domain.passed)
    return Outcome(ScreeningResult(passed, tuple(domains), tuple(warnings)))


def tables(result: ScreeningResult) -> Tables:
    rows = [
        {
            "domain": domain.name,
            "passed": domain.passed,
            **domain.factors,
            "rule": domain.model and domain.model.rule,
            "reason": " ".join(domain.reasons) or (domain.model and domain.model.reason),
        }
        for domain in result.domains
    ]
    return {"domains": rows}


KIND = Kind(
    name="screening",
    route="screenings",
    summary="Say which domains suit a diagnostic test, and recommend a model.",
    request=ScreeningRequest,
    result=ScreeningResult,
    example={
        "domains": [
            {"name": "fractions", "attributes": 6, "separable": True, "familiar": True, "combination": "all"},
            {"name": "algebra", "attributes": 14, "separable": [True, False, False]},
        ],
        "length": 20,
        "persons": 400,
    },
    prepare=prepare,
    run=run,
    tables=tables,
    immediate=True,
)
