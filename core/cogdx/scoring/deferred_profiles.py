"""Profiles that are computed when they are read, where holding them all would take persons by attributes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cogdx.common.types import Ints
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring.classify import classify
from cogdx.scoring.profiles import Profiles

if TYPE_CHECKING:
    import pandas as pd

FEW_ATTRIBUTES = 16
"""Up to this many attributes, a person's profile is about as small as their answers."""
PIECE_CELLS = 2**18
"""Persons x attributes that are classified, and held, at a time."""


@dataclass(frozen=True)
class DeferredProfiles:
    """The arguments of `classify`, which stand in for its result."""

    calibration: Calibration
    responses: Responses
    """Their columns are the calibration's items."""
    thresholds: float | Mapping[str, float]
    extra: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Figures of (persons,) that are added to `Profiles.extra`."""

    @property
    def attributes(self) -> tuple[str, ...]:
        return self.calibration.design.attributes

    @property
    def persons(self) -> Sequence[str]:
        return self.responses.persons

    def __len__(self) -> int:
        return len(self.responses.answers)

    def take(self, rows: Ints) -> Profiles:
        """Classify the persons at these positions."""
        found = classify(self.calibration, self.responses.take(rows), self.thresholds)
        return replace(found, extra={**found.extra, **{name: values[rows] for name, values in self.extra.items()}})

    def to_frame(self) -> "pd.DataFrame":
        return self.take(np.arange(len(self))).to_frame()


AnyProfiles = Profiles | DeferredProfiles


def classify_or_defer(
    calibration: Calibration, responses: Responses, thresholds: float | Mapping[str, float]
) -> AnyProfiles:
    """The profiles at once if they are small, or if rows depend on each other as a person's occasions do."""
    design, attributes = calibration.design, len(calibration.design.attributes)
    is_small = attributes <= FEW_ATTRIBUTES or len(responses.answers) * attributes <= 4 * PIECE_CELLS
    if is_small or responses.occasions is not None:
        return classify(calibration, responses, thresholds)
    return DeferredProfiles(calibration, responses.select(design.q_matrix.items), thresholds)


def pieces(profiles: AnyProfiles) -> Iterator[tuple[Ints, Profiles]]:
    """Runs of consecutive rows with their profiles. There is at least one, so that a table always has its header."""
    if isinstance(profiles, Profiles):
        yield np.arange(len(profiles)), profiles
        return
    size = max(PIECE_CELLS // len(profiles.attributes), 1)
    for first in range(0, max(len(profiles), 1), size):
        rows = np.arange(first, min(first + size, len(profiles)))
        yield rows, profiles.take(rows)
