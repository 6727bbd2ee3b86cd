"""A Q-matrix from its rows, whatever they were written in. Equal rows are read once, and no row is made a vector."""

from collections.abc import Mapping, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

from cogdx.common import bits, limits
from cogdx.common.errors import InputError
from cogdx.io.reading import cells, names
from cogdx.io.reading.cells import quote
from cogdx.io.reading.size_limits import check
from cogdx.model.data import QMatrix

NOT_RESPONSES = "Check that the file given as the Q-matrix is not the responses."
_TICKS = dict.fromkeys("xy\u00d7\u2713\u2714", 1) | {"n": 0}
_PLAIN: dict[Any, int] = {kind(level): level for kind in (int, str) for level in range(limits.LEVELS)}


class StatedQMatrix(NamedTuple):
    """A Q-matrix, and what its source said beyond it."""

    q_matrix: QMatrix
    by_category: frozenset[str] = frozenset()  # the items whose steps were listed, which declares their top score
    named: bool = True
    warnings: Sequence[str] = ()
    labels: Sequence[int] = ()  # a frame's index of numbers, which name the items only if the responses use them too
    unknown: Mapping[str, tuple[int, ...]] = {}  # in a partial one, by item and step, the cells that stand as 0 for now


class Listed(NamedTuple):
    """A row that names its attributes. Without `levels`, it needs level 1 of each."""

    attributes: tuple[str, ...]
    levels: tuple[Any, ...] = ()


class _Needs(NamedTuple):
    attributes: tuple[int, ...]  # not a mask, because wide masks share few hashes
    levels: tuple[int, ...]
    unknown: int = 0


class _Fault(Exception):
    """What is wrong with a row, to follow the name of its item."""


def is_empty(cell: Any) -> bool:
    return type(cell) is not int and cells.is_blank(cell) and not cells.is_error(cell)


def is_unknown(cell: Any) -> bool:
    return is_empty(cell) or (isinstance(cell, str) and cell.strip() == "?")


def level(cell: Any) -> int | None:
    value = cell if type(cell) is int else _TICKS.get(cells.text(cell).lower(), cells.number(cell))
    return int(value) if value is not None and value in range(limits.LEVELS) else None


def entry(cell: Any) -> int | None:
    return found if (found := level(cell)) in (0, 1) else None


def is_remark(column: Sequence[Any]) -> bool:
    """Whether the cells hold words alone."""
    filled = (cell for cell in column if not is_empty(cell))
    return all(cells.is_word(cell) and entry(cell) is None for cell in filled) and not all(map(is_empty, column))


def attributes_of(rows: Sequence[Listed]) -> list[str]:
    """The attributes that rows name, by number or else in the order of first mention."""
    found = list(dict.fromkeys(chain.from_iterable(row.attributes for row in rows)))
    return sorted(found, key=int) if all(map(str.isdecimal, found)) else found


def assemble(
    items: list[str], steps: Sequence[Any], rows: Sequence[Any], attributes: Sequence[str], partial: bool
) -> StatedQMatrix:
    """Each row is a tuple of cells or a `Listed`. Its step is blank if it is the item's only row."""
    if not rows or not attributes:
        raise InputError("The Q-matrix is empty. Give it a row for each item and a column for each attribute.")
    _check_attributes(attributes)
    number_of = {step: None if cells.is_blank(step) else cells.number(step) or 0 for step in set(steps)}
    numbers = list(map(number_of.__getitem__, steps))
    for row, name in enumerate(items if "" in items else ()):
        # A spreadsheet names the item once, in a cell merged over its steps.
        if not (name or (row and numbers[row] not in (None, 1))):
            raise InputError(f"Row {row + 1} of the Q-matrix names no item. Fill in the name, or remove the row.")
        items[row] = name or items[row - 1]

    def refusal(row: int, fault: object) -> InputError:
        item = quote(items[row])
        what = f"Item {item}" if numbers[row] is None else f"Step {cells.text(steps[row])} of item {item}"
        return InputError(f"{what} {fault}")

    positions, distinct = {name: k for k, name in enumerate(attributes)}, {}
    for written in dict.fromkeys(rows):
        try:
            distinct[written] = (_needs(written, positions, partial),)
        except _Fault as fault:
            raise refusal(rows.index(written), fault) from None
    found: dict[str, tuple[_Needs, ...]] = dict(zip(items, map(distinct.__getitem__, rows), strict=True))
    check(len(found), limits.ITEMS, "items in the Q-matrix", f"Leave out those that are not in use. {NOT_RESPONSES}")
    names.check(list(found), "item")
    graded: dict[str, dict[float | None, _Needs]] = {}
    if len(found) < len(items) or set(number_of.values()) != {None}:
        for row, (item, number) in enumerate(zip(items, numbers, strict=True)):
            if number in graded.setdefault(item, {}):
                raise refusal(row, "is listed twice. Remove one, or number the steps in a column `category`.")
            graded[item][number] = distinct[rows[row]][0]
    graded = {item: own for item, own in graded.items() if list(own) != [None]}
    found |= {item: _in_order(item, own) for item, own in graded.items()}
    return _stated(found, attributes, partial)._replace(by_category=frozenset(graded))


def _check_attributes(attributes: Sequence[str]) -> None:
    check(len(attributes), limits.ATTRIBUTES, "attributes", f"Merge some, or fit each subject apart. {NOT_RESPONSES}")
    names.check(attributes, "attribute")
    if not all(attributes):
        raise InputError("An attribute in the Q-matrix has no name. Give it one.")
    if len(set(attributes)) < len(attributes):
        raise InputError(f"The attribute {quote(names.repeated(attributes))} is listed twice. Rename or remove one.")


def option_mask(row: Any, attributes: Sequence[str], what: str) -> int:
    """The attributes that lead to an option, which may be none."""
    try:
        needs = _needs(row or Listed(()), {name: k for k, name in enumerate(attributes)}, False, may_be_empty=True)
    except _Fault as fault:
        raise InputError(f"{what} {fault}") from None
    if max(needs.levels, default=1) > 1:
        raise InputError(f"{what} names a level above 1. Write 0 or 1, and give the levels in model.levels.")
    return sum(1 << k for k in needs.attributes)


def _needs(row: Any, positions: Mapping[str, int], partial: bool, may_be_empty: bool = False) -> _Needs:
    written, unknown = {}, 0
    if isinstance(row, Listed):
        if strange := [name for name in row.attributes if name not in positions]:
            raise _Fault(f"needs {names.listed(strange)}, which is not among `attributes`. Add or correct it.")
        written = dict(zip(row.attributes, row.levels or [1] * len(row.attributes), strict=True))
        if len(set(zip(row.attributes, row.levels, strict=False))) > len(written):
            raise _Fault(f"has two levels for attribute {quote(names.repeated(row.attributes))}. Remove one.")
    elif partial and not row:
        unknown = (1 << len(positions)) - 1
    elif isinstance(row, tuple) and len(row) == len(positions):
        written = {name: cell for name, cell in zip(positions, row, strict=True) if _PLAIN.get(cell) != 0}
    else:
        raise _Fault(f"needs q-vectors of {len(positions)} zeros and ones, one per attribute, or attributes' names.")
    levels = {}
    for name, cell in written.items():
        if partial and is_unknown(cell):
            unknown |= 1 << positions[name]
        elif (needed := level(cell)) is None:
            remedy = f"Write 0 or 1, or the level that it needs, up to {limits.LEVELS - 1}."
            raise _Fault(f"has {'nothing' if is_empty(cell) else quote(cell)} for attribute {quote(name)}. {remedy}")
        elif needed:
            levels[positions[name]] = needed
    if not (partial or levels or may_be_empty):
        raise _Fault("has a q-vector of zeros. Mark an attribute that it needs, or remove it.")
    return _Needs(tuple(sorted(levels)), tuple([levels[k] for k in sorted(levels)]), unknown)


def _in_order(item: str, steps: dict[float | None, _Needs]) -> tuple[_Needs, ...]:
    check(len(steps), limits.TOP_SCORE, f"steps in item {quote(item)}", "Merge some scores.")
    if steps.keys() != set(range(1, len(steps) + 1)):
        raise InputError(f"The steps of item {quote(item)} must be numbered 1 to {len(steps)}, with no gaps.")
    return tuple(steps[number] for number in range(1, len(steps) + 1))


def _stated(items: dict[str, tuple[_Needs, ...]], attributes: Sequence[str], partial: bool) -> StatedQMatrix:
    masks = {steps: tuple([sum([1 << k for k in step.attributes]) for step in steps]) for steps in set(items.values())}
    raised = {steps for steps in masks if any(max(step.levels, default=1) > 1 for step in steps)}
    needed = {item: tuple(step.levels for step in steps) for item, steps in items.items() if raised and steps in raised}
    q_matrix = QMatrix(tuple(attributes), dict(zip(items, map(masks.__getitem__, items.values()), strict=True)), needed)
    unknown = {item: tuple(step.unknown for step in steps) for item, steps in items.items()} if partial else {}
    return StatedQMatrix(q_matrix, warnings=_level_warnings(q_matrix)[:5], unknown=unknown)


def _level_warnings(q_matrix: QMatrix) -> list[str]:
    """An entry above 1 may be a slip of the finger, or stand in a column of marks that is no attribute."""
    needing: dict[int, set[str]] = {}
    for item, steps in q_matrix.needed_levels.items():
        for mask, needed in zip(q_matrix.items[item], steps, strict=True):
            for k in compress(bits.members(mask), [level > 1 for level in needed]):
                needing.setdefault(k, set()).add(item)
    warnings, masks = [], list(chain.from_iterable(q_matrix.items.values())) if needing else ()
    for k, items in sorted(needing.items()):
        name = quote(q_matrix.attributes[k])
        if all(mask >> k & 1 and mask != 1 << k for mask in masks):
            warnings.append(
                f"The Q-matrix's column {name} has no 0, so it was read as an attribute that every item needs, at the "
                "level written. If it holds marks or difficulties, remove it."
            )
        elif len(items) == 1:
            warnings.append(
                f"Only item {quote(min(items))} has an entry above 1 for {name}, which gives that attribute more than "
                "two levels. If it is a slip, write 1."
            )
    return warnings
