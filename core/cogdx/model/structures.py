"""Population structures: models of how common each profile is.

A structure is one entry of `STRUCTURES`. The rest of the package gets it as `Design.structure`, and never reads its
name. The engine fits three families: free weights, log-linear models with any features, and one latent trait. A new
structure subclasses one of them:

    class Chain(LogLinear):
        def interactions(self):
            return pairwise(range(self.attributes))

    STRUCTURES["chain"] = Chain
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from itertools import combinations
from math import prod
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from cogdx.common import bits
from cogdx.common.types import Bools, Floats
from cogdx.engine.response import MIN_PROBABILITY
from cogdx.engine.structure_kernels import ABILITIES as ABILITIES
from cogdx.engine.structure_kernels import HIGHER_ORDER, LOGLINEAR, SATURATED, StructureArrays, weigh


class StructureTerm(NamedTuple):
    """One parameter of a structure."""

    kind: Literal["intercept", "main", "interaction", "slope"]
    attributes: tuple[int, ...]


def allowed_profiles(prerequisites: tuple[int, ...]) -> Bools:
    """(profiles,) whether each holds the prerequisites of all its attributes, given as one mask for each attribute."""
    profiles = np.arange(1 << len(prerequisites))
    allowed = np.ones(len(profiles), bool)
    for k, needs in enumerate(prerequisites):
        if needs:
            allowed &= (profiles >> k & 1 == 0) | (profiles & needs == needs)
    return allowed


class Structure(ABC):
    """A model of one group's weights over the profiles that a hierarchy allows."""

    is_saturated: ClassVar[bool] = False
    """Whether each profile has a free weight. Only the other structures have `terms` and parameters."""
    prior_precision: ClassVar[float] = 0.0
    """The precision of the normal prior, centred on 0, that `map` puts on each parameter."""
    simulated_as: ClassVar[str | None] = None
    """The named population that a simulation draws from by default. With None, it calls `random_weights`."""

    def __init__(self, prerequisites: tuple[int, ...]) -> None:
        self.prerequisites = prerequisites
        self.attributes = len(prerequisites)

    @property
    @abstractmethod
    def terms(self) -> tuple[StructureTerm, ...]:
        """The parameters, in order."""

    @abstractmethod
    def kernel_form(self) -> StructureArrays:
        """The structure as the arrays that the engine reads."""

    @abstractmethod
    def contains(self, other: "Structure") -> bool:
        """Whether every distribution of the other structure is also one of this."""

    def contains_at_boundary(self, other: "Structure") -> bool:
        """Whether a structure that it contains lies where parameters are bounded or unidentified.

        The chi-square distribution of a likelihood ratio is then only approximate.
        """
        return other.prerequisites != self.prerequisites

    def why_unidentified(self) -> str | None:
        """The reason, if no test at all could determine its parameters."""
        return None

    def why_identification_is_unknown(self) -> str | None:
        """The reason, if the published conditions for identifiability do not cover it."""
        return None

    @cached_property
    def allowed(self) -> Bools:
        """(profiles,) those that the hierarchy allows."""
        return allowed_profiles(self.prerequisites)

    @property
    def parameter_count(self) -> int:
        """The degrees of freedom that one group's weights take."""
        return min(len(self.terms), int(self.allowed.sum()) - 1)

    def initial_parameters(self) -> Floats:
        """(parameters,) where a fit starts."""
        return np.zeros(len(self.terms))

    def reported_parameters(self, parameters: Floats) -> Floats:
        """(groups, parameters) as results give them, where several values give the same weights."""
        return parameters

    def weights_and_jacobian(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The (profiles,) weights at these parameters, and the (profiles, parameters) derivatives of their logs."""
        form = self.kernel_form()
        weigh(form, np.array(parameters, float))
        weights, jacobian = np.zeros(len(self.allowed)), np.zeros((len(self.allowed), len(parameters)))
        weights[self.allowed], jacobian[self.allowed] = form.weights, form.jacobian
        return weights, jacobian

    def random_weights(self, rng: np.random.Generator) -> Floats:
        """(profiles,) the weights at parameters that are drawn from normal distributions."""
        spreads = [0.5 if term.kind == "interaction" else 1.0 for term in self.terms]
        return self.weights_and_jacobian(self.initial_parameters() + rng.normal(0, spreads))[0]

    def _digits(self) -> Floats:
        """(allowed profiles, attributes) of zeros and ones."""
        return bits.digits(np.flatnonzero(self.allowed), self.attributes).astype(float)

    def _form(self, family: int, features: Floats) -> StructureArrays:
        size, points = len(self.terms), len(ABILITIES)
        scratch = np.zeros(len(features)), np.zeros((len(features), size)), np.zeros((size + 1, points))
        offsets = np.zeros(len(features))
        return StructureArrays(family, np.ascontiguousarray(features), offsets, self.prior_precision, *scratch)


class Saturated(Structure):
    """Every allowed profile has a weight of its own."""

    is_saturated = True
    simulated_as = "higher_order"
    terms = ()

    @property
    def parameter_count(self) -> int:
        return int(self.allowed.sum()) - 1

    def kernel_form(self) -> StructureArrays:
        return self._form(SATURATED, np.zeros((0, 0)))

    def contains(self, other: Structure) -> bool:
        return not (other.allowed & ~self.allowed).any()


class LogLinear(Structure):
    """The log of a profile's weight is a sum of main effects and interactions, by default those of all pairs."""

    def interactions(self) -> Iterable[tuple[int, ...]]:
        """The sets of attributes that have an interaction."""
        return combinations(range(self.attributes), 2)

    @cached_property
    def terms(self) -> tuple[StructureTerm, ...]:
        mains = [StructureTerm("main", (k,)) for k in range(self.attributes)]
        # An interaction of an attribute with its prerequisite would repeat the term without the prerequisite.
        kept = [own for own in self.interactions() if not any(self.prerequisites[a] >> b & 1 for a in own for b in own)]
        return (*mains, *[StructureTerm("interaction", own) for own in kept])

    def features(self) -> Floats:
        """(allowed profiles, parameters): the log weights are this times the parameters, plus a constant."""
        return self._products(self._digits())

    def _products(self, values: Floats) -> Floats:
        """From (profiles, attributes) values, the (profiles, parameters) product of those in each term."""
        by_attribute = np.ascontiguousarray(values.T)
        return np.array([prod(by_attribute[k] for k in term.attributes) for term in self.terms]).T

    def kernel_form(self) -> StructureArrays:
        return self._form(LOGLINEAR, self.features())

    def contains(self, other: Structure) -> bool:
        if not isinstance(other, LogLinear) or other.prerequisites != self.prerequisites:
            return False
        own = np.column_stack([self.features(), np.ones(self.allowed.sum())])
        return bool(np.linalg.matrix_rank(np.hstack([own, other.features()])) == np.linalg.matrix_rank(own))


class Independent(LogLinear):
    """Attributes are mastered independently of each other."""

    simulated_as = "independent"

    def interactions(self) -> Iterable[tuple[int, ...]]:
        return ()


class Tilt(LogLinear):
    """A main effect for each attribute, and one interaction that all pairs share.

    Multiplied into given weights, its parameters move the mastery rates and the association of all attributes together.
    Alone, it is the log-linear form of one trait on which the attributes load equally. No request names it.
    """

    prior_precision = 1 / 10**2

    @cached_property
    def terms(self) -> tuple[StructureTerm, ...]:
        return (*Independent(self.prerequisites).terms, StructureTerm("interaction", tuple(range(self.attributes))))

    def features(self) -> Floats:
        digits = self._digits()
        return np.column_stack([digits, (digits.sum(axis=1) - self.attributes / 2) ** 2 / self.attributes])

    def apply(self, parameters: Floats, weights: Floats) -> Floats:
        """(groups, parameters) multiplied into (groups, profiles) weights, which again sum to 1."""
        logs, tilted = parameters @ self._features.T, weights.copy()
        tilted[:, self.allowed] *= np.exp(logs - logs.max(axis=1, keepdims=True)) + MIN_PROBABILITY
        return tilted / tilted.sum(axis=1, keepdims=True)

    _features = cached_property(features)


class HigherOrder(Structure):
    """Attributes are independent given one normal ability, in which each one's logit of mastery is linear."""

    # Pseudo-persons alone do not keep a single slope finite.
    prior_precision = 1 / 3**2
    simulated_as = "higher_order"

    @cached_property
    def terms(self) -> tuple[StructureTerm, ...]:
        intercepts = [StructureTerm("intercept", (k,)) for k in range(self.attributes)]
        return (*intercepts, *[StructureTerm("slope", (k,)) for k in range(self.attributes)])

    def kernel_form(self) -> StructureArrays:
        return self._form(HIGHER_ORDER, self._digits())

    def initial_parameters(self) -> Floats:
        return np.repeat([0.0, 1.0], self.attributes)

    def reported_parameters(self, parameters: Floats) -> Floats:
        """Reversing the ability gives the same weights, so it is reported as rising with mastery."""
        intercepts, slopes = np.hsplit(parameters, 2)
        return np.hstack([intercepts, np.where(slopes.sum(axis=1, keepdims=True) < 0, -slopes, slopes)])

    def contains(self, other: Structure) -> bool:
        return other.prerequisites == self.prerequisites and isinstance(other, type(self) | Independent)

    def contains_at_boundary(self, other: Structure) -> bool:
        """Independence has slopes of 0, where the ability's direction is lost."""
        return isinstance(other, Independent) or super().contains_at_boundary(other)

    def why_unidentified(self) -> str | None:
        if (profiles := int(self.allowed.sum())) > len(self.terms):
            return None
        return (
            f"A higher-order structure has {len(self.terms)} parameters here, more than the weights of {profiles} "
            "profiles can determine. Use the saturated one."
        )

    def why_identification_is_unknown(self) -> str | None:
        if any(self.prerequisites):
            return "No condition is known for a higher-order structure under a hierarchy."
        return None


STRUCTURES: dict[str, type[Structure]] = {
    "saturated": Saturated,
    "independent": Independent,
    "loglinear": LogLinear,
    "higher_order": HigherOrder,
}
