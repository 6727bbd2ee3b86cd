"""Retired items: those that a new definition no longer lists. They are not served, but still accepted and counted.

So the stored definition keeps them, with their q-vectors, model and marking, and names them in `retired`.
"""

from collections.abc import Collection
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from cogdx.common import bits
from cogdx.common.types import Json
from cogdx.io.reading import names, read_q_matrix
from cogdx.model.data import QMatrix
from cogdx_service.assessments.definition import Definition


def to_store(new: Definition, old: Definition | None) -> Definition:
    """The definition that replaces `old`, which is None unless there are answers or a live calibration.

    Raises InputError for an attribute that no item measures, not even a retired one.
    """
    definition = _with_retired(old, new) if old else new
    read_q_matrix(definition.q_matrix)
    return definition


def _with_retired(old: Definition, new: Definition) -> Definition:
    """The new definition, with the items that only the old one has. One whose attribute is gone cannot be kept."""
    if not (gone := [item for item in old.q_matrix["items"] if item not in new.q_matrix["items"]]):
        return new
    before, after = (read_q_matrix(each.q_matrix, all_measured=False) for each in (old, new))
    position = {name: k for k, name in enumerate(after.attributes)}
    places = {k: position[name] for k, name in enumerate(before.attributes) if name in position}
    retired, needed, options = {}, dict(after.needed_levels), dict(after.options)
    for item in gone:
        with suppress(KeyError):
            steps = map(partial(_moved, places), before.items[item], before.needs(item))
            retired[item], levels = zip(*steps, strict=True)
            if item in before.needed_levels:
                needed[item] = levels
            if own := before.options.get(item):
                masks = tuple(sum(1 << places[k] for k in bits.members(mask)) for mask in own.needs)
                options[item] = own._replace(needs=masks)
    q_matrix = QMatrix(after.attributes, after.items | retired, needed, options)
    model, read = _with_settings(new.model, old.model, retired), _with_settings(new.read, old.read, retired)
    return replace(new, q_matrix=q_matrix.to_dict(), retired=tuple(retired), model=model, read=read)


def _with_settings(new: Json, old: Json, retired: Collection[str]) -> Json:
    """The new settings, with what the old ones say of the retired items."""
    merged = dict(new)
    for setting, by_item in _by_item(old).items():
        given = new.get(setting, {})
        # One value for all items holds for the retired ones too.
        if isinstance(given, dict) and (kept := _among(by_item, retired)):
            merged[setting] = given | kept
    return merged


def as_given(definition: Definition) -> Definition:
    """The stored definition as its PUT gave it, with the names of the retired items."""
    retired = set(definition.retired)

    def without_retired(settings: Json) -> Json:
        return settings | {
            setting: {item: value for item, value in by_item.items() if item not in retired}
            for setting, by_item in _by_item(settings).items()
        }

    parts = {part: without_retired(getattr(definition, part)) for part in ("q_matrix", "model", "read")}
    return replace(definition, **parts)


def _moved(places: dict[int, int], mask: int, levels: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
    """A step's q-vector and the levels that it needs, with each attribute in its new place."""
    entries = sorted((places[k], level) for k, level in zip(bits.members(mask), levels, strict=True))
    return sum(1 << k for k, _ in entries), tuple(level for _, level in entries)


def _by_item(settings: Json) -> dict[str, Json]:
    """Those of the settings that have a value for each item, such as `read.key`."""
    return {name: value for name, value in settings.items() if name != "levels" and isinstance(value, dict)}


def _among(by_item: Json, items: Collection[str]) -> Json:
    """The entries of these items, under their exact names."""
    values = list(by_item.values())
    positions = names.match(list(items), list(by_item))
    return {item: values[j] for item, j in zip(items, positions, strict=True) if j is not None}
