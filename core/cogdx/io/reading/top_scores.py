"""Each item's top score: declared, or else the highest seen, unless that looks like a stray code."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from cogdx.common.errors import InputError, LimitError
from cogdx.common.limits import TOP_SCORE
from cogdx.common.types import Json
from cogdx.io.reading import names
from cogdx.io.reading.cells import quote
from cogdx.io.reading.marking import MISSING_REMEDY, Rule
from cogdx.model.data import QMatrix

_RARE = 0.01
_DOUBTFUL = 0.05


def declared_steps(q_matrix: QMatrix, by_category: Collection[str], read: Json) -> list[int | None]:
    """Top scores counted from 0, from the Q-matrix and `read.top_score`. None where neither says."""
    items = list(q_matrix.items)
    steps = [len(vectors) if item in by_category else None for item, vectors in q_matrix.items.items()]
    if "top_score" not in read:
        return steps
    for_all = not isinstance(read["top_score"], dict)
    graded = any(len(vectors) > 1 for vectors in q_matrix.items.values())
    settings = (names.by_item(read.get(name), items) for name in ("top_score", "lowest_score", "key"))
    for j, (item, top, lowest, key) in enumerate(zip(items, *settings, strict=True)):
        if top is None or (for_all and (key is not None or (graded and steps[j] == 1))):
            continue
        count = top - (lowest or 0)
        said = f"`read.top_score` gives item {quote(item)} scores from {lowest or 0} to {top}"
        if count < 1:
            raise InputError(f"{said}. Give the highest score as it is written in the responses.", "read.top_score")
        if count > TOP_SCORE:
            raise LimitError(f"{said}, and the limit is {TOP_SCORE} steps. Merge some scores.", "read.top_score")
        if steps[j] not in (None, 1, count):
            raise InputError(f"{said}, but the Q-matrix gives it {steps[j]} steps. Make them agree.", "read.top_score")
        steps[j] = count
    return steps


def with_steps(q_matrix: QMatrix, steps: Sequence[int | None]) -> QMatrix:
    """An item with one q-vector takes it at every step."""
    items = zip(q_matrix.items.items(), steps, strict=True)
    return q_matrix.repeated({item: top for (item, q), top in items if top and len(q) == 1})


def declare_top_scores(q_matrix: QMatrix, read: Json | None) -> QMatrix:
    """The Q-matrix with the steps that `read.top_score` declares, for a test that has no responses yet."""
    return with_steps(q_matrix, declared_steps(q_matrix, q_matrix.items, read or {}))


def check_range(scores: NDArray[np.int8], rules: Sequence[Rule], persons: Sequence[str]) -> None:
    for j, (rule, top) in enumerate(zip(rules, scores.max(axis=0).tolist(), strict=True)):
        if rule.steps and top > rule.steps:
            fault = f"{_holder(scores[:, j], rule, persons)}, scored from {rule.lowest} to {rule.steps + rule.lowest}."
            raise InputError(f"{fault} {MISSING_REMEDY} If not, raise `read.top_score`, or add steps to the Q-matrix.")


def settle(
    scores: NDArray[np.int8], rules: Sequence[Rule], persons: Sequence[str], read: Json
) -> tuple[list[int], list[str]]:
    """Every item's top score for a calibration, and warnings."""
    highest = scores.max(axis=0).tolist()
    tops = [rule.steps or max(top, 1) for rule, top in zip(rules, highest, strict=True)]
    if max(highest) <= 1:
        return tops, []
    counts = {j: np.bincount(scores[:, j] + 1)[1:] for j, top in enumerate(highest) if top >= 0}
    # An item on which all have one score says nothing of its range, and the estimator leaves it out.
    varied = {j: seen for j, seen in counts.items() if np.count_nonzero(seen) > 1}
    raw = [j for j in varied if not rules[j].key and rules[j].marks is None]
    if raw and "lowest_score" not in read and not any(counts[j][0] for j in counts if j in raw or highest[j] == 0):
        least = min(int(np.flatnonzero(varied[j])[0]) for j in raw)
        fault = f"No item has a score of 0: they run from {least} to {max(highest)}."
        remedy = "Set `read.lowest_score` to the lowest possible, even if it is 0. For choices, give `read.key`."
        raise InputError(f"{fault} {remedy}", "read.lowest_score")
    check_range(scores, rules, persons)
    tally = Counter(tops[j] for j in counts if j in varied or tops[j] == 1)
    usual = min(tally, key=lambda top: (-tally[top], top), default=1)
    warnings = []
    for j, seen in ((j, seen) for j, seen in varied.items() if not rules[j].steps):
        reached, answered, lowest = int(seen[-1]), int(seen.sum()), rules[j].lowest
        holder, rarity = _holder(scores[:, j], rules[j], persons), f"only {reached} of {answered:,} reached"
        remedy = f"{MISSING_REMEDY} If it is a score, declare it in `read.top_score`."
        if not seen.all():
            lower = "" if seen[0] else " If the item's scores start higher, set `read.lowest_score`."
            raise InputError(f"{holder}, but nobody has {int(np.argmin(seen)) + lowest}. {remedy}{lower}")
        if tops[j] > usual and (reached < _RARE * answered or (reached == 1 and answered >= 10)):
            raise InputError(f"{holder}, which {rarity}, and most items stop at {usual + lowest}. {remedy}")
        if tops[j] > usual and reached < _DOUBTFUL * answered:
            warnings.append(f"Item {quote(rules[j].item)} goes up to {tops[j] + lowest}, which {rarity}. {remedy}")
    return tops, warnings


def _holder(scores: NDArray[np.int8], rule: Rule, persons: Sequence[str]) -> str:
    row = int(scores.argmax())
    return f"Person {quote(persons[row])} has {int(scores[row]) + rule.lowest} on item {quote(rule.item)}"
