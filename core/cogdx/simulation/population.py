from cogdx.simulation.profile_weights import *  # noqa: F403
