"""One item's design matrix, called its shape because it does not say which of the test's attributes are meant.

An item's *reduced profiles* are the profiles with all other attributes left out, numbered as in `cogdx.common.radix`.
Each of its steps has a linear predictor for each reduced profile, which is the design matrix times the item's
coefficients. Items that differ only in which attributes they need share one Shape.

An attribute enters a step as a number x from 0 to 1. Where the Q-matrix names the level that the step needs, x is 1
from that level up and 0 below it (Chen & de la Torre 2013). Otherwise x is the level over the top level. Each term is
linear in each x, so an item has the same coefficients for any number of levels.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import accumulate, combinations
from operator import or_

import numpy as np

from cogdx.common import bits, radix
from cogdx.common.types import Bools, Floats, Ints
from cogdx.model.rules import KINDS, RULES, Rule, Term
from cogdx.model.specification import ItemModel
from cogdx.model.structures import allowed_profiles


@dataclass(frozen=True)
class Shape:
    """The terms and the design matrix of an item, over its own attributes."""

    model: ItemModel
    steps: tuple[int, ...]
    """What each step needs under the model, as masks over the item's own attributes."""
    prerequisites: tuple[int, ...]
    """For each of the item's attributes, a mask of those among them that it requires."""
    levels: tuple[int, ...]
    """The number of levels of each of the item's attributes."""
    needed_levels: tuple[tuple[int, ...], ...] = ()
    """For each step, the level that it needs of each of the item's attributes, or 0. Empty if none are named."""

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        # Shapes are the keys of many caches, and hashing one each time would slow a small fit.
        return hash((self.model, self.steps, self.prerequisites, self.levels, self.needed_levels))

    @cached_property
    def rule(self) -> Rule:
        return RULES[self.model.rule]

    @property
    def has_item_prior(self) -> bool:
        """Whether `map` learns its prior with those of the other logit-scale items, in `item_prior`."""
        return not self.rule.is_bounded

    @cached_property
    def marks(self) -> Ints:
        """(scores,) what each is worth, for the statistics that presume an order."""
        return np.arange(len(self.steps) + 1)

    @cached_property
    def allowed(self) -> Bools:
        """(reduced profiles,) those that the hierarchy allows."""
        return allowed_profiles(self.prerequisites, self.levels)

    @cached_property
    def digits(self) -> Ints:
        """(reduced profiles, attributes) the level of each."""
        return radix.digits(self.levels)

    def held(self, step: int) -> tuple[Ints, Ints]:
        """Each attribute's x in a step, from 0, as (reduced profiles, attributes) over (attributes,) whole numbers."""
        if self.needed_levels:
            return (self.digits >= self.needed_levels[step]).astype(np.int8), np.ones(len(self.levels), int)
        return self.digits, np.array(self.levels) - 1

    @cached_property
    def corners(self) -> Bools:
        """(reduced profiles,) the allowed ones in which every x is 0 or 1. They determine the coefficients."""
        held, tops = self.held(0)
        return np.asarray(self.allowed & (held % tops == 0).all(axis=1))

    @cached_property
    def knots(self) -> tuple[tuple[int, ...], ...]:
        """For each attribute, the levels between which every predictor is linear over the allowed profiles.

        A linear constraint that holds at these levels holds at all.
        """
        if self.needed_levels:
            return tuple(tuple(range(count)) for count in self.levels)
        required = reduce(or_, self.prerequisites)
        return tuple(tuple(sorted({0, required >> k & 1, count - 1})) for k, count in enumerate(self.levels))

    @cached_property
    def reported(self) -> tuple[Term, ...]:
        """Each step's intercept and effects, as results list them."""
        return tuple(
            Term(step, subset, self._kind(subset))
            for step in range(1, len(self.steps) + 1)
            for subset in (0, *self._subsets(step - 1))
        )

    @cached_property
    def sources(self) -> tuple[tuple[Term, ...], ...]:
        """For each reported term, the coefficients whose sum it is."""
        return tuple(map(self._sources, self.reported))

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """The item's coefficients, in the order of the matrix's columns."""
        return tuple(dict.fromkeys(term for terms in self.sources for term in terms))

    @cached_property
    def reported_matrix(self) -> Floats:
        """(reduced profiles, steps, reported terms): the predictors are this times the reported coefficients."""
        matrix = np.zeros((len(self.allowed), len(self.steps), len(self.reported)))
        by_step = [self.held(step) for step in range(len(self.steps))]
        for column, (step, subset, _) in enumerate(self.reported):
            # Products of whole numbers are exact, so profiles that a step treats alike have equal rows.
            held, tops = (each[..., list(bits.members(subset))] for each in by_step[step - 1])
            whole = tops.prod()
            part = whole - (tops - held).prod(axis=1) if subset and self.rule.terms == "any" else held.prod(axis=1)
            matrix[:, step - 1, column] = part / whole
        return matrix

    @cached_property
    def expansion(self) -> Floats:
        """(reported terms, coefficients): the reported coefficients are this times the item's."""
        column = {term: index for index, term in enumerate(self.terms)}
        expansion = np.zeros((len(self.reported), len(self.terms)))
        for row, terms in zip(expansion, self.sources, strict=True):
            row[[column[term] for term in terms]] = 1
        return expansion

    @cached_property
    def matrix(self) -> Floats:
        """(reduced profiles, steps, coefficients) from 0 to 1."""
        return self.reported_matrix @ self.expansion

    @cached_property
    def readout(self) -> Floats:
        """(reported terms, reduced profiles x steps): from predictors to reported coefficients, by the `corners`."""
        inverse = np.zeros((len(self.reported), len(self.allowed), len(self.steps)))
        rows = self.reported_matrix[self.corners].reshape(-1, len(self.reported))
        inverse[:, self.corners] = np.linalg.pinv(rows).reshape(len(inverse), -1, len(self.steps))
        return inverse.reshape(len(inverse), -1)

    def _subsets(self, step: int) -> list[int]:
        needs = self.steps[step]
        singles = [1 << k for k in bits.members(needs)]
        if self.rule.terms == "main":
            return singles
        if self.rule.terms != "every":
            return [needs]
        subsets = (sum(chosen) for size in range(len(singles)) for chosen in combinations(singles, size + 1))
        # A subset that holds an attribute and its prerequisite is aliased with the one without the prerequisite.
        # That is not so where the step needs more of the prerequisite than the level 1 that the hierarchy implies.
        implied = bits.mask_of(level == 1 for level in self.needed_levels[step]) if self.needed_levels else needs
        return [s for s in subsets if not any(s & implied & self.prerequisites[k] for k in bits.members(s))]

    def _kind(self, subset: int) -> str:
        return KINDS[min(subset.bit_count(), 2 if self.rule.terms == "every" else 1)]

    def _sources(self, term: Term) -> tuple[Term, ...]:
        if term.subset:
            shared = self.model.effects == "equal" or self.rule.shares
            return (term._replace(step=0) if shared else term,)
        if self.rule.shares == "attributes":
            return tuple(Term(0, 1 << k, "intercept") for k in bits.members(self.steps[term.step - 1]))
        if self.rule.shares == "steps":
            location = term._replace(step=0)
            return (location, term) if term.step > 1 else (location,)
        return (term,)


@lru_cache(maxsize=4096)
def shape_of(
    model: ItemModel,
    q_vectors: tuple[tuple[int, ...], ...],
    prerequisites: tuple[int, ...],
    levels: tuple[int, ...],
    names_levels: bool,
) -> Shape:
    """The shape for each step's entries in a Q-matrix, over the item's own attributes.

    With `names_levels` an entry is the level that the step needs.
    """
    unions = tuple(accumulate(q_vectors, lambda earlier, later: tuple(map(max, earlier, later))))
    if model.q_level == "item":
        q_vectors = unions[-1:] * len(q_vectors)
    elif model.link == "cumulative":
        q_vectors = unions
    needed_levels = q_vectors if names_levels and max(levels) > 2 else ()
    return Shape(model, tuple(map(bits.mask_of, q_vectors)), prerequisites, levels, needed_levels)
