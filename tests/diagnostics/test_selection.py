from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.special import expit, logit

import cogdx
from benchmarks import diagnostic_cases as cases
from benchmarks import diagnostic_truths as truths
from cogdx.diagnostics.selection.rule_evidence import wald_statistics
from cogdx.engine.response import SCALES
from cogdx.engine.rule_kernels import marginal_deviance
from cogdx.model.rules import RULES
from cogdx.model.specification import LINKS
from cogdx.statistics.wald import holm
from tests.diagnostics.common import checked, rates, roughened
from tests.shared import shared_path

THREE = cases.RULES[:3]


def test_holm():
    assert holm([0.01, None, 0.04, 0.03, 0.6]) == pytest.approx([0.04, None, 0.09, 0.09, 0.6])


@pytest.mark.parametrize("test", truths.TESTS)
def test_the_true_rules_are_found(test):
    found = rates(partial(cases.mixed, rules=THREE), partial(cases.select, rules=THREE), cases.finds, test, 8)
    assert found["found"] >= 0.9 * found["steps"]


@pytest.mark.parametrize("test", ["continuation", "adjacent", "0/1"])
def test_the_additive_rules_are_told_apart(test):
    found = rates(cases.mixed, cases.select, cases.finds, test, 15)
    assert found["found"] >= 0.9 * found["steps"]


@pytest.mark.parametrize("test", truths.TESTS)
def test_nearly_as_many_are_found_as_with_the_profiles_known(test):
    make = partial(cases.mixed, draw=truths.ranged_model)
    found, known = (rates(make, answer, cases.finds, test, 8) for answer in (cases.select, cases.select_by_oracle))
    assert found["found"] >= 0.88 * known["found"] and found["found or tied"] >= 0.9 * found["steps"]


def test_the_order_of_the_rules_changes_nothing():
    case = cases.mixed("cumulative", 1, draw=truths.ranged_model)
    forward, backward = (cases.select(case, rules=rules) for rules in (cases.RULES, cases.RULES[::-1]))
    assert [steps[0][0] for steps in forward.values()] == [steps[0][0] for steps in backward.values()]


SCALE_PAIRS = {"identity": (np.positive, np.positive), "logit": (logit, expit), "log": (np.log, np.exp)}
PASSES, ERRORS = np.array([0.2, 0.44, 0.5, 0.85]), np.array([0.02, 0.03, 0.03, 0.02])
EFFECTS = np.array([[0.0, 1, 0, 1], [0, 0, 1, 1]])


@pytest.mark.parametrize("scale", SCALE_PAIRS)
def test_the_wald_statistic_against_its_contrast(scale):
    onto = SCALE_PAIRS[scale][0]
    slopes = (onto(PASSES + 1e-6) - onto(PASSES - 1e-6)) / 2e-6
    expected = (onto(PASSES) @ [1, -1, -1, 1]) ** 2 / ((slopes * ERRORS) ** 2).sum()
    found = wald_statistics(PASSES[None], np.diag(1 / ERRORS)[None], np.zeros(4, int), EFFECTS, SCALES[scale])
    assert np.ravel(found) == pytest.approx([expected, 3])


def test_bayes_factors_against_an_integral_over_the_prior():
    low, high, *weights = np.random.default_rng(1).uniform([0.1, 0.75, 0, 0], [0.3, 0.95, 1, 1], (300_000, 4)).T
    levels, exact, found = EFFECTS.T @ weights / sum(weights), [], []
    for scale, (onto, back) in SCALE_PAIRS.items():
        chances = back(onto(low) + (onto(high) - onto(low)) * levels).T
        exact.append(-2 * np.log(np.exp(-(((chances - PASSES) / ERRORS) ** 2).sum(axis=1) / 2).mean()))
        steps = np.zeros(4, int), EFFECTS, np.zeros(2, int)
        found.append(marginal_deviance(PASSES, np.diag(1 / ERRORS), *steps, SCALES[scale]))
    assert np.diff(found) == pytest.approx(np.diff(exact), abs=0.15)


@pytest.mark.parametrize("rough", [False, True])
@pytest.mark.parametrize("link", LINKS)
def test_the_wald_test_keeps_its_level(link, rough):
    rejected = []
    for seed in range(12):
        case = cases.mixed(link, seed)
        more = {"responses": roughened(case), "read": {"weight": "w"}} if rough else {}
        for item in cogdx.select(**case.request(links=[link], report=[], **more)).to_dict()["selection"]["items"]:
            rejected += [(each["p"] or 1) < 0.05 for each in item["rules"] if each["rule"] == case.truth[item["name"]]]
    assert np.mean(rejected) < 0.05 + 2 * (0.05 / len(rejected)) ** 0.5


def test_each_items_link_is_found():
    found = rates(cases.linked, cases.select_links, cases.finds_links, "continuation", 5)
    assert found["found"] >= 0.8 * found["graded"]


def test_an_item_that_no_rule_suits_keeps_the_general_one():
    case = cases.mixed("0/1", 1, ("dina",))
    frame = case.responses.assign(i11=case.responses.i01 ^ case.responses.i02)
    found = checked(cogdx.select(**replace(case, responses=frame).request(model={"rule": "gdina"}, report=[])))
    assert [item["name"] for item in found["selection"]["items"] if item["rules"] and item["rule"] == "gdina"] == [
        "i11"
    ]


def test_the_result_is_the_fit_of_the_mixed_model():
    request = cases.mixed("adjacent", 2).request()
    result = cogdx.select(**request)
    found = checked(result)
    fit = cogdx.fit(**{**request, "model": found["model"]})
    assert {key: value for key, value in found.items() if key != "selection"} == fit.to_dict()
    assert result.profiles.equals(fit.profiles)
    assert [item["rule"] for item in found["selection"]["items"]] == [item["model"]["rule"] for item in found["items"]]
    assert found["fit"]["bic"] < found["selection"]["general"]["bic"]
    assert cogdx.fit(**{**request, "model": found["model"]}, estimation={"start": result}).to_dict()["estimation"][
        "converged"
    ]
    page = result.to_html()
    assert "The mixed model has" in page
    assert f">{max(each['delta'] for each in found['selection']['items'][1]['rules']):,.1f}<" in page


def test_what_model_items_states_is_kept():
    own = {"i02": {"rule": "rrum"}, "i03": {"link": "cumulative"}, "i04": {"rule": "pcdina"}}
    case = cases.mixed("continuation", 1, ("dino",))
    items = checked(cogdx.select(**case.request(model={"items": own}, report=[])))["selection"]["items"]
    assert (items[1]["rule"], items[1]["rules"]) == ("rrum", []) and items[1]["links"]
    assert (items[2]["link"], items[2]["links"]) == ("cumulative", []) and items[2]["rules"]
    assert (items[3]["rule"], items[3]["link"]) == ("dina", "adjacent")


def test_a_stated_link_is_not_refused_for_what_another_would_do():
    case, own = cases.mixed("continuation", 1, persons=300), {"rule": "nida", "link": "continuation"}
    # Under the cumulative link both steps of i03 would need the same attributes, which NIDA does not allow.
    item = cogdx.select(**case.request(model={"items": {"i03": own}}, report=[])).to_dict()["selection"]["items"][2]
    assert own.items() <= item.items()


def test_links_that_are_one_model_leave_the_stated_one():
    folder = shared_path("data/students")
    found = cogdx.select(folder / "responses.csv", folder / "q.csv", model={"link": "cumulative"}, report=[]).to_dict()
    assert {item["link"] for item in found["selection"]["items"]} == {"cumulative"}


def test_under_a_hierarchy():
    folder, chain = shared_path("data/ecpe"), [["lexical", "cohesive"], ["cohesive", "morphosyntactic"]]
    found = checked(cogdx.select(folder / "responses.csv", folder / "q.csv", model={"hierarchy": chain}))
    tests = [each for item in found["selection"]["items"] for each in item["rules"]]
    # Three profiles are left of an item's four, which any rule with two effects fits exactly.
    assert {each["rule"]: each["df"] for each in tests} == {"dina": 1, "dino": 1, "acdm": 0, "llm": 0, "rrum": 0}
    assert len(found["profiles"]) == 4 and found["fit"]["parameters"] <= 68


@pytest.mark.parametrize(
    ("more", "words"),
    [({"model": {"rule": "dina"}}, "`rules`"), ({"rules": ["nida"]}, "rules.0"), ({"links": []}, "links")],
)
def test_bad_requests(more, words):
    with pytest.raises(cogdx.InputError, match=words):
        cogdx.select(**cases.mixed("0/1", 1, persons=50).request(**more))


def test_the_page_does_not_call_an_equal_bic_lower():
    folder = shared_path("data/students")
    page = cogdx.select(folder / "responses.csv", folder / "q.csv").to_html()
    assert "Its BIC is the same." in page and "How likely each rule is" not in page


@pytest.mark.parametrize("rules", [cases.RULES, ["dina"], ["llm"]])
def test_a_class_is_too_small_to_choose_a_rule(rules):
    result = cogdx.select(**cases.mixed("0/1", 1, persons=30).request(rules=list(rules), report=[]))
    items = [item for item in checked(result)["selection"]["items"] if item["rules"]]
    assert {(item["rule"], item["undecided"]) for item in items} == {("lcdm", True)}
    assert "do not settle the rule of 20 items" in result.to_html()


def test_a_rule_that_a_few_hundred_persons_choose_is_of_the_right_kind():
    right = []
    for seed in range(5):
        case = cases.mixed("0/1", seed, persons=300, draw=truths.ranged_model)
        chosen = [
            item for item in cogdx.select(**case.request(report=[])).result.selection.items if item.rule != "lcdm"
        ]
        right += [RULES[item.rule].terms == RULES[case.truth[item.name]].terms for item in chosen]
    assert len(right) > 60 and np.mean(right) > 0.95


def test_a_small_sample_does_not_replace_the_stated_link_by_one_with_fewer_parameters():
    items = cogdx.select(**cases.mixed("cumulative", 1, persons=60).request(report=[])).result.selection.items
    assert np.mean([item.link == "cumulative" for item in items if item.links]) > 0.8
