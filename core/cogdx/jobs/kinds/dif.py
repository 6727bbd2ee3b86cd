"""Differential item functioning: does an item treat groups differently, at equal mastery?"""

import numpy as np

from cogdx.common.display import listing
from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Json, Tables
from cogdx.diagnostics import costs
from cogdx.diagnostics.requests import read_request
from cogdx.diagnostics.schemas import DifRequest, DifResult
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Kind, Outcome, Request
from cogdx.jobs.kinds import fit
from cogdx.statistics import describe

ALPHA = 0.05
KINDS = ("uniform", "nonuniform")


def prepare(request: Json, sources: Sources) -> Request:
    spec, sample, start = read_request(request, sources)
    groups, names = sample.responses.groups, sample.responses.group_names
    if groups is None or len(names) < 2:
        found = f"Everybody is in the group {names[0]!r}" if names else "The responses have no groups"
        raise InputError(f"{found}. Name a column with two or more values in read.group.", "read.group")
    reference = spec.setdefault("reference", names[np.bincount(groups).argmax()])
    if reference not in names:
        raise InputError(
            f"reference is {reference!r}, which is no group. Use one of {listing([repr(name) for name in names])}.",
            "reference",
        )
    memory = fit.check_model({**spec, "report": []}, sample, start)
    return Request(spec, sample, 2 * memory + costs.of_dif(sample, *fit.settings_of(spec), start))


def run(request: Request, progress: Progress) -> Outcome:
    from cogdx.diagnostics.fairness import examine
    from cogdx.diagnostics.fits import first_fits

    spec, sample = request.spec, request.sample
    assert sample
    model, estimation = fit.settings_of(spec)
    fits = first_fits(sample, model, estimation, fit.start_of(spec), progress)
    found = examine(fits, sample, spec["reference"], spec.get("alpha", ALPHA), spec.get("purify", True))
    return Outcome(describe.on_sample(fits.plain, sample, model, found))


def tables(result: Json) -> Tables:
    """The items stand in the order of their p-values."""
    items = sorted(result["items"], key=lambda item: 2 if item["p"] is None else item["p"])
    keys = ("flagged", "effect", "size", "p", "adjusted_p")
    found = {
        "items": [{"item": item["name"], **{key: item[key] for key in keys}} for item in items],
        "groups": [
            {
                "group": group["name"],
                "share": group["share"],
                "attribute": name,
                "mastery": rate,
                "purified_mastery": (group["purified_mastery"] or {}).get(name),
            }
            for group in result["groups"]
            for name, rate in group["mastery"].items()
        ],
        "tests": [{"item": item["name"], "kind": kind, **item[kind]} for item in items for kind in KINDS],
        "differences": [{"item": item["name"], **each} for item in items for each in item["differences"]],
    }
    return {name: rows for name, rows in found.items() if rows}


KIND = Kind(
    name="dif",
    route="dif-tests",
    summary="Test each item for differential functioning between groups, with an effect size.",
    request=DifRequest,
    result=DifResult,
    example={
        "responses": {
            "items": ["i1", "i2", "i3", "class"],
            "scores": [[1, 2, 1, 1], [None, 0, 0, 1], [0, 0, 1, 2], [1, 1, 0, 2], [1, 2, 1, 2]],
        },
        "q_matrix": fit.KIND.example["q_matrix"],
        "read": {"group": "class"},
    },
    prepare=prepare,
    run=run,
    tables=tables,
    inputs=fit.KIND.inputs,
)
