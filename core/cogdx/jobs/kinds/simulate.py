"""A simulation study: how well models recover the truth of a test, at several sample sizes."""

from collections.abc import Sequence

from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Json
from cogdx.estimation.fit_plan import is_exact
from cogdx.io.export import to_csv
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Fanout, Kind, Outcome, Part, Request
from cogdx.model.specification import Estimation
from cogdx.scoring.classify import thresholds_of
from cogdx.simulation import sample_size, workload
from cogdx.simulation.study import Arm, FailedFit, Replication, load_replication
from cogdx.simulation.study_request import SimulationRequest, StudySpec
from cogdx.simulation.study_result import SimulationResult, tables
from cogdx.simulation.study_summary import summarise
from cogdx.simulation.truth import model_at, resolve_truth
from cogdx.simulation.workload import StudyPart


def prepare(request: Json, sources: Sources) -> Request:
    """Check names and sizes. Designs and parameters are left to `run`, since a short request can make them slow."""
    stored, q_matrix = resolve_truth(request, "generate", sources)
    if "persons" in request:
        stored["persons"] = sorted(set(request["persons"]))
    if "fit" not in request:
        stored["inherit"] = True
    spec = StudySpec.from_dict(stored)
    workload.check_size(spec, q_matrix)
    fitted = [model for index in range(len(spec.generate)) for model in spec.models(index)[1]]
    are_exact = all(is_exact(q_matrix, model, Estimation.from_dict(spec.estimation)) for model in fitted)
    if spec.target and spec.target.power is not None and not (are_exact and spec.occasions > 1):
        raise InputError(
            "target.power is that of the tests of growth, which need occasions and exact inference. Give occasions, "
            "with up to 16 attributes, or remove it.",
            "target.power",
        )
    if not are_exact:
        if request.get("criteria"):
            raise InputError("Approximate inference gives no AIC, BIC or CAIC. Remove criteria.", "criteria")
        stored["criteria"] = False
    thresholds_of(q_matrix.attributes, spec.thresholds)
    return Request(stored, memory=spec.sample_bytes(q_matrix, spec.persons[-1]))


def run(request: Request, progress: Progress) -> Fanout:
    spec, seconds = StudySpec.from_dict(request.spec), []
    arms = [Arm(spec, index) for index in range(len(spec.generate))]
    for arm in arms:
        progress({"stage": "checking"})
        designs = arm.fitted_designs()
        for design in designs:
            sample_size.check_effects(spec.target, design)
        seconds.append(workload.replication_seconds(spec, designs))
    parts = [part.to_dict() for part in workload.split(seconds, spec.replications)]
    for index, arm in enumerate(arms):
        progress({"stage": "checking"})
        # Parameters that give no probabilities fail the job now. A later draw that gives none fails one replication.
        with model_at(f"generate.{index}"):
            arm.truth.calibration(1)
    return Fanout(parts, {"parts": parts})


def run_part(request: Request, _: Json, stored_part: Json, progress: Progress) -> Outcome[Json]:
    part = StudyPart.from_dict(stored_part)
    arm = Arm(StudySpec.from_dict(request.spec), part.generate)
    replications = [arm.replicate(part.persons, number, progress) for number in range(part.first, part.end)]
    return Outcome({"replications": [[fit.to_dict() for fit in each] for each in replications]})


def merge(request: Request, state: Json, parts: Sequence[Part], progress: Progress) -> Outcome[SimulationResult]:
    """A part that was lost counts as a failure of each of its replications."""
    progress({"stage": "summarizing"})
    spec = StudySpec.from_dict(request.spec)
    replications: dict[tuple[int, int], list[Replication]] = {}
    # The parts of one condition are in the order of their replications.
    for part, finished in zip(map(StudyPart.from_dict, state["parts"]), parts, strict=True):
        own = replications.setdefault((part.generate, part.persons), [])
        if finished.result:
            own += map(load_replication, finished.result["replications"])
        else:
            own += [[FailedFit(finished.error or "Its part did not finish.")] * len(spec.fit)] * (part.end - part.first)
    result, rows = summarise(spec, replications)
    return Outcome(result, files={"replications.csv": to_csv(rows)})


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
    tables=tables,
    inputs=("q_matrix",),
    run_part=run_part,
    merge=merge,
    memory=lambda request: workload.peak_memory(StudySpec.from_dict(request.spec)),
)
