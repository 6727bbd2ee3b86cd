"""Agreement with the peers' converged fits, and with the paper's parameter counts."""

import json

import numpy as np
import pytest

import cogdx
from cogdx.estimation.sizes import parameter_count
from cogdx.io.reading import read_q_matrix
from cogdx.jobs.in_process import LocalSources
from cogdx.model.design import build_design
from cogdx.model.specification import LINKS, Model
from tests.core import twin
from tests.shared import data_set, reference, shared_path

TIGHT = {"method": "ml", "tolerance": 1e-8}
SETS = [
    "ecpe",
    "fraction",
    "timss11",
    "students",
    "seq20",
    "gao-k5-adjacent",
    "gao-k5-cumulative",
    "gao-k7-continuation",
]


def fit(name, model=None, estimation=TIGHT, **more):
    return cogdx.fit(*data_set(name), model=model, estimation=estimation, report=[], **more)


def assert_reaches(result, deviance):
    assert result["estimation"]["converged"]
    assert result["fit"]["deviance"] <= deviance + 0.1


def test_ecpe_lcdm():
    expected, fitted = reference("ecpe-lcdm"), fit("ecpe")
    result = fitted.to_dict()
    for name in ("deviance", "parameters", "aic", "bic"):
        assert result["fit"][name] == pytest.approx(expected[name], abs=1e-3)
    assert result["fit"]["caic"] == pytest.approx(expected["bic"] + 81, abs=1e-3)
    assert result["profiles"] == pytest.approx(expected["profiles"], abs=1e-4)
    assert {each["name"]: each["mastery"] for each in result["attributes"]} == pytest.approx(
        expected["mastery"], abs=1e-4
    )
    for item in result["items"]:
        success = {profile: row[1] for profile, row in item["probabilities"].items()}
        assert success == pytest.approx(expected["success"][item["name"]], abs=1e-3)
    np.testing.assert_allclose(fitted.outcome.profiles.mastery[:10], expected["first_ten_eap"], atol=1e-3)


def test_the_default_tolerance_reaches_the_same_mastery():
    default, tight = (fit("ecpe", estimation=each).outcome.profiles.mastery for each in ({"method": "ml"}, TIGHT))
    assert np.abs(default - tight).max() < 0.002


@pytest.mark.parametrize("name", ["ecpe", "fraction"])
def test_dina(name):
    expected, result = reference(f"{name}-dina"), fit(name, {"rule": "dina"}).to_dict()
    assert_reaches(result, expected["deviance"])
    for item in result["items"]:
        rows = list(item["probabilities"].values())
        assert (rows[0][1], rows[-1][0]) == pytest.approx(
            (expected["guess"][item["name"]], expected["slip"][item["name"]]), abs=1e-4
        )


@pytest.mark.parametrize("rule", ["dino", "acdm", "llm", "rrum"])
def test_ecpe_rules(rule):
    expected, result = reference("ecpe-rules"), fit("ecpe", {"rule": rule}).to_dict()
    assert result["fit"]["deviance"] == pytest.approx(expected["deviance"][rule], abs=0.01)
    assert result["fit"]["parameters"] == expected["parameters"][rule]


def test_seq20_steps():
    expected, result = reference("seq20-continuation"), fit("seq20").to_dict()
    assert result["fit"]["deviance"] == pytest.approx(expected["deviance"], abs=1e-3)
    items = {item["name"]: item for item in result["items"]}
    for key, success in expected["step_success"].items():
        name, step = key.split()
        item = items[name]
        needs = max((each["term"] for each in item["coefficients"] if each["category"] == int(step)), key=len)
        for profile, row in item["probabilities"].items():
            own = "".join(digit for digit, each in zip(profile, item["attributes"], strict=True) if each in needs)
            assert sum(row[int(step) :]) / sum(row[int(step) - 1 :]) == pytest.approx(success[own], abs=1e-4)


def test_weighted_booklets():
    expected = reference("timss11-dina-weighted")
    result = fit("timss11", {"rule": "dina"}, read={"weight": "weight"}).to_dict()
    assert_reaches(result, expected["deviance"])
    # The peer stopped early, some way from the optimum, so single items may differ by more than is typical.
    errors = [abs(item["probabilities"]["0"][1] - expected["guess"][item["name"]]) for item in result["items"]]
    assert np.median(errors) < 0.002


def test_ecpe_hierarchy():
    expected = reference("ecpe-hierarchy")
    fitted = fit(
        "ecpe", {"hierarchy": [["lexical", "cohesive"], ["cohesive", "morphosyntactic"]]}, thresholds={"lexical": 0.99}
    )
    result = fitted.to_dict()
    assert result["fit"]["deviance"] == pytest.approx(expected["deviance"], abs=1e-3)
    assert result["fit"]["parameters"] == expected["parameters"]
    assert set(result["profiles"]) == {"000", "001", "011", "111"}
    for column in ("profile", "map_profile", "mle_profile"):
        assert set(fitted.profiles[column]) <= set(result["profiles"])


@pytest.mark.parametrize("name", ["seq20", "gao-k5-adjacent", "gao-k5-cumulative"])
def test_the_twelve_models(name):
    models = reference("twelve-models")[name]
    assert len(models) == 12
    for key, expected in models.items():
        result = fit(
            name, dict(zip(("link", "q_level", "effects"), key.split("/"), strict=True)), {"method": "ml"}
        ).to_dict()
        assert_reaches(result, expected["deviance_at_most"])
        assert result["fit"]["parameters"] == expected["parameters"]


def test_every_stored_case_reaches_its_deviance():
    for case in json.loads(shared_path("cases.json").read_text()):
        if case["data"] != "large":
            result = fit(case["data"], case["model"], {"method": "ml"}).to_dict()
            assert result["fit"]["deviance"] <= case["deviance_at_most"], case["name"]


@pytest.mark.parametrize("seed", [2, 3, 4])
@pytest.mark.parametrize(("rule", "deviance"), [("lcdm", 8305.5), ("rrum", 8489.34)])
def test_the_search_passes_the_best_known_optima_on_other_seeds(rule, deviance, seed):
    assert_reaches(fit("fraction", {"rule": rule}, {"method": "ml", "seed": seed}).to_dict(), deviance)


@pytest.mark.parametrize(
    ("design", "stepwise", "cumulative"),
    [
        ("gao-k5", (131, 126, 273, 160), (197, 160)),
        ("gao-k7", (273, 264, 549, 330), (397, 330)),
        ("gao-real-k6", (159, 150, 197), (183, 156)),
    ],
)
def test_parameter_counts(design, stepwise, cumulative):
    q_matrix = read_q_matrix(shared_path(f"papers/{design}-q.csv"), LocalSources())
    choices = [
        {"q_level": level, "effects": effects} for level in ("category", "item") for effects in ("free", "equal")
    ]
    for link in LINKS:
        for choice, count in zip(choices, cumulative if link == "cumulative" else stepwise, strict=False):
            assert parameter_count(build_design(q_matrix, Model.from_dict({"link": link, **choice}))) == count


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("name", SETS)
def test_the_default_is_finite_and_monotone(name, link):
    result = fit(name, {"link": link}, {}).to_dict()
    json.dumps(result, allow_nan=False)
    assert result["estimation"]["converged"]
    for item in result["items"]:
        assert max(abs(each["estimate"]) for each in item["coefficients"]) < 15
        assert twin.is_monotone(item)


def test_dina_on_fraction_bounds_the_rate_that_it_cannot_determine():
    fitted = fit("fraction", {"rule": "dina"})
    assert fitted.to_dict()["attributes"][2]["mastery_bounds"] == pytest.approx([0.46, 0.98], abs=0.006)
    assert fitted.profiles["undetermined"].str.contains("alpha3").any()


def test_the_papers_stopping_rule_stops_short_of_the_optimum():
    result = fit("ecpe", estimation={"method": "ml", "stop": "paper"}).to_dict()
    assert (result["estimation"]["converged"], result["estimation"]["starts"]) == (True, 1)
    assert 0.01 < result["fit"]["deviance"] - reference("ecpe-lcdm")["deviance"] < 5
