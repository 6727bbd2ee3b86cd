"""A blueprint request as an optimisation problem: the candidates, the objective and the constraints."""

from enum import IntEnum

import numpy as np

from cogdx.blueprints.accuracy import ExactAccuracy
from cogdx.blueprints.blueprint_request import BlueprintSpec
from cogdx.blueprints.candidates import calibrate_candidates
from cogdx.blueprints.pool import Pool
from cogdx.blueprints.requirements import Requirements
from cogdx.common.types import Ints

KEPT = 4
"""How many blueprints a search reports: the winner and its runners-up."""


class Stream(IntEnum):
    """Each use of random numbers has its own stream, so that no figure is measured on the draws that chose it."""

    SEARCH = 1
    PAPER = 2
    REPORT = 3
    REFIT = 4


class BlueprintProblem:
    """Every worker builds the same one from the spec, since the candidates' parameters are drawn from its seed."""

    def __init__(self, spec: BlueprintSpec) -> None:
        self.spec = spec
        calibration, self.structure, self.warnings = calibrate_candidates(spec)
        self.pool = Pool(calibration)
        self.exact = ExactAccuracy(self.pool)
        self.requirements = Requirements(spec, calibration.design.q_matrix)
        self.objective = self.requirements.objective
        self.start: Ints = np.array(spec.start)
        """The shortest blueprint that meets the constraints, once `find_start` has put it in the spec."""
