"""The prior of `map` on items with options: a Dirichlet distribution in each cell, learned from the test itself.

Its mean is `OptionShape.chances`, at a guess, a slip and a pull that the items share. So where the distractors do not
draw whom the Q-matrix says, the prior does not pretend that they do. Its strength is how closely the items agree.

The fit takes the normal distribution with the same mode and curvature on each step's logit. The Dirichlet's own tails
are so flat that the chain of `uncertainty` would run away in them.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from cogdx.common.types import Floats
from cogdx.engine.tree import PLACE
from cogdx.estimation.layout import Layout
from cogdx.model.design import Design
from cogdx.model.options import OptionShape

FIRST_ANSWERS = 20.0
"""The first guess, slip and pull each weigh as much as this many answers."""
STRENGTHS = np.geomspace(2, 32, 9)
LEAST_PRECISION = 0.5
STRENGTH_SD = 0.5
"""Of the log of the strength, around its first value."""


class OptionPrior(NamedTuple):
    guess: float = 0.25
    slip: float = 0.2
    pull: float = 0.3
    strength: float = 8.0
    """The pseudo-persons in each cell."""

    def counts(self, shape: OptionShape) -> Floats:
        """(reduced profiles, options) the pseudo-counts, which the profiles of one cell share between them."""
        corners = shape.corners
        _, cell, sizes = np.unique(shape.matrix[corners, 0], axis=0, return_inverse=True, return_counts=True)
        persons = np.zeros(len(corners))
        persons[corners] = self.strength / sizes[cell]
        # Even a test whose answers are all as expected leaves every option possible.
        return persons[:, None] * shape.chances(self.guess, self.slip, self.pull).clip(0.01)

    def normal(self, shape: OptionShape) -> tuple[Floats, Floats]:
        """The (terms,) means and the (terms, terms) precision of the coefficients. Steps are independent."""
        _, examples, cell = np.unique(shape.matrix[shape.corners, 0], axis=0, return_index=True, return_inverse=True)
        counts = (np.arange(len(examples))[:, None] == cell) @ self.counts(shape)[shape.corners]
        chosen, passed = counts[:, :-1].ravel(), counts[:, :0:-1].cumsum(axis=1)[:, ::-1].ravel()
        rows = shape.matrix[shape.corners][examples].reshape(len(chosen), -1)
        precisions = (chosen * passed / (chosen + passed)).clip(LEAST_PRECISION)
        return np.linalg.lstsq(rows, np.log(passed / chosen))[0], rows.T * precisions @ rows

    def fill(self, design: Design, layout: Layout, means: Floats, precisions: Floats) -> None:
        """Write the option items' parts of the engine's `Prior`. Each step is a block."""
        blocks = layout.items.blocks
        for shape, _, columns in design.batches:
            if isinstance(shape, OptionShape):
                mean, precision = self.normal(shape)
                coordinates = layout.coordinate_of[columns]
                coordinates = coordinates[coordinates[:, 0] < layout.free]
                means[coordinates] = mean
                for step in np.split(np.arange(len(mean)), len(shape.steps)):
                    offsets = blocks[blocks[:, 0].searchsorted(coordinates[:, step[0]]), 4]
                    precisions[offsets[:, None] + np.arange(len(step) ** 2)] = precision[np.ix_(step, step)].ravel()

    def by_place(self, design: Design, layout: Layout) -> Floats:
        tables = {}
        for shape, positions, _ in design.batches:
            if isinstance(shape, OptionShape):
                tables.update(dict.fromkeys(positions, self.counts(shape)))
        return layout.counts_of(tables)[0]

    def learned(self, design: Design, layout: Layout, counts: Floats) -> "OptionPrior":
        """From an E-step's expected counts by place."""
        found = _choices(layout, counts)
        if not found:
            return self
        first, sums = OptionPrior(), np.zeros((3, 2))
        for shape, table in found.items():
            right, wrong = table @ shape.marks, table @ (1 - shape.marks)
            is_lure = shape.lures > 0
            by_chance, has_lure = is_lure.sum(axis=1) / shape.wrong, is_lure.any(axis=1)
            sums[0] += np.array([right, right + wrong]) @ (1 - shape.is_master)
            sums[1] += np.array([wrong, right + wrong]) @ shape.is_master
            sums[2] += np.array([(table * is_lure).sum(axis=1) - by_chance * wrong, (1 - by_chance) * wrong]) @ has_lure
        guess, slip, pull = ((sums[:, 0] + FIRST_ANSWERS * np.array(first[:3])) / (sums[:, 1] + FIRST_ANSWERS)).tolist()
        means = OptionPrior(guess, slip, max(pull, 0), 1).by_place(design, layout)
        # A Dirichlet distribution is a beta distribution for each step, whose places are pairs.
        priors, seen = STRENGTHS[:, None, None] * means[means > 0].reshape(-1, 2), counts[: len(means)][means > 0]
        evidence = (betaln(*(priors + seen.reshape(-1, 2)).T) - betaln(*priors.T)).sum(axis=0)
        evidence -= np.log(STRENGTHS / first.strength) ** 2 / (2 * STRENGTH_SD**2)
        return OptionPrior(guess, slip, max(pull, 0), float(STRENGTHS[evidence.argmax()]))


def _choices(layout: Layout, counts: Floats) -> dict[OptionShape, Floats]:
    """For each shape, (reduced profiles, options) the expected choices, with a cell's at one of its profiles."""
    found: dict[OptionShape, Floats] = {}
    for shape, unit, _, numbers in layout.batches:
        if isinstance(shape, OptionShape):
            table = found.setdefault(shape, np.zeros((len(shape.allowed), len(shape.options))))
            pairs = counts[layout.table[numbers, PLACE, None] + np.arange(2 * unit.cells)].sum(axis=0).reshape(-1, 2)
            step = unit.steps[0]
            table[unit.examples, step] += pairs[:, 0]
            if step == len(shape.steps) - 1:
                table[unit.examples, -1] += pairs[:, 1]
    return found
