"""The sample size that a study recommends."""

import dataclasses

import pytest
from msgspec.structs import replace

import cogdx
from cogdx import InputError
from cogdx.simulation import sample_size
from cogdx.simulation.study_result import PlanTarget
from tests.simulation.common import EXAMPLES, GRADED, RIGHT_WRONG

DINA, GDINA, LCDM, DINO = ({"rule": rule} for rule in ("dina", "gdina", "lcdm", "dino"))
ITEMS = {"guess": 0.2, "slip": 0.15}


def study(q_matrix=RIGHT_WRONG, **request):
    defaults = {"parameters": ITEMS, "profiles": "uniform", "criteria": False}
    return cogdx.simulate(q_matrix, **defaults | request)


@pytest.fixture(scope="module")
def sizes():
    """The default model's conditions at 50, 200, 800 and 3,200 persons."""
    request = {"persons": [3200, 50, 800, 200], "replications": 10, "target": {"accuracy": 0.5}}
    return study(GRADED, parameters={}, **request).result.conditions


def plan(sizes, **target):
    [found] = sample_size.plans([sizes], PlanTarget(**target))
    return found.persons, found.clearly, found.conclusive, found.obstacle


def test_the_plan_is_the_smallest_sample_that_reaches_the_target(sizes):
    main = sizes[2].rmse["main"]
    assert plan(sizes, rmse={"main": 0.75 * main}) == (3200, 3200, True, None)
    assert plan(sizes, accuracy=0.5) == (50, 50, True, None)
    assert plan(sizes, probability_rmse=0.001) == (None, None, True, "sample")
    assert plan(sizes, pccr=0.9999) == (None, None, True, "test")


def test_a_plan_that_hangs_on_the_monte_carlo_error_is_not_conclusive(sizes):
    main = sizes[2].rmse["main"]
    assert plan(sizes, rmse={"main": main + 1e-9}) == (800, 3200, False, None)
    assert plan(sizes, rmse={"main": main - 1e-9}, pccr=0.5) == (3200, 3200, False, None)
    assert plan(sizes, probability_rmse=sizes[-1].probability_rmse - 1e-9) == (None, None, False, "sample")


def test_fewer_replications_need_a_wider_margin(sizes):
    target = sizes[0].probability_rmse + 3 * sizes[0].se.probability_rmse
    assert plan(sizes[:1], probability_rmse=target) == (50, 50, True, None)
    assert plan([replace(sizes[0], replications=3)], probability_rmse=target) == (50, None, False, None)


def test_one_replication_settles_nothing_and_the_result_says_so():
    done = study(persons=[100], replications=1, target={"accuracy": 0.5})
    assert (done.result.plan[0].persons, done.result.plan[0].conclusive) == (100, False)
    assert any("too few to tell" in warning for warning in done.result.warnings)
    assert "too few to be sure" in done.to_html()


@pytest.mark.parametrize("target", [{"rmse": 0.45}, {"rmse": {"main": 0.45}}, {"probability_rmse": 0.03}])
def test_no_model_gains_by_its_parameterisation(target):
    request = {"persons": [100, 400, 1600], "replications": 8, "parameters": {}, "target": target}
    result = study(generate=[DINA], fit=[DINA, GDINA, LCDM, DINO], **request).result
    dina, gdina, lcdm, dino = result.plan
    smallest = {each.label.fit: each.rmse["main"] for each in result.conditions if each.persons == 100}
    assert smallest["gdina"] < 0.2 < smallest["dina"]
    assert 100 < dina.persons <= gdina.persons == lcdm.persons
    assert (dino.persons, dino.obstacle) == (None, "model")
    assert any("different scales" in warning for warning in result.warnings)


def test_the_generating_models_own_plan_is_by_its_coefficients():
    request = {"generate": [DINA], "persons": [100, 1600], "replications": 4, "target": {"rmse": 0.22}}
    alone, among = (study(fit=fit, **request).result for fit in ([DINA], [GDINA, DINA]))
    reaching = [each for each in alone.conditions if max(each.rmse["intercept"], each.rmse["main"]) <= 0.22]
    assert (alone.plan[0].persons, alone.plan[0].probability_rmse) == (1600, reaching[0].probability_rmse)
    assert among.plan[1] == alone.plan[0]


@pytest.mark.parametrize(
    ("models", "reference"),
    [
        ({"generate": [DINA], "fit": [DINO, GDINA, LCDM]}, "lcdm fitted to dina"),
        ({"generate": [GDINA, DINA]}, "dina fitted to dina"),
        ({"generate": [DINA, GDINA]}, "dina fitted to dina"),
    ],
)
def test_one_scale_serves_a_whole_study(models, reference):
    result = study(persons=[100, 1600], replications=3, target={"rmse": {"main": 0.3}}, **models).result
    assert {str(each.reference) for each in result.plan} == {reference}
    assert all(each.rmse["main"] < 0.3 for each in result.conditions if each.fit.rule == "gdina")
    assert all(each.persons != 100 for each in result.plan)


def test_a_lone_model_is_planned_by_its_own_coefficients():
    result = study(generate=[DINA], fit=[GDINA], persons=[100, 1600], replications=3, target={"rmse": 0.1}).result
    reaching = [each.persons for each in result.conditions if max(each.rmse.values()) <= 0.1]
    assert [result.plan[0].persons] == reaching == [1600]


def test_a_bound_on_effects_that_a_model_lacks_is_refused():
    with pytest.raises(InputError, match="no kind of effect that dina has") as refusal:
        study(generate=[DINA], target={"rmse": {"interaction": 0.1}})
    assert refusal.value.field == "target.rmse"


def test_a_plan_says_when_its_items_are_the_default_ones():
    request = {"persons": [100], "replications": 2, "target": {"accuracy": 0.8}}
    for parameters, said in (({}, True), (ITEMS, False)):
        warnings = cogdx.simulate(EXAMPLES / "q.csv", parameters=parameters, **request).result.warnings
        assert any("default items" in warning for warning in warnings) is said


def test_calls_that_are_not_made_are_neither_right_nor_wrong():
    q_matrix = {"attributes": ["a", "b"], "items": {"i1": [1, 0], "i2": [0, 1]}}
    request = {"parameters": {"guess": 0, "slip": 0}, "missing": 0.5, "replications": 3, "target": {"pccr": 0.99}}
    result = study(q_matrix, **request).result
    [found] = result.conditions
    assert found.known == {"pccr": 1, "accuracy": 1}
    assert found.uncalled == pytest.approx(0.5, abs=0.03)
    assert any("calls were not made" in warning for warning in result.warnings)


def test_a_pilots_uncertainty_is_no_part_of_the_known_parameters():
    made = cogdx.generate(EXAMPLES / "q.csv", persons=40)
    uncertain = cogdx.fit(made.responses, EXAMPLES / "q.csv", report=[]).outcome.calibration
    assert uncertain.draws

    def results(pilot):
        planned = cogdx.simulate(parameters={"fit": pilot}, persons=[60], replications=2, target={"accuracy": 0.9})
        return planned.result, cogdx.blueprint(bank=pilot, method="evaluate", persons=60).result

    assert results(uncertain) == results(dataclasses.replace(uncertain, draws=None))
    assert cogdx.generate(parameters={"fit": uncertain}).outcome.calibration.draws is None
