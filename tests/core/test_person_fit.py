import pickle

import numpy as np
import pytest
from scipy.stats import gamma

import cogdx
from benchmarks import diagnostic_cases as cases
from benchmarks import diagnostic_truths as truths
from cogdx.common import bits
from cogdx.model.answers import Answers
from cogdx.model.data import Responses
from cogdx.scoring import person_fit
from cogdx.scoring.classify import classify
from cogdx.simulation.generation import draw_sample


def truth_and_responses(test, persons, missing=0.0):
    rng = np.random.default_rng(1)
    truth = truths.true_model(test, rng)
    return truth, draw_sample(truth, persons, rng, missing)[0].responses


@pytest.mark.parametrize("missing", [0, 0.5, 0.85])
@pytest.mark.parametrize("test", truths.TESTS)
def test_the_flag_keeps_its_level(test, missing):
    found = classify(*truth_and_responses(test, 50_000, missing)).extra
    assert (0.004 if not missing else 0) < found["misfit"].mean() <= person_fit.LEVEL
    assert (found["person_fit"] < 0.05).mean() <= 0.05


@pytest.mark.parametrize("test", truths.TESTS)
def test_random_answers_are_flagged(test):
    truth, responses = truth_and_responses(test, 1000)
    tops = [item.top_score + 1 for item in truth.design.items]
    scores = np.random.default_rng(2).integers(tops, size=responses.answers.shape)
    responses = Responses(responses.items, responses.persons, Answers.from_dense(scores))
    assert classify(truth, responses).extra["misfit"].mean() > 0.8


def test_against_the_gamma_tail():
    truth, responses = truth_and_responses("adjacent", 300, 0.2)
    found = classify(truth, responses)
    for scores, profile, p in zip(responses.answers.dense(), found.map_profile, found.extra["person_fit"], strict=True):
        surprise, cumulants = 0, np.zeros(3)
        for item, table, score in zip(truth.design.items, truth.probabilities, scores, strict=True):
            if score >= 0:
                row = table[bits.mask_of(profile[list(item.attributes)])]
                surprise, mean = surprise - np.log(row[score]), -row @ np.log(row)
                cumulants += mean, row @ (-np.log(row) - mean) ** 2, row @ (-np.log(row) - mean) ** 3
        mean, variance, third = cumulants
        scale = third / variance / 2
        exact = gamma.sf(surprise - mean + variance / scale, variance / scale**2, scale=scale) + np.exp(-surprise)
        assert p == pytest.approx(min(exact, 1), rel=0.05, abs=0.001)


def test_it_is_computed_once_when_read_and_pickled_without_the_answers(monkeypatch):
    calls, p_values = [], person_fit.p_values
    monkeypatch.setattr(person_fit, "p_values", lambda *arguments: calls.append(1) or p_values(*arguments))
    found = classify(*truth_and_responses("adjacent", 300))
    assert not calls
    copy = pickle.loads(pickle.dumps(found))
    assert type(copy.extra) is dict and np.array_equal(copy.extra["person_fit"], found.extra["person_fit"])
    assert len(calls) == 1


def test_one_person_gets_the_same_in_any_order_of_any_items():
    truth, responses = truth_and_responses("cumulative", 300, 0.3)
    together = classify(truth, responses).extra["person_fit"]
    for row in (0, 7, 299):
        columns = np.flatnonzero(responses.answers.dense()[row] >= 0)[::-1]
        alone = Responses(
            tuple(responses.items[j] for j in columns), ["p"], responses.answers.take(np.array([row])).select(columns)
        )
        assert classify(truth, alone).extra["person_fit"][0] == together[row]


def test_in_profiles_and_on_the_persons_page():
    frame = cases.mixed("0/1", 1, ("dina",), 500).responses.astype(float)
    frame.iloc[0], frame.iloc[1] = [1] * 5 + [0] * 15 + [1, 0] * 5, np.nan
    fit = cogdx.fit(frame, truths.q_matrix_of("0/1").to_dict(), model={"rule": "dina"}, report=[])
    odd, blank = fit.outcome.profiles.to_list()[:2]
    assert odd["misfit"] is True and (blank["person_fit"], blank["misfit"]) == (None, False)
    assert fit.profiles["misfit"][0] and "These answers are unusual" in fit.to_html(odd["person"])
    assert "unusual" not in fit.to_html(blank["person"])
