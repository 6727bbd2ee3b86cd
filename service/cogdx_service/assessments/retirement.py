"""Retired items: those that a new definition no longer lists. They are not served, but still accepted and counted.

So the stored definition keeps them, with their q-vectors, model and marking, and names them in `retired`.
"""

from collections.abc import Collection
from dataclasses import replace

from cogdx.common import bits
from cogdx.common.types import Json
from cogdx.io.reading import names, read_q_matrix


def with_retired(old: Json, new: Json) -> Json:
    """The new definition, with the items that only the old one has. One whose attribute is gone cannot be kept."""
    if not (gone := [item for item in old["q_matrix"]["items"] if item not in new["q_matrix"]["items"]]):
        return new
    before, after = (read_q_matrix(each["q_matrix"]) for each in (old, new))
    bit_of = {name: 1 << k for k, name in enumerate(after.attributes)}
    retired = {}
    for item in gone:
        steps = [[before.attributes[k] for k in bits.members(mask)] for mask in before.items[item]]
        if all(name in bit_of for step in steps for name in step):
            retired[item] = tuple(sum(map(bit_of.__getitem__, step)) for step in steps)
    merged = new | {"q_matrix": replace(after, items=after.items | retired).to_dict(), "retired": list(retired)}
    for part in ("model", "read"):
        for setting, by_item in _by_item(old.get(part, {})).items():
            given = merged.get(part, {}).get(setting, {})
            # One value for all items holds for the retired ones too.
            if isinstance(given, dict) and (kept := _among(by_item, retired)):
                merged[part] = merged.get(part, {}) | {setting: given | kept}
    return merged


def as_given(definition: Json) -> Json:
    """The stored definition as its PUT gave it, with the names of the retired items."""
    if not (retired := set(definition.get("retired", ()))):
        return definition
    shown = dict(definition)
    for part in definition.keys() & {"q_matrix", "model", "read"}:
        shown[part] = dict(definition[part])
        for setting, by_item in _by_item(definition[part]).items():
            shown[part][setting] = {item: value for item, value in by_item.items() if item not in retired}
    return shown


def in_service(definition: Json) -> list[str]:
    retired = set(definition.get("retired", ()))
    return [item for item in definition["q_matrix"]["items"] if item not in retired]


def _by_item(settings: Json) -> dict[str, Json]:
    """Those of the settings that have a value for each item, such as `read.key`."""
    return {name: value for name, value in settings.items() if isinstance(value, dict)}


def _among(by_item: Json, items: Collection[str]) -> Json:
    """The entries of these items, under their exact names."""
    values = list(by_item.values())
    positions = names.match(list(items), list(by_item))
    return {item: values[j] for item, j in zip(items, positions, strict=True) if j is not None}
