import io
import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cogdx
from benchmarks import gao, held_out
from cogdx import InputError, LimitError
from cogdx.common.progress import no_progress
from cogdx.io import request_fields
from cogdx.jobs import in_process
from cogdx.jobs.kind import Part
from cogdx.jobs.kinds.simulate import KIND
from cogdx.model.rules import KINDS
from cogdx.simulation import workload
from cogdx.simulation.study import Arm
from cogdx.simulation.study_request import StudySpec
from tests.pages.samples import EXAMPLES
from tests.shared import shared_path
from tests.simulation.common import GRADED, RIGHT_WRONG, example, study


def by_hand(request, generate, fit, persons, replication):
    """One replication, through the public generate and fit."""
    made = cogdx.generate(GRADED, model=generate, persons=persons, replication=replication, **request)
    fitted = cogdx.fit(made.responses, GRADED, model=fit, report=["criteria"])
    columns = ["master_a", "master_b"]
    profiles = fitted.profiles
    right = pd.read_csv(io.BytesIO(made.outcome.files["true_profiles.csv"]))[columns] == profiles[columns].fillna(0)
    right = right.astype(float).where(profiles[["answered_a", "answered_b"]].to_numpy() > 0)
    errors, misses = {kind: [] for kind in KINDS}, []
    for true, ours in zip(made.to_dict()["items"], fitted.to_dict()["items"], strict=True):
        values = {(each["category"], *each["term"]): each["estimate"] for each in true["coefficients"]}
        for each in ours["coefficients"]:
            errors[each["kind"]].append(values.get((each["category"], *each["term"]), 0) - each["estimate"])
        misses += [np.subtract(row, ours["probabilities"][key]) for key, row in true["probabilities"].items()]
    return right, errors, np.concatenate(misses), fitted.to_dict()["fit"]


@pytest.mark.parametrize("missing", [0.1, 0.7])
def test_figures_equal_those_worked_out_by_hand(missing):
    shared, generate = {"seed": 7, "missing": missing}, {"link": "adjacent"}
    fits = [generate, {**generate, "q_level": "item"}]
    conditions = study(generate=[generate], fit=fits, persons=[150], replications=6, **shared)["conditions"]
    runs = [[by_hand(shared, generate, fit, 150, number) for number in range(1, 7)] for fit in fits]
    for position, (ours, own) in enumerate(zip(conditions, runs, strict=True)):
        right, errors, misses, _ = zip(*own, strict=True)
        wholly = pd.Series([each.dropna().all(axis=1).mean() for each in right])
        assert (ours["pccr"], ours["se"]["pccr"]) == approx((wholly.mean(), wholly.sem()))
        assert ours["accuracy"] == approx(np.nanmean(right, axis=(1, 2)).mean())
        assert ours["uncalled"] == approx(np.isnan(right).mean())
        assert (ours["uncalled"] > 0.02) == (missing == 0.7)
        assert ours["attributes"]["b"] == approx(np.mean([each["master_b"].mean() for each in right]))
        assert ours["probability_rmse"] == approx(np.mean(np.square(misses)) ** 0.5)
        for kind in KINDS:
            table = np.array([each[kind] for each in errors])
            assert ours["bias"][kind] == approx(table.mean())
            assert ours["rmse"][kind] == approx(np.mean(table**2) ** 0.5)
        for name in ("aic", "bic", "caic"):
            winners = np.argmin([[run[3][name] for run in each] for each in runs], axis=0)
            assert ours["selected"][name] == approx(np.mean(winners == position))


def test_standard_errors_match_the_spread_over_seeds():
    found = [study(RIGHT_WRONG, replications=10, seed=seed, profiles="uniform")["conditions"][0] for seed in range(40)]
    for read in (lambda c: c["pccr"], lambda c: c["bias"]["main"], lambda c: c["rmse"]["main"]):
        claimed = np.mean([read(each["se"]) ** 2 for each in found]) ** 0.5
        assert np.std([read(each) for each in found], ddof=1) == approx(claimed, rel=0.3)


def prepared(**request):
    return KIND.prepare(request_fields.load(KIND.request, {"q_matrix": GRADED, **request}), in_process.LocalSources())


def test_neither_the_parts_nor_the_other_conditions_change_a_figure(monkeypatch):
    request = {"generate": [{"rule": "dina"}, {}], "persons": [100, 200], "replications": 5}
    whole = study(**request)
    assert study(generate=[{}], replications=5)["conditions"] == whole["conditions"][-1:]
    assert study(**request, seed=2)["conditions"][0]["pccr"] != whole["conditions"][0]["pccr"]
    monkeypatch.setattr(workload, "SHORTEST_PART", 0)
    assert len(KIND.run(prepared(**request), no_progress).parts) == 20
    assert study(**request) == whole


def test_a_lost_part_is_counted_and_spoils_no_other(monkeypatch):
    monkeypatch.setattr(workload, "SHORTEST_PART", 0)
    request = prepared(replications=5, fit=[{}, {"rule": "llm"}], target={"pccr": 0.1})
    fanout = KIND.run(request, no_progress)
    parts = [Part("id", KIND.run_part(request, fanout.state, part, no_progress).result) for part in fanout.parts[:4]]
    result = KIND.merge(
        request, fanout.state, [*parts, Part("id", None, "Its worker died.")], no_progress
    ).result.to_dict()
    found = result["conditions"][0]
    assert (found["replications"], found["compared"], found["failed"]) == (4, 4, 1)
    assert found["failures"] == [{"reason": "Its worker died.", "count": 1}]
    assert found["pccr"] == study(persons=[500])["conditions"][0]["pccr"]
    assert "2 of 10 fits failed" in result["warnings"][0]
    assert result["plan"][0]["obstacle"] == "failures"


def test_failed_and_unconverged_fits_are_counted():
    done = cogdx.simulate(
        GRADED, persons=[1, 4, 200], replications=3, estimation={"max_iterations": 1}, target={"rmse": 9}
    )
    result = json.loads(json.dumps(done.to_dict(), allow_nan=False))
    one, four, many = result["conditions"]
    assert (one["failed"], one["replications"], one["pccr"]) == (3, 0, None)
    assert four["with_items_left_out"] > 0
    assert (many["converged"], many["replications"]) == (0, 3)
    assert [w for w in result["warnings"] if "did not converge" in w]
    assert KIND.load_result(result) == done.result
    assert len(pd.read_csv(io.BytesIO(done.outcome.files["replications.csv"]))) == 9
    assert "nothing to calibrate" in done.to_html()


def test_a_later_draw_that_gives_no_probabilities_is_a_failed_replication():
    guess = {"distribution": "normal", "mean": 0.2, "sd": 0.1}
    [found] = study(parameters={"guess": guess, "slip": 0.1}, replications=20, seed=2)["conditions"]
    assert 0 < found["failed"] == 20 - found["replications"]
    assert "parameters.guess" in found["failures"][0]["reason"]


@pytest.mark.parametrize(
    ("generate", "fit", "holds"),
    [
        ({"rule": "dina"}, {}, True),
        ({"rule": "rrum"}, {"rule": "gdina"}, True),
        ({"effects": "equal"}, {}, True),
        ({}, {"link": "cumulative"}, True),
        ({"link": "adjacent"}, {"q_level": "item"}, True),
        ({"hierarchy": [["a", "b"]]}, {"hierarchy": [["a", "b"]]}, True),
        ({}, {"hierarchy": [["a", "b"]]}, False),
        ({}, {"rule": "dina"}, False),
        ({}, {"effects": "equal"}, False),
        ({}, {"link": "adjacent"}, False),
        ({"rule": "rrum"}, {"rule": "nida"}, False),
    ],
)
def test_only_a_model_that_holds_the_truth_has_an_rmse(generate, fit, holds):
    result = study(generate=[generate], fit=[fit], persons=[100_000], replications=1, profiles="uniform")
    [found] = result["conditions"]
    assert found["holds_truth"] is holds
    if holds:
        assert found["rmse"]["main"] < 0.1 and found["probability_rmse"] < 0.004
    else:
        assert found["rmse"] == found["bias"] == dict.fromkeys(KINDS)
    assert any("no true coefficients" in warning for warning in result["warnings"]) is not holds


def test_probabilities_are_judged_only_on_profiles_that_the_truth_allows():
    [found] = study(generate=[{"hierarchy": [["a", "b"]]}], fit=[{}], persons=[20_000], replications=1)["conditions"]
    assert found["probability_rmse"] < 0.01


def test_equivalent_models_share_the_choice():
    found = study(RIGHT_WRONG, fit=[{"link": "adjacent"}, {"link": "cumulative"}])["conditions"]
    assert [each["selected"] for each in found] == [{"aic": 0.5, "bic": 0.5, "caic": 0.5}] * 2


def test_fitted_models_inherit_only_when_told():
    request = {"generate": [{"link": "adjacent"}], "fit": [{"q_level": "item"}], "replications": 1}
    assert study(**request)["conditions"][0]["fit"]["link"] == "continuation"
    assert study(**request, inherit=True)["conditions"][0]["fit"]["link"] == "adjacent"
    named = study(generate=[{"rule": "pcdina"}], fit=[{"rule": "llm"}, {"rule": "plcdm"}], inherit=True, replications=1)
    assert [each["fit"]["link"] for each in named["conditions"]] == ["adjacent", "cumulative"]


@pytest.mark.parametrize(
    ("request_", "error", "field"),
    [
        ({"replications": 10_000, "persons": list(range(100, 111))}, LimitError, "replications"),
        ({"replications": 10_000, "persons": [9_000_000, 10_000_000]}, LimitError, "replications"),
        ({"generate": [{}] * 13, "fit": [{}] * 12}, LimitError, "fit"),
        ({"fit": [{}, {"hierarchy": [["a", "z"]]}]}, InputError, "fit.1.hierarchy"),
        ({"generate": [{"rule": "plcdm", "link": "adjacent"}]}, InputError, "generate.0.link"),
        ({"parameters": {"guess": 2, "slip": 0}}, InputError, "parameters.guess"),
        ({"estimation": {"anchors": ["i1"]}}, InputError, "estimation.anchors"),
        ({"thresholds": {"z": 0.5}}, InputError, "thresholds.z"),
        ({"target": {}}, InputError, "target"),
        ({"persons": []}, InputError, "persons"),
        ({"missing": 1}, InputError, "missing"),
    ],
)
def test_a_bad_study_is_refused_before_any_part_runs(request_, error, field):
    with pytest.raises(error) as refusal:
        KIND.run(prepared(**request_), no_progress)
    assert refusal.value.field == field


def test_the_page_plots_recovery_and_keeps_names_as_text():
    q_matrix = {**GRADED, "attributes": ["<script>", "b"]}
    request = {"fit": [{}, {"rule": "llm"}], "persons": [100, 200], "replications": 2, "target": {"pccr": 0.5}}
    page = cogdx.simulate(q_matrix, **request).to_html()
    assert page.count("<svg") == 3
    assert "100 persons." in page
    assert "<script>" not in page and "&lt;script&gt;" in page


@pytest.mark.parametrize(("name", "fits"), [("study1-k5", 2400), ("study1-k7", 2400), ("study2", 3600)])
def test_the_examples_are_the_papers_studies_in_short_parts(name, fits):
    request = prepared(**example(name))
    parts, spec = KIND.run(request, no_progress).parts, StudySpec.from_dict(request.spec)
    seconds = [workload.replication_seconds(spec, Arm(spec, n).fitted_designs()) for n in range(len(spec.generate))]
    assert sum(part["end"] - part["first"] for part in parts) * len(spec.fit) == fits
    assert max(seconds[p["generate"]][p["persons"]] * (p["end"] - p["first"]) for p in parts) < 1.3
    paper = shared_path(f"papers/gao-k{len(request.spec['q_matrix']['attributes'])}-q.csv")
    assert prepared(q_matrix=paper).spec["q_matrix"] == request.spec["q_matrix"]


@pytest.mark.parametrize("link", gao.COMPARABLE)
def test_the_default_halves_the_papers_errors_and_finds_the_link(link):
    conditions = study(**{**example("study2"), "generate": [{"link": link}], "persons": [500], "replications": 15})
    [found] = [each for each in conditions["conditions"] if each["fit"]["link"] == link]
    for kind in KINDS:
        assert found["rmse"][kind] < gao.published()[5, link, "category", 500][f"rmse_{kind}"] / 2
    assert found["pccr"] > 0.9
    assert found["selected"] == {"aic": 1, "bic": 1, "caic": 1}


@pytest.mark.parametrize("name", held_out.DATA_SETS)
def test_the_default_predicts_unseen_persons_better_than_ml(name):
    shared_path(f"data/{name}")
    ml, default = held_out.compare(name, None, 3)
    assert (default < ml).all()


def test_the_generating_link_is_named_where_fitted_links_differ():
    links = [{"link": "adjacent"}, {"link": "cumulative"}]
    result = cogdx.simulate(EXAMPLES / "q.csv", generate=links[:1], fit=links, persons=[50], replications=1).to_dict()
    assert result["conditions"][1]["label"] == {"generate": "lcdm (adjacent)", "fit": "lcdm (cumulative)"}
