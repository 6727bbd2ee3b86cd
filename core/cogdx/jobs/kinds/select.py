"""Each item's rule and link, chosen from the data, and the fit of that mixed model."""

from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Json, Tables
from cogdx.diagnostics import costs
from cogdx.diagnostics.general import GENERAL_RULES, general_model, pinned_choices, with_open_link
from cogdx.diagnostics.requests import read_request
from cogdx.diagnostics.schemas import SelectionRequest, SelectionResult
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Kind, Outcome, Request
from cogdx.jobs.kinds import fit
from cogdx.model.specification import LINKS
from cogdx.statistics import result_tables as fit_tables


def prepare(request: Json, sources: Sources) -> Request:
    spec, sample, start = read_request(request, sources)
    model, estimation = fit.settings_of(spec)
    if model.default.rule not in GENERAL_RULES:
        raise InputError(
            f"model.rule is {spec['model']['rule']!r}, but here it is the general rule that an item keeps when no "
            "simpler one suits it. Use 'lcdm' or 'gdina', and list the rules to try in `rules`.",
            "model.rule",
        )
    memory = fit.check_model(spec, sample, start)
    graded = with_open_link(sample.q_matrix, pinned_choices(spec.get("model", {})))
    for link in spec.get("links", LINKS) if graded else LINKS[:1]:
        general = general_model(model, dict.fromkeys(graded, link))
        memory = max(memory, costs.of_selection(sample, general, estimation))
    return Request(spec, sample, memory)


def run(request: Request, progress: Progress) -> Outcome:
    from cogdx.diagnostics.selection import Settings, select

    spec, sample = request.spec, request.sample
    assert sample
    given = {key: spec[key] for key in ("rules", "links", "criterion", "alpha") if key in spec}
    settings = Settings(**given, pinned=pinned_choices(spec.get("model", {})))
    model, evidence, warnings = select(sample, *fit.settings_of(spec), fit.start_of(spec), settings, progress)
    outcome = fit.fit_model({**spec, "model": model.to_dict()}, sample, progress)
    outcome.result["selection"] = evidence
    outcome.result["warnings"] += warnings
    return outcome


def tables(result: Json) -> Tables:
    items = result["selection"]["items"]
    found = {
        "selection": [
            {
                "item": item["name"],
                "attributes": " & ".join(item["attributes"]),
                "rule": item["rule"],
                "link": item["link"],
                **{f"{test['rule']}_p": test["adjusted_p"] for test in item["rules"]},
            }
            for item in items
        ],
        **fit_tables.of_fit(result),
        "rule_tests": [{"item": item["name"], **test} for item in items for test in item["rules"]],
        "links": [{"item": item["name"], **each} for item in items for each in item["links"]],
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
