"""The choices that make a model and its estimation, as a request states them."""

from collections import ChainMap
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import msgspec

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.model.levels import Levels, as_levels
from cogdx.model.rules import RULES

LINKS = ("continuation", "adjacent", "cumulative")
Q_LEVELS = ("category", "item")
EFFECTS = ("free", "equal")
INFERENCES = ("exact", "approximate")
DEFAULT_STRUCTURE = "saturated"
DEFAULT_TRANSITIONS = "markov"

NAMED_MODELS = {
    "sequential_gdina": {"rule": "gdina", "link": "continuation", "q_level": "category"},
    "plcdm": {"rule": "lcdm", "link": "cumulative", "q_level": "item"},
    "pgdm": {"rule": "llm", "link": "adjacent", "q_level": "item"},
    "pcdina": {"rule": "dina", "link": "adjacent"},
    "rsdm": {"rule": "rsdm", "link": "adjacent", "q_level": "item", "effects": "equal"},
}
RULE_NAMES: Collection[str] = ChainMap[str, Any](NAMED_MODELS, RULES)
"""What a request may give as `rule`. It is a view, so it includes rules that are added later."""


@dataclass(frozen=True)
class ItemModel:
    """The model of one item. `ItemModelSchema` describes each choice."""

    rule: str = "lcdm"
    link: str = "continuation"
    q_level: str = "category"
    effects: str = "free"

    def overridden(self, choices: Json, where: str) -> "ItemModel":
        """This model with some choices replaced. A named model sets the choices that define it."""
        given = {key: choices[key] for key in vars(self) if key in choices}
        name = given.get("rule", self.rule)
        fixed = NAMED_MODELS.get(name, {})
        for key, value in fixed.items():
            if key != "rule" and given.get(key, value) != value:
                raise InputError(
                    f"{where}.{key} is {given[key]!r}, but rule {name!r} means {value!r}. Leave {key} out.",
                    f"{where}.{key}",
                )
        return ItemModel(**{**vars(self), **given, **fixed})


@dataclass(frozen=True)
class Model:
    """The model of a whole test."""

    default: ItemModel = ItemModel()
    items: dict[str, ItemModel] = field(default_factory=dict)
    """The items whose model is not the default."""
    hierarchy: tuple[tuple[str, str], ...] = ()
    """Pairs of prerequisite and dependent."""
    structure: str = DEFAULT_STRUCTURE
    levels: Levels = None
    names_structure: bool = field(default=False, compare=False)
    """Whether the request chose the structure. If not, approximate inference takes the one that it needs."""
    transitions: str = DEFAULT_TRANSITIONS
    """It matters only to responses that have occasions."""

    @classmethod
    def from_dict(cls, model: Json) -> "Model":
        """The model in a request's `model`, once `ModelSchema` has loaded it."""
        default = ItemModel().overridden(model, "model")
        items = {name: default.overridden(own, f"model.items.{name}") for name, own in model.get("items", {}).items()}
        hierarchy = tuple((first, second) for first, second in model.get("hierarchy", ()))
        structure, levels = model.get("structure", DEFAULT_STRUCTURE), as_levels(model.get("levels"))
        transitions = model.get("transitions", DEFAULT_TRANSITIONS)
        return cls(default, items, hierarchy, structure, levels, "structure" in model, transitions)

    def to_dict(self) -> Json:
        model: Json = dict(vars(self.default))
        if self.items:
            model["items"] = {name: dict(vars(own)) for name, own in self.items.items()}
        if self.hierarchy:
            model["hierarchy"] = [list(pair) for pair in self.hierarchy]
        if self.structure != DEFAULT_STRUCTURE:
            model["structure"] = self.structure
        if self.transitions != DEFAULT_TRANSITIONS:
            model["transitions"] = self.transitions
        if self.levels:
            model["levels"] = msgspec.json.decode(msgspec.json.encode(self.levels))
        return model

    def of(self, item: str) -> ItemModel:
        """The model of the item with this name."""
        return self.items.get(item, self.default)


@dataclass(frozen=True)
class Estimation:
    """How a model is fitted. `EstimationSchema` describes each setting."""

    method: str = "map"
    seed: int = 1
    monotone: bool | None = None
    stop: str = "optimum"
    tolerance: float | None = None
    max_iterations: int | None = None
    starts: int | None = None
    anchors: tuple[str, ...] = ()
    inference: str | None = None

    @classmethod
    def from_dict(cls, estimation: Json) -> "Estimation":
        """The settings in a request's loaded `estimation`, except `start`, which is passed as a calibration."""
        settings = {key: value for key, value in estimation.items() if key != "start"}
        return cls(**{**settings, "anchors": tuple(settings.get("anchors", ()))})

    @property
    def is_monotone(self) -> bool:
        return self.method == "map" if self.monotone is None else self.monotone
