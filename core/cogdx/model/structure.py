"""Models of the profile weights: what their parameters are, and the weights that they give."""

from itertools import combinations

import numpy as np

from cogdx.common import bits
from cogdx.common.types import Floats
from cogdx.engine.population import ABILITIES, HIGHER_ORDER, LOGLINEAR, SATURATED, Structure, weigh
from cogdx.model.design import Design


def terms(design: Design) -> list[tuple[str, tuple[int, ...]]]:
    """The kind and the attributes of each of one group's parameters. A saturated structure lists none."""
    structure, attributes = design.model.structure, range(len(design.attributes))
    if structure == "saturated":
        return []
    if structure == "higher_order":
        return [(kind, (k,)) for kind in ("intercept", "slope") for k in attributes]
    needs = design.prerequisites
    # With its prerequisite, an attribute's interaction is its main effect over again.
    pairs = [(a, b) for a, b in combinations(attributes, 2) if not (needs[a] >> b | needs[b] >> a) & 1]
    return [("main", (k,)) for k in attributes] + [("interaction", pair) for pair in pairs if structure == "loglinear"]


def parameter_count(design: Design) -> int:
    """For one group."""
    most = int(design.allowed.sum()) - 1
    return min(len(terms(design)), most) or most


def precision(design: Design) -> float:
    """Of `map`'s normal prior on each parameter. Pseudo-persons do not keep a single higher-order slope finite."""
    return 1 / 3**2 if design.model.structure == "higher_order" else 0.0


def build_structure(design: Design) -> Structure:
    own = terms(design)
    if not own:
        return Structure(SATURATED, np.zeros((0, 0)), 0.0, np.zeros(0), np.zeros((0, 0)), np.zeros((0, 0)))
    digits = bits.digits(np.flatnonzero(design.allowed), len(design.attributes)).astype(float)
    rest = precision(design), np.zeros(len(digits)), np.zeros((len(digits), len(own)))
    if design.model.structure == "higher_order":
        return Structure(HIGHER_ORDER, digits, *rest, np.zeros((len(own) + 1, len(ABILITIES))))
    features = np.stack([digits[:, list(attributes)].prod(axis=1) for _, attributes in own], axis=1)
    return Structure(LOGLINEAR, np.ascontiguousarray(features), *rest, np.zeros((0, 0)))


def weights_and_jacobian(design: Design, parameters: Floats) -> tuple[Floats, Floats]:
    """The (profiles,) weights of an unsaturated structure, and the (profiles, parameters) slopes of their logs."""
    structure = build_structure(design)
    weigh(structure, np.array(parameters, float))
    weights, jacobian = np.zeros(len(design.allowed)), np.zeros((len(design.allowed), len(parameters)))
    weights[design.allowed], jacobian[design.allowed] = structure.weights, structure.jacobian
    return weights, jacobian
