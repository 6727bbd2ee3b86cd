"""Checks of a sample as a whole, for the slips that no single cell shows."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from cogdx.common import bits
from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.reading import names
from cogdx.io.reading.marking import ANY_OTHER, Rule
from cogdx.model.answers import Answers
from cogdx.model.data import QMatrix, Responses


def check_weights_are_not_counts(scored: Responses) -> None:
    """Sampling weights are scaled to the number of rows. That would make nonsense of the tests, were they counts."""
    weights = scored.weights
    if weights is None or (weights != np.rint(weights)).any() or weights.min() == weights.max():
        return
    scores = scored.answers.dense()  # Only a wide table has no ids.
    patterns = scores if scored.groups is None else np.c_[scores, scored.groups.astype(np.int8)]
    if len(set(map(bytes, patterns))) == len(patterns):
        fault = "The weights look like counts: they are whole numbers, on rows that all differ and have no ids."
        remedy = "If they count persons, name the column in `read.frequency`. If not, set `read.sampling_weights`."
        raise InputError(f"{fault} {remedy}", "read.weight")


def check_somebody_counts(scored: Responses) -> None:
    """A group in which nobody counts would be given made-up rates, and its members would be classified by them."""
    if scored.weights is not None and not scored.weights.any():
        raise InputError("Every weight is 0. Give some persons a positive one.", "read.weight")
    if scored.groups is None:
        return
    sizes = np.bincount(scored.groups[scored.counted_rows()], minlength=len(scored.group_names))
    if empty := [name for name, size in zip(scored.group_names, sizes, strict=True) if not size]:
        lack = "an answer" if scored.weights is None else "both an answer and a weight above 0"
        raise InputError(f"Nobody in group {names.listed(empty)} has {lack}. Merge or remove the group.", "read.group")


def inseparable_attributes(q_matrix: QMatrix) -> list[str]:
    """Returns a warning for each set of attributes that the same items need."""
    needed_by: list[list[int]] = [[] for _ in q_matrix.attributes]
    for row, vector in enumerate(chain.from_iterable(q_matrix.items.values())):
        for k in bits.members(vector):
            needed_by[k].append(row)
    alike: dict[tuple[int, ...], list[str]] = {}
    for name, rows in zip(q_matrix.attributes, needed_by, strict=True):
        alike.setdefault(tuple(rows), []).append(name)
    doubt = "are needed by the same items, so the data cannot say which is which. Merge them, or add an item for one."
    warnings = [f"The attributes {names.listed(same)} {doubt}" for same in alike.values() if len(same) > 1]
    if len(warnings) > 3:
        warnings[3:] = [f"{len(warnings) - 3:,} more sets of attributes are each needed by the same items."]
    return warnings


def check_setting_names(read: Json, items: list[str], others: list[str]) -> None:
    """A setting by item may name a column that is not in use, but not one that does not exist."""
    for setting in ("key", "lowest_score", "top_score", "full_marks"):
        named = read[setting] if isinstance(read.get(setting), dict) else {}
        known = set(map(names.fold, (*items, *others) if named else ()))
        if unknown := names.listed([name for name in named if names.fold(name) not in known]):
            raise InputError(f"`read.{setting}` names {unknown}, which is not an item. Correct it.", f"read.{setting}")


def unchosen_options(answers: Answers, rules: Sequence[Rule]) -> list[str]:
    """Returns a warning if an item that was answered has an option that nobody chose."""
    tally = answers.tally().tolist() if any(rule.options for rule in rules) else []
    unchosen = [
        f"{label} of {rule.item}"
        for rule, counts in zip(rules, tally, strict=False)
        for position, label in enumerate(rule.options.labels if rule.options and any(counts) else ())
        if label != ANY_OTHER and not any(counts[position : position + 1])
    ]
    warning = (
        f"Nobody chose option {names.listed(unchosen)}, so the data cannot show whom it draws. Its chance is 0 under "
        "`ml`, and the prior's under `map`."
    )
    return [warning] if unchosen else []


def check_key(answers: Answers, rules: Sequence[Rule]) -> list[str]:
    """A key that is written otherwise than the cells would mark everybody wrong. Returns warnings."""
    if len(answers) < 10 or not any(rule.key for rule in rules):
        return []
    keyed, best, counts = np.array([bool(rule.key) for rule in rules]), answers.highest(), answers.item_counts()
    best = np.where(best < [rule.options.wrong if rule.options else 0 for rule in rules], best.clip(max=0), best)
    # That an item's few answers are all wrong says nothing, unless every item's are.
    judged = keyed & (counts >= (min(10, len(answers) // 2) if best[keyed].max() > 0 else 1))
    unchosen = [rules[j].item for j in np.flatnonzero(judged & (best == 0)).tolist()]
    fault = f"Nobody gave the keyed answer to {names.listed(unchosen)}."
    if any(rule.options for rule in rules):
        remedy = "Give the choices, and not scores, written as the Q-matrix's options and any `read.key` are."
    else:
        remedy = "Write `read.key` as the cells are written, or leave it out for scores."
    if 2 * len(unchosen) > np.count_nonzero(judged | keyed & (best > 0)):
        raise InputError(f"{fault} {remedy}", "read.key")
    return [f"{fault} Check `read.key`."] if unchosen else []
