"""Agreement with the peers, and what must hold on the shared data sets."""

from itertools import combinations

import pandas as pd
import pytest
from pytest import approx

import cogdx
from tests.shared import data_set, reference

ML = {"method": "ml", "tolerance": 1e-8}


@pytest.fixture(scope="module")
def ecpe():
    return cogdx.fit(*data_set("ecpe"), estimation=ML).to_dict()


def test_m2_and_its_indices(ecpe):
    expected = reference("ecpe-lcdm")
    assert ecpe["fit"]["m2_df"] == expected["m2_df"]
    assert ecpe["fit"]["m2"] == approx(expected["m2"], abs=0.01)
    for name in ("rmsea2", "srmsr"):
        assert ecpe["fit"][name] == approx(expected[name], abs=1e-5)


def test_standard_errors_away_from_the_boundary_and_null_on_it(ecpe):
    expected = reference("ecpe-lcdm")["success_se"]
    for item in ecpe["items"]:
        for profile, (_, error) in item["probabilities_se"].items():
            at_boundary = (item["name"], profile) == ("E12", "10")
            assert error == (None if at_boundary else approx(expected[item["name"]][profile], rel=0.02))
    assert [each["se"] is None for each in ecpe["items"][11]["coefficients"]] == [False, True, False, True]
    assert any("null for 'E12'" in warning for warning in ecpe["warnings"])


def test_accuracy_and_consistency(ecpe):
    expected = reference("ecpe-lcdm-eap-calls")
    for name in ("accuracy", "consistency"):
        assert {each["name"]: each[name] for each in ecpe["attributes"]} == approx(expected[name], abs=1e-4)


def test_attribute_correlations(ecpe):
    expected = [reference("ecpe-lcdm")["tetrachoric"][a][b] for a, b in combinations(range(3), 2)]
    assert [each["tetrachoric"] for each in ecpe["population"]["correlations"]] == approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", ["ecpe-lcdm", "ecpe-dina", "fraction-dina"])
def test_item_rmsea_guess_and_slip(name):
    data, rule = name.split("-")
    items, expected = (
        cogdx.fit(*data_set(data), model={"rule": rule}, estimation=ML).to_dict()["items"],
        reference(name),
    )
    assert {item["name"]: item["rmsea"] for item in items} == approx(expected["item_rmsea"], abs=2e-4)
    for key in {"guess", "slip"} & expected.keys():
        assert {item["name"]: item[key] for item in items} == approx(expected[key], abs=2e-4)


@pytest.mark.parametrize("name", [f"E{number}" for number in range(1, 29)])
def test_a_reversed_key_is_named_first(name):
    responses, q_matrix = data_set("ecpe")
    frame = pd.read_csv(responses)
    result = cogdx.fit(frame.assign(**{name: 1 - frame[name]}), q_matrix).to_dict()
    assert [item["name"] for item in result["items"] if "mis_keyed" in item["flags"]] == [name]
    assert result["warnings"][0].startswith(f"Item {name!r} looks mis-keyed")


@pytest.mark.parametrize("data", ["ecpe", "fraction", "seq20", "students"])
def test_sound_keys_are_not_named_and_the_default_gives_every_error(data):
    result = cogdx.fit(*data_set(data)).to_dict()
    assert not any("mis_keyed" in item["flags"] for item in result["items"])
    assert all(each["se"] > 0 for item in result["items"] for each in item["coefficients"])


def test_profiles_that_dina_cannot_tell_apart():
    result = cogdx.fit(*data_set("fraction"), model={"rule": "dina"}).to_dict()
    population, third = result["population"], result["attributes"][2]
    assert population["classes"] == 58
    assert sum(each["size"] - 1 for each in population["indistinguishable"]) == 256 - 58
    assert result["fit"]["identified_parameters"] == 40 + 57
    assert third["mastery_bounds"] == approx([0.46, 0.98], abs=0.01)
    assert third["mastery_se"] is None
    assert any("'alpha3' ({:.2f} to {:.2f})".format(*third["mastery_bounds"]) in each for each in result["warnings"])


@pytest.mark.parametrize("data", ["gao-k5-adjacent", "gao-k5-cumulative", "gao-k7-continuation"])
def test_bic_picks_the_generating_link(data):
    result = cogdx.compare(*data_set(data), models="all", report=[]).to_dict()
    best = next(each for each in result["models"] if each["id"] == result["best"]["bic"])
    assert len(result["models"]) == 12
    assert best["model"]["link"] == data.split("-")[-1]
