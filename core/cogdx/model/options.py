"""Multiple-choice items whose wrong answers inform the diagnosis.

The choices of such an item are its categories, with the right ones last. They have no order, so they are modelled one
at a time under the continuation link: step t is passed by not choosing option t, given that no earlier one was chosen.
Each step has a free probability in each cell, and so each cell has any distribution over the options.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from operator import or_

import numpy as np

from cogdx.common import bits
from cogdx.common.types import Floats, Ints
from cogdx.model.shape import Shape, shape_of
from cogdx.model.specification import ItemModel

USUAL_PULL = 0.7


@dataclass(frozen=True)
class OptionShape(Shape):
    """Under a general rule each reduced profile is a cell. Under DINA, each latent group of de la Torre (2009) is."""

    options: tuple[int, ...] = ()
    """What leads to each option, as masks over the item's own attributes."""
    wrong: int = 1
    """How many of the options, from the first, are wrong."""

    __hash__ = Shape.__hash__

    @property
    def has_item_prior(self) -> bool:
        return False

    @cached_property
    def marks(self) -> Ints:
        return (np.arange(len(self.options)) >= self.wrong).astype(int)

    @cached_property
    def reported_matrix(self) -> Floats:
        if self.rule.is_general:
            return super().reported_matrix
        matrix = np.zeros((len(self.allowed), len(self.steps), len(self.reported)))
        for column, (step, subset, _) in enumerate(self.reported):
            matrix[:, step - 1, column] = self._corner_weights @ (self._groups == subset) if subset else 1
        return matrix

    def chances(self, guess: float, slip: float, pull: float = USUAL_PULL) -> Floats:
        """(reduced profiles, options) the probabilities of an item that works as its Q-matrix says.

        `pull` is the share of a group's wrong answers that go straight to its own distractors. The rest fall evenly.
        """
        wrong, lured = 1 - self.marks, self.lures
        spread = np.where(lured.any(axis=1, keepdims=True), pull, 0)
        errors = spread * lured / lured.sum(axis=1, keepdims=True).clip(1e-12) + (1 - spread) * wrong / self.wrong
        right = (guess + (1 - slip - guess) * self.is_master)[:, None]
        return (1 - right) * errors + right * self.marks / self.marks.sum()

    @cached_property
    def usual_passes(self) -> Floats:
        """(reduced profiles, steps) the chance of passing each step in a typical item."""
        remaining = self.chances(0.2, 0.2)[:, ::-1].cumsum(axis=1)[:, ::-1]
        return remaining[:, 1:] / remaining[:, :-1]

    @cached_property
    def is_master(self) -> Floats:
        """(reduced profiles,) 1 with all of the item's attributes, and a fraction at the levels on the way there."""
        return self._corner_weights[:, -1]

    @cached_property
    def lures(self) -> Floats:
        """(reduced profiles, options) above 0 for the most demanding options within reach, if they are wrong."""
        needs = np.array(self.options)
        reached = self._groups[:, None] & needs == needs
        surpasses = (needs[:, None] & needs == needs) & (needs[:, None] != needs)
        return self._corner_weights @ (reached & ~(reached @ surpasses) & (needs != needs[-1]) & (self.marks == 0))

    @cached_property
    def _groups(self) -> Ints:
        """For each set of the item's attributes, as a mask, the union of the options that it is enough for."""
        sets = range(1 << len(self.levels))
        return np.array([reduce(or_, [needs for needs in self.options if needs & held == needs], 0) for held in sets])

    @cached_property
    def _corner_weights(self) -> Floats:
        """(reduced profiles, sets of attributes) the multilinear interpolation between the profiles of 0s and 1s."""
        shares = np.divide(*self.held(0))[:, None]
        return np.where(bits.digits(np.arange(1 << len(self.levels)), len(self.levels)), shares, 1 - shares).prod(2)

    def _subsets(self, step: int) -> list[int]:
        if self.rule.is_general:
            return super()._subsets(step)
        occurring = self._groups[self._corner_weights[self.corners].any(axis=0)]
        return sorted(set(occurring.tolist()) - {0})


@lru_cache(maxsize=4096)
def option_shape(
    rule: str,
    options: tuple[int, ...],
    wrong: int,
    prerequisites: tuple[int, ...],
    levels: tuple[int, ...],
    names_levels: bool,
) -> Shape:
    """An item with one wrong option, to which no attribute leads, is an ordinary right/wrong item."""
    model, vectors = ItemModel(rule), ((1,) * len(levels),) * (len(options) - 1)
    plain = shape_of(model, vectors, prerequisites, levels, names_levels)
    if len(options) == 2 and not options[0]:
        return plain
    return OptionShape(model, plain.steps, prerequisites, levels, plain.needed_levels, options, wrong)
