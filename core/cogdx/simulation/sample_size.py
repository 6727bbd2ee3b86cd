"""Sample size planning: the smallest sample of a study that reaches its target.

Coefficients do not compare between models: G-DINA's are probabilities and DINA's are logits, and a general model's many
true zeros lower its mean error. So a plan compares items on their score probabilities alone. A bound on the RMSE of
coefficients is a bound on those of a reference, which is usually the generating model. Another model is charged the
reference's RMSE at the same sample size, times the ratio of their errors in the score probabilities.
"""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace
from scipy import special

from cogdx.common.errors import InputError
from cogdx.io.model_report import ModelReport
from cogdx.model.design import Design
from cogdx.model.rules import KINDS, RULES
from cogdx.simulation.study_result import Condition, Obstacle, PlanTarget, SamplePlan

CONFIDENCE = 0.975
"""The one-sided confidence with which a target is called clearly met or clearly missed."""

Sizes = Sequence[Condition]
"""The conditions of one generating and one fitted model, with the smallest sample first."""


def coefficient_scales(model: ModelReport) -> frozenset[str]:
    """The scales on which the model's coefficients are reported."""
    rules = [RULES[each.rule] for each in (model, *(model.items or {}).values())]
    return frozenset("identity" if rule.reports_probabilities else rule.scale for rule in rules)


def check_effects(target: PlanTarget | None, fitted: Design) -> None:
    """Refuse a target that names only effects which a fitted model lacks, since any sample would reach it."""
    if not (target and isinstance(target.rmse, Mapping) and target == PlanTarget(rmse=target.rmse)):
        return
    kinds = {term.kind for shape, _, _ in fitted.batches for term in shape.reported}
    if not kinds & set(target.rmse):
        raise InputError(
            f"target.rmse names no kind of effect that {fitted.model.default.rule} has on this test. Name one of: "
            f"{', '.join(sorted(kinds))}.",
            "target.rmse",
        )


def plans(pairs: Sequence[Sizes], target: PlanTarget) -> tuple[SamplePlan, ...]:
    """The plan for each pair of models.

    The most preferred pair that holds the truth sets the scale of `target.rmse` for the whole study. Each generating
    model's reference is its own most preferred pair on that scale, or else the one that set it.
    """
    true = sorted((sizes for sizes in pairs if sizes[-1].holds_truth), key=lambda sizes: _preference(sizes[0]))
    on_scale = [sizes for sizes in true if coefficient_scales(sizes[0].fit) == coefficient_scales(true[0][0].fit)]
    references = {sizes[0].label.generate: sizes for sizes in reversed(on_scale)}
    return tuple(
        _plan(sizes, references.get(sizes[0].label.generate, true[0] if true else sizes), target) for sizes in pairs
    )


def _preference(condition: Condition) -> tuple[bool, bool]:
    """Sorts a generating model's own fit first, whatever its structure. Then come logits, the strictest scale."""
    fit, generate = condition.fit, condition.generate
    is_own = replace(fit, structure=generate.structure) == generate
    return not is_own, coefficient_scales(fit) != {"logit"}


def _plan(sizes: Sizes, references: Sizes, target: PlanTarget) -> SamplePlan:
    judged = [(each, *_judge(each, reference, target)) for each, reference in zip(sizes, references, strict=True)]
    first = next((each for each, reached, _ in judged if reached), None)
    largest = sizes[-1]
    return SamplePlan(
        generate=largest.generate,
        fit=largest.fit,
        label=largest.label,
        persons=first.persons if first else None,
        clearly=next((each.persons for each, reached, is_clear in judged if reached and is_clear), None),
        obstacle=None if first else _obstacle(largest, references[-1], target),
        probability_rmse=first.probability_rmse if first else None,
        conclusive=all(is_clear for each, _, is_clear in judged if each.persons <= (first or largest).persons),
        reference=references[0].label if target.rmse else None,
    )


def _judge(condition: Condition, reference: Condition, target: PlanTarget) -> tuple[bool, bool]:
    """Whether the condition reaches the target, and whether that answer is beyond the Monte Carlo error."""
    if condition.failed or (
        target.rmse and (reference.failed or not (condition.holds_truth and reference.holds_truth))
    ):
        return False, True
    slacks = list(_slacks(condition, reference, target))
    reached = all(slack >= 0 for slack, _ in slacks)
    # A standard error from few replications is itself uncertain, so the margin is Student's.
    margin = special.stdtrit(max(condition.replications - 1, 1), CONFIDENCE)
    if reached:
        return True, all(se is not None and slack >= margin * se for slack, se in slacks)
    return False, any(se is not None and slack < -margin * se for slack, se in slacks)


def _slacks(condition: Condition, reference: Condition, target: PlanTarget) -> Iterator[tuple[float, float | None]]:
    """For each bound in the target, by how much the condition meets it, and the standard error of that."""
    for key in ("pccr", "accuracy"):
        if (least := getattr(target, key)) is not None:
            yield (getattr(condition, key) or 0) - least, getattr(condition.se, key)
    if target.power is not None:
        key = "change_power" if condition.growth["group_power"] is None else "group_power"
        yield (condition.growth[key] or 0) - target.power, condition.se.growth[key]
    error, error_se = condition.probability_rmse or 0, condition.se.probability_rmse
    if target.probability_rmse is not None:
        yield target.probability_rmse - error, error_se
    if target.rmse:
        bounds = target.rmse if isinstance(target.rmse, Mapping) else dict.fromkeys(KINDS, target.rmse)
        scale = reference.probability_rmse or 1
        for kind, most in bounds.items():
            if (rmse := reference.rmse[kind]) is not None:
                # The two errors rise and fall together, so the product is about as uncertain as the less certain one.
                se = reference.se.rmse[kind]
                yield most - rmse * (error / scale), se and max(se * error, rmse * (error_se or 0)) / scale


def _obstacle(largest: Condition, reference: Condition, target: PlanTarget) -> Obstacle:
    if largest.failed or (target.rmse and reference.failed):
        return "failures"
    if any((figure or 0) < (getattr(target, key) or 0) for key, figure in largest.known.items()):
        return "test"
    return "sample" if largest.holds_truth else "model"
