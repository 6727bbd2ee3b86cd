"""Responses as the E-step reads them: blocks of WIDTH persons, with only the units that somebody in the block met.

Scores are (persons, items), and a negative score is a missing answer.
"""

from typing import NamedTuple

import numpy as np

from cogdx.common import limits
from cogdx.common.types import Floats, Ints
from cogdx.engine.jit import inner, kernel
from cogdx.engine.lanes import WIDTH, recode


class Blocks(NamedTuple):
    """Packed responses. An entry holds the answers of one block to one unit."""

    entry_start: Ints
    """(blocks + 1,) into `entry_unit` and `codes`."""
    entry_unit: Ints
    codes: Ints
    """(entries, WIDTH) each person's category, or `lanes.ABSENT`."""
    weights: Floats
    """(blocks, WIDTH), 0 in a lane that holds nobody."""
    groups: Ints
    """(blocks,) a block holds one group."""
    rows: Ints
    """(blocks, WIDTH) each lane's row of the scores, or -1."""


def item_signatures(scores: Ints) -> list[int]:
    """A hash of each item's answers, which does not depend on the order of the rows or of the items."""
    return _item_signatures(scores).tolist()


def score_ranges(scores: Ints, weights: Floats | None) -> list[list[int]]:
    """Each item's lowest and highest score among persons who count; the highest is -1 if nobody answered."""
    return _score_ranges(np.ascontiguousarray(scores), np.ones(len(scores)) if weights is None else weights).T.tolist()


def distinct_rows(scores: Ints, columns: Ints, weights: Floats | None, groups: Ints) -> tuple[Ints, Floats, int]:
    """One row for each pattern of answers in each group, and its total weight, in an order that the patterns set.

    Rows with the same items answered lie together, so that a block skips the other booklets. The third
    value counts the persons who have an answer and a weight.
    """
    keys = _row_keys(scores, columns, groups)
    # Sums of floats depend on their order, so equal patterns are sorted by weight too.
    order = keys.argsort() if weights is None else np.lexsort((weights, keys))
    counted = has_answers(scores, columns)
    return _merge(scores, columns, counted if weights is None else counted * weights, keys, order)


def pack(scores: Ints, rows: Ints, weights: Floats, groups: Ints, unit_columns: Ints, spans: Ints) -> Blocks:
    """Pack these rows of the scores, which must come group by group, with a weight for each.

    `unit_columns` has each unit's column of the scores, or -1 if nobody was given it. `spans` is (units, 2): the score
    that is the unit's category 0, and the unit's top category, which all higher scores also take.
    """
    return Blocks(*_pack(scores, rows, weights, groups, unit_columns, spans))


@inner
def _hash(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return value ^ (value >> np.uint64(29))


@kernel
def has_answers(scores: Ints, columns: Ints) -> Floats:
    """(persons,) 1 for those with an answer in these columns, else 0."""
    found = np.zeros(len(scores))
    for i in range(len(scores)):
        for j in columns:
            if scores[i, j] >= 0:
                found[i] = 1
                break
    return found


@kernel
def _score_ranges(scores: Ints, weights: Floats) -> Ints:
    lowest, highest = np.full(scores.shape[1], 255, np.uint8), np.full(scores.shape[1], -1, np.int8)
    for i in range(len(scores)):
        for j in range(scores.shape[1] if weights[i] else 0):
            lowest[j], highest[j] = min(lowest[j], np.uint8(scores[i, j])), max(highest[j], scores[i, j])
    ranges = np.zeros((2, scores.shape[1]), np.int64)
    for j in range(scores.shape[1]):
        ranges[0, j], ranges[1, j] = lowest[j], highest[j]
    return ranges


@kernel
def _item_signatures(scores: Ints) -> Ints:
    signatures = np.zeros(scores.shape[1], np.uint64)
    for row in scores:
        points = 1
        for j in range(len(row)):
            points += (row[j] + 1) * (row[j] + 1)
        hashed = _hash(np.uint64(points))
        for j in range(len(row)):
            signatures[j] += np.uint64(row[j] + 1) * hashed
    return signatures


@kernel
def _row_keys(scores: Ints, columns: Ints, groups: Ints) -> Ints:
    """From the top: 6 bits of group, 18 of a hash of the items answered, and 40 of a hash of the answers."""
    factors = np.zeros(scores.shape[1], np.uint64)
    for position in range(len(columns)):
        factors[columns[position]] = _hash(_hash(np.uint64(position + 1)))
    keys = np.zeros(len(scores), np.uint64)
    for i in range(len(scores)):
        booklet = answers = np.uint64(0)
        for j in range(len(factors)):
            booklet += np.uint64(scores[i, j] >= 0) * factors[j]
            answers += np.uint64(scores[i, j] + 1) * factors[j]
        keys[i] = np.uint64(groups[i]) << np.uint64(58) | _hash(booklet) >> np.uint64(46) << np.uint64(40)
        keys[i] |= _hash(answers) >> np.uint64(24)
    return keys


@kernel
def _merge(scores: Ints, columns: Ints, weights: Floats, keys: Ints, order: Ints) -> tuple[Ints, Floats, int]:
    """Merge equal rows, which `order` puts next to each other. Returns what `distinct_rows` does."""
    rows, sums = np.zeros(len(order), np.int64), np.zeros(len(order))
    count = persons = 0
    for i in order:
        if weights[i] == 0:
            continue
        same = count > 0 and keys[i] == keys[rows[count - 1]]
        if same:
            for j in columns:
                same &= scores[i, j] == scores[rows[count - 1], j]
        if not same:
            rows[count] = i
            count += 1
        sums[count - 1] += weights[i]
        persons += 1
    return rows[:count], sums[:count], persons


@kernel
def _pack(
    scores: Ints, rows: Ints, weights: Floats, groups: Ints, unit_columns: Ints, spans: Ints
) -> tuple[Ints, Ints, Ints, Floats, Ints, Ints]:
    capacity = len(rows) // WIDTH + limits.GROUPS + 1
    start, block_groups = np.zeros(capacity + 1, np.int32), np.zeros(capacity, np.int32)
    block_weights, block_rows = np.zeros((capacity, WIDTH)), np.empty((capacity, WIDTH), np.int64)
    # Pages that are never written cost nothing, so booklets take only what they fill.
    entry_unit = np.empty(capacity * len(unit_columns), np.int32)
    codes = np.empty((len(entry_unit), WIDTH), np.uint8)
    by_item = np.empty((scores.shape[1], WIDTH), np.int8)
    blocks = entries = position = 0
    while position < len(rows):
        block_groups[blocks] = groups[rows[position]]
        filled = 0
        while filled < WIDTH and position < len(rows) and groups[rows[position]] == block_groups[blocks]:
            block_rows[blocks, filled], block_weights[blocks, filled] = rows[position], weights[position]
            row = scores[rows[position]]
            for j in range(len(row)):
                by_item[j, np.uint64(filled)] = row[j]
            filled += 1
            position += 1
        for lane in range(filled, WIDTH):
            block_rows[blocks, lane] = -1
            for j in range(len(by_item)):
                by_item[j, lane] = -1
        for unit in range(len(unit_columns)):
            if unit_columns[unit] >= 0:
                entry_unit[entries] = unit
                entries += recode(by_item, unit_columns[unit], spans[unit, 0], spans[unit, 1], codes, entries)
        blocks += 1
        start[blocks] = entries
    return (
        start[: blocks + 1],
        entry_unit[:entries],
        codes[:entries],
        block_weights[:blocks],
        block_groups[:blocks],
        block_rows[:blocks],
    )
