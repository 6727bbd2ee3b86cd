"""A study's replications: what they cost, how they are cut into parts, and running one."""

import logging
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, isfinite

from cogdx.common.errors import InputError, LimitError
from cogdx.common.progress import Progress
from cogdx.common.types import Ints, Json
from cogdx.estimation.fitting import estimate, memory_needed, unconstrained
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.model.design import Design, build_design
from cogdx.model.specification import NAMED_MODELS, Estimation, Model
from cogdx.scoring.classify import THRESHOLD, classify
from cogdx.simulation import recovery
from cogdx.simulation.truth import Truth, model_at

MOST_PAIRS = 144
"""Of a generating and a fitted model: twelve by twelve."""
MOST_FITS = 100_000
MOST_HOURS = 24
"""Of one core, as `seconds_to_fit` guesses them."""
PART_SECONDS = 1.0
"""A fit that waits behind a part waits about this long."""
SHORTEST_PART = 0.25
FEWEST_PARTS = 32
"""A short study is cut finer, down to SHORTEST_PART, so that no worker idles at its end."""
MOST_PARTS = 5_000


@dataclass(frozen=True)
class Arm:
    """One generating model, and the models that are fitted to its samples."""

    truth: Truth
    fitted: list[Design]

    @classmethod
    def of(cls, spec: Json, index: int, designs: dict[str, Design]) -> "Arm":
        """`designs` keeps those that were built, since arms mostly fit the same models."""
        chosen = spec["generate"][index]
        with model_at(f"generate.{index}"):
            truth = Truth.of(spec, chosen)
        model = truth.design.model
        inherited = model.to_dict() if truth.fit else {**chosen, **vars(model.default)}
        fitted = []
        for position, own in enumerate(spec["fit"]):
            with model_at(f"fit.{position}"):
                named = NAMED_MODELS.get(own.get("rule"), {})
                choices = {**inherited, **named, **own} if spec["inherit"] else own
                if (key := repr(choices)) not in designs:
                    designs[key] = build_design(truth.design.q_matrix, Model.from_dict(choices))
                fitted.append(designs[key])
        return cls(truth, fitted)

    def seconds(self, spec: Json, persons: int) -> float:
        """A guess at one replication's time."""
        starts = max(spec["estimation"].get("starts", 2), 2)
        return sum(seconds_to_fit(design, persons) for design in self.fitted) * starts / 2

    def memory(self, persons: int) -> int:
        return max(memory_needed(design, persons) for design in [self.truth.design, *self.fitted]) + 100 * persons


def arms_of(spec: Json) -> list[Arm]:
    designs: dict[str, Design] = {}
    return [Arm.of(spec, index, designs) for index in range(len(spec["generate"]))]


def seconds_to_fit(design: Design, persons: int) -> float:
    """From the sizes alone, and never from a clock, so that every machine refuses the same studies."""
    steps = sum(item.top_score for item in design.items)
    newton = sum(len(item.columns) ** 3 for item in design.items)
    return 0.002 + 2e-5 * design.size + 2e-8 * newton + 5e-8 * (persons + 1_500) * (len(design.allowed) + steps)


def check_count(spec: Json) -> None:
    pairs = len(spec["generate"]) * len(spec["fit"])
    if pairs > MOST_PAIRS:
        raise LimitError(f"The study crosses {pairs} pairs of models, and the limit is {MOST_PAIRS}. Split it.", "fit")
    fits = pairs * len(spec["persons"]) * spec["replications"]
    if fits > MOST_FITS:
        raise LimitError(
            f"The study has {fits:,} fits, and the limit is {MOST_FITS:,}. Use fewer replications, or split it.",
            "replications",
        )


def check_target(target: Json, arms: list[Arm]) -> None:
    """A model that has none of what the target names would reach it with any sample."""
    if list(target) != ["rmse"] or not isinstance(target["rmse"], dict):
        return
    for design in (design for arm in arms for design in arm.fitted):
        kinds = {term.kind for shape, _, _ in design.batches for term in shape.reported}
        if not kinds & set(target["rmse"]):
            raise InputError(
                f"target.rmse names no kind of effect that the fitted {design.model.default.rule} has on this test. "
                f"Name one of: {', '.join(sorted(kinds))}.",
                "target.rmse",
            )


def split(spec: Json, arms: list[Arm]) -> list[Json]:
    """Parts of about equal time. Raises LimitError for a study that would take too long."""
    replications = spec["replications"]
    costs = {(index, n): arm.seconds(spec, n) for index, arm in enumerate(arms) for n in spec["persons"]}
    total = replications * sum(costs.values())
    if total > 3600 * MOST_HOURS:
        raise LimitError(
            f"The study would take about {total / 3600:,.0f} hours of one core, and the limit is {MOST_HOURS}. Use "
            "fewer replications, persons or models, or split it.",
            "replications",
        )
    seconds = max(min(total / FEWEST_PARTS, PART_SECONDS), SHORTEST_PART, total / MOST_PARTS)
    parts = []
    for (index, persons), cost in costs.items():
        count = min(ceil(replications * cost / seconds), replications)
        edges = [1 + replications * part // count for part in range(count + 1)]
        parts += [{"generate": index, "persons": persons, "first": a, "end": b} for a, b in pairwise(edges)]
    # Conditions take turns, so that the share of parts done is also the share of the time.
    return sorted(parts, key=lambda part: part["first"] + part["end"])


def run_part(spec: Json, part: Json, progress: Progress) -> list[list[Json]]:
    """For each replication, a record for each fitted model."""
    arm = Arm.of(spec, part["generate"], {})
    return [replicate(spec, arm, part["persons"], number, progress) for number in range(part["first"], part["end"])]


def replicate(spec: Json, arm: Arm, persons: int, replication: int, progress: Progress) -> list[Json]:
    """Draw one sample and fit every model to it. A record is flat, and holds `error` alone if its fit failed."""
    try:
        truth = arm.truth.calibration(replication)
    except InputError as error:
        return [{"error": error.detail}] * len(arm.fitted)
    sample, profiles = arm.truth.sample(truth, replication, persons)
    known = {}
    if "target" in spec:
        pccr, by_attribute = _judge_calls(spec, truth, sample, profiles)
        known = {"known_pccr": pccr, "known_accuracy": sum(by_attribute) / len(by_attribute)}
    records = []
    for design in arm.fitted:
        try:
            records.append({**_fit(spec, design, truth, sample, profiles, progress), **known})
        except InputError as error:
            records.append({"error": error.detail})
        except (ArithmeticError, ValueError) as error:
            logging.getLogger("cogdx").exception("Replication %s at %s persons failed", replication, persons)
            records.append({"error": f"The fit failed with {type(error).__name__}."})
    return records


def _fit(spec: Json, design: Design, truth: Calibration, sample: Sample, profiles: Ints, progress: Progress) -> Json:
    fitted = estimate(sample, design.model, Estimation.from_dict(spec["estimation"]), None, progress)
    pccr, by_attribute = _judge_calls(spec, fitted.calibration, sample, profiles)
    record = {
        "converged": fitted.converged,
        "iterations": fitted.iterations,
        "items_left_out": len(fitted.left_out),
        "deviance": fitted.deviance,
        "pccr": pccr,
        "accuracy": sum(by_attribute) / len(by_attribute),
        **recovery.errors(truth, fitted.calibration),
    }
    if spec["criteria"] and len(spec["fit"]) > 1:
        record.update(unconstrained(fitted, progress).criteria())
    if not all(map(isfinite, record.values())):
        return {"error": "The fit gave a figure that is not finite."}
    return {**record, "attributes": by_attribute}


def _judge_calls(spec: Json, calibration: Calibration, sample: Sample, profiles: Ints) -> tuple[float, list[float]]:
    called = classify(calibration, sample.responses, spec.get("thresholds", THRESHOLD)).profile
    return recovery.calls(called, profiles, len(sample.q_matrix.attributes))
