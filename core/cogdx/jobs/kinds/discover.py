"""Q-matrix discovery: the attributes that each item needs, found from the responses."""

from dataclasses import asdict

from marshmallow import fields
from marshmallow.validate import Length

from cogdx.common import bits
from cogdx.common.display import count, listing
from cogdx.common.errors import InputError, LimitError
from cogdx.common.progress import Progress
from cogdx.common.types import Json, Tables
from cogdx.diagnostics.discovery.candidates import MAX_NEEDS
from cogdx.diagnostics.discovery.discover import discover
from cogdx.diagnostics.discovery.problem import DiscoverySettings
from cogdx.diagnostics.discovery.results import DiscoveryResult
from cogdx.io import reading
from cogdx.io.export import q_matrix_rows, to_csv
from cogdx.io.parameters.values import OneOrMany
from cogdx.io.reading.q_rows import StatedQMatrix
from cogdx.io.reading.unmapped import read_unmapped
from cogdx.io.request_fields import Strict, about, choice, seed, whole
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Kind, Outcome, Request
from cogdx.jobs.kinds import fit
from cogdx.model.data import Sample
from cogdx.model.specification import Q_LEVELS

MAX_ATTRIBUTES = 10
MAX_STEPS = 500
DEFAULT_RANGE = (1, 8)


class DiscoveryRequest(Strict):
    responses = reading.ResponsesField(required=True)
    q_matrix = reading.QMatrixField(
        "What is known of the Q-matrix, if anything. A cell that is null, blank or `?` is to be found, and so is the "
        "row of an item that is left out.",
        partial=True,
    )
    attributes = OneOrMany(
        whole(1, 1_000, "A number of attributes."),
        ("array",),
        f"The number of attributes, up to {MAX_ATTRIBUTES}, or `[least, most]` to choose it too. The default is the "
        f"Q-matrix's number, or else {list(DEFAULT_RANGE)}.",
    )
    items = fields.List(
        fields.String(),
        validate=Length(min=1),
        metadata=about("The items. By default they are all the columns that hold answers."),
    )
    q_level = choice(
        Q_LEVELS,
        "Whether a graded item has one q-vector (`item`) or one for each step (`category`). The default is `item`, "
        "unless the Q-matrix lists steps that differ.",
    )
    read = fields.Nested(reading.ReadSchema)
    seed = seed()


def prepare(request: Json, sources: Sources) -> Request:
    read = request.get("read", {})
    if "occasion" in read:
        remedy = "Send one occasion's rows, and fit them all once you have the Q-matrix."
        raise InputError(f"A discovery takes one sitting. {remedy}", "read.occasion")
    sample, given = read_unmapped(request["responses"], request.get("q_matrix"), request.get("items"), read, sources)
    named = list(given.q_matrix.attributes) if given else []
    least, most = _range(request.get("attributes"), len(named), sample)
    known = _known_cells(given, sample) if given else {}
    is_settled = [all((ones | zeros).bit_count() == most for ones, zeros in rows) for rows in known.values()]
    if sum(is_settled) == len(sample.q_matrix.items):
        remedy = "Leave blank the cells that are to be found, allow more `attributes`, or check it with `validate`."
        raise InputError(f"The Q-matrix has no unknown cell. {remedy}", "q_matrix")
    differ = [name for name, rows in known.items() if len(rows) > 1]
    if differ and request.get("q_level") == "item":
        raise InputError(
            f"The Q-matrix gives the steps of {differ[0]!r} different cells. Leave `q_level` out.", "q_level"
        )
    q_level = request.get("q_level", "category" if differ else "item")
    steps = sum(map(len, sample.q_matrix.items.values()))
    if steps > MAX_STEPS:
        raise LimitError(
            f"The items have {steps:,} steps, and a discovery takes at most {MAX_STEPS}. Choose some in `items`.",
            "items",
        )
    memory = fit.check_model({"report": []}, sample, None) + steps * (600_000 + (100 << most)) + (100_000 << most)
    return Request(
        asdict(DiscoverySettings(least, most, named, known, q_level, request.get("seed", 1))), sample, memory
    )


def _range(asked: int | list[int] | None, named: int, sample: Sample) -> tuple[int, int]:
    if asked is None:
        asked = named or list(DEFAULT_RANGE)
    ends = [asked, asked] if isinstance(asked, int) else asked
    if len(ends) != 2 or ends[0] > ends[1]:
        raise InputError("Give `attributes` as one number, or as `[least, most]`, such as [2, 8].", "attributes")
    (least, most), items = ends, len(sample.q_matrix.items)
    if most > MAX_ATTRIBUTES:
        raise LimitError(
            f"A discovery takes at most {MAX_ATTRIBUTES} attributes, not {most}. Split the test.", "attributes"
        )
    if most < named:
        raise InputError(f"The Q-matrix has {named} attributes. Let `attributes` reach that number.", "attributes")
    least = max(least, named)
    if least > items:
        raise InputError(f"{count(items, 'item')} cannot show {least} attributes. Ask for fewer.", "attributes")
    # An attribute needs two items to be seen at all.
    return least, max(least, min(most, items // 2))


def _known_cells(given: StatedQMatrix, sample: Sample) -> dict[str, list[list[int]]]:
    """As `DiscoverySettings.known`. Steps that agree are one row, and a row of zeros alone counts as unknown."""
    if given.q_matrix.needed_levels:
        raise InputError("A discovery finds attributes of two levels. Write the known cells as 0 and 1.", "q_matrix")
    attributes, known = given.q_matrix.attributes, {}
    every = unmeasured = (1 << len(attributes)) - 1
    for name, vectors in given.q_matrix.items.items():
        rows = [[ones, every & ~ones & ~gaps] for ones, gaps in zip(vectors, given.unknown[name], strict=True)]
        rows = [[ones, 0 if zeros == every else zeros] for ones, zeros in rows]
        if max(ones.bit_count() for ones, _ in rows) > MAX_NEEDS:
            raise LimitError(
                f"Item {name!r} needs more than {MAX_NEEDS} attributes, the limit in a discovery. Leave it out of "
                "the Q-matrix and of `items`.",
                "q_matrix",
            )
        for _, zeros in rows:
            unmeasured &= zeros
        known[name] = rows[:1] if all(row == rows[0] for row in rows) else rows
    if unmeasured and len(known) == len(sample.q_matrix.items):
        names = listing([repr(attributes[k]) for k in bits.members(unmeasured)])
        raise InputError(f"Every item has 0 for {names}. Leave blank the cells that are to be found.", "q_matrix")
    return known


def run(request: Request, progress: Progress) -> Outcome[DiscoveryResult]:
    assert request.sample
    result = discover(request.sample, DiscoverySettings(**request.spec), progress)
    return Outcome(result, files={"q.csv": to_csv(tables(result)["q_matrix"])})


def tables(result: DiscoveryResult) -> Tables:
    q_matrix = result.q_matrix.to_dict()
    if all(len(steps) == 1 for steps in q_matrix["items"].values()):
        q_matrix["items"] = {name: steps[0] for name, steps in q_matrix["items"].items()}
    cells = [
        {
            "item": each.item,
            "step": each.step,
            "attribute": name,
            "entry": int(name in each.attributes),
            "probability": each.probabilities[k] if each.probabilities else None,
            "known": name in each.known,
        }
        for each in result.q_vectors
        for k, name in enumerate(result.q_matrix.attributes)
    ]
    return {
        "q_matrix": q_matrix_rows(q_matrix),
        "explanations": [each.to_dict() for each in result.explanations],
        "cells": cells,
    }


KIND = Kind(
    name="discovery",
    route="discoveries",
    summary="Find the Q-matrix from the responses, or complete a partial one, with the probability of each cell.",
    request=DiscoveryRequest,
    result=DiscoveryResult,
    example={"responses": fit.KIND.example["responses"], "attributes": 2},
    prepare=prepare,
    run=run,
    tables=tables,
    inputs=("responses", "q_matrix"),
)
