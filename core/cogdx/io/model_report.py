"""A model as a result states it."""

import sys
from collections.abc import Mapping
from typing import Annotated

from msgspec.structs import force_setattr

from cogdx.common.records import Record, doc
from cogdx.model.levels import Levels


class ItemModelReport(Record):
    """The model of an item, with its defaults filled in."""

    rule: Annotated[str, doc("The rule, which says what effects a step has.")]
    link: Annotated[str, doc("How the steps make the scores of a graded item.")]
    q_level: Annotated[str, doc("Whether a step needs its own attributes (`category`) or all the item's (`item`).")]
    effects: Annotated[str, doc("Whether an item's steps have their own effects (`free`) or share them (`equal`).")]


class ModelReport(ItemModelReport, omit_defaults=True):
    """The model of a test, with its defaults filled in. It can be sent again as a request's `model`."""

    items: Annotated[Mapping[str, ItemModelReport] | None, doc("The items with a model of their own, if any.")] = None
    hierarchy: Annotated[tuple[tuple[str, ...], ...], doc("Pairs of prerequisite and dependent, if any.")] = ()
    structure: Annotated[str, doc("The model of the profile weights. It is left out if saturated.")] = "saturated"
    levels: Annotated[Levels, doc("The attributes' levels, if the request stated them.")] = None
    transitions: Annotated[str, doc("The model of change between occasions. It is left out if Markov.")] = "markov"

    def __post_init__(self) -> None:
        super().__post_init__()
        # msgspec leaves a default out only if it is the very same object, which an unpickled string is not.
        force_setattr(self, "structure", sys.intern(self.structure))
        force_setattr(self, "transitions", sys.intern(self.transitions))
