"""One item's design matrix, called its shape because it does not say which of the test's attributes are meant.

An item that needs k attributes has 2^k *reduced profiles*: the profiles with all other attributes left out. Each of its
steps has a linear predictor for each reduced profile, which is the design matrix times the item's coefficients. Items
that differ only in which attributes they need share one Shape.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, combinations
from operator import or_

import numpy as np

from cogdx.common import bits
from cogdx.common.types import Bools, Floats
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

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        # Shapes are the keys of many caches, and hashing one each time would slow a small fit.
        return hash((self.model, self.steps, self.prerequisites))

    @cached_property
    def rule(self) -> Rule:
        return RULES[self.model.rule]

    @cached_property
    def allowed(self) -> Bools:
        """(reduced profiles,) those that the hierarchy allows."""
        return allowed_profiles(self.prerequisites)

    @cached_property
    def reported(self) -> tuple[Term, ...]:
        """Each step's intercept and effects, as results list them."""
        return tuple(
            Term(step, subset, self._kind(subset))
            for step, needs in enumerate(self.steps, 1)
            for subset in (0, *self._subsets(needs))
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
        profiles = np.arange(len(self.allowed))
        matrix = np.zeros((len(profiles), len(self.steps), len(self.reported)))
        for column, (step, subset, _) in enumerate(self.reported):
            held = profiles & subset
            matrix[:, step - 1, column] = held > 0 if subset and self.rule.terms == "any" else held == subset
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
        """(reduced profiles, steps, coefficients) of zeros and ones."""
        return self.reported_matrix @ self.expansion

    @cached_property
    def readout(self) -> Floats:
        """(reported terms, reduced profiles x steps): the pseudo-inverse, from predictors to reported coefficients."""
        rows = self.reported_matrix * self.allowed[:, None, None]
        return np.linalg.pinv(rows.reshape(-1, len(self.reported))).astype(float)

    def _subsets(self, needs: int) -> list[int]:
        singles = [1 << k for k in bits.members(needs)]
        if self.rule.terms == "main":
            return singles
        if self.rule.terms != "every":
            return [needs]
        subsets = (sum(chosen) for size in range(len(singles)) for chosen in combinations(singles, size + 1))
        # A subset that holds an attribute and its prerequisite is aliased with the one without the prerequisite.
        return [s for s in subsets if not any(s & self.prerequisites[k] for k in bits.members(s))]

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


@lru_cache(maxsize=512)
def shape_of(model: ItemModel, q_vectors: tuple[int, ...], prerequisites: tuple[int, ...]) -> Shape:
    """The shape for q-vectors that are masks over the item's own attributes."""
    unions = tuple(accumulate(q_vectors, or_))
    if model.q_level == "item":
        q_vectors = unions[-1:] * len(q_vectors)
    elif model.link == "cumulative":
        q_vectors = unions
    return Shape(model, q_vectors, prerequisites)
