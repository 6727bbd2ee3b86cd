"""What a Q-matrix says before any data: whether the test can tell profiles apart, and its parameters can be found.

Every fit carries these checks, so they are plain arithmetic on bit masks, done once for each distinct item.
"""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import accumulate
from math import log, prod
from operator import or_
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec.structs import asdict, replace

from cogdx.common import bits, radix
from cogdx.common.display import listing
from cogdx.common.records import Record, doc
from cogdx.common.types import Bools, Json
from cogdx.model.data import QMatrix
from cogdx.model.design import Design, build_design, close_hierarchy
from cogdx.model.levels import level_counts
from cogdx.model.rules import RULES
from cogdx.model.specification import ItemModel, Model
from cogdx.model.structures import STRUCTURES, Structure
from cogdx.statistics.item_matching import has_three_parts

Identification = Literal["identified", "generically_identified", "not_identified", "not_known"]
LEAST_ITEMS = 3
"""How many items should measure each attribute."""
_NOT_STRICT = "Some values of the parameters cannot be recovered, and it is not known whether most can."


class Coverage(Record, kw_only=True):
    """How the Q-matrix measures each attribute."""

    complete: Annotated[bool, doc("Whether each attribute has a step that needs it alone.")]
    never_alone: Annotated[tuple[str, ...], doc("The attributes that no step needs alone.")]
    always_together: Annotated[
        tuple[tuple[str, ...], ...], doc("The sets of attributes of which every step needs all or none.")
    ]
    measured: Annotated[Mapping[str, int], doc("How many items measure each attribute.")]
    rarely_measured: Annotated[tuple[str, ...], doc("The attributes that fewer than three items measure.")]


class Identifiability(Coverage):
    """Whether the Q-matrix lets the model's parameters be determined."""

    verdict: Annotated[Identification, doc("Whether enough persons would determine the parameters.")]
    reason: Annotated[str, doc("The condition that holds or fails, and the remedy.")]


class _ItemType(NamedTuple):
    """Items with the same q-vectors and model."""

    copies: int
    steps: tuple[int, ...]
    """What each step needs under the model."""
    union: int
    alone: tuple[int, ...]
    """For each step, the one attribute that it depends on, as a mask; 0 if there are several."""
    terms: str
    """As `Rule.terms`; "one" if each step has one attribute, so that all rules agree."""
    shares: bool
    tied: bool
    """Whether its steps have coefficients in common, which may identify what would otherwise not be."""
    has_binary: bool
    """Whether scoring above 0 depends on the first step alone, which is then a 0/1 item."""


def check(q_matrix: QMatrix, model: Model, groups: int = 1) -> Identifiability:
    if q_matrix.options:
        return _with_options(q_matrix, model, groups)
    names = q_matrix.attributes
    needs = close_hierarchy(names, model.hierarchy) if model.hierarchy else (0,) * len(names)
    structure = STRUCTURES[model.structure](needs, level_counts(q_matrix, model.levels))
    plain = Counter([steps for name, steps in q_matrix.items.items() if name not in model.items])
    special = Counter([(q_matrix.items[name], own) for name, own in model.items.items() if name in q_matrix.items])
    items = [_item_type(steps, model.default, copies, needs) for steps, copies in plain.items()]
    items += [_item_type(steps, own, copies, needs) for (steps, own), copies in special.items()]

    measured = _counts([(each.union, each.copies) for each in items], len(names))
    alone = reduce(or_, [mask for each in items for mask in each.alone])
    together: dict[int, list[str]] = {}
    for name, column in zip(names, _columns([step for each in items for step in each.steps], len(names)), strict=True):
        together.setdefault(column, []).append(name)
    found = Coverage(
        complete=alone == (1 << len(names)) - 1,
        never_alone=tuple(name for k, name in enumerate(names) if not alone >> k & 1),
        always_together=tuple(tuple(each) for column, each in together.items() if column and len(each) > 1),
        measured=dict(zip(names, measured, strict=True)),
        rarely_measured=tuple(name for name, count in zip(names, measured, strict=True) if count < LEAST_ITEMS),
    )
    if max(structure.levels) > 2:
        return Identifiability(*_with_levels(build_design(q_matrix, model), found, groups), **asdict(found))
    if fault := _why_unidentified(items, structure, found, groups):
        return Identifiability("not_identified", fault, **asdict(found))
    if doubt := _why_unknown(items, structure, found):
        return Identifiability("not_known", doubt, **asdict(found))
    return Identifiability(*_sufficient_condition(items, structure, found), **asdict(found))


def _with_options(q_matrix: QMatrix, model: Model, groups: int) -> Identifiability:
    """The choices tell all that their marks do, so what identifies the marks' model is enough, but is not needed."""
    general = dict.fromkeys(
        (name for name, own in q_matrix.options.items() if any(own.needs[: own.wrong])), ItemModel()
    )
    found = check(q_matrix.marked(), dataclasses.replace(model, items=model.items | general), groups)
    if found.verdict in ("identified", "generically_identified"):
        return replace(found, reason=f"The choices marked right or wrong are enough. {found.reason}")
    if not general:
        return found
    doubt = "The known conditions are for choices marked right or wrong, and distractors may supply what those lack."
    return replace(found, verdict="not_known", reason=f"{doubt} {found.reason}")


def warnings_of(checks: Identifiability) -> list[str]:
    if checks.verdict == "not_identified":
        return [f"The model is not identified. {checks.reason}"]
    return [f"The model may not be identified. {checks.reason}"] if _NOT_STRICT in checks.reason else []


def attribute_rows(found: Coverage) -> list[Json]:
    """A table with a row for each attribute."""
    together = {name: names for names in found.always_together for name in names}
    return [
        {
            "attribute": name,
            "items": items,
            "alone": name not in found.never_alone,
            "always_with": " & ".join(other for other in together.get(name, ()) if other != name),
        }
        for name, items in found.measured.items()
    ]


def _item_type(steps: tuple[int, ...], model: ItemModel, copies: int, needs: tuple[int, ...]) -> _ItemType:
    union, rule = reduce(or_, steps), RULES[model.rule]
    if model.q_level == "item":
        steps = (union,) * len(steps)
    elif model.link == "cumulative":
        steps = tuple(accumulate(steps, or_))
    deciding = steps
    if any(needs) and rule.terms in ("all", "any"):
        deciding = tuple([_deciding(step, rule.terms, needs) for step in steps])
    alone = tuple([0 if step & (step - 1) else step for step in deciding])
    terms = "one" if all(alone) else rule.terms
    tied, has_binary = model.effects == "equal" and len(steps) > 1, model.link != "adjacent" or len(set(steps)) == 1
    return _ItemType(copies, steps, union, alone, terms, bool(rule.shares), tied, has_binary)


def _deciding(step: int, terms: str, needs: tuple[int, ...]) -> int:
    """Under DINA an attribute's prerequisites add nothing to it, and under DINO its dependents do not."""
    if terms == "all":
        return step & ~reduce(or_, [needs[k] for k in bits.members(step)])
    return sum([1 << k for k in bits.members(step) if not needs[k] & step])


def _counts(masks: Sequence[tuple[int, int]], attributes: int) -> list[int]:
    """From masks with their copies, how many hold each attribute."""
    counts = [0] * attributes
    for mask, copies in masks:
        while mask:
            counts[(mask & -mask).bit_length() - 1] += copies
            mask &= mask - 1
    return counts


def _columns(rows: Sequence[int], attributes: int) -> list[int]:
    """The transpose of the distinct rows."""
    return _counts([(row, 1 << place) for place, row in enumerate(set(rows))], attributes)


def _is_dina_or_dino(items: list[_ItemType]) -> bool:
    """Whether the test is all DINA or all DINO."""
    return {each.terms for each in items} - {"one"} in (set(), {"all"}, {"any"})


def _quoted(names: Sequence[str]) -> str:
    return listing([repr(name) for name in names])


def _splits_in_two(items: list[_ItemType]) -> bool:
    """Whether each item splits the profiles in two, all as DINA or all as DINO, and is free on each side."""
    return _is_dina_or_dino(items) and all(len(set(each.steps)) == 1 and not each.tied for each in items)


def _is_unrestricted(items: list[_ItemType], structure: Structure) -> bool:
    """Whether neither the profile weights nor shared coefficients can make up for too few items."""
    return structure.is_saturated and not any(structure.prerequisites) and not any(each.shares for each in items)


def _why_never_identified(structure: Structure, found: Coverage) -> str | None:
    if unmeasured := [name for name, count in found.measured.items() if not count]:
        return f"No item measures {_quoted(unmeasured)}. Add items, or remove the attribute."
    return structure.why_unidentified()


def _why_unidentified(items: list[_ItemType], structure: Structure, found: Coverage, groups: int) -> str | None:
    """The reason, if almost no values of the parameters can be recovered."""
    if reason := _why_never_identified(structure, found):
        return reason
    if structure.is_saturated and _is_dina_or_dino(items) and not found.complete:
        return (
            f"No step needs {_quoted(found.never_alone)} alone, so under this rule some profiles answer alike. Add "
            "an item for each that needs nothing else."
        )
    if not _is_unrestricted(items, structure):
        return None
    # Groups share the items but not the weights, so each one adds more to what is seen than to what is unknown.
    return _measured_once(items, found) or (_too_few_items(items, found) if groups < 2 else None)


def _measured_once(items: list[_ItemType], found: Coverage) -> str | None:
    free = [each for each in items if len(each.steps) == 1 and each.terms in ("one", "every")]
    mask = reduce(or_, [each.union for each in (items if _splits_in_two(items) else free)], 0)
    if once := [name for k, (name, count) in enumerate(found.measured.items()) if count == 1 and mask >> k & 1]:
        return f"Only one item measures {_quoted(once)}, so mastery cannot be told from guessing. Add items."
    return None


def _too_few_items(items: list[_ItemType], found: Coverage) -> str | None:
    attributes, rare = len(found.measured), found.rarely_measured
    if _splits_in_two(items):
        # In both cases one table of two items is all that there is to determine a mixture by.
        if rare and any(each.union.bit_count() == attributes for each in items):
            return f"Only two items measure {_quoted(rare)}, and one of them needs every attribute. Add items."
        if attributes == 2 and (alike := _alike(items, found)):
            return f"{alike}. Add an item that needs only one of them."
    least = (1 << attributes) - 1 + sum([(len(each.steps) + 1) * each.copies for each in items])
    if rare and least >= prod([(len(each.steps) + 1) ** each.copies for each in items]):
        return "The model has more parameters than the test has patterns of answers. Add items."
    return None


def _why_unknown(items: list[_ItemType], structure: Structure, found: Coverage) -> str | None:
    """Gu and Xu's conditions are needed for all values to be recovered. Without them, almost all often still are."""
    if reason := structure.why_identification_is_unknown():
        return reason
    if _is_unrestricted(items, structure) and _splits_in_two(items):
        if rare := found.rarely_measured:
            return f"Fewer than three items measure {_quoted(rare)} (Gu & Xu 2019). {_NOT_STRICT} Add items."
        if alike := _alike(items, found):
            return f"{alike} (Gu & Xu 2019). {_NOT_STRICT} Add an item that needs only one of them."
    return None


def _alike(items: list[_ItemType], found: Coverage) -> str | None:
    names = list(found.measured)
    alike = [names[k] for k in _alike_columns(items, len(names))]
    return f"Apart from one item for each alone, {_quoted(alike)} are measured by the same items" if alike else None


def _alike_columns(items: list[_ItemType], attributes: int) -> list[int]:
    """Attributes with one column among the first steps, once a step for each attribute alone is set aside."""
    rows: Counter[int] = Counter()
    for each in items:
        rows[each.steps[0]] += each.copies
    columns = _columns([row for row, copies in rows.items() if copies > 1 or row & (row - 1)], attributes)
    repeated = next((column for column in columns if columns.count(column) > 1), None)
    return [k for k, column in enumerate(columns) if column == repeated]


def _sufficient_condition(items: list[_ItemType], structure: Structure, found: Coverage) -> tuple[Identification, str]:
    """A sufficient condition that holds. For the strict ones, a graded item counts by its first step."""
    binary, attributes = [each for each in items if each.has_binary], len(found.measured)
    fewest_alone = min(_counts([(each.alone[0], each.copies) for each in binary], attributes))
    if fewest_alone >= LEAST_ITEMS:
        return "identified", "Each attribute is measured alone by three items or more."
    if (
        fewest_alone
        and _is_dina_or_dino(items)
        and not any(structure.prerequisites)
        and all(each.has_binary for each in items)
        and min(_counts([(each.steps[0], each.copies) for each in items], attributes)) >= LEAST_ITEMS
        and not _alike_columns(items, attributes)
    ):
        return "identified", (
            "Each attribute is measured alone once, by three items in all, and by other items than any other "
            "attribute is (Gu & Xu 2019)."
        )
    # An item can stand for any attribute that has an effect of its own in some step: with the other effects at 0 and
    # the other steps certain, it is a 0/1 item on that attribute alone, and a rank that is full there is generic.
    by_mask = [
        (each.union if each.terms in ("every", "main") else reduce(or_, each.alone), each.copies)
        for each in items
        if not each.shares
    ]
    if has_three_parts(by_mask, attributes):
        labels = " The data cannot say which is which among attributes that are always together."
        return "generically_identified", (
            "Two separate sets of items each give every attribute an item of its own, and the rest measure every "
            "attribute again (Gu & Xu 2021). Only special values of the parameters cannot be recovered."
            + (labels if found.always_together else "")
        )
    return "not_known", (
        "The Q-matrix meets no condition that is known to be enough for this model, and breaks none that is known to "
        "be needed. Three items for each attribute alone would settle it."
    )


def _with_levels(design: Design, found: Coverage, groups: int) -> tuple[Identification, str]:
    """The conditions for two levels, applied to each step up an attribute's levels as if it were an attribute."""
    structure, (owners, levels) = design.structure, radix.steps(design.levels)
    if reason := _why_never_identified(structure, found):
        return "not_identified", reason
    measured, by_mask = _level_steps(design)
    unseen = [
        f"{level} of {design.attributes[k]!r}" for k, level in zip(owners[~measured], levels[~measured], strict=True)
    ]
    if unseen and structure.is_saturated:
        return "not_identified", (
            f"No item needs level {listing(unseen)}, so it answers like the level below. Add items that need it, or "
            "use fewer levels."
        )
    if groups < 2 and not design.requirements.size and _has_too_few_patterns(design):
        return "not_identified", "The model has more parameters than the test has patterns of answers. Add items."
    if doubt := structure.why_identification_is_unknown():
        return "not_known", doubt
    if has_three_parts(list(by_mask.items()), len(owners)):
        return "generically_identified", (
            "Two separate sets of items each give every level above the lowest an item of its own, and the rest "
            "measure every level again. Only special values of the parameters cannot be recovered."
        )
    return "not_known", (
        "The Q-matrix meets no condition that is known to be enough for these levels. Three items for each level above "
        "the lowest, which need that attribute alone, would settle it."
    )


def _level_steps(design: Design) -> tuple[Bools, Counter[int]]:
    """Whether any item tells each of `radix.steps` from the level below; and the items, counted by a mask of steps.

    The mask has the steps that an item can stand for: those of an attribute on which it can be made to depend alone.
    """
    firsts, by_mask, measured = np.cumsum([0, *design.levels]) - np.arange(len(design.levels) + 1), Counter[int](), 0
    for (shape, _, _), attributes in zip(design.batches, design.batch_attributes, strict=True):
        is_free = shape.rule.terms in ("every", "main")
        for own, copies in Counter(map(tuple, firsts[attributes].tolist())).items():
            mask = 0
            for step, needs in enumerate(shape.steps):
                for k in bits.members(needs):
                    told = (
                        1 << shape.needed_levels[step][k] - 1 if shape.needed_levels else (1 << shape.levels[k] - 1) - 1
                    )
                    measured |= told << own[k]
                    mask |= told << own[k] if is_free or needs == 1 << k else 0
            by_mask[0 if shape.rule.shares else mask] += copies
    return np.array([measured >> step & 1 for step in range(firsts[-1])], bool), by_mask


def _has_too_few_patterns(design: Design) -> bool:
    if any(shape.rule.shares for shape, _, _ in design.batches):
        return False
    log_patterns = sum([len(positions) * log(len(shape.steps) + 1) for shape, positions, _ in design.batches])
    return log(design.size + design.structure.parameter_count + 0.5) > log_patterns
