"""From the cells' probabilities to a Q-matrix that a fit accepts, and to the result's rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from cogdx.common import bits
from cogdx.common.display import listing
from cogdx.common.types import Bools, Floats, Ints
from cogdx.diagnostics.discovery.problem import Problem
from cogdx.diagnostics.discovery.results import DiscoveredVector
from cogdx.diagnostics.discovery.search import Solution
from cogdx.model.data import QMatrix

CLEARLY_RELATED = 0.9


@dataclass(frozen=True)
class Cells:
    """A problem's Q-matrix, as arrays of rows by attributes."""

    problem: Problem
    entries: Bools
    probabilities: Floats | None = None
    related: Floats | None = None
    """(rows,) the probability of needing any attribute."""

    @classmethod
    def of(cls, problem: Problem, probabilities: Floats, related: Floats) -> Self:
        """Each cell takes its more probable value, except that no row or column is left empty."""
        # Attributes that the user did not name are put in the order of the first item that leans on each the most.
        named, known = problem.named, problem.known(probabilities.shape[1])
        shares = probabilities / (probabilities.sum(axis=1, keepdims=True) + 1e-9)
        firsts = (shares >= 0.8 * shares.max(axis=0)).argmax(axis=0)
        probabilities = probabilities[:, [*range(named), *(named + firsts[named:].argsort(kind="stable"))]]
        merit = probabilities + 2 * known
        entries = merit > 0.5
        entries[np.arange(len(merit)), merit.argmax(axis=1)] = True
        entries[merit.argmax(axis=0), np.arange(merit.shape[1])] = True
        return cls(problem, entries, probabilities, related)

    @classmethod
    def without_probabilities(cls, problem: Problem, solution: Solution) -> Self:
        entries: Floats = bits.digits(solution.masks, solution.attributes).astype(float)
        return cls(problem, cls.of(problem, entries, entries.max(axis=1)).entries)

    @property
    def is_unknown(self) -> Bools:
        return self.problem.known(self.entries.shape[1]) == 0

    @property
    def expected_wrong(self) -> float | None:
        if self.probabilities is None:
            return None
        return float(np.abs(self.entries - self.probabilities)[self.is_unknown].sum())


def rows_of(whole: Problem, cells: Cells) -> tuple[QMatrix, tuple[DiscoveredVector, ...]]:
    """The Q-matrix and the rows of all the `whole` problem's items, of which `cells` may lack some.

    Those keep their known cells, and otherwise get the first attribute that they may need, since a fit wants one.
    """
    attributes = cells.entries.shape[1]
    names, known = whole.names[:attributes], whole.known(attributes)
    entries = known > 0
    entries[np.arange(len(known)), known.argmax(axis=1)] = True
    used: Ints = np.flatnonzero(np.isin(whole.responses.items, cells.problem.responses.items)[whole.item_of])
    entries[used] = cells.entries
    figures = {}
    if cells.probabilities is not None and cells.related is not None:
        rows = zip(used.tolist(), cells.probabilities.round(4).tolist(), cells.related.round(4).tolist(), strict=True)
        figures = {row: (tuple(own), related) for row, own, related in rows}
    steps = np.arange(len(known)) - np.searchsorted(whole.item_of, whole.item_of) + 1
    vectors = tuple(
        DiscoveredVector(
            whole.responses.items[item],
            None if whole.q_level == "item" else step,
            tuple(compress(names, entries[row])),
            tuple(compress(names, known[row])),
            *figures.get(row, (None, None)),
        )
        for row, (item, step) in enumerate(zip(whole.item_of.tolist(), steps.tolist(), strict=True))
    )
    return whole.q_matrix(entries @ (1 << np.arange(attributes)), attributes), vectors


def warnings_of(vectors: Sequence[DiscoveredVector], left_out: dict[str, str]) -> Iterator[str]:
    if left_out:
        yield (
            f"Nothing can be learned of {listing(list(map(repr, left_out)))}, on which no two scores differ. Its "
            "q-vector only holds its place, and a fit will leave it out."
        )
    unrelated = [repr(each.item) for each in vectors if each.related is not None and each.related < CLEARLY_RELATED]
    if unrelated:
        yield (
            f"No attribute clearly helps with {listing(list(dict.fromkeys(unrelated)))}. It was given the least "
            "unlikely one, since a fit needs one. Check that it is an item, and that its key is right."
        )
