"""A blueprint: the items that make the most accurate test."""

from collections.abc import Sequence

import numpy as np

from cogdx.blueprints import exchange, refits, result
from cogdx.blueprints.problem import Problem, resolve
from cogdx.blueprints.schemas import BlueprintRequest, BlueprintResult
from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Json
from cogdx.estimation.fitting import memory_needed
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Fanout, Kind, Outcome, Part, Request

SEARCH_BYTES = 2**28


def prepare(request: Json, sources: Sources) -> Request:
    problem = Problem(resolve(request, sources))
    refits.check_size(problem)
    return Request(problem.spec, memory=SEARCH_BYTES + memory_needed(problem.pool.design, refits.persons_of(problem)))


def run(request: Request, progress: Progress) -> Outcome | Fanout:
    problem, method = Problem(request.spec), request.spec["method"]
    if method == "evaluate":
        return Outcome(result.describe(problem, [np.ones(len(problem.pool), int)], progress))
    return refits.split(problem) if method == "paper" else exchange.split(problem, progress)


def run_part(request: Request, state: Json, part: Json, progress: Progress) -> Outcome:
    problem = Problem(request.spec)
    if request.spec["method"] == "paper":
        return Outcome(refits.run_part(problem, part, progress))
    return Outcome(exchange.run_part(problem, state, part, progress))


def merge(request: Request, state: Json, parts: Sequence[Part], progress: Progress) -> Outcome:
    problem, results = Problem(request.spec), [part.result for part in parts if part.result]
    errors = [part.error for part in parts if not part.result]
    if not results:
        raise InputError(f"Every part of the search failed. {errors[0]}")
    if request.spec["method"] == "paper":
        blueprints, paper = refits.merge(problem, results)
    else:
        blueprints, paper = exchange.merge(problem, state, results, progress), None
    described = result.describe(problem, blueprints, progress, paper)
    if errors:
        described["warnings"].append(f"{len(errors)} of the search's {len(parts)} parts failed. {errors[0]}")
    return Outcome(described)


KIND = Kind(
    name="blueprint",
    route="blueprints",
    summary="Search for the items that make the most accurate test, or evaluate a test of your own.",
    request=BlueprintRequest,
    result=BlueprintResult,
    example={
        "candidates": {
            "attributes": ["add", "carry", "borrow"],
            "items": {
                "c1": [1, 0, 0],
                "c2": [0, 1, 0],
                "c3": [0, 0, 1],
                "c4": [1, 1, 0],
                "c5": [1, 0, 1],
                "c6": [0, 1, 1],
                "c7": [1, 1, 1],
            },
        },
        # Long enough that the search both sums and simulates, so that running this compiles both kernels.
        "length": 20,
        "items": {"rule": "rrum", "pi": 0.85, "r": 0.2},
        "constraints": {"max_copies": 3},
        "restarts": 1,
        "seed": 1,
    },
    prepare=prepare,
    run=run,
    tables=result.tables,
    inputs=("candidates",),
    run_part=run_part,
    merge=merge,
)
