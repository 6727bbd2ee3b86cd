"""Comparisons that rank by held-out answers."""

import numpy as np
import pytest

import cogdx
from cogdx.io.reading import read_sample
from cogdx.jobs.in_process import LocalSources
from cogdx.statistics.comparison.cross_validation import held_out_answers
from tests.curriculum import logs

LOG = logs.generate(1500, 4, items_each=6, met=4, answers_each=5, paired=0.6)
MODELS = [{"rule": "dina"}, {"rule": "llm"}, {"rule": "llm", "link": "adjacent"}]


@pytest.fixture(scope="module")
def comparison():
    return cogdx.compare(LOG.responses, LOG.q_matrix, models=MODELS, held_out=True, report=[])


def test_the_true_rule_predicts_best_and_its_twin_ties(comparison):
    dina, llm, twin = comparison.result.models
    assert [each.rank["held_out"] for each in (dina, llm, twin)] == [3, 1, 1]
    assert comparison.result.best["held_out"] == comparison.result.best["bic"] == llm.id
    assert dina.delta["held_out"] > 3 * dina.held_out.delta_se > 0
    assert comparison.tables["models"]["held_out_rank"].tolist() == [1, 1, 3]
    assert "predicts held-out answers best, but narrowly" in comparison.to_html()
    assert comparison.fits.keys() == {each.id for each in comparison.result.models}


def test_the_figures_are_those_of_predicting_the_held_out_answers(comparison):
    responses = read_sample(LOG.responses, LOG.q_matrix, {}, LocalSources()).responses
    answers, is_held = responses.answers, held_out_answers(responses, seed=1)
    columns = {"id": np.array(responses.persons)[answers.rows()], "item": np.array(responses.items)[answers.items]}
    table = LOG.responses.assign(**columns, score=answers.scores)
    fit = cogdx.fit(table[~is_held], LOG.q_matrix, model=MODELS[0], report=[])
    found, own = (
        cogdx.predict(table[~is_held], fit, table[is_held]).result.held_out,
        comparison.result.models[0].held_out,
    )
    assert (own.auc, own.log_loss, own.answers) == pytest.approx((found.auc, found.log_loss, found.answers))
    assert is_held.mean() == pytest.approx(0.2, abs=0.01)
    assert (held_out_answers(responses, seed=2) != is_held).any()


def test_nothing_is_held_out_by_default_or_from_too_few_answers():
    result = cogdx.compare(LOG.responses, LOG.q_matrix, models=MODELS[:1], report=[]).result
    assert (result.best.keys(), result.models[0].held_out) == ({"aic", "bic", "caic"}, None)
    with pytest.raises(cogdx.InputError, match="too few answers to hold any out"):
        cogdx.compare([[1, 0], [0, 1]], [[1], [1]], models=[{}], held_out=True)
