"""The table of job kinds. Each is the `KIND` of the module here that is named as its command."""

from typing import Any

from cogdx.jobs.kind import Kind
from cogdx.jobs.kinds import (
    blueprint,
    compare,
    dif,
    discover,
    fit,
    forms,
    generate,
    identify,
    predict,
    score,
    screen,
    select,
    simulate,
    validate,
)

KINDS: dict[str, Kind[Any]] = {
    "fit": fit.KIND,
    "score": score.KIND,
    "predict": predict.KIND,
    "compare": compare.KIND,
    "validate": validate.KIND,
    "discover": discover.KIND,
    "select": select.KIND,
    "dif": dif.KIND,
    "identify": identify.KIND,
    "generate": generate.KIND,
    "simulate": simulate.KIND,
    "screen": screen.KIND,
    "blueprint": blueprint.KIND,
    "forms": forms.KIND,
}
"""By the name of the command, and of the library's function, that runs each."""


def by_name() -> dict[str, Kind[Any]]:
    """The kinds by the name that a job gives as its `kind`."""
    return {kind.name: kind for kind in KINDS.values()}
