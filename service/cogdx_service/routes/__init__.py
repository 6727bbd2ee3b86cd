"""The routes. Each module here holds one group of them as `blueprint`, which is all it takes to serve them."""

import pkgutil
from importlib import import_module

from flask_smorest import Blueprint

_FIRST = ("submit", "assessments", "responses", "statements", "calibrations", "mastery")
"""In this order their examples in /docs/ build on each other."""


def blueprints() -> list[Blueprint]:
    names = dict.fromkeys((*_FIRST, *(module.name for module in pkgutil.iter_modules(__path__))))
    return [import_module(f"{__name__}.{name}").blueprint for name in names]
