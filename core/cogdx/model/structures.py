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
from functools import cache, cached_property
from itertools import combinations
from math import prod
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from scipy.special import expit

from cogdx.common import bits, limits, radix
from cogdx.common.errors import LimitError
from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine.response import MIN_PROBABILITY
from cogdx.engine.structure_kernels import ABILITIES as ABILITIES
from cogdx.engine.structure_kernels import HIGHER_ORDER, LOGLINEAR, NOT_TRIED, SATURATED, StructureArrays, weigh


class StructureTerm(NamedTuple):
    """One parameter of a structure."""

    kind: Literal["intercept", "main", "interaction", "slope"]
    attributes: tuple[int, ...]
    level: int = 1
    """For an intercept or a main effect, the level to which it is the step up."""


def allowed_profiles(prerequisites: tuple[int, ...], levels: tuple[int, ...]) -> Bools:
    """(profiles,) whether every attribute that is above its lowest level has prerequisites that are above theirs."""
    if prod(levels) > limits.PROFILES:
        raise LimitError(
            f"This needs exact inference, and these {len(levels):,} attributes have more than its limit of "
            f"{limits.PROFILES:,} profiles. Use the items of fewer attributes, or fewer levels."
        )
    if not any(prerequisites):
        return np.ones(prod(levels), bool)
    digits = radix.digits(levels)
    return np.asarray((has_prerequisites(digits, prerequisites) | (digits == 0)).all(axis=1))


def has_prerequisites(digits: Ints, prerequisites: tuple[int, ...]) -> Bools:
    """(profiles, attributes) whether all of the attribute's prerequisites are above their lowest level."""
    return np.column_stack([digits[:, list(bits.members(needs))].all(axis=1) for needs in prerequisites])


class Structure(ABC):
    """A model of one group's weights over the profiles that a hierarchy allows."""

    is_saturated: ClassVar[bool] = False
    """Whether each profile has a free weight. Only the other structures have `terms` and parameters."""
    prior_precision: ClassVar[float] = 0.0
    """The precision of the normal prior, centred on 0, that `map` puts on each parameter."""
    simulated_as: ClassVar[str | None] = None
    """The named population that a simulation draws from by default. With None, it calls `random_weights`."""

    def __init__(self, prerequisites: tuple[int, ...], levels: tuple[int, ...]) -> None:
        self.prerequisites, self.levels = prerequisites, levels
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
        return allowed_profiles(self.prerequisites, self.levels)

    @property
    def parameter_count(self) -> int:
        """The degrees of freedom that one group's weights take."""
        return self._count_allowed(len(self.terms) + 1) - 1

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

    def _has_profiles_of(self, other: "Structure") -> bool:
        return (other.prerequisites, other.levels) == (self.prerequisites, self.levels)

    def _count_allowed(self, most: int) -> int:
        """The number of allowed profiles, or `most` if there are more. No more than that are listed."""
        raised = [0]
        # An attribute has more prerequisites than any of them has, so they come before it.
        for k in sorted(range(self.attributes), key=lambda k: self.prerequisites[k].bit_count()):
            needs = self.prerequisites[k]
            raised += [mask | 1 << k for mask in raised if mask & needs == needs] * (self.levels[k] - 1)
            if len(raised) >= most:
                return most
        return len(raised)

    def _step_terms(self, kind: Literal["intercept", "main"]) -> list[StructureTerm]:
        """One term for each step up each attribute's levels."""
        return [StructureTerm(kind, (k,), level) for k, count in enumerate(self.levels) for level in range(1, count)]

    def _form(self, family: int, features: Floats) -> StructureArrays:
        size, points = len(self.terms), len(ABILITIES)
        owners = radix.steps(self.levels)[0]
        shapes = (len(features),), (len(features), size), (size,), (2 * len(owners) + 1, points)
        scratch = [np.zeros(shape) for shape in shapes]
        features, offsets = np.ascontiguousarray(features, float), np.zeros(len(features))
        return StructureArrays(family, features, len(owners) + owners, offsets, self.prior_precision, *scratch)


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
        return other.levels == self.levels and not (other.allowed & ~self.allowed).any()


class LogLinear(Structure):
    """The log of a profile's weight is a sum of main effects and interactions, by default those of all pairs.

    Each step up an attribute's levels has a main effect. An interaction is linear in each attribute's level.
    """

    def interactions(self) -> Iterable[tuple[int, ...]]:
        """The sets of attributes that have an interaction."""
        return combinations(range(self.attributes), 2)

    @cached_property
    def terms(self) -> tuple[StructureTerm, ...]:
        mains = self._step_terms("main")
        # An interaction of an attribute with its prerequisite would repeat the term without the prerequisite.
        kept = [own for own in self.interactions() if not any(self.prerequisites[a] >> b & 1 for a in own for b in own)]
        return (*mains, *[StructureTerm("interaction", own) for own in kept])

    def features(self) -> Floats:
        """(allowed profiles, parameters): the log weights are this times the parameters, plus a constant."""
        return self._products(0.0)

    def _products(self, centre: float) -> Floats:
        """The features, with each factor of each term measured from `centre`."""
        digits = radix.digits(self.levels)[self.allowed].T
        fractions = np.ascontiguousarray(radix.fractions(self.levels)[self.allowed].T) - centre
        columns = [
            (digits[own[0]] >= level) - centre if kind == "main" else prod(fractions[k] for k in own)
            for kind, own, level in self.terms
        ]
        return np.array(columns).T

    def kernel_form(self) -> StructureArrays:
        return self._form(LOGLINEAR, self.features())

    def contains(self, other: Structure) -> bool:
        if not isinstance(other, LogLinear) or not self._has_profiles_of(other):
            return False
        own = np.column_stack([self.features(), np.ones(self.allowed.sum())])
        return bool(np.linalg.matrix_rank(np.hstack([own, other.features()])) == np.linalg.matrix_rank(own))


class Independent(LogLinear):
    """Attributes are mastered independently of each other."""

    simulated_as = "independent"

    def interactions(self) -> Iterable[tuple[int, ...]]:
        return ()


class Tilt(LogLinear):
    """A main effect for each step up an attribute's levels, and one interaction that all pairs share.

    Multiplied into given weights, its parameters move the mastery rates and the association of all attributes together.
    Alone, it is the log-linear form of one trait on which the attributes load equally. No request names it.
    """

    prior_precision = 1 / 10**2

    @cached_property
    def terms(self) -> tuple[StructureTerm, ...]:
        return (*self._step_terms("main"), StructureTerm("interaction", tuple(range(self.attributes))))

    def features(self) -> Floats:
        held = radix.fractions(self.levels).sum(axis=1)
        together = (held - self.attributes / 2) ** 2 / self.attributes
        return np.column_stack([radix.reached(self.levels), together])[self.allowed]

    def apply(self, parameters: Floats, weights: Floats) -> Floats:
        """(groups, parameters) multiplied into (groups, profiles) weights, which again sum to 1."""
        logs, tilted = parameters @ self._features.T, weights.copy()
        tilted[:, self.allowed] *= np.exp(logs - logs.max(axis=1, keepdims=True)) + MIN_PROBABILITY
        return tilted / tilted.sum(axis=1, keepdims=True)

    _features = cached_property(features)


class HigherOrder(Structure):
    """Attributes are independent given one normal ability.

    Each step up an attribute's levels, given the step before, has a logit that is linear in the ability. A step has
    its own intercept, and an attribute has one slope. Under a hierarchy the allowed profiles' weights are renormalized.
    """

    # Pseudo-persons alone do not keep a single slope finite.
    prior_precision = 1 / 3**2
    simulated_as: ClassVar[str | None] = "higher_order"

    @cached_property
    def terms(self) -> tuple[StructureTerm, ...]:
        return (*self._step_terms("intercept"), *[StructureTerm("slope", (k,)) for k in range(self.attributes)])

    def kernel_form(self) -> StructureArrays:
        digits, (owners, levels) = radix.digits(self.levels)[self.allowed], radix.steps(self.levels)
        is_tried = (digits[:, owners] >= levels - 1) & self._can_rise(digits)[:, owners]
        return self._form(HIGHER_ORDER, np.where(is_tried, digits[:, owners] >= levels, NOT_TRIED))

    def _can_rise(self, digits: Ints) -> Bools:
        """(profiles, attributes) whether the ability decides the attribute's level."""
        return np.ones(digits.shape, bool)

    def initial_parameters(self) -> Floats:
        return self.even_parameters(1.0)

    def even_parameters(self, slope: float) -> Floats:
        """(parameters,) with this slope for all, and intercepts that make an attribute's levels equally common."""
        intercepts = [each for count in self.levels for each in _even_intercepts(count, slope)]
        return np.array(intercepts + [slope] * self.attributes)

    def reported_parameters(self, parameters: Floats) -> Floats:
        """Reversing the ability gives the same weights, so it is reported as rising with mastery."""
        intercepts, slopes = np.hsplit(parameters, [-self.attributes])
        return np.hstack([intercepts, np.where(slopes.sum(axis=1, keepdims=True) < 0, -slopes, slopes)])

    def contains(self, other: Structure) -> bool:
        if not self._has_profiles_of(other) or not isinstance(other, HigherOrder | Independent):
            return False
        return not any(self.prerequisites) or _is_renormalized(other) == _is_renormalized(self)

    def contains_at_boundary(self, other: Structure) -> bool:
        """Independence has slopes of 0, where the ability's direction is lost."""
        return isinstance(other, Independent) or super().contains_at_boundary(other)

    def why_unidentified(self) -> str | None:
        if (profiles := self._count_allowed(len(self.terms) + 1)) > len(self.terms):
            return None
        is_small = prod(self.levels) <= limits.PROFILES
        remedy = "Use the saturated one." if is_small else "Read the mastery rates, and not its intercepts and slopes."
        return (
            f"A higher-order structure has {len(self.terms)} parameters here, more than the weights of {profiles} "
            f"profiles can determine. {remedy}"
        )

    def why_identification_is_unknown(self) -> str | None:
        if any(self.prerequisites):
            return "No condition is known for a higher-order structure under a hierarchy."
        return None


class Sequential(HigherOrder):
    """As `HigherOrder`, but an attribute stays at its lowest level unless its prerequisites are above theirs.

    The ruled-out profiles then have no weight to renormalize (Zhan, Ma, Jiao & Ding 2020).
    """

    simulated_as = None

    def _can_rise(self, digits: Ints) -> Bools:
        return has_prerequisites(digits, self.prerequisites)


@cache
def _even_intercepts(levels: int, slope: float) -> tuple[float, ...]:
    """Those who try a step are abler than those who tried the one before, so each step is solved among them."""
    grid, trying, found = np.linspace(-8, 8, 161), np.exp(-(ABILITIES**2) / 2), []
    for above in range(levels - 1, 0, -1):
        rates = expit(grid[:, None] + slope * ABILITIES) @ trying / trying.sum()
        found.append(round(float(np.interp(above / (above + 1), rates, grid)), 2) + 0.0)
        trying = trying * expit(found[-1] + slope * ABILITIES)
    return tuple(found)


def _is_renormalized(structure: Structure) -> bool:
    return not isinstance(structure, Sequential)


STRUCTURES: dict[str, type[Structure]] = {
    "saturated": Saturated,
    "independent": Independent,
    "loglinear": LogLinear,
    "higher_order": HigherOrder,
    "sequential": Sequential,
}
