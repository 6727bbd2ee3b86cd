"""The checks of a Q-matrix, against the published examples and the rank of the model's Jacobian."""

from itertools import combinations_with_replacement, product
from typing import get_args

import numpy as np
import pytest

import cogdx
from cogdx.common import bits
from cogdx.io import reading
from cogdx.model.calibration import Calibration
from cogdx.model.design import build_design
from cogdx.model.specification import LINKS, Model
from cogdx.statistics import identifiability
from tests.diagnostics.common import checked, q_matrix
from tests.shared import shared_path

CHAIN = [["a", "b"]]
THRICE = "a,a,a,b,b,b,c,c,c"


@pytest.mark.parametrize(
    ("rows", "model", "verdict", "words"),
    [
        ("a,a,a,b,b,b", {}, "identified", "alone by three"),
        ("a,b,c,ab,ac,bc", {"rule": "dina"}, "identified", "Gu & Xu 2019"),
        ("a,b,c,ab,ac,bc", {"rule": "dino"}, "identified", "Gu & Xu 2019"),
        ("a,b,ab,ab,ab", {"rule": "dina"}, "not_identified", "the same items"),
        ("a,b,ab,a", {"rule": "dina"}, "not_identified", "Only two items measure 'b'"),
        ("a,a", {}, "not_identified", "Only two items measure 'a'"),
        ("a,a,b,b", {}, "not_known", "Fewer than three items measure 'a' and 'b'"),
        ("a,b,c,a,bc,abc", {"rule": "dina"}, "not_known", "'b' and 'c' are measured by the same items"),
        ("ab,ab,ab,ab,ab", {}, "generically_identified", "which is which"),
        ("a,a,a,ab,ab,ab", {"rule": "dina"}, "not_identified", "No step needs 'b' alone"),
        ("a,a,a,ab,ab,ab", {"rule": "dina", "hierarchy": CHAIN}, "identified", "alone"),
        ("a,a,a,ab,ab,ab", {"rule": "dino", "hierarchy": CHAIN}, "not_identified", "'b'"),
        ("a,a,a,ab,ab,ab", {"rule": "dina", "structure": "independent"}, "not_known", "no condition"),
        ("a,a,a,ab,ab,ab", {}, "generically_identified", "Gu & Xu 2021"),
        ("ab,ab,ab,ab,ab", {"rule": "rrum"}, "generically_identified", "Gu & Xu 2021"),
        ("ab,ab,ab,ab,ab", {"rule": "nida"}, "not_known", "no condition"),
        ("a,a,a,a,ab", {}, "not_identified", "Only one item measures 'b'"),
        ("a,a,a,a,ab,ab", {}, "not_known", "no condition"),
        ("ab,ab", {}, "not_identified", "more parameters"),
        ("a,a,a,b,b,b", {"structure": "higher_order"}, "not_identified", "4 parameters"),
        (THRICE, {"structure": "higher_order"}, "identified", "alone by three"),
        (THRICE, {"structure": "higher_order", "hierarchy": CHAIN}, "not_identified", "6 profiles"),
        (THRICE + ",d,d,d", {"structure": "higher_order", "hierarchy": CHAIN}, "not_known", "under a hierarchy"),
        ("a b,a b,a b,b a,b a,b a", {}, "identified", "alone by three"),
        ("a b,a b,a b,b a,b a,b a", {"link": "adjacent"}, "generically_identified", "Gu & Xu 2021"),
        ("a b,a b,a b,b a,b a,b a", {"rule": "dina", "q_level": "item"}, "not_identified", "alone"),
        ("a,a,a,ab,ab,ab", {"rule": "dina", "items": {"i4": {"rule": "llm"}}}, "not_known", "no condition"),
    ],
)
def test_verdicts(rows, model, verdict, words):
    found = checked(cogdx.identify(q_matrix(rows.split(",")), model=model))
    assert found["verdict"] == verdict and words in found["reason"]
    assert bool(found["warnings"]) == (verdict == "not_identified" or "Gu & Xu 2019). Some" in found["reason"])


def test_the_plain_findings():
    result = cogdx.identify(q_matrix(["a", "a bc", "abc", "d", "a a"]))
    found = checked(result)
    assert found["measured"] == {"a": 4, "b": 2, "c": 2, "d": 1}
    assert (found["complete"], found["never_alone"], found["always_together"]) == (False, ["b", "c"], [["b", "c"]])
    assert found["rarely_measured"] == ["b", "c", "d"]
    assert "Every step needs all of b and c or none" in result.to_html()


def test_a_cycle_is_refused():
    with pytest.raises(cogdx.InputError, match="cycle"):
        cogdx.identify(q_matrix(["a", "b"]), model={"hierarchy": [["a", "b"], ["b", "a"]]})


def has_full_rank(design, rng):
    """Whether the probabilities of all answer patterns move in every direction of the parameters, at a random point."""
    profiles = np.flatnonzero(design.allowed)
    point = rng.normal(0, 0.2, design.size + len(profiles) - 1)
    for item in design.items:
        for column, term in zip(item.columns, item.shape.terms, strict=True):
            point[column] += {"intercept": 1.0 - 2.5 * term.step, "main": 1.5, "interaction": -1.0}[term.kind]

    def patterns(point):
        weights = np.exp([0, *point[design.size :]])
        joint = (weights / weights.sum())[:, None]
        for item, table in zip(
            design.items, Calibration(design, point[: design.size], None).probabilities, strict=True
        ):
            joint = (joint[:, :, None] * table[bits.reduce(profiles, item.attributes)][:, None]).reshape(len(joint), -1)
        return np.sqrt(joint.sum(axis=0).clip(0))

    jacobian = np.array([patterns(point + step) - patterns(point - step) for step in 1e-4 * np.eye(len(point))]) / 2e-4
    return np.linalg.matrix_rank(jacobian, 1e-8) == len(point)


def test_the_verdicts_agree_with_the_rank_of_the_jacobian():
    rng, seen = np.random.default_rng(1), set()
    for rule, link, hierarchy, _ in product(("lcdm", "dina", "dino", "llm"), LINKS[:2], ([], CHAIN), range(12)):
        rows = [" ".join(rng.choice(["a", "b", "ab"], 1 + (rng.random() < 0.3))) for _ in range(rng.integers(2, 8))]
        if not {"a", "b"} <= set("".join(rows)):
            continue
        matrix = reading.read_q_matrix(q_matrix(rows))
        model = Model.from_dict({"rule": rule, "link": link, "hierarchy": hierarchy})
        found = identifiability.check(matrix, model)
        seen.add(found.verdict)
        if found.verdict != "not_known":
            full = has_full_rank(build_design(matrix, model), rng)
            assert full == (found.verdict != "not_identified"), (rows, model)
    assert seen == set(get_args(identifiability.Identification))


@pytest.mark.parametrize(("names", "most"), [("a", 2), ("ab", 3), ("abc", 3)])
def test_every_small_complete_dina_test_against_the_rank_of_the_jacobian(names, most):
    rng, model = np.random.default_rng(1), Model.from_dict({"rule": "dina"})
    vectors = ["".join(names[k] for k in bits.members(mask)) for mask in range(1, 1 << len(names))]
    for rest in [rest for size in range(most + 1) for rest in combinations_with_replacement(vectors, size)]:
        matrix = reading.read_q_matrix(q_matrix([*names, *rest]))
        found = identifiability.check(matrix, model)
        assert bool(identifiability.warnings_of(found)) == (found.verdict != "identified")
        if found.verdict != "not_known":
            assert has_full_rank(build_design(matrix, model), rng) == (found.verdict == "identified"), rest


def test_groups_can_identify_what_one_population_cannot():
    """Two items in two groups have six free cells and six parameters, which the fit recovers."""
    rows = []
    for group, rate in enumerate((0.25, 0.75)):
        for x, y in product((0, 1), repeat=2):
            chance = rate * (0.1, 0.9)[x] * (0.2, 0.8)[y] + (1 - rate) * (0.8, 0.2)[x] * (0.9, 0.1)[y]
            rows += [[x, y, group]] * round(2000 * chance)
    responses = {"items": ["i1", "i2", "g"], "scores": rows}
    request = {"read": {"group": "g"}, "estimation": {"method": "ml"}, "report": []}
    found = cogdx.fit(responses, q_matrix(["a", "a"]), **request).to_dict()
    assert [group["mastery"]["a"] for group in found["groups"]] == pytest.approx([0.25, 0.75], abs=0.005)
    assert found["identifiability"]["verdict"] == "not_known"


def test_a_fit_carries_the_findings():
    folder = shared_path("data/fraction")
    result = cogdx.fit(folder / "responses.csv", folder / "q.csv", model={"rule": "dina"}, report=[])
    found, alone = result.to_dict(), cogdx.identify(folder / "q.csv", model={"rule": "dina"}).to_dict()
    assert found["identifiability"].items() <= alone.items()
    assert found["identifiability"]["verdict"] == "not_identified" and alone["warnings"][0] in found["warnings"]
    assert "The Q-matrix is not complete." in result.to_html()


def test_a_blueprint_carries_the_findings():
    result = cogdx.blueprint(q_matrix(["a", "b", "ab"]), length=6, items={"rule": "dina", "guess": 0.2, "slip": 0.1})
    alone = cogdx.identify(result.to_dict()["q_matrix"], model={"rule": "dina"}).to_dict()
    assert result.to_dict()["identifiability"].items() <= alone.items()
    assert "Q-matrix checks" in result.to_html()
