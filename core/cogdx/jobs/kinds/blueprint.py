"""A blueprint: the items that make the most accurate test."""

from collections.abc import Sequence

import numpy as np

from cogdx.blueprints import exchange_method, paper_method
from cogdx.blueprints.blueprint_problem import BlueprintProblem
from cogdx.blueprints.blueprint_request import LENGTH, BlueprintRequest, BlueprintSpec
from cogdx.blueprints.blueprint_result import BlueprintResult, tables
from cogdx.blueprints.candidates import candidate_design, candidate_q_matrix, resolve_candidates
from cogdx.blueprints.evaluation import evaluate
from cogdx.blueprints.exchange_method import Bracket
from cogdx.blueprints.paper_method import ScoredDraws
from cogdx.blueprints.requirements import Requirements, find_start
from cogdx.common.errors import InputError, LimitError
from cogdx.common.progress import Progress
from cogdx.common.types import Json
from cogdx.estimation.sizes import memory_needed
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Fanout, Kind, Outcome, Part, Request
from cogdx.model.data import QMatrix

SEARCH_BYTES = 2**28
REFIT_CELLS = 2**29
"""The most persons x profiles in one refit."""
PAPER_CELLS = 2**35
"""The most persons x profiles over all of the paper's draws."""
_UNUSED_FIELDS = {"exchange": ("draws",), "paper": ("restarts", "target"), "evaluate": ("draws", "restarts")}


def prepare(request: Json, sources: Sources) -> Request:
    """Check names and sizes. Parameters and feasibility are left to `run`, since a short request can make them slow."""
    _check_fields(request)
    if mix := request.get("constraints", {}).get("mix"):
        # JSON's keys are text.
        request = request | {"constraints": request["constraints"] | {"mix": {str(k): v for k, v in mix.items()}}}
    stored, q_matrix = resolve_candidates(request, sources)
    spec = BlueprintSpec.from_dict(stored)
    Requirements(spec, q_matrix)
    _check_size(spec, q_matrix)
    return Request(stored, memory=SEARCH_BYTES)


def peak_memory(request: Request) -> int:
    spec = BlueprintSpec.from_dict(request.spec)
    return SEARCH_BYTES + memory_needed(candidate_design(spec), spec.sample_size)


def run(request: Request, progress: Progress) -> Outcome[BlueprintResult] | Fanout:
    spec = BlueprintSpec.from_dict(request.spec)
    if spec.method == "evaluate":
        problem = BlueprintProblem(spec)
        return Outcome(evaluate(problem, [np.ones(len(problem.pool), int)], progress))
    measures, start = find_start(spec, candidate_q_matrix(spec), progress)
    state = {"feasible": {"default_measures": measures, "start": start.tolist()}}
    # Bad parameters are found here, and so fail the job once and not in every part.
    problem = _problem(request, state)
    if spec.method == "paper":
        return Fanout([{"first": each.start, "end": each.stop} for each in paper_method.split(spec.draws)], state)
    parts = [{"stream": number + 1} for number in range(exchange_method.restarts(problem))]
    return Fanout(parts, state | exchange_method.bracket_length(problem, progress).to_dict())


def run_part(request: Request, state: Json, part: Json, progress: Progress) -> Outcome[Json]:
    problem = _problem(request, state)
    if problem.spec.method == "paper":
        return Outcome(paper_method.score_draws(problem, range(part["first"], part["end"]), progress).to_dict())
    blueprints = exchange_method.restart(problem, Bracket.from_dict(state), part["stream"], progress)
    return Outcome({"blueprints": [counts.tolist() for counts in blueprints]})


def merge(request: Request, state: Json, parts: Sequence[Part], progress: Progress) -> Outcome[BlueprintResult]:
    results, errors = [part.result for part in parts if part.result], [part.error for part in parts if not part.result]
    if not results:
        raise InputError(f"Every part of the search failed. {errors[0]}")
    problem = _problem(request, state)
    if problem.spec.method == "paper":
        blueprints, paper = paper_method.merge(problem, list(map(ScoredDraws.from_dict, results)))
    else:
        finalists = (np.array(counts) for result in results for counts in result["blueprints"])
        blueprints, paper = exchange_method.merge(problem, Bracket.from_dict(state), finalists, progress), None
    warnings = [f"{len(errors)} of the search's {len(parts)} parts failed. {errors[0]}"] if errors else []
    return Outcome(evaluate(problem, blueprints, progress, paper, warnings))


def _problem(request: Request, state: Json) -> BlueprintProblem:
    return BlueprintProblem(BlueprintSpec.from_dict(request.spec | state.get("feasible", {})))


def _check_fields(request: Json) -> None:
    method = request.get("method", "exchange")
    for field in _UNUSED_FIELDS[method]:
        if field in request:
            raise InputError(f"{field} has no use under method {method!r}. Leave it out, or change the method.", field)
    if method == "paper" and "length" not in request:
        raise InputError("Method 'paper' draws blueprints of one length. Give length.", "length")
    if method == "exchange" and not request.keys() & {"length", "minutes", "target"}:
        raise InputError("Say how long the test may be. Give length, minutes or target.", "length")
    if "minutes" in request and "item_minutes" not in request:
        raise InputError("minutes needs the time that each item takes. Give item_minutes.", "item_minutes")


def _check_size(spec: BlueprintSpec, q_matrix: QMatrix) -> None:
    if spec.method == "evaluate" and (items := len(q_matrix.items)) > LENGTH:
        raise LimitError(f"The test has {items} items, past the limit of {LENGTH}. Name fewer in use.", "use")
    if (cells := spec.sample_size << len(q_matrix.attributes)) > REFIT_CELLS:
        raise LimitError(
            f"persons x profiles is {cells:,}, past the limit of {REFIT_CELLS:,}. Give fewer persons.", "persons"
        )
    if spec.method == "paper" and (total := cells * spec.draws) > PAPER_CELLS:
        raise LimitError(
            f"draws x persons x profiles is {total:,}, past the limit of {PAPER_CELLS:,}. Give fewer draws, or use "
            "the default method.",
            "draws",
        )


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
    tables=tables,
    inputs=("candidates",),
    run_part=run_part,
    merge=merge,
    memory=peak_memory,
)
