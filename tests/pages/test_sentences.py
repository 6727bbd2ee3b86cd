"""What the pages say."""

import copy
import html
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import matplotlib
import numpy as np
import pytest

import cogdx
from benchmarks.well_built import generate
from cogdx import reports
from cogdx.common import display
from cogdx.jobs import kinds
from cogdx.reports.fit_findings import findings
from cogdx.statistics.fit_result import REPORTS, FitResult
from cogdx.statistics.verdict import judge
from tests.pages.samples import example

FIT = kinds.KINDS["fit"]


def text_of(page):
    return html.unescape(re.sub(r"<style.*?</style>|<[^>]*>", "", page, flags=re.DOTALL))


def opening(page):
    return text_of(page.partition("<main>")[2].partition("<section>")[0])


@pytest.fixture(scope="module")
def fitted():
    return cogdx.fit(*example())


def test_a_good_test_is_trusted_and_its_poor_item_named(fitted):
    said = opening(fitted.to_html())
    assert "can be trusted" in said
    assert "fits the answers closely" in said
    assert "1 of 18 items needs attention" in said
    assert set(re.findall(r"Q\d\d", said)) == {"Q14"}


def test_a_true_model_is_not_blamed_for_the_noise_of_a_small_class():
    responses, q_matrix = example()
    result = cogdx.fit(responses[:50], q_matrix)
    assert result.to_dict()["fit"]["srmsr"] > 0.1
    said = opening(result.to_html())
    assert "little misfit beyond chance" in said
    assert "only 50 persons" in said


def test_the_sound_items_of_a_small_class_are_not_flagged_as_misfits():
    responses, q_matrix = example()
    items = cogdx.fit(responses[:25], q_matrix).to_dict()["items"]
    assert sum(item["rmsea"] > 0.1 for item in items) > len(items) / 2
    assert sum("poor_fit" in item["flags"] for item in items) <= 1


def test_an_item_with_the_wrong_attribute_is_flagged_and_withholds_full_trust():
    responses, q_matrix = example()
    swapped = responses.rename(columns={"Q01": "Q04", "Q04": "Q01"})
    result = cogdx.fit(swapped, q_matrix)
    assert {item["name"] for item in result.to_dict()["items"] if "poor_fit" in item["flags"]} == {"Q01", "Q04"}
    assert "may be wrong for Q01 and Q04" in opening(result.to_html())


def test_a_true_model_is_not_blamed_for_the_noise_of_uneven_weights():
    responses, q_matrix = example()
    weights = np.random.default_rng(0).lognormal(0, 2, len(responses))
    result = cogdx.fit(responses.assign(w=weights), q_matrix, read={"weight": "w"}).to_dict()
    assert result["fit"]["srmsr"] > 0.06
    assert "little misfit beyond chance" in findings(FitResult.from_dict(result))[1].lead


@pytest.mark.parametrize(
    ("heavy", "words"), [(4, "4 effective persons, there are too few"), (100, "100 effective persons for")]
)
def test_a_weighted_sample_is_judged_by_its_effective_size(heavy, words):
    responses, q_matrix = example()
    weights = np.where(np.arange(len(responses)) < heavy, 0.9, 1e-5)
    assert words in opening(cogdx.fit(responses.assign(w=weights), q_matrix, read={"weight": "w"}).to_html())


def test_a_false_hierarchy_is_suspected_and_not_said_to_fit_closely():
    test = generate(np.random.default_rng(1), 1000, 4)
    said = opening(cogdx.fit(*test.inputs(), model={"hierarchy": [["a0", "a1"]]}).to_html())
    assert "The hierarchy, the Q-matrix or the rule may be wrong" in said
    assert "closely" not in said


def test_a_model_that_could_fit_any_answers_is_not_praised_for_it():
    scores = generate(np.random.default_rng(1), 2000, 3).scores[:, [0, 3, 6]]
    assert "proves little" in findings(cogdx.fit(scores, np.ones((3, 1), int)).result)[1].lead


def test_nobody_is_told_for_sure_that_they_have_a_skill_that_nobody_has():
    rng = np.random.default_rng(1)
    test = generate(rng, 28, 3, alone=6, paired=0)
    test.scores[:, test.needs[:, 0] > 0] = rng.random((28, 6)) < 0.2
    fit = cogdx.fit(*test.inputs())
    assert "Mastery runs" not in opening(page := fit.to_html())
    assert "do not confirm the rate of a0," in page
    person = fit.outcome.profiles.to_list()[0] | {"mastery": dict.fromkeys(["a0", "a1", "a2"], 0.9), "profile": "111"}
    said = opening(reports.render_person(fit.result, person))
    assert "Mastered: a1 and a2." in said
    assert "Unsure: a0." in said


def test_a_shuffled_q_matrix_is_neither_trusted_nor_said_to_fit_closely():
    responses, q_matrix = example()
    names = q_matrix["item"].unique()
    for order in np.random.default_rng(0).permuted(np.tile(names, (3, 1)), axis=1):
        shuffled = responses.rename(columns=dict(zip(names, order, strict=True)))
        result = cogdx.fit(shuffled[names].clip(upper=1), q_matrix).result
        assert findings(result)[0].tone == "bad"
        assert "closely" not in findings(result)[1].lead


def test_coin_tosses_are_not_offered_as_a_guide():
    responses, q_matrix = example()
    items = [name for name in responses if name.startswith("Q")]
    tosses = responses[:25].assign(
        **dict(zip(items, np.random.default_rng(0).integers(0, 2, (len(items), 25)), strict=True))
    )
    verdict = findings(cogdx.fit(tosses, q_matrix).outcome.result)[0]
    assert verdict.lead.startswith("Do not rely")
    assert "no more than by chance" in verdict.lines[0]


def test_a_reversed_key_withholds_trust_on_both_pages():
    responses, q_matrix = example()
    result = cogdx.fit(responses.assign(Q05=1 - responses["Q05"]), q_matrix)
    said = opening(result.to_html())
    assert said.lstrip().startswith("Do not rely")
    assert "Q05 looks mis-keyed" in said
    assert "provisional" in reports.render_person(result.result, result.outcome.profiles.to_list()[0])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda result: result["estimation"].update(converged=False), "did not converge"),
        (lambda result: result.update(persons=5), "too few persons"),
        (lambda result: result["identifiability"].update(verdict="not_identified"), "not identified"),
        (lambda result: result["fit"].update(srmsr=0.2), "does not describe"),
        (lambda result: result["fit"].update(rmsea2_interval=[0.04, 0.05]), "only roughly"),
        (lambda result: result.update(persons=100), "100 persons for 75 parameters"),
        (lambda result: result["attributes"][1].update(accuracy=0.85), "should not decide alone"),
        (lambda result: result["attributes"][1].update(accuracy=0.7), "too uncertain"),
        (lambda result: result["attributes"][1].update(mastery=0.99), "On Fractions, the same call for everyone"),
        (lambda result: result["attributes"][1].update(mastery_bounds=[0.4, 0.9]), "could settle Fractions"),
        (lambda result: result["q_matrix_support"].update(agreement=0.1, shuffled_p=0.2), "no better than a shuffled"),
        (lambda result: result["q_matrix_support"].update(agreement=0.3, shuffled_p=0.01), "too few persons or items"),
        (lambda result: result["attributes"][1].update(coherence_z=1), "items of Fractions do not"),
        (lambda result: result["population"]["correlations"][0].update(may_be_one=True), "one attribute"),
    ],
)
def test_each_doubt_withholds_full_trust(fitted, change, words):
    result = copy.deepcopy(fitted.to_dict())
    change(result)
    result["verdict"] = judge(FitResult.from_dict(result)).to_dict()
    trust = findings(FitResult.from_dict(result))[0]
    assert words in " ".join([trust.lead, trust.text, *trust.lines])
    assert trust.tone != "good"


@pytest.mark.parametrize("report", [[], *([name] for name in REPORTS)], ids=str)
def test_a_statistic_that_was_not_asked_for_is_neither_shown_nor_assumed(report):
    said = text_of(cogdx.fit(*example(), report=report).to_html())
    assert not re.search(r"\bnan\b|None(?! of the item)", said)
    assert ("classifications have not been assessed" in said) == ("reliability" not in report)
    assert ("Pairs of items" in said) == ("item_fit" in report)
    assert "No item needs attention" not in said


def test_any_statistic_may_be_null(fitted):
    result = copy.deepcopy(fitted.to_dict())
    result["fit"].update(dict.fromkeys(["m2", "m2_df", "m2_p", "rmsea2", "rmsea2_interval"]))
    result["items"][0].update(dict.fromkeys(["rmsea", "max_z", "p_value"]))
    result["attributes"][0].update(accuracy=None, consistency=None, mastery_se=None)
    result["population"]["correlations"][0]["tetrachoric"] = None
    assert not re.search(r"\bnan\b|None(?! of the item)", text_of(reports.render(FIT, FitResult.from_dict(result))))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model": {"hierarchy": [["Expanding", "Solving"]]}}, "Expanding before Solving"),
        ({"model": {"structure": "higher_order"}}, "higher-order"),
        ({"model": {"items": {"Q09": {"rule": "rrum"}}}}, "R-RUM and NIDA"),
        ({"read": {"group": "school"}}, "Mastery by group"),
        ({"read": {"complete": True}}, "Rows dropped"),
        ({"expected_mastery": {"Solving": 0.5}}, "Expected by the experts"),
    ],
)
def test_a_requests_choices_are_shown(settings, words):
    responses, q_matrix = example()
    assert words in text_of(
        cogdx.fit(responses.assign(school=["North", "South"] * 500), q_matrix, **settings).to_html()
    )


def test_one_attribute():
    responses, q_matrix = example()
    merged = cogdx.fit(responses, q_matrix[["item", "category"]].assign(Algebra=1))
    assert "have mastered" not in opening(merged.to_html())
    said = opening(cogdx.fit(*generate(np.random.default_rng(1), 500, 1, alone=8, paired=0).inputs()).to_html())
    assert "have mastered a0" in said
    assert "can be trusted" in said
    assert "support the Q-matrix" not in said


def test_a_persons_page_claims_no_more_than_is_known(fitted):
    names = ["Negatives", "Fractions", "Expanding", "Solving"]
    person = fitted.outcome.profiles.to_list()[0] | {
        "mastery": dict(zip(names, [0.999, 0.6, 0.1, 0.87], strict=True)),
        "profile": "1101",
        "undetermined": ["Solving"],
    }
    page = reports.render_person(fitted.result, person)
    for words in ("Mastered: Negatives.", "To work on: Expanding.", "Unsure: Fractions.", "Cannot tell: Solving."):
        assert words in opening(page)
    assert ">99%" in text_of(page)
    assert "87%" not in text_of(page)
    absent = text_of(reports.render_person(fitted.outcome.result, person | {"no_answers": True}))
    assert "No answers" in absent
    assert "Mastered" not in absent


@pytest.mark.parametrize("persons", [28, 300])
def test_a_comparison_in_a_class_makes_no_firm_choice(persons):
    responses, q_matrix = example()
    page = cogdx.compare(responses[:persons], q_matrix, models=[{"rule": "dina"}, {"rule": "lcdm"}]).to_html()
    assert ("too small for a firm choice" in opening(page)) == (persons == 28)


def test_a_comparison_names_a_model_that_failed():
    result = copy.deepcopy(cogdx.compare(*example(), models=[{"rule": "dina"}, {"rule": "lcdm"}]).to_dict())
    result["tests"], kind = [], kinds.KINDS["compare"]
    for position, words in ((0, "Only"), (1, "No model could be fitted")):
        result["models"][position].update(dict.fromkeys(["id", "fit", "rank", "delta"]), error=f"Reason {position}.")
        said = text_of(reports.render(kind, kind.load_result(result)))
        assert words in said
        assert f"Reason {position}." in said


def test_a_kind_with_no_page_shows_its_tables():
    kind = replace(FIT, name="novelty", tables=lambda _: {"things": [{"name": "<b>", "rmse": 0.12345}], "none": []})
    page = reports.render(kind, {"warnings": ["Mind the gap."]})
    assert all(words in text_of(page) for words in ("Things", "RMSE", "<b>", "0.123", "Mind the gap."))
    assert "None" not in text_of(page)


def test_a_page_is_the_same_from_any_thread_and_leaves_matplotlib_alone(fitted):
    expected = fitted.to_html()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        with ThreadPoolExecutor(3) as pool:
            assert set(pool.map(lambda _: fitted.to_html(), range(3))) == {expected}
        assert matplotlib.rcParams["font.size"] == 30


@pytest.mark.parametrize(
    ("share", "shown"), [(0, "0%"), (0.004, "<1%"), (0.005, "<1%"), (0.5, "50%"), (0.995, ">99%"), (1, "100%")]
)
def test_a_share_is_never_rounded_to_none_or_all(share, shown):
    assert display.percent(share) == shown


def test_a_person_is_not_compared_with_an_arbitrary_rate(fitted):
    result, person = copy.deepcopy(fitted.to_dict()), fitted.outcome.profiles.to_list()[0]
    result["attributes"][1].update(mastery=0.37)
    assert "37%" in text_of(reports.render_person(FitResult.from_dict(result), person))
    result["attributes"][1].update(mastery_bounds=[0.1, 0.9])
    assert "37%" not in text_of(reports.render_person(FitResult.from_dict(result), person))
