"""What a reader must be able to tell apart and find, whatever the names and the screen."""

import numpy as np
import pytest
from msgspec.structs import replace

import cogdx
from cogdx import reports
from cogdx.jobs import kinds
from cogdx.reports import drawing
from cogdx.reports.fit_findings import findings
from cogdx.reports.labels import shortened
from tests.pages.samples import example
from tests.pages.test_in_browser import BAD_LABELS, overflows

LONG = {f"Q{j:02}": f"ECPE_grammar_and_usage_section_{j:02}_scored_by_the_machine" for j in range(1, 19)}
SHOWN_HINTS = """() => [...document.querySelectorAll('.scroll')].filter(box => box.clientWidth).map(box =>
    [box.scrollWidth > box.clientWidth, getComputedStyle(box, '::before').display != 'none'])"""


@pytest.fixture(scope="module")
def fitted():
    return cogdx.fit(*example(LONG))


def test_a_label_keeps_what_sets_its_name_apart():
    labels = shortened(LONG.values(), 18)
    assert all(f"{j:02}" in label and len(label) <= 18 for j, label in enumerate(labels, 1))
    assert shortened(["Adding", "Adding", "a  b"]) == ["Adding", "Adding", "a b"]


@pytest.mark.parametrize("seed", range(5))
def test_names_that_differ_get_labels_that_differ(seed):
    rng, words = np.random.default_rng(seed), ["Reading ", "part_", "1", "22", "漢字", "x" * 40, "…", "Été-"]
    names = {"".join(rng.choice(words, rng.integers(1, 14))).strip() for _ in range(200)}
    assert len(set(shortened(names, 12))) == len(names)


def test_a_dif_plot_names_each_item_and_group():
    responses, q_matrix = example(LONG)
    groups = np.resize([f"Speaks English as a {nth} language at home" for nth in ("1st", "2nd", "3rd")], len(responses))
    result = cogdx.dif(responses.assign(group=groups), q_matrix, read={"group": "group"})
    plot = reports.plots_of(reports.page_of(result.kind, result.result))["differences"]
    for each in (plot, plot.narrow):
        assert len({text.get_text() for text in drawing.figure(each).axes[0].texts}) == 2 * len(LONG)


def test_every_suggested_change_has_a_plot_with_its_own_title():
    found = cogdx.validate(*example(LONG))
    result = replace(found.result, q_vectors=tuple(replace(each, changed=True) for each in found.result.q_vectors))
    plots = reports.plots_of(reports.page_of(found.kind, result)).values()
    titles = {axes.get_title("left") for plot in plots for axes in drawing.figure(plot).axes}
    assert len(titles) == len(result.q_vectors) > 12


def test_on_a_phone_plots_are_whole_and_wide_tables_say_so(visit, fitted):
    from axe_playwright_python.sync_playwright import Axe

    page = visit(fitted.to_html(), width=380)
    assert page.evaluate("[...document.querySelectorAll('svg')].every(svg => svg.getBoundingClientRect().right <= 380)")
    assert page.evaluate(BAD_LABELS) == []
    assert not [each["id"] for each in Axe().run(page).response["violations"]]
    assert {tuple(each) for each in page.evaluate(SHOWN_HINTS)} == {(True, True), (False, False)}
    page.get_by_label("Enlarge this plot").last.check()
    assert page.locator("svg").last.bounding_box()["width"] > 380
    assert not overflows(page)


def test_models_are_named_by_what_sets_them_apart():
    responses, q_matrix = example()
    q_matrix = q_matrix.drop(columns="category").groupby("item").max().reset_index()
    binary = responses.set_index("id").clip(upper=1).reset_index(), q_matrix
    models = [{"rule": "dina"}, *({"hierarchy": [[first, "Solving"]]} for first in ("Negatives", "Fractions"))]
    assert [each.name for each in cogdx.compare(*binary, models=models).result.models] == [
        "dina",
        "lcdm hierarchy (Negatives before Solving)",
        "lcdm hierarchy (Fractions before Solving)",
    ]
    alike = cogdx.compare(*binary, models=[{"link": "adjacent"}, {"link": "cumulative"}]).result
    assert any("are one model" in warning for warning in alike.warnings)


def test_a_studys_plots_draw_its_targets():
    study = cogdx.simulate(**kinds.KINDS["simulate"].example | {"target": {"pccr": 0.7, "rmse": 0.9}})

    def dashed(name):
        return [[line.get_ydata()[0] for line in axes.lines if line.is_dashed()] for axes in study.plots[name].axes]

    assert dashed("recovery") == [[0.7], [], []]
    assert dashed("rmse") == [[0.9]] * len(dashed("rmse"))


@pytest.mark.parametrize(("rule", "is_advised"), [("lcdm", False), ("gdina", False), ("dina", True)])
def test_only_a_restricted_model_is_told_to_try_a_more_general_rule(rule, is_advised):
    result = cogdx.fit(*example(), model={"rule": rule}).result
    said = findings(replace(result, fit=replace(result.fit, srmsr=0.3, rmsea2=0.3)))[1].text
    assert "Check the Q-matrix" in said
    assert ("more general rule" in said) == is_advised
