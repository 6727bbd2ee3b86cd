"""Which answers an assessment's exclusions leave out, of its runs and of its scores alike."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Row, select

from cogdx.common.types import Bools
from cogdx_service.store import database
from cogdx_service.store.assessment_tables import exclusions


class _Span(NamedTuple):
    item: str
    position: int
    """The item's, as stored answers give it."""
    start: float
    end: float


@dataclass(frozen=True)
class Excluded:
    """All of an assessment's exclusions."""

    spans: tuple[_Span, ...]

    @classmethod
    def of(cls, assessment: Row) -> Self:
        positions = {item: j for j, item in enumerate(assessment.top_scores)}
        rows = database.query(select(exclusions).filter_by(assessment_id=assessment.id))
        spans = (
            _Span(item, positions[item], -np.inf if start is None else start, np.inf if end is None else end)
            for item, start, end in rows.columns("item", "starts_at", "ends_at")
            if item in positions
        )
        return cls(tuple(spans))

    def counted(self, answers: NDArray[Any]) -> Bools:
        """Which of the stored answers no exclusion covers."""
        counted, at = np.ones(len(answers), bool), answers["at"]
        for span in self.spans:
            counted &= (answers["item"] != span.position) | (at < span.start) | (at >= span.end)
        return counted

    def items_at(self, time: float) -> set[str]:
        """The items to which an answer at this time would not count."""
        return {span.item for span in self.spans if span.start <= time < span.end}
