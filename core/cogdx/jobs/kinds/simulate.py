"""A simulation study: how well models recover the truth of a test, at several sample sizes."""

from collections.abc import Sequence

from cogdx.common.progress import Progress
from cogdx.common.types import Json
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Fanout, Kind, Outcome, Part, Request
from cogdx.scoring.classify import THRESHOLD, thresholds_of
from cogdx.simulation import results, study, truth
from cogdx.simulation.schemas import SimulationRequest, SimulationResult

DEFAULTS = {
    "generate": [{}],
    "fit": [{}],
    "persons": [500],
    "replications": 100,
    "parameters": {},
    "estimation": {},
    "criteria": True,
    "inherit": False,
}


def prepare(request: Json, sources: Sources) -> Request:
    spec: Json = {**DEFAULTS, **truth.resolve(request, "generate", sources)}
    spec["persons"] = sorted(set(spec["persons"]))
    spec["inherit"] |= "fit" not in request
    study.check_count(spec)
    arms = study.arms_of(spec)
    study.split(spec, arms)
    thresholds_of(arms[0].truth.design.attributes, spec.get("thresholds", THRESHOLD))
    study.check_target(spec.get("target", {}), arms)
    for index, arm in enumerate(arms):
        # Parameters that give no probabilities are refused now. A later draw that gives none is a failed replication.
        with truth.model_at(f"generate.{index}"):
            arm.truth.calibration(1)
    return Request(spec, memory=max(arm.memory(spec["persons"][-1]) for arm in arms))


def run(request: Request, _: Progress) -> Fanout:
    parts = study.split(request.spec, study.arms_of(request.spec))
    return Fanout(parts, {"parts": parts})


def run_part(request: Request, _: Json, part: Json, progress: Progress) -> Outcome:
    return Outcome({"replications": study.run_part(request.spec, part, progress)})


def merge(request: Request, state: Json, parts: Sequence[Part], progress: Progress) -> Outcome:
    progress({"stage": "summarizing"})
    return results.merge(request.spec, state["parts"], parts)


KIND = Kind(
    name="simulation",
    route="simulations",
    summary="Find how well models recover the truth of a test, at several sample sizes.",
    request=SimulationRequest,
    result=SimulationResult,
    example={
        "q_matrix": {
            "attributes": ["add", "carry"],
            "items": {"i1": [1, 0], "i2": [0, 1], "i3": [1, 0], "i4": [0, 1], "i5": [1, 1], "i6": [[1, 0], [0, 1]]},
        },
        "generate": [{"rule": "dina"}],
        "fit": [{"rule": "dina"}, {"rule": "lcdm"}],
        "persons": [100, 400],
        "replications": 3,
        "target": {"accuracy": 0.9},
    },
    prepare=prepare,
    run=run,
    tables=results.tables,
    inputs=("q_matrix",),
    run_part=run_part,
    merge=merge,
)
