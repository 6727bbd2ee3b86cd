"""What a fit by approximate inference reports, and where its verdict says no."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import cogdx
from cogdx.io.reading import read_sample
from cogdx.jobs.in_process import LocalSources
from cogdx.scoring import deferred_profiles
from cogdx.statistics.answered import Answered
from cogdx.statistics.goodness import sparse_q_support
from tests.curriculum import logs

LOG = logs.generate(1000, 40, items_each=8, answers_each=5)


@pytest.fixture(scope="module")
def fit():
    return cogdx.fit(LOG.responses, LOG.q_matrix)


def test_the_report_is_near_the_truth_and_says_what_it_leaves_out(fit):
    result, (right, _) = fit.result, logs.true_calls(LOG, fit.profiles)
    assert (result.estimation.inference, result.model.structure) == ("approximate", "higher_order")
    rates = [each.mastery - LOG.truth[:, int(each.name[1:])].mean() for each in result.attributes]
    assert np.abs(rates).mean() < 0.04
    assert np.mean([each.accuracy for each in result.attributes]) == pytest.approx(right.mean(), abs=0.015)
    assert result.report == ("item_fit", "reliability")
    assert [each.statistic for each in result.omitted] == ["criteria", "standard_errors", "m2", "population"]
    assert (result.profiles, result.reliability, result.fit.bic) == ({}, None, None)
    assert result.verdict.level == "guide"
    assert not [item for item in result.items if {"mis_keyed", "poor_fit"} & set(item.flags)]
    assert result == cogdx.FitResult.from_dict(fit.to_dict())


def test_its_figures_are_close_to_the_exact_ones():
    log = logs.generate(800, 6, items_each=6, met=4, answers_each=4)
    exact, approximate = (
        cogdx.fit(*log[:2], model={"structure": "higher_order"}, estimation={"inference": kind, "method": "ml"}).tables
        for kind in ("exact", "approximate")
    )
    for table, columns in (
        ("attributes", ["mastery", "called", "accuracy", "consistency"]),
        ("items", ["p_value", "idi"]),
    ):
        pd.testing.assert_frame_equal(exact[table][columns], approximate[table][columns], atol=0.03)
    assert exact["items"]["answered"].equals(approximate["items"]["answered"])


def test_shuffled_q_matrices_and_random_answers_are_not_believed():
    moved = LOG.q_matrix["item"].str[1:].astype(int) % 2 == 0
    half_right = pd.concat([LOG.q_matrix[~moved], logs.shuffled(LOG.q_matrix[moved])])
    noise = LOG.responses.assign(score=np.random.default_rng(0).permutation(LOG.responses["score"]))
    for responses, q_matrix, level, words in (
        (LOG.responses, logs.shuffled(LOG.q_matrix), "unreliable", "no better than a shuffled one"),
        (LOG.responses, half_right, "uncertain", "parts of the Q-matrix may be wrong"),
        (noise, LOG.q_matrix, "unreliable", "no more than by chance"),
    ):
        verdict = cogdx.fit(responses, q_matrix).result.verdict
        assert (verdict.level, words in verdict.reasons[0]) == (level, True)


def test_a_single_trait_does_not_support_the_q_matrix_though_items_have_ten_answers():
    log, rng = logs.generate(1000, 100, items_each=60, met=15, answers_each=4), np.random.default_rng(0)
    persons, items = (log.responses[name].cat.codes for name in ("id", "item"))
    logits = 1.5 * rng.normal(size=1000)[persons] + rng.normal(size=100)[items // 60]
    result = cogdx.fit(log.responses.assign(score=logits > rng.logistic(size=len(logits))), log.q_matrix).result
    assert result.q_matrix_support.single_trait_p > 0.05
    assert result.verdict.level == "uncertain"


def test_one_item_for_each_attribute_cannot_test_the_q_matrix():
    log = logs.generate(500, 40, items_each=1, met=15, answers_each=1, paired=0)
    result = cogdx.fit(*log[:2]).result
    assert (result.verdict.level, result.q_matrix_support) == ("uncertain", None)
    assert "could not be tested" in result.verdict.reasons[0]


def test_a_reversed_item_is_named_first():
    scores = LOG.responses["score"]
    result = cogdx.fit(
        LOG.responses.assign(score=scores.where(LOG.responses["item"] != "i17", 1 - scores)), LOG.q_matrix
    ).result
    assert [item.name for item in result.items if "mis_keyed" in item.flags] == ["i17"]
    assert "'i17' looks mis-keyed" in result.warnings[0]
    assert result.verdict.level == "unreliable"


def test_coherence_is_the_sum_over_pairs_of_answers():
    log = logs.generate(60, 20, items_each=4, met=5, answers_each=3, paired=0)
    calibration = cogdx.fit(*log[:2], report=[]).outcome.calibration
    answered = Answered(calibration, read_sample(*log[:2], {}, LocalSources()).responses)
    table = log.responses.astype({"item": str}).merge(log.q_matrix)
    table["deviation"] = table["score"] - table.groupby("item")["score"].transform("mean")
    for name, z in zip(
        calibration.design.attributes, sparse_q_support.q_matrix_support(answered).coherence, strict=True
    ):
        by_person = table[table["attribute"] == name].groupby("id", observed=True)["deviation"]
        products = np.array([a * b for _, own in by_person for a, b in combinations(own, 2)])
        assert z == pytest.approx(products.sum() / np.linalg.norm(products), rel=1e-4)


def test_deferred_profiles_give_the_same_result_and_tables(fit, monkeypatch):
    at_once = cogdx.score(LOG.responses, fit, next_items=1)
    monkeypatch.setattr(deferred_profiles, "PIECE_CELLS", 4000)
    deferred, scored = cogdx.fit(LOG.responses, LOG.q_matrix), cogdx.score(LOG.responses, fit, next_items=1)
    assert {type(each.outcome.profiles) for each in (deferred, scored)} == {deferred_profiles.DeferredProfiles}
    for one, other in ((fit, deferred), (at_once, scored)):
        pd.testing.assert_frame_equal(one.profiles, other.profiles)
        pd.testing.assert_frame_equal(one.tables["attributes"], other.tables["attributes"])
    assert deferred.to_html("p7") == fit.to_html("p7")


def test_the_model_document_is_compact_and_exact(fit):
    written = json.loads(json.dumps(cogdx.document.dump(fit.outcome.calibration)))
    assert len(json.dumps(written)) < 120 * len(fit.result.items)
    pd.testing.assert_frame_equal(cogdx.score(LOG.responses, written).profiles, fit.profiles, check_exact=True)
    with pytest.raises(cogdx.InputError, match=r"parameters\.i0 needs \d numbers"):
        cogdx.document.load(written | {"parameters": written["parameters"] | {"i0": [0.5]}})
    with pytest.raises(cogdx.InputError, match="needs exact inference"):
        cogdx.document.load(written | {"profiles": {"0" * 40: 1}})


def test_the_page_leads_with_the_weakest_attributes(fit):
    page, weakest = fit.to_html(), min(fit.result.attributes, key=lambda each: each.mastery)
    assert f"Least mastered:</strong> {weakest.name} (" in page
    assert "the 30 least mastered attributes, of 40" in page
    assert "the 50 items that most need a look, of 320" in page


def test_a_comparison_holds_answers_out_by_default():
    comparison = cogdx.compare(LOG.responses, LOG.q_matrix, models=[{"rule": "dina"}, {"rule": "llm"}], report=[])
    assert comparison.result.best == {"held_out": comparison.result.models[1].id}
    assert "predicts held-out answers best" in comparison.to_html()
    with pytest.raises(cogdx.InputError, match="no AIC or BIC"):
        cogdx.compare(LOG.responses, LOG.q_matrix, models=[{}], held_out=False)


@pytest.mark.parametrize(("job", "more"), [("validate", {}), ("select", {}), ("dif", {}), ("fit", {"bootstrap": 20})])
def test_what_needs_exact_inference_is_refused(job, more):
    with pytest.raises(cogdx.InputError, match=r"needs? exact inference"):
        getattr(cogdx, job)(LOG.responses, LOG.q_matrix, **more)
