"""Each item's rule and link, chosen from the data, and the fit of that mixed model."""

from marshmallow import fields, validate
from msgspec.structs import asdict, replace

from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Json, Tables
from cogdx.diagnostics import peak_memory
from cogdx.diagnostics.selection.rule_selection import SelectionSettings, general_model, reduced_rules, select
from cogdx.diagnostics.selection.selection_results import SelectionResult
from cogdx.io.request_fields import about, choice
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Kind, Outcome, Request
from cogdx.jobs.kinds import fit
from cogdx.jobs.kinds.diagnostic_requests import read_request, significance_level, warned_of_unused_columns
from cogdx.model.levels import level_counts
from cogdx.model.rules import RULES
from cogdx.model.specification import LINKS, NAMED_MODELS
from cogdx.statistics import result_tables


class SelectionRequest(fit.Fitting):
    rules = fields.List(
        choice(reduced_rules(), "A rule."),
        metadata=about("The rules to try in place of the general one. All by default."),
    )
    links = fields.List(
        choice(LINKS, "A link."),
        validate=validate.Length(min=1),
        metadata=about("The links to try for each graded item. All by default."),
    )
    criterion = choice(("aic", "bic", "caic"), "The information criterion that chooses the links. `bic` by default.")
    alpha = significance_level("The chance of rejecting a rule wrongly in any item. 0.05 by default.")


def _settings(spec: Json) -> SelectionSettings:
    """A named model in `model.items` states the choices that define it."""
    items = spec.get("model", {}).get("items", {})
    stated = {name: {*own, *NAMED_MODELS.get(own.get("rule"), ())} for name, own in items.items()}
    return SelectionSettings(
        **{key: spec[key] for key in ("rules", "links", "criterion", "alpha") if key in spec},
        stated_rules={name for name, choices in stated.items() if "rule" in choices},
        stated_links={name for name, choices in stated.items() if "link" in choices},
    )


def prepare(request: Json, sources: Sources) -> Request:
    spec, sample, start = read_request(request, sources)
    sample = warned_of_unused_columns(sample, uses_covariates=True)
    (model, estimation), settings = fit.settings_of(spec), _settings(spec)
    if not RULES[model.default.rule].is_general:
        general = " or ".join(repr(name) for name, rule in RULES.items() if rule.is_general)
        raise InputError(
            f"model.rule is {spec['model']['rule']!r}, but here it is the general rule that an item keeps when no "
            f"simpler one suits it. Use {general}, and list the rules to try in `rules`.",
            "model.rule",
        )
    if not sample.q_matrix.needed_levels and max(level_counts(sample.q_matrix, model.levels)) > 2:
        raise InputError(
            "Rules cannot be tested where each level raises the chance of success, because the simpler ones are then "
            "not all special cases of the general one. Rank whole models with `compare`, or leave model.levels out.",
            "model.levels",
        )
    memory, graded = fit.check_model(spec, sample, start), settings.with_open_link(sample.q_matrix)
    for link in settings.links if graded else LINKS[:1]:
        tested = general_model(model, dict.fromkeys(graded, link))
        memory = max(memory, peak_memory.of_selection(sample, tested, estimation))
    return Request(spec, sample, memory)


def run(request: Request, progress: Progress) -> Outcome[SelectionResult]:
    spec, sample = request.spec, request.sample
    assert sample
    model, evidence, warnings = select(sample, *fit.settings_of(spec), fit.start_of(spec), _settings(spec), progress)
    mixed = fit.fit_sample({**spec, "model": model.to_dict()}, sample, progress)
    of_fit = asdict(replace(mixed.result, warnings=(*mixed.result.warnings, *warnings)))
    return Outcome(SelectionResult(**of_fit, selection=evidence), mixed.calibration, mixed.profiles)


def tables(result: SelectionResult) -> Tables:
    items, test_columns = result.selection.items, ("rule", "statistic", "df", "p", "adjusted_p", "delta")
    found: Tables = {
        "selection": [
            {
                "item": item.name,
                "attributes": " & ".join(item.attributes),
                "rule": item.rule,
                "link": item.link,
                **{f"{test.rule}_p": test.adjusted_p for test in item.rules},
                "undecided": item.undecided,
            }
            for item in items
        ],
        **result_tables.of_fit(result),
        "rule_tests": [
            {"item": item.name, **{key: getattr(test, key) for key in test_columns}}
            for item in items
            for test in item.rules
        ],
        "links": [{"item": item.name, **each.to_dict()} for item in items for each in item.links],
    }
    return {name: rows for name, rows in found.items() if rows}


KIND = Kind(
    name="selection",
    route="selections",
    summary="Choose each item's rule and link from the data, and fit that mixed model.",
    request=SelectionRequest,
    result=SelectionResult,
    example={
        **fit.KIND.example,
        "q_matrix": {"attributes": ["add", "carry"], "items": {"i1": [1, 0], "i2": [[1, 0], [1, 1]], "i3": [0, 1]}},
    },
    prepare=prepare,
    run=run,
    tables=tables,
    inputs=fit.KIND.inputs,
)
