"""What selection may choose, and the general model on which it tests the rules."""

from dataclasses import replace

from cogdx.common.types import Json
from cogdx.model.data import QMatrix
from cogdx.model.specification import NAMED_MODELS, Model

GENERAL_RULES = ("lcdm", "gdina")


def pinned_choices(model: Json) -> dict[str, Json]:
    """What a request's `model.items` states for each item, by a named model too. It is not questioned."""
    return {name: {**NAMED_MODELS.get(own.get("rule", ""), {}), **own} for name, own in model.get("items", {}).items()}


def with_open_link(q_matrix: QMatrix, pinned: dict[str, Json]) -> list[str]:
    return [name for name, steps in q_matrix.items.items() if len(steps) > 1 and "link" not in pinned.get(name, {})]


def general_model(model: Model, links: dict[str, str]) -> Model:
    """These items have these links, and every item that was given no simpler rule has all of its effects."""
    items = {**model.items, **{name: replace(model.of(name), link=link) for name, link in links.items()}}
    general = {
        own: replace(own, rule="lcdm", effects="free") if own.rule in GENERAL_RULES else own
        for own in {model.default, *items.values()}
    }
    return replace(model, default=general[model.default], items={name: general[own] for name, own in items.items()})
