import json
import os
import subprocess
import sys

import pytest
from pytest import approx
from scipy.stats import chi2

import cogdx
from cogdx.common import limits
from cogdx.io import reading
from cogdx.jobs.in_process import LocalSources
from cogdx.model.design import build_design
from cogdx.model.specification import Model
from cogdx.statistics.comparison import model_comparison, nesting
from tests.pages.samples import EXAMPLES
from tests.statistics.cases import make_data

GRADED = {
    "i1": [[1, 0, 0], [0, 1, 0]],
    "i2": [[1, 1, 0], [0, 1, 1], [0, 1, 0]],
    "i3": [[1, 1, 0], [0, 1, 1], [0, 1, 0]],
}
BINARY = {"i1": [1, 1, 0], "i2": [0, 1, 1], "i3": [1, 1, 1]}
SINGLE = {"i1": [1, 0, 0], "i2": [0, 1, 0], "i3": [0, 0, 1]}
CHAIN = {"hierarchy": [["a", "b"]]}


@pytest.mark.parametrize(
    ("items", "smaller", "larger", "nested"),
    [
        *((BINARY, {"rule": rule}, {}, True) for rule in ("dina", "dino", "llm", "acdm", "rrum", "nida")),
        (BINARY, {}, {"rule": "llm"}, False),
        (BINARY, {"rule": "dina"}, {"rule": "llm"}, False),
        (BINARY, {"rule": "dina"}, {"rule": "dino"}, False),
        (BINARY, {"rule": "acdm"}, {"rule": "llm"}, False),
        (BINARY, {"rule": "nida"}, {"rule": "rrum"}, True),
        (BINARY, {"rule": "nida"}, {"rule": "llm"}, False),
        (BINARY, {"rule": "rrum"}, {"rule": "nida"}, False),
        (BINARY, {"rule": "dina", "link": "adjacent"}, {"link": "cumulative"}, True),
        (BINARY, {"items": {"i1": {"rule": "dina"}}}, {"items": {"i2": {"rule": "dina"}}}, False),
        (SINGLE, {"rule": "acdm"}, {"rule": "dino"}, True),
        (GRADED, {"effects": "equal"}, {}, True),
        (GRADED, {}, {"q_level": "item"}, True),
        (GRADED, {"effects": "equal"}, {"q_level": "item", "effects": "equal"}, False),
        (GRADED, {}, {"link": "adjacent"}, False),
        (GRADED, {"link": "adjacent"}, {"link": "cumulative"}, False),
        (GRADED, {}, {"link": "cumulative"}, True),
        (GRADED, {"link": "adjacent", "effects": "equal"}, {"link": "cumulative", "q_level": "item"}, True),
        (GRADED, {"rule": "rsdm"}, {"link": "adjacent", "q_level": "item", "effects": "equal"}, True),
        (GRADED, {"link": "adjacent", "q_level": "item", "effects": "equal"}, {"rule": "rsdm"}, False),
        (GRADED, {"rule": "rsdm", "structure": "independent"}, {"rule": "rsdm"}, True),
        (GRADED, CHAIN, {}, True),
        (GRADED, {}, CHAIN, False),
        (GRADED, CHAIN, {"structure": "loglinear"}, False),
        (GRADED, {"structure": "independent"}, {"structure": "higher_order"}, True),
        (GRADED, {"structure": "higher_order"}, {"structure": "loglinear"}, False),
    ],
)
def test_which_models_are_nested(items, smaller, larger, nested):
    q_matrix = reading.read_q_matrix({"attributes": ["a", "b", "c"], "items": items}, LocalSources())
    small, large = (build_design(q_matrix, Model.from_dict(model)) for model in (smaller, larger))
    assert nesting.is_nested(small, nesting.random_point(small), large) == nested


@pytest.fixture(scope="module")
def data():
    return make_data(1, items=12, persons=800)


def test_without_graded_items_the_default_is_to_compare_rules():
    vectors = [*SINGLE.values(), *BINARY.values()] * 2
    q_matrix = {"attributes": ["a", "b", "c"], "items": {f"i{j}": q for j, q in enumerate(vectors)}}
    responses = cogdx.generate(q_matrix, model={"rule": "dino"}, persons=1000).responses
    found = cogdx.compare(responses, q_matrix, report=[]).result
    assert [each.name for each in found.models] == ["lcdm", "dina", "dino", "llm", "acdm", "rrum"]
    assert found.ranked[0].name == "dino"
    assert len(cogdx.compare(responses, q_matrix, models="all", report=[]).result.models) == 12
    q_matrix["items"]["i0"] = {"options": {"A": [1, 1, 0], "B": [1, 0, 0], "C": [0, 0, 0]}}
    choices = cogdx.generate(q_matrix).responses
    assert [each.name for each in cogdx.compare(choices, q_matrix, report=[]).result.models] == ["lcdm", "dina"]


def test_the_twelve_are_ranked_and_their_nested_pairs_tested(data):
    found = cogdx.compare(*data, models="all")
    result = found.to_dict()
    json.dumps(result, allow_nan=False)
    assert model_comparison.ComparisonResult.from_dict(result) == found.outcome.result
    fits = {each["id"]: each["fit"] for each in result["models"]}
    assert len({each["name"] for each in result["models"]}) == 12
    for name in model_comparison.CRITERIA:
        ranked = sorted(result["models"], key=lambda each: each["fit"][name])
        assert result["best"][name] == ranked[0]["id"]
        assert [each["rank"][name] for each in ranked] == sorted(each["rank"][name] for each in ranked)
        assert ranked[-1]["delta"][name] == ranked[-1]["fit"][name] - ranked[0]["fit"][name]
    assert len(result["tests"]) > 20
    for test in result["tests"]:
        smaller, larger = fits[test["smaller"]], fits[test["larger"]]
        assert test["df"] == larger["parameters"] - smaller["parameters"]
        assert test["p"] == approx(chi2.sf(smaller["ml_deviance"] - larger["ml_deviance"], test["df"]))
    assert found.tables["models"]["bic_rank"].is_monotonic_increasing


def test_a_candidate_is_the_fit_of_its_model(data):
    request = {"model": {"link": "adjacent"}, "thresholds": 0.7}
    found = cogdx.compare(*data, models=[{"rule": "dina"}, {"rule": "plcdm"}], **request)
    first, second = found.to_dict()["models"]
    alone = cogdx.fit(*data, **{**request, "model": {"link": "adjacent", "rule": "dina"}})
    assert found.fits[first["id"]].to_dict() == alone.to_dict()
    assert found.fits[first["id"]].profiles.equals(alone.profiles)
    assert found.fits[first["id"]].outcome.calibration.thresholds == 0.7
    assert second["model"]["link"] == "cumulative"
    assert found.fits[second["id"]].outcome.result.model.link == "cumulative"
    assert cogdx.fit(*data, estimation={"start": found.fits[second["id"]]}).to_dict()["estimation"]["converged"]


def test_a_candidate_that_fails_is_reported_and_the_rest_go_on(data, monkeypatch):
    monkeypatch.setattr(limits, "ITEM_PARAMETERS", 12)
    found = cogdx.compare(*data, models=[{"q_level": "item"}, {"rule": "dina"}, {"rule": "dina"}], report=[])
    result = found.to_dict()
    failed, *rest = result["models"]
    assert model_comparison.ComparisonResult.from_dict(result) == found.outcome.result
    assert (failed["id"], failed["fit"]) == (None, None)
    assert "too large" in failed["error"]
    assert any(failed["error"] in warning for warning in result["warnings"])
    assert [(each["name"][-2:], each["rank"]["bic"]) for each in rest] == [("#2", 1), ("#3", 1)]
    assert result["tests"] == []
    assert found.tables["models"]["error"].notna().tolist() == [False, False, True]
    with pytest.raises(cogdx.InputError, match="too large"):
        cogdx.compare(*data, models=[{"q_level": "item"}])


@pytest.mark.parametrize(
    "models", [[], "every", [{"rule": "nope"}], [{"rule": "plcdm", "link": "adjacent"}], [{}] * 101]
)
def test_a_bad_list_is_refused(data, models):
    with pytest.raises(cogdx.InputError, match="models"):
        cogdx.compare(*data, models=models)


def test_a_test_that_is_not_chi_square_says_so():
    models, read = [{"hierarchy": [["a0", "a1"]]}, {}], {"weight": "w"}
    (edge,) = cogdx.compare(*make_data(2), models=models, report=[]).to_dict()["tests"]
    (weighted,) = cogdx.compare(*make_data(2, read), read=read, models=models, report=[]).to_dict()["tests"]
    assert edge["p"] < 0.05
    assert "boundary" in edge["note"]
    assert weighted["p"] is None
    assert "weights" in weighted["note"]


def test_degrees_of_freedom_count_only_weights_that_can_be_told_apart():
    frame, _ = make_data(3, attributes=2, items=8, persons=500, top=1)
    q_matrix = {"attributes": ["a", "b"], "items": {name: [1, j % 2] for j, name in enumerate(frame)}}
    (test,) = cogdx.compare(frame, q_matrix, models=[{"rule": "dina"}, {}], report=[]).to_dict()["tests"]
    assert test["df"] == 4 * 2 + 1


def test_a_comparison_leaves_blas_as_it_found_it():
    counts = "{pool['num_threads'] for pool in threadpoolctl.threadpool_info()}"
    compare = f"cogdx.compare({str(EXAMPLES / 'responses.csv')!r}, {str(EXAMPLES / 'q.csv')!r})"
    code = f"import cogdx, numpy, threadpoolctl; before = {counts}; {compare}; assert {counts} == before"
    subprocess.run([sys.executable, "-c", code], check=True, env={**os.environ, "OPENBLAS_NUM_THREADS": "2"})
