"""Tells apart models whose short names are the same."""

from collections.abc import Mapping, Sequence

from cogdx.common.display import listing
from cogdx.model.specification import Model

MOST_DETAILS = 4


def told_apart(names: Sequence[str], models: Sequence[Model]) -> list[str]:
    """A shared name gains what sets its model apart, such as "(add before carry)", or failing that its place."""
    details = [_details(model) for model in models]
    longer = []
    for name, own in zip(names, details, strict=True):
        alike = [set(theirs) for other, theirs in zip(names, details, strict=True) if other == name]
        shared = set.intersection(*alike)
        has_rival = any(theirs != shared for theirs in alike)
        shown = [each for each in own if each not in shared] or own
        longer.append(f"{name} ({listing(shown, MOST_DETAILS)})" if has_rival and shown else name)
    return [f"{name} #{place}" if longer.count(name) > 1 else name for place, name in enumerate(longer, 1)]


def _details(model: Model) -> list[str]:
    details = [f"{first} before {second}" for first, second in model.hierarchy]
    for item, own in model.items.items():
        choices = [value for key, value in vars(own).items() if value != getattr(model.default, key)]
        details.append(f"{item} as {' '.join(choices) or own.rule}")
    if isinstance(model.levels, Mapping):
        details += [f"{name} in {own if isinstance(own, int) else len(own)}" for name, own in model.levels.items()]
    return details
