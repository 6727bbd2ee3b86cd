"""How large a fit is: its number of parameters, and the memory that it needs."""

import numpy as np

from cogdx.engine import path_inference
from cogdx.estimation.fit_plan import Plan
from cogdx.model.design import Design
from cogdx.model.transitions import TRANSITIONS, assumed_chain


def parameter_count(design: Design, groups: int = 1, anchors: tuple[str, ...] = ()) -> int:
    """The number of parameters that a fit estimates."""
    names = set(anchors)
    held = {column for item in design.items if item.name in names for column in item.columns} if names else set()
    count = design.size - len(held) + groups * design.structure.parameter_count
    shared = [design.items[j] for shape, js, _ in design.batches if shape.rule.shares == "attributes" for j in js]
    if shared:
        # The guesses of attributes that only ever occur together are known only by their product.
        rows = np.zeros((len(shared), max(item.top_score for item in shared), design.size))
        for row, item in zip(rows, shared, strict=True):
            row[: item.top_score, list(item.columns)] = item.shape.matrix[0]
        rows[..., list(held)] = 0
        guesses = rows.reshape(-1, design.size)[:, rows.any(axis=(0, 1))]
        count -= guesses.shape[1] - (int(np.linalg.matrix_rank(guesses)) if guesses.size else 0)
    return count


def memory_needed(design: Design, persons: int, groups: int = 1, answers: int | None = None) -> int:
    """A generous estimate of an exact fit's peak, in bytes. By default everybody answered every item."""
    items, attributes = len(design.item_names), len(design.attributes)
    steps = sum([len(shape.steps) * len(positions) for shape, positions, _ in design.batches])
    answers = persons * items if answers is None else answers
    # At worst, each answer has a block's 36 bytes to itself.
    for_answers = 15 * answers + 2 * min(persons * steps, 36 * answers * steps // items)
    for_each_profile = 4_000 * groups + 16 * len(design.structure.terms)
    tables = sum([len(s.allowed) * (len(s.steps) + 1) * len(positions) for s, positions, _ in design.batches])
    matrices = sum([8 * len(s.allowed) * len(s.steps) * len(s.reported) for s, _, _ in design.batches])
    for_model = for_each_profile * design.profile_count + 1_000 * tables + 4 * matrices
    return persons * (150 + 12 * attributes) + for_answers + for_model


def path_memory(planned: Plan, groups: int) -> int:
    """The bytes that following persons over occasions adds to a fit's peak."""
    design, histories = planned.design, planned.histories
    if not histories:
        return 0
    chain = assumed_chain(design.levels, design.prerequisites)
    form = TRANSITIONS[design.model.transitions].from_chain(chain, histories.names)
    for_tables, sittings = 4_000 * groups * form.tables.size, int(histories.lengths.sum())
    if not planned.is_exact:
        return for_tables + 30 * sittings * sum(design.levels)
    return for_tables + 100 * sittings + path_inference.memory_needed(form.chain, len(histories.names))
