"""A run that races a rival stops early only if it has nothing more to offer the search."""

from types import SimpleNamespace

import numpy as np
import pytest

from cogdx.estimation.em_run import EmRun
from cogdx.estimation.objective import Objective
from cogdx.estimation.patterns import find_patterns
from cogdx.estimation.population import ProfileWeights
from cogdx.estimation.starts import Starts
from cogdx.model.design import build_design
from cogdx.model.specification import Estimation, Model
from tests.core import twin
from tests.core.test_components import as_sample

MARGIN = 0.5
TO_THE_END = 1e-8, 5000, lambda _: None


@pytest.fixture(params=range(3))
def new_run(request):
    sample = as_sample(twin.make_test(request.param, persons=400))
    design = build_design(sample.q_matrix, Model())
    objective = Objective(ProfileWeights(design), find_patterns(design, sample.responses), Estimation("ml"))
    start = Starts(objective).default()
    return lambda: EmRun(objective, start)


@pytest.mark.parametrize("lead", [0, 100], ids=["level", "far ahead"])
def test_a_run_that_cannot_win_stops_early_and_can_still_be_finished(new_run, lead):
    alone = new_run().advance(*TO_THE_END)
    raced = new_run().race(SimpleNamespace(loss=alone.loss - lead), MARGIN, *TO_THE_END)
    assert raced.iterations < alone.iterations
    assert lead or raced.loss < alone.loss + MARGIN
    np.testing.assert_allclose(raced.advance(*TO_THE_END).point, alone.point, atol=1e-3)


def test_a_run_that_overtakes_its_rival_goes_on(new_run):
    alone = new_run().advance(*TO_THE_END)
    raced = new_run().race(SimpleNamespace(loss=alone.loss + 20), MARGIN, *TO_THE_END)
    assert (raced.loss, raced.iterations) == (alone.loss, alone.iterations)
