"""Each item's top score: declared, or else the highest seen, unless that looks like a stray code."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from cogdx.common.errors import InputError, LimitError
from cogdx.common.limits import TOP_SCORE
from cogdx.common.types import Ints, Json
from cogdx.io.reading import names
from cogdx.io.reading.cells import quote
from cogdx.io.reading.marking import MISSING_REMEDY, Rule
from cogdx.model.answers import MISSING
from cogdx.model.data import QMatrix, Responses

_REMEDY = f"{MISSING_REMEDY} If it is a score, declare it in `read.top_score`."
_RARE = 0.01
_DOUBTFUL = 0.05
_SELDOM = 0.1  # Items that a smaller share of the persons answered are judged together.


def declared_steps(q_matrix: QMatrix, by_category: Collection[str], read: Json) -> list[int | None]:
    """Top scores counted from 0, from the Q-matrix and `read.top_score`. None where neither says."""
    check_not_for_options(q_matrix, read)
    items = list(q_matrix.items)
    steps = [len(vectors) if item in by_category else None for item, vectors in q_matrix.items.items()]
    if "top_score" not in read:
        return steps
    for_all = not isinstance(read["top_score"], dict)
    graded = any(len(vectors) > 1 for vectors in q_matrix.items.values())
    settings = (names.by_item(read.get(name), items) for name in ("top_score", "lowest_score", "key"))
    for j, (item, top, lowest, key) in enumerate(zip(items, *settings, strict=True)):
        if top is None or item in q_matrix.options or (for_all and (key is not None or (graded and steps[j] == 1))):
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


def check_not_for_options(q_matrix: QMatrix, read: Json) -> None:
    """Refuse a range of scores for an item with options, which is wrong or right. One for all items is the others'."""
    if not q_matrix.options or not read.keys() & {"lowest_score", "top_score"}:
        return
    items = list(q_matrix.items)
    lowest, top = (names.by_item(read.get(name), items) for name in ("lowest_score", "top_score"))
    for setting, stated in (("lowest_score", lowest), ("top_score", top)):
        if not isinstance(read.get(setting), dict) and len(q_matrix.options) < len(items):
            continue
        for item, value, least in zip(items, stated, lowest, strict=True):
            true_value = 0 if setting == "lowest_score" else (least or 0) + 1
            if item in q_matrix.options and value not in (None, true_value):
                raise InputError(
                    f"`read.{setting}` cannot apply to item {quote(item)}, whose cells are choices among its options. "
                    "Leave it out, and name the options in the Q-matrix as the cells are written.",
                    f"read.{setting}",
                )


def with_steps(q_matrix: QMatrix, steps: Sequence[int | None]) -> QMatrix:
    """An item with one q-vector takes it at every step."""
    items = zip(q_matrix.items.items(), steps, strict=True)
    graded = {item: top for (item, q), top in items if top and top > 1 == len(q)}
    return q_matrix.repeated(graded) if graded else q_matrix


def declare_top_scores(q_matrix: QMatrix, read: Json | None) -> QMatrix:
    """The Q-matrix with the steps that `read.top_score` declares, for a test that has no responses yet."""
    return with_steps(q_matrix, declared_steps(q_matrix, q_matrix.items, read or {}))


def check_range(scored: Responses, rules: Sequence[Rule], highest: Sequence[int]) -> None:
    """`highest` is each item's highest score."""
    for j, (rule, top) in enumerate(zip(rules, highest, strict=True)):
        if rule.steps and top > rule.steps:
            fault = f"{_who_has_highest(scored, j, rule)}, scored from {rule.lowest} to {rule.steps + rule.lowest}."
            raise InputError(f"{fault} {MISSING_REMEDY} If not, raise `read.top_score`, or add steps to the Q-matrix.")


def find(scored: Responses, rules: Sequence[Rule], read: Json) -> tuple[list[int], list[str]]:
    """Every item's top score for a calibration, and warnings."""
    if scored.answers.scores.max(initial=0) <= 1:
        return [rule.steps or 1 for rule in rules], []
    counts = scored.answers.tally()
    highest = np.where(counts, np.arange(counts.shape[1]), MISSING).max(axis=1).tolist()
    tops = [rule.steps or max(top, 1) for rule, top in zip(rules, highest, strict=True)]
    # An item on which all have one score says nothing of its range.
    answered, varied = counts.sum(axis=1), np.count_nonzero(counts, axis=1) > 1
    raw = varied & np.array([not rule.key and rule.marks is None for rule in rules])
    if raw.any() and "lowest_score" not in read and not counts[raw | (np.array(highest) == 0), 0].any():
        fault = f"No item has a score of 0: they run from {counts[raw].any(axis=0).argmax()} to {max(highest)}."
        remedy = "Set `read.lowest_score` to the lowest possible, even if it is 0. For choices, give `read.key`."
        raise InputError(f"{fault} {remedy}", "read.lowest_score")
    check_range(scored, rules, highest)
    if all(rule.steps for rule in rules):
        return tops, []
    tally = Counter(tops[j] for j in np.flatnonzero(answered) if varied[j] or tops[j] == 1)
    usual = min(tally, key=lambda top: (-tally[top], top), default=1)
    undeclared, seldom = np.array([not rule.steps for rule in rules]), answered < _SELDOM * len(scored.answers)
    if 2 * seldom[answered > 0].mean() > 1:
        # Among a log's many items, some with a few dozen answers will have one top score or a gap by chance.
        seldom |= answered < 1 / _RARE
    doubts = [
        _check_highest(scored, j, rules[j], counts[j, : tops[j] + 1].tolist(), usual)
        for j in np.flatnonzero(undeclared & varied & ~seldom).tolist()
    ]
    warnings = [doubt for doubt in doubts if doubt]
    if len(warnings) > 5:
        warnings[5:] = [f"{len(warnings) - 5:,} more items have a top score that few reached."]
    together = np.flatnonzero(undeclared & seldom & (answered > 0))
    return tops, warnings + _check_seldom_answered(scored, rules, together, counts, usual)


def _check_highest(scored: Responses, item: int, rule: Rule, seen: list[int], usual: int) -> str | None:
    """Refuse a highest score that looks like a stray code, or return a warning. `seen` counts each score up to it."""
    reached, answered, top = seen[-1], sum(seen), len(seen) - 1
    rarity = f"only {reached} of {answered:,} reached"
    _refuse_gap(scored, item, rule, seen)
    if top > usual and (reached < _RARE * answered or (reached == 1 and answered >= 10)):
        fault = f"{_who_has_highest(scored, item, rule)}, which {rarity}, and most items stop at {usual + rule.lowest}."
        raise InputError(f"{fault} {_REMEDY}")
    if top > usual and reached < _DOUBTFUL * answered:
        return f"Item {quote(rule.item)} goes up to {top + rule.lowest}, which {rarity}. {_REMEDY}"
    return None


def _check_seldom_answered(
    scored: Responses, rules: Sequence[Rule], items: Ints, counts: Ints, usual: int
) -> list[str]:
    """In a log, an item's few answers skip some scores by chance, so only what all such items show is evidence."""
    top = int(np.flatnonzero(counts[items].any(axis=0)).max(initial=0))
    if top <= 1:
        return []
    reaching = items[counts[items, top] > 0]
    first, rule = int(reaching[0]), rules[reaching[0]]
    _refuse_gap(scored, first, rule, counts[:, : top + 1].sum(axis=0).tolist())
    # Each of these items was picked for one top score, so it is its other answers that tell.
    reached, answered = counts[reaching, top].sum() - len(reaching), counts[reaching].sum() - len(reaching)
    if top > usual and answered >= 9 and reached < _RARE * answered:
        fault = f"{_who_has_highest(scored, first, rule)}, which hardly recurs on any item."
        raise InputError(f"{fault} Most items stop at {usual + rule.lowest}. {_REMEDY}")
    return [
        f"{len(items):,} items that few persons answered each take the highest score seen as their top score, which "
        "may be too low. Declare the top scores in `read.top_score`."
    ]


def _refuse_gap(scored: Responses, item: int, rule: Rule, seen: list[int]) -> None:
    if 0 in seen:
        fault = f"{_who_has_highest(scored, item, rule)}, but nobody has {seen.index(0) + rule.lowest}."
        lower = "" if seen[0] else " If the item's scores start higher, set `read.lowest_score`."
        raise InputError(f"{fault} {_REMEDY}{lower}")


def _who_has_highest(scored: Responses, item: int, rule: Rule) -> str:
    rows, scores = scored.answers.column(item)
    person = quote(scored.persons[rows[scores.argmax()]])
    return f"Person {person} has {int(scores.max()) + rule.lowest} on item {quote(rule.item)}"
