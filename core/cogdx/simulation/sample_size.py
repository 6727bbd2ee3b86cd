"""Sample size planning: the smallest sample of a study that reaches its target."""

from collections.abc import Iterator, Mapping, Sequence

from cogdx.common.errors import InputError
from cogdx.model.design import Design
from cogdx.model.rules import KINDS
from cogdx.simulation.study_result import Condition, Obstacle, PlanTarget, SamplePlan

MARGIN = 2
"""The standard errors by which a target must be met to be called clearly met."""


def check_target(target: PlanTarget | None, designs: Sequence[Design]) -> None:
    """Refuse a target that names only effects which a fitted model lacks, since any sample would reach it."""
    if not (target and isinstance(target.rmse, Mapping) and target == PlanTarget(rmse=target.rmse)):
        return
    for design in designs:
        kinds = {term.kind for shape, _, _ in design.batches for term in shape.reported}
        if not kinds & set(target.rmse):
            raise InputError(
                f"target.rmse names no kind of effect that the fitted {design.model.default.rule} has on this test. "
                f"Name one of: {', '.join(sorted(kinds))}.",
                "target.rmse",
            )


def plan(sizes: Sequence[Condition], target: PlanTarget) -> SamplePlan:
    """The plan for one pair of models, from its conditions with the smallest sample first."""
    persons, clearly = (next((each.persons for each in sizes if _meets(each, target, m)), None) for m in (0, MARGIN))
    largest = sizes[-1]
    obstacle = None if persons else _obstacle(largest, target)
    return SamplePlan(largest.generate, largest.fit, largest.label, persons, clearly, obstacle)


def _meets(condition: Condition, target: PlanTarget, margin: float) -> bool:
    if condition.failed or (target.rmse and not condition.holds_truth):
        return False
    return all(
        (not margin or se is not None) and slack >= margin * (se or 0) for slack, se in _slacks(condition, target)
    )


def _slacks(condition: Condition, target: PlanTarget) -> Iterator[tuple[float, float | None]]:
    """For each bound in the target, by how much the condition meets it, and the standard error of that."""
    for key, sign in (("pccr", 1), ("accuracy", 1), ("probability_rmse", -1)):
        if (bound := getattr(target, key)) is not None:
            yield sign * (getattr(condition, key) - bound), getattr(condition.se, key)
    if target.rmse:
        for kind, most in (
            target.rmse if isinstance(target.rmse, Mapping) else dict.fromkeys(KINDS, target.rmse)
        ).items():
            if (rmse := condition.rmse[kind]) is not None:
                yield most - rmse, condition.se.rmse[kind]


def _obstacle(largest: Condition, target: PlanTarget) -> Obstacle:
    if largest.failed:
        return "failures"
    if any((figure or 0) < (getattr(target, key) or 0) for key, figure in largest.known.items()):
        return "test"
    return "sample" if largest.holds_truth else "model"
