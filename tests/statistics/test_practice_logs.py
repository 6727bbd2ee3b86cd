"""Logs as platforms have them: unevenly popular items, and a map of skills that may be wrong."""

import numpy as np
import pandas as pd
import pytest

import cogdx

SKILLS = 20
FOREST = [(k - 1, k) for k in range(1, SKILLS, 2)]


def practice_log(persons, answers, items=240, pairs=(), skew=0.0, tries=1, levels=2):
    rng = np.random.default_rng(0)
    abilities = rng.normal(size=(persons, 1)) + rng.normal(size=(persons, SKILLS))
    mastered = np.digitize(abilities, np.linspace(-1.5, 1.5, levels + 1)[1:-1]) / (levels - 1)
    for first, dependent in pairs:
        mastered[:, dependent] *= mastered[:, first] > 0
    chosen = (rng.gumbel(size=(persons, items)) + skew * rng.normal(size=items)).argsort()[:, -answers:].ravel()
    person = np.arange(persons).repeat(answers)
    chances = rng.uniform(0.1, 0.3, items)[chosen] + 0.6 * mastered[person, chosen % SKILLS]
    scores = rng.binomial(np.where(chosen % 3, 1, tries), chances)
    q_matrix = pd.DataFrame({"item": range(items), "attribute": [f"s{j % SKILLS}" for j in range(items)]})
    return pd.DataFrame({"id": person, "item": chosen, "score": scores}), q_matrix


@pytest.mark.parametrize(("levels", "found"), [(2, 3), (3, 2)])
def test_wrong_prerequisites_are_named_and_right_ones_are_not(levels, found):
    """Three levels are harder to tell apart, so the test has less power with them."""
    hierarchy = [(f"s{first}", f"s{dependent}") for first, dependent in FOREST]
    log, q_matrix = practice_log(800, 300, items=400, pairs=FOREST[:7], levels=levels)
    result = cogdx.fit(log, q_matrix, model={"hierarchy": hierarchy, "levels": levels}).result
    assert set(result.contradicted_prerequisites) <= set(hierarchy[7:])
    assert len(result.contradicted_prerequisites) >= found
    assert result.verdict.level == "uncertain"
    assert any("s15 without s14" in reason for reason in result.verdict.reasons)


def test_attributes_that_the_same_items_need_are_uncertain():
    log, q_matrix = practice_log(300, 120)
    twin = q_matrix.query("attribute == 's0'").assign(attribute="twin")
    verdict = cogdx.fit(log, pd.concat([q_matrix, twin])).result.verdict
    assert verdict.level == "uncertain"
    assert any("The same items need s0 with twin" in reason for reason in verdict.reasons)


@pytest.mark.parametrize("rule", ["acdm", "rrum"])
def test_items_of_a_bounded_rule_borrow_as_logit_ones_do(rule):
    """With one attribute to an item the rules are one model, so only their priors differ."""
    log, q_matrix = practice_log(200, 60, items=1200)
    held_out = log.sample(frac=0.2, random_state=0)
    given = log.drop(held_out.index)
    fits = [cogdx.fit(given, q_matrix, model={"rule": own}, report=[]) for own in (rule, "llm")]
    bounded, logit = (cogdx.predict(given, fit, held_out).result.held_out.log_loss for fit in fits)
    assert bounded < logit + 0.01


def test_graded_items_with_a_few_dozen_answers_are_not_taken_for_stray_codes():
    log, q_matrix = practice_log(100, 30, items=600, skew=1.0, tries=3)
    assert cogdx.fit(log, q_matrix, report=[]).result.estimation.converged


def test_a_long_chain_is_not_told_to_use_a_structure_that_is_refused():
    chain = [(f"s{k - 1}", f"s{k}") for k in range(1, SKILLS)]
    checks = cogdx.fit(*practice_log(50, 60), model={"hierarchy": chain}, report=[]).result.identifiability
    assert checks.verdict == "not_identified"
    assert "saturated" not in checks.reason
