"""Turns the EM step into a step of a Markov chain on the posterior distribution of the parameters.

Let g be the gradient of the log posterior, and C = L L' the complete-data information. An EM step is close to C^-1 g,
so an EM step plus noise,

    next = point + C^-1 g + L'^-1 (z + z_next) / sqrt(2),

is Langevin's diffusion, preconditioned by C, with a step size of 1. Each standard normal vector z serves two steps in a
row. That is the scheme of Leimkuhler and Matthews (2013), whose draws have the right covariance at this step size if
the posterior is normal. There is no Metropolis correction, so for other posteriors the draws are approximate.
"""

from cogdx.common.types import Floats
from cogdx.engine import algebra
from cogdx.engine.active_set import constrain
from cogdx.engine.item_arrays import Items, ItemScratch
from cogdx.engine.jit import kernel
from cogdx.engine.population_step import Population


@kernel
def add_noise(items: Items, scratch: ItemScratch, population: Population, point: Floats, noise: Floats) -> None:
    """Add L'^-1 `noise` to the point that an M-step has just given. `noise` is overwritten.

    Free profile weights get no noise. A step that would cross a constraint is reflected in it.
    """
    for block in range(len(items.blocks)):
        first, end, _, _, offset = items.blocks[block]
        n, step, unconstrained = end - first, noise[first:], scratch.vectors[6]
        algebra.backward(scratch.factors[offset:], step, n)
        algebra.copy(unconstrained, step, n)
        # The mirror image may cross another constraint, so it is constrained in its turn.
        for reflected in (False, True):
            if not constrain(items, scratch, block, point, step) or reflected:
                break
            for i in range(n):
                step[i] = 2 * step[i] - unconstrained[i]
        algebra.add(point[first:], 1.0, step, n)
    for group in range(len(population.factors) if population.factors.size else 0):
        first = population.first + group * population.size
        algebra.backward(population.factors[group], noise[first:], population.size)
        algebra.add(point[first:], 1.0, noise[first:], population.size)
