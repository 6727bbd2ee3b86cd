"""One calibration as the starting values, and the anchors, of another. Items and attributes match by name."""

from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from cogdx.common import bits, radix
from cogdx.common.errors import InputError
from cogdx.common.types import Floats, Ints
from cogdx.estimation import units
from cogdx.estimation.starts import Starts
from cogdx.model import links
from cogdx.model.calibration import Calibration
from cogdx.model.design import Design, Item
from cogdx.model.shape import Shape


def check(design: Design, start: Calibration | None, anchors: Collection[str]) -> None:
    """Raises InputError if the start or the anchors do not suit the design."""
    if start is None:
        if anchors:
            raise InputError(
                "Anchors are held at their values in a fit. Name it in estimation.start.", "estimation.anchors"
            )
        return
    if not set(start.design.attributes) <= set(design.attributes):
        raise InputError(
            f"estimation.start has the attributes {', '.join(start.design.attributes)}, and the Q-matrix has "
            f"{', '.join(design.attributes)}. Start from a fit that has no other attributes.",
            "estimation.start",
        )
    new, old = _by_name(design), _by_name(start.design)
    for name in anchors:
        if name not in new or name not in old:
            where = "the Q-matrix" if name not in new else "estimation.start"
            raise InputError(
                f"Anchor {name!r} is not an item of {where}. Correct it or remove it.", "estimation.anchors"
            )
        _anchor_coefficients(design, design.items[new[name]], start, old[name])


def can_anchor(design: Design, item: Item, start: Calibration, position: int) -> bool:
    """Whether the item can have the probabilities of the start's item at `position`."""
    try:
        _anchor_coefficients(design, item, start, position)
    except InputError:
        return False
    return True


def point_near(starts: Starts, start: Calibration, anchors: Collection[str], swapped: int = 0) -> Floats:
    """The starting point nearest to a calibration. Items that it lacks get their default start.

    For the attributes in the mask `swapped`, the order of the levels is reversed.
    """
    objective, anchors = starts.objective, set(anchors)
    design, old = objective.design, _by_name(start.design)
    tables = {}
    for position, item in enumerate(design.items):
        if item.name in old and _is_scored_alike(design, item, start, old[item.name]):
            tables[position] = _table(design, item, start, old[item.name], swapped)
        if item.name in anchors:
            starts.fix(item, _anchor_coefficients(design, item, start, old[item.name]))
    starts.base[objective.layout.table_coordinates] = objective.population_model.table_start(start)
    if len(objective.classes) == 1:
        return starts.near(tables, None)
    groups, weights = objective.patterns.group_count, _profile_weights(start)
    if len(weights) != groups:
        weights = np.tile(np.array(start.group_shares) @ weights, (groups, 1))
    wanted = range(len(start.design.attributes))
    return starts.near(
        tables, weights[:, _translated(design, range(len(design.levels)), start.design, wanted, swapped)]
    )


def _profile_weights(calibration: Calibration) -> Floats:
    if calibration.is_exact or calibration.structure_parameters is None:
        return calibration.weights
    return np.array(
        [calibration.design.structure.weights_and_jacobian(row)[0] for row in calibration.structure_parameters]
    )


def reversed_attributes(calibration: Calibration) -> int:
    """A mask of the attributes whose masters score lower than the others, over all items."""
    design, gains = calibration.design, np.zeros(len(calibration.design.attributes))
    batches = zip(design.batches, design.batch_attributes, calibration.batch_probabilities, strict=True)
    for (shape, _, _), attributes, tables in batches:
        np.add.at(gains, attributes, tables.reshape(len(tables), -1) @ _contrasts(shape))
    # Under a hierarchy the two labels are not interchangeable.
    return bits.mask_of(gain < 0 for gain in gains.tolist()) if not any(design.prerequisites) else 0


@lru_cache(maxsize=512)
def _contrasts(shape: Shape) -> Floats:
    """(reduced profiles x scores, attributes): from an item's probabilities to what each attribute adds to its mean."""
    signs = 2 * radix.fractions(shape.levels) - 1
    return (signs[:, None] * shape.marks[:, None] / len(signs)).reshape(-1, signs.shape[1])


def _is_scored_alike(design: Design, item: Item, start: Calibration, position: int) -> bool:
    old = start.design.items[position]
    has_same_choices = start.design.q_matrix.choices(old.name) == design.q_matrix.choices(item.name)
    return old.top_score == item.top_score and has_same_choices


def _by_name(design: Design) -> dict[str, int]:
    return {name: position for position, name in enumerate(design.item_names)}


def _translated(design: Design, attributes: Sequence[int], other: Design, wanted: Sequence[int], swapped: int) -> Ints:
    """Each reduced profile on some of the design's attributes, as one on the `wanted` attributes of the other design.

    An attribute that is not among the first is at its lowest level. Where the numbers of levels differ, a level that
    the Q-matrix names keeps its digit as far as it can, and any other becomes the nearest.
    """
    digits = radix.digits(tuple([design.levels[k] for k in attributes]))
    column_of = {other.attributes[k]: column for column, k in enumerate(wanted)}
    levels, found = [other.levels[k] for k in wanted], np.zeros((len(digits), len(wanted)), int)
    for own, k in zip(digits.T, attributes, strict=True):
        if (column := column_of.get(design.attributes[k])) is not None:
            top, other_top = design.levels[k] - 1, levels[column] - 1
            level = top - own if swapped >> k & 1 else own
            found[:, column] = (
                level.clip(max=other_top) if design.q_matrix.needed_levels else np.rint(level / top * other_top)
            )
    return radix.number(found, levels)


def _table(design: Design, item: Item, start: Calibration, position: int, swapped: int = 0) -> Floats:
    """The start's score probabilities for each of the item's reduced profiles."""
    table, old = start.probabilities[position], start.design.items[position]
    names = [start.design.attributes[k] for k in old.attributes]
    if (
        not swapped
        and names == [design.attributes[k] for k in item.attributes]
        and old.shape.levels == item.shape.levels
    ):
        return table
    return table[_translated(design, item.attributes, start.design, old.attributes, swapped)]


def _anchor_coefficients(design: Design, item: Item, start: Calibration, position: int) -> Floats:
    """The coefficients that give the item the probabilities of the start's item at `position`, or an InputError."""
    old, shape = start.design.items[position], item.shape
    names = [design.attributes[k] for k in item.attributes]
    old_names = [start.design.attributes[k] for k in old.attributes]
    is_alike = _is_scored_alike(design, item, start, position)
    if is_alike and old.shape == shape and old_names == names:
        return start.coefficients[list(old.columns)]
    if is_alike and set(old_names) <= set(names) and not shape.rule.shares:
        table = _table(design, item, start, position)[shape.allowed]
        rows = shape.matrix[shape.allowed].reshape(-1, len(shape.terms))
        coefficients = np.linalg.lstsq(rows, links.predictors_of(shape, table).ravel())[0].astype(float)
        if np.allclose(links.score_probabilities(shape, coefficients)[shape.allowed], table, rtol=0, atol=units.GAP):
            return coefficients
    raise InputError(
        f"Anchor {item.name!r} cannot keep its probabilities from estimation.start: its q-vectors, levels, top score "
        "or model differ there. Make them the same, or do not anchor it.",
        "estimation.anchors",
    )
