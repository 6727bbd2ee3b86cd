"""A Q-matrix as a result states it."""

from collections.abc import Mapping
from typing import Annotated

from cogdx.common.records import Record, doc


class QMatrixReport(Record):
    """A Q-matrix, in the form that a request takes."""

    attributes: Annotated[tuple[str, ...], doc("The attributes' names, in the order of a q-vector's entries.")]
    items: Annotated[
        Mapping[str, tuple[int | tuple[int, ...], ...]],
        doc("Each item's q-vector, or a q-vector for each of its steps."),
    ]
