"""Sample size planning: the smallest sample of a study that reaches its target.

Coefficients do not compare between models: G-DINA's are probabilities and DINA's are logits, and a general model's many
true zeros lower its mean error. So a plan compares items on their score probabilities alone. A bound on the RMSE of
coefficients is a bound on those of the generating model. Another model is charged that model's RMSE at the same sample
size, times the ratio of their errors in the score probabilities.
"""

from collections.abc import Iterator, Mapping, Sequence

from scipy import special

from cogdx.common.errors import InputError
from cogdx.model.design import Design
from cogdx.model.rules import KINDS, RULES
from cogdx.model.specification import Model
from cogdx.simulation.study_result import Condition, Obstacle, PlanTarget, SamplePlan

CONFIDENCE = 0.975
"""The one-sided confidence with which a target is called clearly met or clearly missed."""


def reference_position(generating: Model, fitted: Sequence[Model]) -> int | None:
    """Where the generating model is among the fitted ones. Its structure may differ, since that is not about items."""
    items = [(model.default, model.items, set(model.hierarchy)) for model in (generating, *fitted)]
    return items[1:].index(items[0]) if items[0] in items[1:] else None


def coefficient_scales(model: Model) -> frozenset[str]:
    """The scales on which the model's coefficients are reported."""
    rules = [RULES[each.rule] for each in (model.default, *model.items.values())]
    return frozenset("identity" if rule.reports_probabilities else rule.scale for rule in rules)


def check_models(target: PlanTarget | None, arms: Sequence[tuple[Model, Sequence[Model]]]) -> None:
    """Refuse a bound on coefficients that would have no one meaning for these generating and fitted models."""
    if not (target and target.rmse):
        return
    if any(reference_position(*arm) is None for arm in arms):
        raise InputError(
            "target.rmse is about the generating model's coefficients, and that model is not fitted. Add it to `fit`, "
            "or give target.probability_rmse, which means the same for every model.",
            "target.rmse",
        )
    if len({coefficient_scales(generating) for generating, _ in arms}) > 1:
        raise InputError(
            "The generating models have their coefficients on different scales, so one target.rmse cannot suit them "
            "all. Give target.probability_rmse, which means the same for every model.",
            "target.rmse",
        )


def check_effects(target: PlanTarget | None, generating: Design) -> None:
    """Refuse a target that names only effects which the generating model lacks, since any sample would reach it."""
    if not (target and isinstance(target.rmse, Mapping) and target == PlanTarget(rmse=target.rmse)):
        return
    kinds = {term.kind for shape, _, _ in generating.batches for term in shape.reported}
    if not kinds & set(target.rmse):
        raise InputError(
            f"target.rmse names no kind of effect that the generating {generating.model.default.rule} has on this "
            f"test. Name one of: {', '.join(sorted(kinds))}.",
            "target.rmse",
        )


def plan(sizes: Sequence[Condition], references: Sequence[Condition], target: PlanTarget) -> SamplePlan:
    """The plan for one pair of models.

    `sizes` are its conditions with the smallest sample first, and `references` are those in which the generating model
    itself was fitted.
    """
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
    )


def _judge(condition: Condition, reference: Condition, target: PlanTarget) -> tuple[bool, bool]:
    """Whether the condition reaches the target, and whether that answer is beyond the Monte Carlo error."""
    if condition.failed or (target.rmse and (reference.failed or not condition.holds_truth)):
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
