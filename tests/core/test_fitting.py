"""Particular models, sizes and settings."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import cogdx
from cogdx import InputError, LimitError
from cogdx.engine import lanes
from cogdx.engine.jit import kernel
from cogdx.estimation import transfer
from cogdx.estimation.starts import Starts
from tests.core import twin
from tests.core.test_laws import ML, as_frame, deviance, fit


def draw(rng, chances):
    return (rng.random(chances.shape) < chances).astype(int)


def items_of(fitted):
    return {item["name"]: item for item in fitted.to_dict()["items"]}


def test_one_attribute():
    test = twin.make_test(1, attributes=1, items=6)
    result = fit(test, estimation={}).to_dict()
    assert result["attributes"][0]["mastery"] == pytest.approx(0.5, abs=0.08)
    assert result["fit"]["deviance"] == pytest.approx(twin.deviance(result, test[0]))


@pytest.mark.parametrize("rule", ["dina", "lcdm"])
def test_fifteen_attributes(rule):
    rng = np.random.default_rng(1)
    q = np.vstack([np.eye(15, dtype=int)] * 3 + [np.eye(15, dtype=int) + np.roll(np.eye(15, dtype=int), 1, axis=1)])
    truth = draw(rng, expit(2 * rng.normal(size=(200, 1))) * np.ones(15))
    scores = draw(rng, np.where(truth @ q.T == q.sum(axis=1), 0.93, 0.07))
    fitted = fit((scores, q), {"rule": rule}, {"starts": 1, "tolerance": 0.01})
    assert len(fitted.to_dict()["profiles"]) == 2**15
    assert ((fitted.outcome.profiles.mastery > 0.5) == truth).mean() > 0.95


def test_a_very_long_test_does_not_underflow():
    test = twin.make_test(2, attributes=2, items=1500, persons=40, top=2, missing=0)
    fitted = fit(test, estimation={})
    result = fitted.to_dict()
    assert result["fit"]["deviance"] / 40 > 2 * 745  # past the smallest float
    assert result["fit"]["deviance"] == pytest.approx(twin.deviance(result, test[0]))
    np.testing.assert_allclose(
        fitted.outcome.profiles.mastery, twin.posterior(result, test[0]) @ twin.digits(result), atol=1e-9
    )


def test_the_logarithm_of_lanes():
    @kernel
    def logs(values):
        for slot in range(len(values) // lanes.WIDTH):
            lanes.store(values, slot, lanes.log(lanes.load(values, slot)))

    values = np.concatenate([np.logspace(-300, 300, 3200), np.linspace(0.5, 2, 3200)])
    expected = np.log(values)
    logs(values)
    np.testing.assert_allclose(values, expected, rtol=1e-15, atol=1e-16)


def test_nida_recovers_each_attributes_guess_and_slip():
    rng = np.random.default_rng(3)
    q = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 2)
    guess, slip, truth = np.array([0.1, 0.2, 0.3]), np.array([0.15, 0.1, 0.05]), draw(rng, np.full((8000, 3), 0.6))
    result = fit((draw(rng, np.exp(np.log(np.where(truth, 1 - slip, guess)) @ q.T)), q), {"rule": "nida"}).to_dict()
    assert result["fit"]["parameters"] == 6 + 7
    found = result["items"][6]["nida"]
    assert [each["guess"] for each in found] == pytest.approx(guess, abs=0.015)
    assert [each["slip"] for each in found] == pytest.approx(slip, abs=0.015)


def test_nida_counts_guesses_that_never_part_once():
    scores = draw(np.random.default_rng(1), np.full((200, 4), 0.5))
    q = np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1], [1, 1, 1]])
    assert fit((scores, q), {"rule": "nida"}).to_dict()["fit"]["parameters"] == 2 + 3 + 7


def test_rrum_reports_pi_and_r():
    item = fit(twin.make_test(1, top=1, width=3), {"rule": "rrum"}).to_dict()["items"][-1]
    (step,) = item["rrum"]
    for profile, row in item["probabilities"].items():
        lacking = [step["r"][name] for name, digit in zip(item["attributes"], profile, strict=True) if digit == "0"]
        assert row[1] == pytest.approx(step["pi"] * np.prod(lacking))


def test_rsdm_shares_step_offsets_among_items_with_the_same_attributes():
    rng = np.random.default_rng(4)
    truth, offsets = draw(rng, np.full((4000, 2), 0.5)), np.array([[0, -0.5, -1.5], [0, 0.5, -0.5]])
    q, columns = {}, []
    for j in range(8):
        steps = expit(-0.8 + 0.1 * j + offsets[j % 2] + 1.5 * truth[:, j % 2, None])
        chances = np.array([twin.score_probabilities(row, "adjacent") for row in steps])
        columns.append((rng.random((4000, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1))
        q[f"i{j}"] = [[1 - j % 2, j % 2]] * 3
    test = pd.DataFrame(np.transpose(columns), columns=list(q)), {"attributes": ["a", "b"], "items": q}
    result = fit(test, {"rule": "rsdm"}).to_dict()
    assert result["fit"]["parameters"] == 8 * 2 + 2 * 2 + 3
    intercepts = np.array(
        [[each["estimate"] for each in item["coefficients"] if not each["term"]] for item in result["items"]]
    )
    found = intercepts - intercepts[:, :1]
    np.testing.assert_allclose(found, np.tile(found[:2], (4, 1)), atol=1e-9)
    np.testing.assert_allclose(found[:2], offsets, atol=0.1)


def test_a_higher_order_structure_recovers_its_slopes():
    rng = np.random.default_rng(5)
    intercepts, slopes = np.array([-1, 0, 0.5, 1]), np.array([1, 1.5, 2, 1.2])
    truth = draw(rng, expit(intercepts + slopes * rng.normal(size=(20_000, 1))))
    q = np.vstack([np.eye(4, dtype=int)] * 4)
    result = fit((draw(rng, np.where(truth @ q.T, 0.9, 0.1)), q), {"structure": "higher_order"}).to_dict()
    assert result["fit"]["parameters"] == 32 + 8
    assert [each["estimate"] for each in result["structure"]] == pytest.approx([*intercepts, *slopes], abs=0.15)


def test_the_default_keeps_higher_order_slopes_finite():
    rng = np.random.default_rng(5)
    truth = draw(rng, expit(np.array([1, 1, 1, 50]) * rng.normal(size=(200, 1))))
    q = np.vstack([np.eye(4, dtype=int)] * 4)
    test = draw(rng, np.where(truth @ q.T, 0.9, 0.1)), q
    ml, default = (fit(test, {"structure": "higher_order"}, each).to_dict()["structure"][-1] for each in (ML, {}))
    assert 2 < default["estimate"] < 7 < ml["estimate"]


@pytest.mark.parametrize("structure", ["saturated", "loglinear"])
def test_groups_share_items_and_have_their_own_weights(structure):
    rng = np.random.default_rng(6)
    group = rng.integers(2, size=3000)
    q = np.vstack([np.eye(2, dtype=int)] * 4)
    truth = draw(rng, np.where(group, 0.8, 0.3)[:, None] * np.ones(2))
    frame = pd.DataFrame(draw(rng, np.where(truth @ q.T, 0.85, 0.15)), columns=list("abcdefgh")).assign(school=group)
    q_matrix = {"attributes": ["x", "y"], "items": dict(zip("abcdefgh", q.tolist(), strict=True))}
    fitted = fit((frame, q_matrix), {"structure": structure}, read={"group": "school"})
    assert fitted.to_dict()["fit"]["parameters"] == 16 + 2 * 3
    np.testing.assert_allclose(fitted.outcome.calibration.weights[:, 3], [0.09, 0.64], atol=0.03)
    assert fitted.profiles.groupby(group)["mastery_x"].mean().tolist() == pytest.approx([0.3, 0.8], abs=0.03)


@pytest.mark.parametrize(
    "model", [{}, {"link": "cumulative"}, {"rule": "acdm"}, {"rule": "nida"}, {"rule": "rsdm"}], ids=str
)
@pytest.mark.parametrize("method", ["ml", "map"])
def test_anchors_keep_their_values_and_are_not_counted(model, method):
    responses, q_matrix = twin.make_test(7, persons=1200)
    frame = as_frame(responses)
    old = fit((frame[:600], q_matrix), model, {"method": method})
    new = fit((frame[600:], q_matrix), model, {"method": method, "start": old, "anchors": ["i0", "i5"]})
    before, after = items_of(old), items_of(new)
    assert [after[name]["probabilities"] == before[name]["probabilities"] for name in ("i0", "i5")] == [True, True]
    assert after["i8"]["probabilities"] != before["i8"]["probabilities"] or model == {"rule": "nida"}
    assert new.to_dict()["fit"]["parameters"] < old.to_dict()["fit"]["parameters"]
    assert new.to_dict()["fit"]["deviance"] == pytest.approx(
        twin.deviance(new.to_dict(), {**responses, "scores": responses["scores"][600:]})
    )


def test_a_start_and_its_anchors_match_attributes_by_name():
    responses, q_matrix = twin.make_test(8, persons=1000)
    old = fit((responses, q_matrix), estimation={})
    turned = {
        "attributes": q_matrix["attributes"][::-1],
        "items": {name: [step[::-1] for step in steps] for name, steps in q_matrix["items"].items()},
    }
    new = fit((responses, turned), estimation={"start": old, "anchors": responses["items"]})
    assert new.to_dict()["fit"]["parameters"] == 7
    np.testing.assert_allclose(new.outcome.profiles.mastery[:, ::-1], old.outcome.profiles.mastery, atol=1e-3)


def test_a_fit_from_its_own_optimum_stays_there():
    test = twin.make_test(9, persons=1000)
    first = fit(test)
    again = fit(test, estimation={"method": "ml", "start": first}).to_dict()
    assert again["fit"]["deviance"] == pytest.approx(first.to_dict()["fit"]["deviance"], abs=1e-4)
    assert again["estimation"]["iterations"] < 10


def test_masters_are_those_who_score_higher_whichever_start_wins(monkeypatch):
    test = twin.make_test(10, persons=500)
    right = fit(test)
    monkeypatch.setattr(
        Starts, "random", lambda self, rng: transfer.point_near(self, right.outcome.calibration, (), 0b010)
    )
    monkeypatch.setattr(Starts, "default", lambda self: self.random(None))
    found = fit(test, estimation={**ML, "starts": 2})
    np.testing.assert_allclose(found.outcome.profiles.mastery, right.outcome.profiles.mastery, atol=1e-3)


def test_criteria_under_map_come_from_maximum_likelihood():
    test = twin.make_test(11, persons=1000)
    result = cogdx.fit(*test).to_dict()["fit"]
    assert result["ml_deviance"] == pytest.approx(deviance(test), abs=1e-3)
    assert result["deviance"] > result["ml_deviance"] + 1
    assert result["aic"] == pytest.approx(result["ml_deviance"] + 2 * result["parameters"])
    assert fit(test, estimation={}).to_dict()["fit"]["aic"] is None


def test_a_fit_that_is_cut_short_says_so():
    result = fit(twin.make_test(1), estimation={"max_iterations": 2}).to_dict()
    assert not result["estimation"]["converged"]
    assert any("max_iterations" in warning for warning in result["warnings"])


def test_thresholds_and_calls_that_no_answer_bears_on():
    responses, q_matrix = twin.make_test(12, top=1, width=1)
    responses["scores"][0] = [None] * 9
    responses["scores"][1] = [1] + [None] * 8
    fitted = fit((responses, q_matrix), estimation={}, thresholds={"a1": 0.9})
    result, persons = fitted.to_dict(), fitted.outcome.profiles.to_list()
    assert result["persons"] == 299
    assert persons[0]["mastery"] == pytest.approx({each["name"]: each["mastery"] for each in result["attributes"]})
    assert (persons[0]["undetermined"], persons[0]["no_answers"]) == (["a0", "a1", "a2"], True)
    assert (persons[1]["undetermined"], persons[1]["answered"]) == (["a1", "a2"], {"a0": 1, "a1": 0, "a2": 0})
    for person in persons:
        calls = (chance >= cut for chance, cut in zip(person["mastery"].values(), (0.5, 0.9, 0.5), strict=True))
        digits = (str(int(call)) if met else "?" for call, met in zip(calls, person["answered"].values(), strict=True))
        assert person["profile"] == "".join(digits)


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"model": {"items": {"nope": {"rule": "dina"}}}}, "'nope'"),
        ({"model": {"rule": "pcdina", "link": "cumulative"}}, "Leave link out"),
        ({"model": {"rule": "nida", "link": "cumulative", "q_level": "item"}}, "continuation or the adjacent"),
        ({"model": {"hierarchy": [["a0", "a1"], ["a1", "a0"]]}}, "cycle"),
        ({"model": {"hierarchy": [["a0", "b"]]}}, "'b'"),
        ({"model": {"rules": "dina"}}, "model.rules: Unknown field"),
        ({"estimation": {"anchors": ["i1"]}}, "estimation.start"),
        ({"thresholds": {"b": 0.4}}, "'b'"),
        ({"thresholds": 1}, "thresholds"),
    ],
)
def test_a_bad_setting_is_named(request_, words):
    with pytest.raises(InputError, match=words):
        cogdx.fit(*twin.make_test(1), **request_)


def test_an_anchor_whose_model_changed_is_refused():
    test = twin.make_test(1, top=1, width=3)
    name = next(item["name"] for item in fit(test).to_dict()["items"] if len(item["attributes"]) > 1)
    with pytest.raises(InputError, match=f"Anchor '{name}'"):
        fit(test, {"rule": "dina"}, {"start": fit(test), "anchors": [name]})


def test_an_item_too_wide_for_its_rule_is_refused_and_fits_under_a_simpler_one():
    test = draw(np.random.default_rng(1), np.full((50, 13), 0.5)), np.vstack([np.eye(12, dtype=int), np.ones(12, int)])
    with pytest.raises(LimitError, match="12 attributes"):
        fit(test)
    assert fit(test, {"rule": "dina"}, {"starts": 1}).to_dict()["fit"]["parameters"] == 26 + 4095


def test_anchors_with_no_answers_at_all_are_refused():
    responses, q_matrix = twin.make_test(1, persons=40)
    estimation = {"start": cogdx.fit(responses, q_matrix, report=[]), "anchors": responses["items"]}
    with pytest.raises(InputError, match="nothing to calibrate"):
        cogdx.fit({**responses, "scores": [[None] * 9] * 40}, q_matrix, estimation=estimation)


def test_many_starts_take_no_more_memory_than_a_few():
    rng = np.random.default_rng(1)
    test = draw(rng, np.full((32, 22), 0.5)), np.vstack([np.eye(11, dtype=int)] * 2)

    def peak(starts):
        tracemalloc.start()
        result = fit(test, {"rule": "dina"}, {"starts": starts, "max_iterations": 2}).to_dict()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert result["estimation"]["starts"] == starts
        return most

    peak(2)
    assert peak(100) < 1.5 * peak(14)


def test_an_item_of_many_attributes_keeps_its_pairs_and_stays_monotone():
    rng = np.random.default_rng(3)
    q = np.vstack([np.tile(np.eye(8, dtype=int), (3, 1)), np.ones(8, int)])
    mastered = rng.logistic(size=(400, 8)) < 1 + 2 * rng.normal(size=(400, 1))
    scores = rng.random((400, len(q))) < np.where(mastered @ q.T == q.sum(axis=1), 0.9, 0.15)
    names = [f"i{j}" for j in range(len(q))]
    q_matrix = {"attributes": list("abcdefgh"), "items": dict(zip(names, q.tolist(), strict=True))}
    calibration = cogdx.fit({"items": names, "scores": scores.astype(int).tolist()}, q_matrix).outcome.calibration
    wide, chances = calibration.design.items[-1], calibration.probabilities[-1][:, 1]
    orders = np.array([term.subset.bit_count() for term in wide.shape.terms])
    assert set(orders[calibration.coefficients[list(wide.columns)] != 0]) == {0, 1, 2, 8}
    assert all((chances[np.arange(256) | 1 << k] >= chances - 1e-9).all() for k in range(8))
    assert chances[-1] > 0.75 > 0.35 > chances[np.bitwise_count(np.arange(256)) <= 5].max()
