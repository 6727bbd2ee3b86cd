"""The accuracy that a test loses when its parameters are estimated from a sample."""

from dataclasses import replace

import numpy as np

from cogdx.blueprints.blueprint_problem import BlueprintProblem, Stream
from cogdx.common import bits
from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Floats, Ints
from cogdx.estimation.fitting import estimate
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.model.specification import Estimation
from cogdx.scoring.classify import classify
from cogdx.simulation.generation import draw_sample

REPLICATIONS = 8
UNASKED_CELLS = 2**21
"""The most persons x profiles in the refits that a request did not ask for."""


def calibration_losses(problem: BlueprintProblem, counts: Ints, progress: Progress) -> Floats | None:
    """(replications, attributes + 1) the accuracy with the true parameters, less that with the default estimates.

    Both classify the same persons, and a changed call counts with its true posterior probability, so a few
    replications are enough. It gives None if the refits would take long and the request did not give `persons`.
    """
    spec, cells = problem.spec, problem.spec.sample_size * len(problem.pool.weights)
    if spec.persons is None and cells > UNASKED_CELLS:
        return None
    truth, attributes = problem.pool.calibration_of(counts), len(problem.pool.attributes)
    replications = int(np.clip(UNASKED_CELLS // cells, 3, REPLICATIONS))
    found = np.zeros((replications, attributes + 1))
    for number, loss in enumerate(found):
        progress({"stage": "calibrating", "done": number, "total": replications})
        rng = np.random.default_rng([spec.seed, Stream.REFIT, number])
        sample, profiles = draw_sample(truth, spec.sample_size, rng)
        known, calls = classify(truth, sample.responses), refit(problem, truth, sample, Estimation(starts=1), progress)
        changed = bits.digits(known.profile ^ calls, attributes)
        loss[:-1] = (changed * np.abs(2 * known.mastery - 1)).mean(0)
        loss[-1] = (known.profile == profiles).mean() - (calls == profiles).mean()
    return found


def refit(
    problem: BlueprintProblem, truth: Calibration, sample: Sample, estimation: Estimation, progress: Progress
) -> Ints:
    """(persons,) the profiles that are called when the true model is estimated from this sample.

    An attribute that no item measures counts with its best guess, as it does in the accuracy with known parameters.
    Leaving it out would reward a blueprint for not measuring a hard attribute.
    """
    scores = sample.responses.answers.dense()
    if (scores == scores[0]).all():
        raise InputError("Every simulated person gave the same answers, so nothing can be calibrated.", "profiles")
    model = replace(truth.design.model, structure=problem.structure)
    fitted = estimate(sample, model, estimation, progress=lambda _: progress({"stage": "refitting"}))
    return classify(fitted.calibration, sample.responses).profile
