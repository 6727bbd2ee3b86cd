"""What a study costs, the limits on that, and how it is cut into parts.

Times are guessed from sizes and never measured, so that every machine refuses the same studies and cuts the same parts.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil

from cogdx.common import limits
from cogdx.common.errors import LimitError
from cogdx.common.records import Record
from cogdx.estimation.sizes import memory_needed
from cogdx.estimation.uncertainty import ENOUGH_ANSWERS
from cogdx.model.data import QMatrix
from cogdx.model.design import Design
from cogdx.simulation.study import Arm
from cogdx.simulation.study_request import StudySpec
from cogdx.statistics.costs import approximate_memory

MOST_PAIRS = 144
"""The most pairs of a generating and a fitted model: twelve by twelve."""
MOST_FITS = 100_000
MOST_HOURS = 24
"""The most time that a study may take on one core."""
PART_SECONDS = 1.0
"""A part's usual length, and so about how long another job waits behind one."""
SHORTEST_PART = 0.25
FEWEST_PARTS = 32
"""A short study is cut finer, down to SHORTEST_PART seconds, so that no worker idles at its end."""
MOST_PARTS = 5_000
DRAWS_FACTOR = 2
"""The draws that `map` takes on a small sample cost about as much as this many fits."""


class StudyPart(Record):
    """The replications numbered from `first` to before `end`, for one generating model and one sample size."""

    generate: int
    persons: int
    first: int
    end: int


def check_size(spec: StudySpec, q_matrix: QMatrix) -> None:
    """Refuse a study that is too large whatever its models are. `split` checks the time again, with their designs."""
    pairs = len(spec.generate) * len(spec.fit)
    if pairs > MOST_PAIRS:
        raise LimitError(f"The study crosses {pairs} pairs of models, and the limit is {MOST_PAIRS}. Split it.", "fit")
    fits = pairs * len(spec.persons) * spec.replications
    if fits > MOST_FITS:
        raise LimitError(
            f"The study has {fits:,} fits, and the limit is {MOST_FITS:,}. Use fewer replications, or split it.",
            "replications",
        )
    seconds = sum(_e_step_seconds(spec, q_matrix, 2 ** len(q_matrix.attributes)).values())
    _check_time(pairs * spec.replications * _start_factor(spec) * seconds, "at least")


def peak_memory(spec: StudySpec) -> int:
    """The bytes that a worker needs for the study's largest fit."""
    arms, persons = (Arm(spec, index) for index in range(len(spec.generate))), spec.persons[-1] * spec.occasions
    designs = (design for arm in arms for design in (arm.truth.design, *arm.fitted_designs()))
    return max(_fit_memory(spec, design, persons) + (100 + len(design.levels)) * persons for design in designs)


def replication_seconds(spec: StudySpec, designs: Sequence[Design]) -> dict[int, float]:
    """By sample size, the time to fit each of these designs once."""
    m_steps = sum(2e-5 * each.size + 2e-8 * sum(len(item.columns) ** 3 for item in each.items) for each in designs)
    one_fit = _e_step_seconds(spec, designs[0].q_matrix, designs[0].profile_count)
    e_steps = {persons: len(designs) * seconds for persons, seconds in one_fit.items()}
    coefficients_per_item = max(each.size / len(each.items) for each in designs)
    drawing = ENOUGH_ANSWERS * coefficients_per_item if spec.estimation.get("method", "map") == "map" else 0
    return {
        persons: (m_steps + seconds) * (_start_factor(spec) + DRAWS_FACTOR * (persons < drawing))
        for persons, seconds in e_steps.items()
    }


def split(arms: Sequence[dict[int, float]], replications: int) -> list[StudyPart]:
    """Parts of about equal time, from each arm's `replication_seconds`. Refuses a study that would take too long."""
    total = replications * sum(sum(costs.values()) for costs in arms)
    _check_time(total, "about")
    seconds = max(min(total / FEWEST_PARTS, PART_SECONDS), SHORTEST_PART, total / MOST_PARTS)
    parts = []
    for index, costs in enumerate(arms):
        for persons, cost in costs.items():
            count = min(ceil(replications * cost / seconds), replications)
            edges = [1 + replications * part // count for part in range(count + 1)]
            parts += [StudyPart(index, persons, first, end) for first, end in pairwise(edges)]
    # Conditions take turns, so that the share of parts done is also the share of the time.
    return sorted(parts, key=lambda part: part.first + part.end)


def _e_step_seconds(spec: StudySpec, q_matrix: QMatrix, profiles: int) -> dict[int, float]:
    """By sample size, the part of a fit's time that does not depend on its model."""
    if not _is_exact(spec, profiles):
        each = 2e-6 * spec.coverage.answers_each(q_matrix) + 1e-7 * len(q_matrix.attributes)
        return {persons: 0.02 + persons * spec.occasions * each for persons in spec.persons}
    steps = sum(map(len, q_matrix.items.values()))
    # Over occasions, each attribute's step passes over the profiles, and the tests of growth need standard errors.
    each = (
        profiles + steps if spec.occasions == 1 else spec.occasions * (profiles * len(q_matrix.attributes) + 4 * steps)
    )
    return {persons: 0.002 + 5e-8 * (persons + 1_500) * each for persons in spec.persons}


def _is_exact(spec: StudySpec, profiles: int) -> bool:
    return profiles <= limits.PROFILES and spec.estimation.get("inference") != "approximate"


def _fit_memory(spec: StudySpec, design: Design, persons: int) -> int:
    if _is_exact(spec, design.profile_count):
        return memory_needed(design, persons)
    return approximate_memory(design, persons, persons * spec.coverage.answers_each(design.q_matrix), 1)


def _start_factor(spec: StudySpec) -> float:
    """The guesses are for a fit from two starts."""
    return max(spec.estimation.get("starts", 2) / 2, 1)


def _check_time(seconds: float, qualifier: str) -> None:
    if seconds > 3600 * MOST_HOURS:
        raise LimitError(
            f"The study would take {qualifier} {seconds / 3600:,.0f} hours of one core, and the limit is {MOST_HOURS}. "
            "Use fewer replications, persons or models, or split it.",
            "replications",
        )
