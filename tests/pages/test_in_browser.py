import re

import numpy as np
import pytest

import cogdx
from cogdx import reports
from cogdx.jobs import kinds
from tests.pages.samples import example

NAMES = {
    "Q14": "<b>$x$</b>",
    "Q16": "$\\frac{$ & </svg>",
    "Q17": "_漢字 {{ 1 }}",
    "Negatives": '"><i>$y$',
    "Solving": "</title><script>",
    "S0001": "<b>Zoë</b>",
}
# The labels of a plot that stick out of it, or lie on one another.
BAD_LABELS = """() => [...document.querySelectorAll('svg')].flatMap(svg => {
    const frame = svg.getBoundingClientRect(), slack = 2;
    const labels = [...svg.querySelectorAll('text')].map(text => [text.textContent, text.getBoundingClientRect()]);
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > slack
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > slack;
    return labels.filter(([_, box], n) => box.left < frame.left - slack || box.right > frame.right + slack
        || box.top < frame.top - slack || box.bottom > frame.bottom + slack
        || labels.slice(n + 1).some(([_, other]) => overlap(box, other))).map(([text]) => text);
})"""


@pytest.fixture(scope="module")
def odd_names():
    return cogdx.fit(*example(NAMES))


@pytest.fixture(scope="module")
def large():
    """200 items, a fifth of them graded, and 15 attributes, all with long names."""
    rng = np.random.default_rng(1)
    needs = np.eye(15, dtype=int)[np.arange(200) % 15] | np.eye(15, dtype=int)[rng.integers(15, size=200)]
    mastered = rng.normal(size=(300, 1)) + rng.normal(size=(300, 15)) > 0
    steps = np.where(np.arange(200) % 5, 1, 2)
    scores = rng.binomial(steps, np.where(mastered @ needs.T == needs.sum(axis=1), 0.85, 0.2))
    items = [f"Booklet A, a question with a very long name, number {j}" for j in range(200)]
    q_matrix = {
        "attributes": [f"Can apply the rule of chapter {k} to a new case" for k in range(15)],
        "items": {item: [vector] * top for item, vector, top in zip(items, needs.tolist(), steps, strict=True)},
    }
    responses = {"items": items, "scores": scores.tolist()}
    settings = {"estimation": {"starts": 1, "max_iterations": 3}, "report": ["item_fit", "reliability", "population"]}
    return cogdx.fit(responses, q_matrix, model={"rule": "dina", "structure": "independent"}, **settings)


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def printed_pages(page):
    return len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="Letter")))


def test_names_stay_text_in_a_fits_page(visit, odd_names):
    page = visit(odd_names.to_html())
    assert page.locator("b, i, script").count() == 0
    cells, labels = page.locator("td").all_text_contents(), page.locator("svg text").all_text_contents()
    for name in list(NAMES.values())[:-1]:
        assert name in cells
        assert name in labels
    assert NAMES["Q14"] in page.locator(".finding.caution").last.inner_text()


def test_a_graded_items_bars_are_as_tall_as_its_probabilities(visit, odd_names):
    panel = visit(odd_names.to_html()).locator(".panels > div").first
    item = next(item for item in odd_names.to_dict()["items"] if item["top_score"] > 1)
    assert panel.locator("strong").inner_text() == item["name"]
    bars = {bar.inner_text(): bar.locator("span").all() for bar in panel.locator(".bars > div").all()}
    assert bars.keys() == item["probabilities"].keys()
    for label, parts in bars.items():
        heights = np.array([part.bounding_box()["height"] for part in parts])
        assert heights / heights.sum() == pytest.approx(item["probabilities"][label], abs=0.005)


def test_a_persons_page_keeps_names_as_text_and_prints_on_one_sheet(visit, odd_names, large):
    page = visit(reports.render_person(odd_names.result, odd_names.outcome.profiles.to_list()[0]))
    assert page.locator("b, i, script").count() == 0
    assert page.locator(".subtitle").inner_text() == NAMES["S0001"]
    assert NAMES["Solving"] in page.locator("td").all_text_contents()
    assert printed_pages(visit(reports.render_person(large.result, large.outcome.profiles.to_list()[0]))) == 1


def test_a_comparisons_page_ranks_the_models(visit):
    comparison = cogdx.compare(*example(NAMES), models=[{"rule": "dino"}, {"rule": "lcdm"}, {"rule": "dina"}])
    page = visit(comparison.to_html())
    by_bic = sorted(comparison.to_dict()["models"], key=lambda model: model["fit"]["bic"])
    assert page.locator("table").first.locator("td:first-child").all_text_contents() == [
        each["name"] for each in by_bic
    ]
    assert by_bic[0]["name"] in page.locator(".finding strong").first.inner_text()
    assert page.evaluate(BAD_LABELS) == []


@pytest.mark.parametrize("name", kinds.KINDS)
def test_every_kinds_page_stands_alone_and_fits_a_phone(visit, name):
    kind = kinds.KINDS[name]
    page = visit(getattr(cogdx, name)(**kind.example).to_html(), width=380)
    assert page.locator("h1").inner_text()
    assert not overflows(page)


def test_a_long_test_is_readable(visit, large):
    page = visit(large.to_html())
    assert page.evaluate(BAD_LABELS) == []
    assert not overflows(page)
    assert page.locator("svg text", has_text="199").count() >= 1
    # A printed sheet is about 700 pixels wide and 940 high.
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 940})
    assert not overflows(page)
    assert page.evaluate("Math.max(...[...document.querySelectorAll('svg')].map(svg => svg.clientHeight))") < 900


def test_every_link_leads_to_its_section(visit, odd_names):
    page = visit(odd_names.to_html())
    assert page.evaluate(BAD_LABELS) == []
    links = page.locator("nav a").all()
    assert len(links) > 3
    for link in links:
        assert page.locator(f"{link.get_attribute('href')} + section > h2").inner_text() == link.inner_text()
