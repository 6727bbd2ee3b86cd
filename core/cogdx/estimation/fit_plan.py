"""What a fit will be, as far as that is known before it runs: its items, its design and its kind of inference."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import NamedTuple

from cogdx.common import limits
from cogdx.common.display import listing
from cogdx.common.errors import InputError, LimitError
from cogdx.estimation import transfer
from cogdx.estimation.item_prior import BANK_ITEMS
from cogdx.estimation.path_population import plan_occasions
from cogdx.estimation.patterns import score_ranges
from cogdx.model import trait
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix, Sample
from cogdx.model.design import Design, build_design
from cogdx.model.histories import Histories
from cogdx.model.levels import level_counts
from cogdx.model.specification import Estimation, Model
from cogdx.model.structures import STRUCTURES, HigherOrder

FEW_ANSWERS = 30
"""With fewer, an ordinary item's answers can all be right by chance."""


class Plan(NamedTuple):
    """What will be fitted."""

    design: Design
    left_out: dict[str, str]
    """Items that say nothing about anybody, and why."""
    is_exact: bool
    histories: Histories | None = None
    """Who each row is and when, if persons are followed over several occasions."""


def plan(sample: Sample, model: Model, estimation: Estimation, start: Calibration | None = None) -> Plan:
    """Build the design. Raises InputError for every fault that can be seen without fitting."""
    q_matrix, exact = sample.q_matrix, is_exact(sample.q_matrix, model, estimation)
    if estimation.monotone and q_matrix.options:
        raise InputError(
            "estimation.monotone needs ordered scores, and options have no order. Leave it out: under `map` the other "
            "items are monotone all the same.",
            "estimation.monotone",
        )
    left_out = _left_out(sample, set(estimation.anchors), _kept_though_constant(sample, estimation, exact))
    if left_out:
        q_matrix = q_matrix.take([name for name in q_matrix.items if name not in left_out])
        model = with_levels_kept(model, sample.q_matrix, q_matrix)
        model = replace(model, items={name: own for name, own in model.items.items() if name not in left_out})
    design = build_design(q_matrix, model if exact else with_trait(model))
    if not exact:
        trait.parents(design)
    transfer.check(design, start, estimation.anchors)
    return Plan(design, left_out, exact, plan_occasions(design, sample.responses, exact))


def is_exact(q_matrix: QMatrix, model: Model, estimation: Estimation) -> bool:
    """Whether inference will be exact. Raises LimitError if that is asked for and there are too many profiles."""
    is_possible = prod(level_counts(q_matrix, model.levels)) <= limits.PROFILES
    if estimation.inference == "exact" and not is_possible:
        raise LimitError(
            f"These {len(q_matrix.attributes):,} attributes have more than {limits.PROFILES:,} profiles, which is the "
            "limit of exact inference. Leave estimation.inference out, and it is approximate.",
            "estimation.inference",
        )
    return is_possible and estimation.inference != "approximate"


def with_levels_kept(model: Model, whole: QMatrix, part: QMatrix) -> Model:
    """The model for a part of a Q-matrix, in which a profile's digits mean what they did in the whole."""
    if whole.needed_levels and not part.needed_levels:
        raise InputError(
            f"Every item that needs a level above 1 was left out, as nobody answered it or all scored alike: "
            f"{listing(list(whole.needed_levels))}. Send more responses, or remove those items from the Q-matrix.",
            "q_matrix",
        )
    counts = level_counts(whole, model.levels)
    if level_counts(part, model.levels) == counts:
        return model
    stated = model.levels if isinstance(model.levels, Mapping) else {}
    return replace(model, levels={**dict(zip(whole.attributes, counts, strict=True)), **stated})


def with_trait(model: Model) -> Model:
    """The model with the structure that approximate inference fits. Raises InputError if it names another."""
    if model.names_structure and not issubclass(STRUCTURES[model.structure], HigherOrder):
        raise InputError(
            f"model.structure {model.structure!r} needs exact inference, which takes up to {limits.PROFILES:,} "
            "profiles. Leave model.structure out, and approximate inference fits one trait over the attributes.",
            "model.structure",
        )
    # The two differ only under a hierarchy, where `higher_order` would need a sum over all profiles.
    return replace(model, structure="sequential") if model.hierarchy else replace(model, structure="higher_order")


def _kept_though_constant(sample: Sample, estimation: Estimation, exact: bool) -> list[bool]:
    """For each item, whether the prior estimates it even if all of its answers are the same.

    In a curriculum many items have few answers, which may well all be right. To drop those would lose the easiest.
    """
    answers = sample.responses.answers
    if estimation.method == "map" and exact and answers.width >= BANK_ITEMS:
        return (answers.item_counts() < FEW_ANSWERS).tolist()
    return [estimation.method == "map" and not exact] * answers.width


def _left_out(sample: Sample, anchors: set[str], kept: list[bool]) -> dict[str, str]:
    responses = sample.responses
    ranges = score_ranges(responses.answers, responses.weights)
    is_anchored = not anchors.isdisjoint(responses.items)
    if not any(highest >= 0 and (lowest < highest or is_anchored) for lowest, highest in ranges):
        raise InputError(
            "No item has two different scores, so there is nothing to calibrate. Send more persons' responses.",
            "responses",
        )

    def described(name: str, score: int) -> str:
        options = sample.q_matrix.options.get(name)
        return f"chose {options.labels[score]!r}" if options else f"scored {score}"

    return {
        name: "nobody answered it" if highest < 0 else f"everybody who answered it {described(name, highest)}"
        for name, (lowest, highest), is_kept in zip(responses.items, ranges, kept, strict=True)
        if (highest < 0 or (lowest == highest and not is_kept)) and name not in anchors
    }
