"""The population of approximate inference: the `sequential` structure, held as each attribute's chances given the
ability, and never as the weights of profiles.
"""

import numpy as np

from cogdx.common import bits, radix
from cogdx.common.errors import InputError
from cogdx.common.types import Floats, Ints
from cogdx.engine.factor_graph import ROOT
from cogdx.engine.trait_messages import ABILITIES as ABILITIES
from cogdx.engine.trait_messages import DENSITY as DENSITY
from cogdx.model import links
from cogdx.model.design import Design


def parents(design: Design) -> Ints:
    """(attributes,) each one's direct prerequisite, or ROOT. Raises InputError unless the hierarchy is a forest."""
    needs, found = design.prerequisites, np.full(len(design.attributes), ROOT, np.int32)
    sizes = [mask.bit_count() for mask in needs]
    for k in np.flatnonzero(sizes).tolist():
        found[k] = nearest = max(bits.members(needs[k]), key=sizes.__getitem__)
        if others := needs[k] & ~(needs[nearest] | 1 << nearest):
            names, other = design.attributes, max(bits.members(others), key=sizes.__getitem__)
            raise InputError(
                f"{names[k]!r} has two direct prerequisites in model.hierarchy, {names[nearest]!r} and "
                f"{names[other]!r}, and approximate inference takes one for each attribute. Keep the one that matters "
                "more: the trait still makes the attributes go together.",
                "model.hierarchy",
            )
    return found


def dependents(design: Design) -> list[int]:
    """The attributes that have a prerequisite, each after its own. A prerequisite has fewer of them."""
    sizes = [mask.bit_count() for mask in design.prerequisites]
    return sorted(np.flatnonzero(sizes).tolist(), key=sizes.__getitem__)


def step_chances(design: Design, parameters: Floats) -> Floats:
    """From (groups, parameters), the (groups, steps, abilities) probability of taking each of `radix.steps`."""
    intercepts, slopes = np.hsplit(parameters, [-len(design.attributes)])
    logits = intercepts[..., None] + slopes[:, radix.steps(design.levels)[0], None] * ABILITIES
    return links.probabilities("continuation", "logit", logits[..., None])[0][..., 0]


def level_chances(design: Design, passed: Floats) -> Floats:
    """From `step_chances`, the (groups, attributes, most levels, abilities) probability of each level.

    It is conditional on the attribute's prerequisite being above its lowest level.
    """
    attribute, level = radix.steps(design.levels)
    reached = np.zeros((len(passed), len(design.levels), max(design.levels), len(ABILITIES)))
    stays = np.ones_like(reached)
    reached[:, :, 0], reached[:, attribute, level], stays[:, attribute, level - 1] = 1, passed, 1 - passed
    return reached.cumprod(axis=2) * np.maximum(stays, 1e-16)


def level_rates(design: Design, parameters: Floats) -> Floats:
    """From (groups, parameters), the (groups, attributes, most levels) share of the population at each level."""
    chances, parent = level_chances(design, step_chances(design, parameters)), parents(design)
    for k in dependents(design):
        closed = chances[:, parent[k], 0]
        chances[:, k] *= 1 - closed[:, None]
        chances[:, k, 0] += closed
    return chances @ DENSITY
