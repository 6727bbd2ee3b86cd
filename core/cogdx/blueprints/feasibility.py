"""Linear constraints on a blueprint's counts, and the integer programs that find blueprints which meet them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import inf

import numpy as np

from cogdx.common.display import listing
from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Floats, Ints

SLACK = 1e-6
INFEASIBLE = 2
"""The status with which `scipy.optimize.milp` says that there is no solution."""
NODES = 2_000
"""A cap on the solver's branching. A cap on its time would make results depend on the machine."""


@dataclass(frozen=True)
class Limit:
    """Bounds on a weighted sum of a blueprint's counts."""

    field: str
    """The field of the request that sets it."""
    words: str
    """The limit as a message puts it, such as "at most 2 uses of a candidate"."""
    members: Ints
    """The candidates that count."""
    least: float = 0
    most: float = inf
    amounts: Floats | float = 1.0
    """What one copy of each member counts for."""


class LinearConstraints:
    """A set of limits, as a sparse matrix with a row for each limit and a column for each candidate."""

    def __init__(self, limits: Sequence[Limit], candidates: int) -> None:
        from scipy import sparse

        self.limits, self.candidates = list(limits), candidates
        amounts = np.concatenate([np.broadcast_to(each.amounts, len(each.members)) for each in limits])
        columns = np.concatenate([each.members for each in limits])
        starts = np.cumsum([0, *(len(each.members) for each in limits)])
        self.matrix = sparse.csr_array((amounts, columns, starts), (len(limits), candidates))
        self.least = np.array([each.least for each in limits], float)
        self.most = np.array([each.most for each in limits], float)
        self._rows = np.repeat(np.arange(len(limits)), np.diff(starts))

    def violated(self, counts: Ints) -> list[Limit]:
        sums = self.matrix @ counts
        return [self.limits[row] for row in np.flatnonzero((sums < self.least - SLACK) | (sums > self.most + SLACK))]

    def within_upper_limits(self, counts: Ints) -> Ints:
        """The candidates of which one more copy passes no upper limit."""
        after = (self.matrix @ counts)[self._rows] + self.matrix.data
        overflows = np.bincount(self.matrix.indices, after > self.most[self._rows] + SLACK, self.candidates)
        return np.flatnonzero(overflows == 0)

    def additions(self, counts: Ints) -> Ints:
        """The candidates of which one more copy gives a blueprint that meets every limit, if `counts` passes none."""
        lacking = self.least - self.matrix @ counts - SLACK
        mends = (lacking[self._rows] > 0) & (self.matrix.data >= lacking[self._rows])
        allowed = self.within_upper_limits(counts)
        return allowed[np.bincount(self.matrix.indices, mends, self.candidates)[allowed] == (lacking > 0).sum()]

    def repair(self, wanted: Ints, rng: np.random.Generator, keep: int | None = None) -> Ints | None:
        """A blueprint that meets every limit and differs little from `wanted`, above all in candidate `keep`."""
        if not self.violated(wanted):
            return wanted
        # Each count is the sum of copies that were wanted, which earn, and further ones, which cost.
        costs = (1 + rng.random((2, self.candidates))) * [[-1], [1]]
        if keep is not None:
            costs[:, keep] *= 100
        return self._solve(costs, np.array([wanted, np.full(self.candidates, inf)]), 0.05)[0]

    def shortest(self, item_cost: float = 1) -> Ints | None:
        """The shortest blueprint that meets every limit, or None if there is none. With no cost, any one will do."""
        shape = 1, self.candidates
        counts, impossible = self._solve(np.full(shape, item_cost), np.full(shape, inf), 0)
        if counts is None and not impossible:
            raise InputError(
                "The constraints are too tight to tell whether they can be met. Loosen one.", "constraints"
            )
        return counts

    def refusal(self, progress: Progress) -> InputError:
        """The error for limits that cannot all be met. It names an irreducible infeasible subset of them.

        This is the deletion filter: a limit is dropped for good if the others are still infeasible without it.
        """
        clash = self.limits
        # Whole fields go first, since one of them may hold a limit for each of thousands of candidates.
        for key in (lambda limit: limit.field, lambda limit: limit.words):
            for spared in dict.fromkeys(map(key, reversed(clash))):
                progress({"stage": "checking"})
                rest = [limit for limit in clash if key(limit) != spared]
                if rest and LinearConstraints(rest, self.candidates).shortest(item_cost=0) is None:
                    clash = rest
        by_field: dict[str, dict[str, None]] = {}
        for limit in clash:
            by_field.setdefault(limit.field, {})[limit.words] = None
        named = "; ".join(f"{listing(list(words))} ({field})" for field, words in by_field.items())
        return InputError(
            f"No blueprint of these candidates has {'all of: ' if len(clash) > 1 else ''}{named}. "
            f"Loosen {'one of these' if len(clash) > 1 else 'it'}, or add candidates.",
            clash[-1].field,
        )

    def _solve(self, costs: Floats, bounds: Floats, gap: float) -> tuple[Ints | None, bool]:
        """The counts, summed over the rows of `costs` and `bounds`, and whether it was proved that there are none."""
        from scipy import optimize, sparse

        # HiGHS keeps helper threads for as long as its calling thread lives, and a forked worker would wait for them.
        with ThreadPoolExecutor(1) as thread:
            solution = thread.submit(
                optimize.milp,
                costs.ravel(),
                integrality=1,
                bounds=optimize.Bounds(0, bounds.ravel()),
                constraints=optimize.LinearConstraint(sparse.hstack([self.matrix] * len(costs)), self.least, self.most),
                options={"node_limit": NODES, "mip_rel_gap": gap},
            ).result()
        if solution.x is None:
            return None, solution.status == INFEASIBLE
        counts = solution.x.reshape(costs.shape).sum(0).round().astype(int)
        return (None, True) if self.violated(counts) else (counts, False)
