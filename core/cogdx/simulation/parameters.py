from cogdx.simulation.item_parameters import *  # noqa: F403
