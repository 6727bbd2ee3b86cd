"""The peak memory of each diagnostic in bytes, and the refusal of requests that would need too much."""

from cogdx.common.errors import LimitError
from cogdx.diagnostics.dif.dif_scores import ABILITY_POWERS
from cogdx.diagnostics.validation.q_evidence import MAX_STATED, SHORTLIST
from cogdx.estimation.fit_plan import plan
from cogdx.estimation.sizes import memory_needed
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.model.specification import Estimation, Model
from cogdx.statistics import costs


def of_validation(sample: Sample, rounds: int) -> int:
    """Beyond that of its fit."""
    attributes, memory = len(sample.q_matrix.attributes), 0
    for steps in sample.q_matrix.items.values():
        union = sum(any(step >> k & 1 for step in steps) for k in range(attributes))
        shortlist = min(max(SHORTLIST, union + 1), MAX_STATED + 1, attributes)
        memory += 8 * (len(steps) + 1) * ((3 << attributes) + rounds * (2 << 2 * shortlist) + 2 * 2048)
    memory += 200 * len(sample.q_matrix.items) ** 2
    return _checked(memory, "Validating this Q-matrix")


def of_selection(sample: Sample, general: Model, estimation: Estimation) -> int:
    """Including that of its fits."""
    design = plan(sample, general, estimation).design
    persons, classes = len(sample.responses.answers), int(design.allowed.sum())
    size = design.size + min(classes * (len(sample.responses.group_names) or 1), 2 * persons)
    errors = costs.standard_errors(design, persons, classes, size)
    fit = memory_needed(design, persons, answers=len(sample.responses.answers.scores))
    return 3 * fit + _checked(errors.memory, "Testing the rules of this many parameters")


def of_dif(sample: Sample, model: Model, estimation: Estimation, start: Calibration | None) -> int:
    """Beyond that of its fits."""
    design = plan(sample, model, estimation, start).design
    sizes = [len(item.columns) + len(ABILITY_POWERS) * item.top_score for item in design.items]
    groups, pairs = len(sample.responses.group_names), len(design.items) ** 2
    factors = sum(item.top_score + 3 for item in design.items) * design.profile_count
    return _checked(
        8 * (6_000 * sum(sizes) + 8 * groups * sum(n * n for n in sizes) + factors + 8 * pairs), "Testing these items"
    )


def _checked(memory: float, what: str) -> int:
    if memory > costs.MOST_MEMORY:
        raise LimitError(
            f"{what} needs about {memory / 1e9:,.0f} GB, and the limit is {costs.MOST_MEMORY / 1e9:.0f} GB. Take fewer "
            "items, attributes or groups at a time.",
            "q_matrix",
        )
    return int(memory)
