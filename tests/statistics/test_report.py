"""The fit's result as a whole: its schema, its laws, what is left out, and awkward data."""

import json
import tracemalloc
from dataclasses import replace
from itertools import cycle

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import cogdx
from cogdx.common import threads
from cogdx.jobs.kinds import fit as fit_kind
from cogdx.statistics import costs, observed
from cogdx.statistics.comparison.model_comparison import ComparisonResult
from cogdx.statistics.fit_result import REPORTS, FitResult
from cogdx.statistics.goodness import pairs
from cogdx.statistics.precision import information
from tests.statistics.cases import MODELS, READS, label, make_data, numbers

STATISTICS = ("fit", "reliability", "attributes", "population", "items", "item_pairs")


def check(fit):
    """The result, once it is seen to be finite JSON that fits its schema and gives flat tables."""
    result = fit.to_dict()
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert FitResult.from_dict(result) == fit.outcome.result
    for rows in fit.kind.tables(fit.outcome.result).values():
        assert all(row.keys() == rows[0].keys() for row in rows)
        assert not any(isinstance(value, list | tuple | dict) for row in rows for value in row.values())
    return result


def statistics_of(fit):
    return numbers([fit.to_dict()[key] for key in STATISTICS])


@pytest.mark.parametrize(("model", "read"), list(zip(MODELS, cycle(READS))), ids=label)
@pytest.mark.parametrize("method", ["map", "ml"])
def test_results_conform(model, read, method):
    result = check(cogdx.fit(*make_data(1, read), read=read, model=model, estimation={"method": method}))
    assert result["report"] == list(REPORTS)
    assert result["standard_errors"]["method"] == ("sandwich" if "weight" in read else "outer_product")
    assert len(result["groups"]) == 2 * ("group" in read)


@settings(max_examples=120)
@given(st.integers(0, 9999), st.integers(1, 3), st.integers(3, 6), st.integers(6, 40), st.sampled_from(MODELS[:25]))
def test_a_tiny_sample_gives_nulls_with_their_reasons(seed, attributes, items, persons, model):
    frame, q_matrix = make_data(seed, attributes=attributes, items=items, persons=persons, missing=seed % 3 / 4)
    try:
        fit = cogdx.fit(frame, q_matrix, model=model, estimation={"method": ("map", "ml")[seed % 2]})
    except cogdx.InputError:
        return
    result = check(fit)
    said = " ".join(result["warnings"])
    assert (result["fit"]["m2"] is None) == ("M2 and RMSEA2 are null" in said)
    assert any(item["pair_p"] is None for item in result["items"]) == ("item-pair test" in said)
    if any(each["se"] is None for item in result["items"] for each in item["coefficients"]):
        assert "standard errors are null" in said


def test_every_field_is_documented():
    for name, schema in msgspec.json.schema_components([FitResult, ComparisonResult])[1].items():
        assert schema["description"], name
        assert all(field["description"] for field in schema["properties"].values()), name


@pytest.mark.parametrize("name", REPORTS)
def test_a_statistic_alone_is_what_it_is_among_the_others(name):
    data = make_data(1, items=14)
    bare, alone, full = (cogdx.fit(*data, report=report) for report in ([], [name], None))
    assert (check(bare)["report"], check(alone)["report"]) == ([], [name])
    assert statistics_of(alone) != approx(statistics_of(bare), nan_ok=True)
    for part, whole in zip(alone.to_dict()["items"], full.to_dict()["items"], strict=True):
        assert all(
            whole[key] == part[key] for key in part if part[key] is not None and key not in ("flags", "coefficients")
        )
    assert all(value in (None, full.to_dict()["fit"][key]) for key, value in alone.to_dict()["fit"].items())


def test_what_must_change_nothing():
    frame, q_matrix = make_data(2, items=14, persons=500)
    tight = {"estimation": {"tolerance": 1e-10}}
    expected = approx(statistics_of(cogdx.fit(frame, q_matrix, **tight)), rel=1e-4, abs=1e-6, nan_ok=True)
    assert statistics_of(cogdx.fit(frame[::-1], q_matrix, **tight)) == expected
    assert statistics_of(cogdx.fit(frame.assign(w=2.5), q_matrix, read={"weight": "w"}, **tight)) == expected
    padded = pd.concat([frame.assign(w=1), frame[:40].assign(w=0), frame[:5].assign(w=3)[["w"]]], ignore_index=True)
    assert statistics_of(cogdx.fit(padded, q_matrix, read={"weight": "w"}, **tight)) == expected
    with_constant = {**q_matrix, "items": {"easy": [[1, 0, 0]], **q_matrix["items"]}}
    assert statistics_of(cogdx.fit(frame.assign(easy=1), with_constant, **tight)) == expected


def test_the_number_of_threads_changes_nothing(monkeypatch):
    monkeypatch.setattr(information, "THREADED_PERSONS", 0)
    monkeypatch.setattr(observed, "BLOCK", 16)
    found, read = [], {"weight": "w"}
    for count in (1, 3):
        monkeypatch.setattr(threads, "_threads", count)
        found.append(cogdx.fit(*make_data(1, read), read=read).to_dict())
    assert found[0] == found[1]


def test_a_long_pass_reports_progress_so_that_it_can_be_cancelled(monkeypatch):
    monkeypatch.setattr(observed, "BLOCK", 30)
    stages = []
    cogdx.fit(*make_data(), progress=lambda state: stages.append(state["stage"]))
    assert all(stages.count(name) > 10 for name in ("standard_errors", "item_fit", "m2", "reliability"))


def test_a_score_that_nobody_got_is_named():
    frame, q_matrix = make_data()
    name = frame.max().idxmax()
    result = cogdx.fit(frame.assign(**{name: frame[name].replace(1, 0)}), q_matrix).to_dict()
    assert {item["name"]: item["unseen_scores"] for item in result["items"] if item["unseen_scores"]} == {name: [1]}
    assert any(warning.startswith(f"Nobody got these scores: {name!r} (1).") for warning in result["warnings"])


def test_a_candidate_whose_criteria_did_not_converge_gets_no_test(monkeypatch):
    finish = fit_kind.unconstrained
    monkeypatch.setattr(fit_kind, "unconstrained", lambda *given: replace(finish(*given), converged=False))
    result = cogdx.compare(*make_data(), models=[{"rule": "dina"}, {}], report=[]).to_dict()
    assert [each["converged"] for each in result["models"]] == [False, False]
    assert [test["p"] for test in result["tests"]] == [None]


def test_one_bad_pair_or_item_does_not_spoil_the_rest():
    frame, q_matrix = make_data(3, items=14, persons=600, missing=0, top=1)
    frame.loc[:299, "i0"] = frame.loc[300:, "i1"] = frame.loc[2:, "i2"] = None
    frame.loc[:1, "i2"], frame["i7"] = [0, 1], frame["i4"]
    result = check(cogdx.fit(frame, q_matrix, estimation={"method": "ml"}))
    by_pair = {tuple(pair["items"]): pair for pair in result["item_pairs"]}
    assert len(by_pair) == 13 * 12 // 2 - 1
    assert ("i0", "i1") not in by_pair
    assert by_pair["i4", "i7"]["observed"] == approx(1)
    assert [item["name"] for item in result["items"] if item["pair_p"] is None] == ["i2"]
    assert result["fit"]["m2"] > 0
    assert all(each["se"] > 0 for each in result["items"][0]["coefficients"])


def test_what_the_data_cannot_determine_has_no_error():
    frame, q_matrix = make_data(4, attributes=2, items=8, persons=800, top=1, width=1)
    items = {name: [[*steps[0], 0]] for name, steps in q_matrix["items"].items()}
    q_matrix = {"attributes": ["a0", "a1", "once"], "items": {**items, "i7": [[0, 0, 1]]}}
    result = cogdx.fit(frame, q_matrix, estimation={"method": "ml"}).to_dict()
    assert [item["guess_se"] is None for item in result["items"]] == [False] * 7 + [True]
    assert [each["mastery_se"] is None for each in result["attributes"]] == [False, False, True]


def test_a_reversed_graded_item_is_named():
    frame, q_matrix = make_data(5, items=12, persons=400)
    name = max(q_matrix["items"], key=lambda name: len(q_matrix["items"][name]))
    result = cogdx.fit(frame.assign(**{name: 3 - frame[name]}), q_matrix, model={"link": "cumulative"}).to_dict()
    assert [item["name"] for item in result["items"] if item["flags"][:1] == ["mis_keyed"]] == [name]


def test_the_population():
    frame, q_matrix = make_data(6, attributes=4, items=16, persons=1000, missing=0)
    fit = cogdx.fit(frame, q_matrix, expected_mastery={"a1": 0.7}, model={"hierarchy": [["a0", "a1"]]})
    result, population = fit.to_dict(), fit.to_dict()["population"]
    assert [each["expected_mastery"] for each in result["attributes"]] == [None, 0.7, None, None]
    assert population["counts"] == fit.profiles["profile"].value_counts().to_dict()
    weights = sorted(result["profiles"].values(), reverse=True)[:10]
    assert [each["cumulative"] for each in population["commonest"]] == approx(np.cumsum(weights))
    assert population["correlations"][0] == {
        "attributes": ["a0", "a1"],
        "tetrachoric": 1,
        "may_be_one": False,
        "se": None,
    }
    with pytest.raises(cogdx.InputError, match="expected_mastery names 'b'"):
        cogdx.fit(frame, q_matrix, expected_mastery={"b": 0.7})


def test_one_attribute_under_two_names_is_noted():
    frame, q_matrix = make_data(7, attributes=1, items=12, persons=800, top=1)
    halves = {name: [j % 2, 1 - j % 2] for j, name in enumerate(q_matrix["items"])}
    result = cogdx.fit(frame, {"attributes": ["x", "y"], "items": halves}).to_dict()
    assert result["population"]["correlations"][0]["may_be_one"]
    assert any("may be one: 'x' with 'y'" in warning for warning in result["warnings"])


def test_a_long_test_is_told_what_was_left_out_and_how_to_ask(monkeypatch):
    data = make_data(8, items=90, persons=200, top=1, missing=0)
    result = check(cogdx.fit(*data))
    assert [(each["statistic"], each["how"]) for each in result["omitted"]] == [
        ("m2", 'Ask for it with report: ["m2"].')
    ]
    assert "m2" not in result["report"]
    assert (result["fit"]["m2"], result["fit"]["srmsr"] > 0) == (None, True)
    assert any(warning.startswith("M2 was left out") for warning in result["warnings"])

    data = make_data(8, items=14)
    monkeypatch.setattr(costs, "CHEAP_MEMORY", 0)
    assert {each["statistic"] for each in check(cogdx.fit(*data))["omitted"]} == {"standard_errors", "item_fit", "m2"}
    assert cogdx.fit(*data, report=["m2"]).to_dict()["fit"]["m2"] > 0
    monkeypatch.setattr(costs, "MOST_MEMORY", 0)
    assert "more than the limit" in cogdx.fit(*data, report=["m2"]).to_dict()["omitted"][0]["reason"]


def test_criteria_leave_the_default_when_many_parameters_outnumber_the_persons(monkeypatch):
    data = make_data(8, attributes=5, items=15, persons=60, top=1, missing=0)
    monkeypatch.setattr(costs, "MANY_PARAMETERS", 50)
    result = check(cogdx.fit(*data))
    assert [each["how"] for each in result["omitted"]] == ['Ask for it with report: ["criteria"].']
    assert result["fit"]["bic"] is None
    for request in {"report": ["criteria"]}, {"estimation": {"method": "ml"}}:
        result = cogdx.fit(*data, **request).result
        assert (result.fit.bic > 0, result.omitted) == (True, ())
    assert cogdx.fit(*make_data(8, attributes=5, items=15, persons=300, top=1, missing=0)).result.fit.bic > 0


def test_only_the_largest_residuals_of_very_many_are_listed(monkeypatch):
    sizes = sorted(abs(pair["z"]) for pair in cogdx.fit(*make_data()).to_dict()["item_pairs"])
    monkeypatch.setattr(pairs, "MOST_LISTED", 5)
    result = cogdx.fit(*make_data()).to_dict()
    assert sorted(abs(pair["z"]) for pair in result["item_pairs"]) == sizes[-5:]
    assert "Of 36 item pairs, the 5 largest residuals are listed." in result["warnings"]


def test_persons_by_profiles_are_never_held():
    persons, attributes = 12_000, 11
    data = make_data(9, attributes=attributes, items=22, persons=persons, top=1, missing=0)
    request = {"model": {"structure": "independent"}, "estimation": {"starts": 1, "max_iterations": 3}}
    cogdx.fit(*make_data())
    tracemalloc.start()
    result = cogdx.fit(*data, **request).to_dict()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result["omitted"] == []
    assert peak < (8 * persons << attributes) / 4
