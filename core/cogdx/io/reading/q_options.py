"""The rows of a Q-matrix that are the options of multiple-choice items."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

import msgspec

from cogdx.common import bits, limits
from cogdx.common.errors import InputError
from cogdx.io.reading import cells, names, q_rows
from cogdx.io.reading.cells import quote
from cogdx.io.reading.q_rows import Listed, StatedQMatrix
from cogdx.io.reading.size_limits import check
from cogdx.model.data import Options


class Place(msgspec.Struct, frozen=True, gc=False):
    """Which of its item's rows this is."""

    step: Any = None
    option: str = ""
    key: str = ""
    """A tick if this option is right, or the label of one that is."""


def assemble(
    items: list[str], places: Sequence[Place], rows: Sequence[Any], attributes: Sequence[str], partial: bool
) -> StatedQMatrix:
    """As `q_rows.assemble`. An item with options has a step for each but the last, which needs all its attributes."""
    if not any(place.option for place in places):
        return q_rows.assemble(items, [place.step for place in places], rows, attributes, partial)
    if partial:
        raise InputError("A Q-matrix by option cannot be discovered. Give each item one row, and `read.key`.")
    by_item: dict[str, list[tuple[Place, Any]]] = {}
    name = ""
    for written, place, row in zip(items, places, rows, strict=True):
        # A spreadsheet names the item once, in a cell merged over its rows.
        name = written or name
        by_item.setdefault(name, []).append((place, row))
    options, warnings = {}, []
    plain: list[tuple[str, Any, Any]] = []
    for name, own in by_item.items():
        if all(cells.is_blank(place.option) for place, _ in own):
            plain += [(name, place.step, row) for place, row in own]
            continue
        found = options[name] = _options(name, own, attributes)
        needed = Listed(tuple(attributes[k] for k in bits.members(found.needs[-1])))
        plain += [(name, step, needed) for step in range(1, len(own))]
        if len(found.right) > 1 and not any(place.key for place, _ in own):
            warnings.append(
                f"Options {names.listed(found.right)} of item {quote(name)} each need all of its attributes, so each "
                "counts as right. If one is the key, mark it in a column `key` of the Q-matrix."
            )
    items, steps, rows = map(list, zip(*plain, strict=True))
    stated = q_rows.assemble(items, steps, rows, attributes, partial)
    q_matrix = replace(stated.q_matrix, options=options)
    return stated._replace(q_matrix=q_matrix, warnings=[*stated.warnings, *warnings[:5]])


def _options(item: str, rows: list[tuple[Place, Any]], attributes: Sequence[str]) -> Options:
    what, labels = f"item {quote(item)}", [place.option for place, _ in rows]
    check(len(rows), limits.TOP_SCORE + 1, f"options in {what}", "Merge the rarest into one option named `*`.")
    names.check(labels, "option")
    if "" in labels or len(rows) < 2 or any(not cells.is_blank(place.step) for place, _ in rows):
        raise InputError(f"Give {what} a row for each of two or more options, each with a name and with no step.")
    codes = list(map(cells.choice, labels))
    for label in (label for label, code in zip(labels, codes, strict=True) if codes.count(code) > 1):
        raise InputError(f"Option {quote(label)} of {what} is listed twice. Rename or remove one.")
    needs = {
        place.option: q_rows.option_mask(row, attributes, f"Option {quote(place.option)} of {what}")
        for place, row in rows
    }
    union = reduce(or_, needs.values())
    check(union.bit_count(), limits.OPTION_ATTRIBUTES, f"attributes in {what}", "Give it one row, and `read.key`.")
    complete = [label for label in labels if needs[label] == union]
    right = _keyed([place for place, _ in rows], what) or complete
    if not union or not right or not set(right) <= set(complete):
        raise InputError(
            f"The right option of {what} must need an attribute, and each one that leads to any of its other options. "
            "Mark them in its row."
        )
    if len(right) == len(labels):
        raise InputError(
            f"Every option of {what} would be right. Give a wrong one fewer attributes, or mark the `key`."
        )
    # The order is that of the labels, so that it depends neither on the rows' nor on the distractors' attributes.
    ordered = sorted(labels, key=lambda label: (label in right, label.casefold()))
    return Options(tuple(ordered), tuple(needs[label] for label in ordered), len(labels) - len(right))


def _keyed(places: list[Place], what: str) -> list[str]:
    """The options that the column `key` ticks or names."""
    written = {place.key for place in places if not cells.is_blank(place.key)}
    if all(q_rows.entry(key) is not None for key in written) and len({place.key for place in places}) > 1:
        return [place.option for place in places if q_rows.entry(place.key)]
    label_of = {cells.choice(place.option): place.option for place in places}
    for key in (key for key in written if cells.choice(key) not in label_of):
        raise InputError(f"The key of {what} is {quote(key)}, which is none of its options. Correct it.")
    return list({label_of[cells.choice(key)] for key in written})
