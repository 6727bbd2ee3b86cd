"""Differential item functioning: does an item treat groups differently, at equal mastery and ability?"""

import numpy as np
from marshmallow import fields

from cogdx.common.display import listing
from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Json, Tables
from cogdx.diagnostics import peak_memory
from cogdx.diagnostics.dif.dif_analysis import DifSettings, find_dif
from cogdx.diagnostics.dif.dif_results import DifResult
from cogdx.diagnostics.ml_fits import fit_stated
from cogdx.io.request_fields import about
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Kind, Outcome, Request
from cogdx.jobs.kinds import fit
from cogdx.jobs.kinds.diagnostic_requests import read_request, significance_level, warned_of_unused_columns


class DifRequest(fit.OnResponses):
    reference = fields.String(
        error_messages={"invalid": 'Give the group\'s name as text, such as "0".'},
        metadata=about("The group that the others are compared with. The largest by default."),
    )
    alpha = significance_level("The chance of flagging any fair item. 0.05 by default.")
    purify = fields.Boolean(
        metadata=about(
            "Whether to let flagged items differ by group and test again, so that they do not make fair items look "
            "unfair. On by default."
        )
    )


def prepare(request: Json, sources: Sources) -> Request:
    spec, sample, start = read_request(request, sources)
    if sample.responses.clusters is not None or sample.responses.replicates:
        raise InputError(
            "The DIF tests take the persons as sampled one by one, so they cannot use clusters or replicate weights. "
            "Remove those from `read`, and judge items by their effects: p is too small if groups are whole schools.",
            "read",
        )
    sample = warned_of_unused_columns(sample)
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
    return Request(spec, sample, 2 * memory + peak_memory.of_dif(sample, *fit.settings_of(spec), start))


def run(request: Request, progress: Progress) -> Outcome[DifResult]:
    spec, sample = request.spec, request.sample
    assert sample
    model, estimation = fit.settings_of(spec)
    settings = DifSettings(**{key: spec[key] for key in ("reference", "alpha", "purify") if key in spec})
    fits = fit_stated(sample, model, estimation, fit.start_of(spec), progress)
    return Outcome(find_dif(fits, sample, model, settings))


def tables(result: DifResult) -> Tables:
    items, columns = result.items_by_p, ("flagged", "effect", "size", "p", "adjusted_p", "detectable")
    found: Tables = {
        "items": [{"item": item.name, **{key: getattr(item, key) for key in columns}} for item in items],
        "groups": [
            {
                "group": group.name,
                "share": group.share,
                "attribute": name,
                "mastery": rate,
                "purified_mastery": (group.purified_mastery or {}).get(name),
            }
            for group in result.groups
            for name, rate in group.mastery.items()
        ],
        "tests": [
            {"item": item.name, "kind": kind, **test.to_dict()}
            for item in items
            for kind, test in (("uniform", item.uniform), ("nonuniform", item.nonuniform))
        ],
        "differences": [{"item": item.name, **each.to_dict()} for item in items for each in item.differences],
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
