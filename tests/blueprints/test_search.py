import json
from collections import Counter

import numpy as np
import pytest

import cogdx
from benchmarks.blueprint import SEARCHES, bank_of, best_random_draw
from cogdx.blueprints.greedy import greedy_blueprint
from cogdx.common.progress import no_progress
from cogdx.io import request_fields
from cogdx.jobs.in_process import LocalSources
from cogdx.jobs.kind import Part
from cogdx.jobs.kinds.blueprint import KIND
from tests.blueprints import slow
from tests.shared import shared_path

THREE = {"attributes": ["a", "b", "c"]}


@pytest.mark.parametrize(("constraints", "goal"), SEARCHES.values(), ids=SEARCHES)
def test_the_papers_problem_reaches_its_optimum(constraints, goal):
    result = cogdx.blueprint(
        shared_path("papers/su-k7-candidates.csv"),
        length=20,
        items={"rule": "rrum", "pi": 0.85, "r": 0.2},
        constraints=constraints,
    ).to_dict()
    assert goal <= result["accuracy"]["mean"] < goal + 1e-5
    assert len(result["q_matrix"]["items"]) == 20
    assert min(result["measures"].values()) >= 3
    assert len(result["runners_up"]) == 3
    for other in result["runners_up"]:
        assert other["accuracy"]["mean"] <= result["accuracy"]["mean"] + 1e-12
        assert len(other["added"]) == len(other["removed"]) > 0
    curve = {entry["length"]: entry["accuracy"]["mean"] for entry in result["by_length"]}
    assert curve[20] == result["accuracy"]["mean"]
    assert min(curve) < 20 < max(curve)
    assert list(curve.values()) == sorted(curve.values())


@pytest.mark.parametrize("seed", range(12))
def test_a_small_problem_equals_exhaustive_search(seed):
    request = slow.small_request(seed)
    if not (allowed := slow.allowed_blueprints(request)):
        with pytest.raises(cogdx.InputError, match="No blueprint"):
            cogdx.blueprint(**request)
        return
    result, calibration = cogdx.blueprint(**request).to_dict(), slow.problem_of(**request).pool.calibration
    best = max(slow.value(request, slow.accuracy(calibration, counts)) for counts in allowed)
    assert slow.is_allowed(request, slow.counts_of(request, result))
    assert result["accuracy"]["objective"] == pytest.approx(best, abs=1e-7)


def test_a_banks_items_are_used_once_and_beat_random_draws():
    bank = bank_of(80, 6, seed=2)
    result = cogdx.blueprint(bank=bank, length=26, restarts=1, constraints={"required": ["i7"]}).to_dict()
    chosen = [item["candidate"] for item in result["items"]]
    assert len(set(chosen)) == 26
    assert "i7" in chosen
    assert result["accuracy"]["mean"] > best_random_draw(bank, 26, 300) + 0.01
    # The winner's figure comes from fresh draws, so evaluating it on others gives the same within the error.
    again = cogdx.blueprint(bank=bank, use=chosen, method="evaluate", seed=9).to_dict()["accuracy"]
    error = np.hypot(again["standard_errors"]["mean"], result["accuracy"]["standard_errors"]["mean"])
    assert 0 < abs(again["mean"] - result["accuracy"]["mean"]) < 4 * error


def test_the_greedy_start_measures_many_attributes_evenly_and_alone():
    problem = slow.problem_of(combinations={"attributes": list("abcdefghijklmn"), "max_attributes": 2}, length=42)
    counts = greedy_blueprint(
        problem.pool, problem.requirements.constraints(), problem.objective.weights, np.ones(len(problem.pool))
    )
    assert counts.tolist() == [3] * 14 + [0] * 91


def test_a_fit_is_a_bank_with_its_own_profile_weights():
    fit = cogdx.fit("examples/responses.csv", "examples/q.csv", report=[])
    calibration = fit.outcome.calibration
    counts = np.arange(len(calibration.design.items)) < 7
    use = list(calibration.design.q_matrix.items)[:7]
    fitted, uniform = (
        cogdx.blueprint(bank=fit, use=use, method="evaluate", profiles=profiles).to_dict()["accuracy"]["mean"]
        for profiles in (None, "uniform")
    )
    assert fitted == pytest.approx(slow.accuracy(calibration, counts.astype(int))[:-1].mean(), abs=1e-10)
    assert uniform != pytest.approx(fitted, abs=1e-4)


def test_the_shortest_test_for_a_target_is_the_shortest():
    request = {"combinations": {"attributes": ["a", "b"]}, "restarts": 1}
    result = cogdx.blueprint(**request, target=0.96).to_dict()
    assert result["target"] == {"accuracy": 0.96, "reached": True}
    assert result["accuracy"]["mean"] >= 0.96
    calibration = slow.problem_of(**request, length=1).pool.calibration
    items = result["length"] - 1
    shorter = [(a, b, items - a - b) for a in range(items + 1) for b in range(items + 1 - a)]
    assert max(slow.accuracy(calibration, counts)[:-1].mean() for counts in shorter) < 0.96


def test_a_target_out_of_reach_gives_the_longest_test_and_says_so():
    result = cogdx.blueprint(combinations=THREE, target=0.99, length=9, restarts=1).to_dict()
    assert (result["length"], result["target"]["reached"]) == (9, False)
    assert "short of the target of 0.99" in result["warnings"][0]


def test_the_papers_method_reports_its_table_and_not_the_winners_luck():
    candidates = shared_path("papers/su-k7-candidates.csv")
    result = cogdx.blueprint(candidates, length=20, method="paper", draws=120).to_dict()
    paper, scores = result["paper"], result["paper"]["scores"]["mean"]
    assert (paper["draws"], paper["persons"]) == (120, 500)
    assert scores["least"] < scores["mean"] - scores["sd"] < scores["mean"] + scores["sd"] < scores["most"]
    assert paper["score"] == pytest.approx(scores["most"])
    assert np.mean([each["mean"] for each in paper["scores"]["attributes"].values()]) == pytest.approx(scores["mean"])
    assert scores["mean"] < result["calibrated"]["mean"] < result["accuracy"]["mean"] < 0.9215
    own = cogdx.blueprint(result["q_matrix"], method="evaluate").to_dict()
    assert own["accuracy"]["mean"] == pytest.approx(result["accuracy"]["mean"], abs=1e-12)


def test_the_papers_method_keeps_to_the_constraints():
    limits = {"max_copies": 2, "mix": {"3": 0}, "required": ["a+b"]}
    result = cogdx.blueprint(combinations=THREE, length=9, method="paper", draws=10, constraints=limits).to_dict()
    copies = Counter(item["candidate"] for item in result["items"])
    assert (copies.total(), max(copies.values()), copies["a+b+c"]) == (9, 2, 0)
    assert copies["a+b"]


@pytest.mark.parametrize("method", [{"restarts": 2}, {"method": "paper", "draws": 60, "persons": 60}])
def test_parts_may_run_in_any_order_and_travel_as_json(method):
    request = {"combinations": THREE, "length": 8, "constraints": {"mix": {2: [1, 3]}}, **method}
    prepared = KIND.prepare(request_fields.load(KIND.request, request), LocalSources())
    assert json.loads(json.dumps(prepared.spec, allow_nan=False)) == prepared.spec
    fanout = KIND.run(prepared, no_progress)
    results = [KIND.run_part(prepared, fanout.state, part, no_progress).result for part in fanout.parts[::-1]][::-1]
    parts = [Part(str(n), json.loads(json.dumps(result))) for n, result in enumerate(results)]
    merged = KIND.merge(prepared, fanout.state, parts, no_progress).result
    assert merged == cogdx.blueprint(**request).result
    assert KIND.load_result(merged.to_dict()) == merged
    partial = KIND.merge(prepared, fanout.state, [parts[0], Part("1", None, "Its worker was lost.")], no_progress)
    assert partial.result.warnings[-1] == "1 of the search's 2 parts failed. Its worker was lost."
