"""Finding a Q-matrix: recovery, known cells, the cells' probabilities, and where it must say no."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import logsumexp

import cogdx
from benchmarks import discovery_cases as cases
from cogdx.diagnostics.discovery import candidates
from cogdx_service.cli.commands import cogdx as command
from tests.service.server import Server

CASE = cases.with_attributes(1, persons=800, attributes=3, items=15)
ITEMS, NAMES = [f"q{j}" for j in range(15)], ["add", "carry", "borrow"]
FRAME = pd.DataFrame(CASE.scores, columns=ITEMS)


def known(cells):
    return {"attributes": NAMES, "items": {ITEMS[j]: vector for j, vector in cells.items()}}


def test_a_marginal_likelihood_is_the_mean_likelihood_over_the_prior():
    rng, prior = np.random.default_rng(0), candidates.StepPrior(0.3, 0.15, 0.35, 0.2)
    columns = np.c_[rng.dirichlet(np.full(4, 0.3), 40), np.zeros(40)]
    columns[:, -1] = rng.random(40) < columns[:, :4] @ [0.2, 0.5, 0.3, 0.8]
    products = 4 * columns.T @ columns
    for batch in candidates._batches(2):
        draws = rng.multivariate_normal(*prior.moments(batch.matrices.shape[2] - 1), 200_000)
        found = candidates._log_marginals(products[None], batch, prior)[0]
        for matrix, gains, value in zip(batch.matrices, batch.gains, found, strict=True):
            chances = draws[(draws @ gains.T > 0).all(axis=1)] @ matrix.T
            logliks = chances @ products[:4, 4] - (chances @ products[:4, :4] * chances).sum(axis=1) / 2
            assert value == pytest.approx(logsumexp(logliks) - np.log(len(chances)), abs=0.05)


def test_the_matrix_and_the_number_are_found_and_feed_a_fit():
    found = cogdx.discover(CASE.scores, attributes=[2, 5])
    assert (found.result.attributes, found.result.verdict.level) == (3, "found")
    assert cases.right_cells(found.result, CASE.q_matrix).all()
    fitted = cogdx.fit(CASE.scores, found.to_dict()["q_matrix"], report=[]).result
    assert fitted.fit.deviance == pytest.approx(cogdx.fit(*CASE, report=[]).result.fit.deviance, abs=0.5)


def test_a_common_conjunction_is_not_taken_for_an_attribute():
    # Twelve of the thirty items need all three attributes, and only six need one alone.
    case = cases.with_attributes(1025, attributes=3)
    result = cogdx.discover(case.scores, attributes=[3, 4]).result
    assert result.attributes == 3 and cases.right_cells(result, case.q_matrix).all()


def test_no_rule_is_assumed():
    case = cases.with_attributes(2, attributes=4, items=24, mixed=True, correlation=0.3)
    assert cases.right_cells(cogdx.discover(case.scores, attributes=4).result, case.q_matrix).mean() > 0.96
    # Reversing the scores turns DINA into DINO.
    assert cases.right_cells(cogdx.discover(1 - CASE.scores, attributes=3).result, CASE.q_matrix).all()


def test_as_many_cells_are_wrong_as_the_probabilities_say():
    expected = wrong = 0
    for seed in range(6):
        case = cases.with_attributes(seed, persons=200, attributes=3, items=15, mixed=True)
        result = cogdx.discover(case.scores, attributes=3).result
        if result.expected_wrong_cells is not None:
            expected += result.expected_wrong_cells
            wrong += (~cases.right_cells(result, case.q_matrix)).sum()
    assert expected > 6 and abs(wrong - expected) < 3 * np.sqrt(expected)


@pytest.mark.parametrize(
    ("scores", "level"),
    [
        (cases.noise(0, items=15), "cannot_tell"),
        (CASE.scores[:25], "cannot_tell"),
        (cases.one_ability(0, items=15), "one_trait"),
        (cases.one_ability(0, items=15, guess=0.2), "one_trait"),
        (cases.with_attributes(0, attributes=1, items=15).scores, "one_trait"),
    ],
    ids=["noise", "few persons", "2PL", "3PL", "one attribute"],
)
def test_data_without_attributes_get_no_probabilities(scores, level):
    found = cogdx.discover(scores, attributes=3)
    assert found.result.verdict.level == level and found.result.expected_wrong_cells is None
    assert all(each.probabilities is None for each in found.result.q_vectors)
    assert "Do not diagnose by it" in found.to_html()
    assert len(cogdx.fit(scores, found.result.q_matrix, report=[]).result.attributes) == 3


def test_one_attribute_is_given_for_one_trait_if_the_range_allows():
    assert cogdx.discover(cases.one_ability(0, items=12)).result.attributes == 1


@pytest.mark.parametrize(("attributes", "words"), [(4, "better by 3 attributes"), (2, "An attribute may be missing")])
def test_a_wrong_number_of_attributes_is_not_called_found(attributes, words):
    verdict = cogdx.discover(CASE.scores, attributes=attributes).result.verdict
    assert verdict.level == "uncertain" and words in " ".join(verdict.reasons)


def test_known_rows_name_the_attributes():
    rows = {j: CASE.q_matrix[j].tolist() for j in range(15) if CASE.q_matrix[j].sum() == 1}
    result = cogdx.discover(FRAME, known(rows)).result
    assert result.q_matrix.attributes == tuple(NAMES) and (cases.entries_of(result) == CASE.q_matrix).all()


def test_known_cells_stay_even_if_they_are_wrong():
    cells = dict(enumerate(CASE.q_matrix.tolist()))
    j = int(np.flatnonzero((CASE.q_matrix == [1, 0, 0]).all(axis=1))[0])
    result = cogdx.discover(FRAME, known(cells | {j: [0, 1, None]})).result
    vector = result.q_vectors[j]
    assert vector.known == ("add", "carry") and vector.probabilities[:2] == (0, 1)
    assert "carry" in vector.attributes and "add" not in vector.attributes


def test_an_attribute_that_the_known_matrix_lacks_is_added():
    two = {"attributes": NAMES[:2], "items": dict(zip(ITEMS, CASE.q_matrix[:, :2].tolist(), strict=True))}
    result = cogdx.discover(FRAME, two, attributes=[2, 4]).result
    assert result.q_matrix.attributes == ("add", "carry", "a3") and (cases.entries_of(result) == CASE.q_matrix).all()


def test_every_way_to_write_a_partial_matrix_gives_one_result(tmp_path):
    cells = np.where(np.random.default_rng(0).random((15, 3)) < 0.5, CASE.q_matrix, np.nan)
    cells[3] = np.nan
    frame = pd.DataFrame(cells, pd.Index(ITEMS, name="item"), NAMES)
    for name, mark in (("blank", ""), ("asked", "?"), ("r", "NA")):
        frame.to_csv(tmp_path / f"{name}.csv", na_rep=mark)
    form = known({j: [None if np.isnan(cell) else int(cell) for cell in row] for j, row in enumerate(cells)})
    form["items"]["q3"] = None
    expected = cogdx.discover(FRAME, frame).result
    assert (cases.entries_of(expected) == CASE.q_matrix).all()
    for source in (form, frame.drop("q3").iloc[::-1], *tmp_path.iterdir()):
        assert cogdx.discover(FRAME, source).result.q_vectors == expected.q_vectors
    assert (cases.entries_of(cogdx.discover(CASE.scores, cells).result) == CASE.q_matrix).all()


def test_booklets_in_a_long_file():
    case = cases.with_attributes(3, persons=2400, attributes=3, items=18)
    long = pd.DataFrame(case.scores).add_prefix("q").rename_axis("id").reset_index().melt("id", var_name="item")
    long = long[long["id"] % 3 != long.index // 2400 % 3].rename(columns={"value": "score"})
    result = cogdx.discover(long, attributes=3).result
    entries = np.array([result.q_matrix.items[f"q{j}"][0] for j in range(18)])
    assert (entries[:, cases.matching(entries, case.q_matrix)] == case.q_matrix).all()


def test_weights_choose_whose_answers_count_and_add_no_certainty():
    other = cases.with_attributes(9, persons=800, attributes=3, items=15)
    both = pd.DataFrame(np.vstack([CASE.scores, other.scores]), columns=ITEMS)
    for weights, truth in (([1.5, 1e-6], CASE), ([1e-6, 1.5], other)):
        result = cogdx.discover(both.assign(w=np.repeat(weights, 800)), attributes=3, read={"weight": "w"}).result
        assert cases.right_cells(result, truth.q_matrix).all()
    few = FRAME.assign(w=np.where(np.arange(800) < 25, 1e4, 0.5))
    assert cogdx.discover(few, attributes=3, read={"weight": "w"}).result.verdict.level == "cannot_tell"


def test_graded_items_get_one_q_vector_or_one_for_each_step():
    steps = [[[1, 0, 0], [0, 1, 0]], [[0, 1, 0], [0, 0, 1]], [[0, 0, 1], [1, 0, 0]]]
    truth = {f"i{j}": [vector] for j, vector in enumerate(np.tile(np.eye(3, dtype=int), (3, 1)).tolist())}
    truth |= {f"g{j}": own for j, own in enumerate(steps)}
    responses = cogdx.generate({"attributes": NAMES, "items": truth}, persons=2000, profiles="uniform").responses
    anchors = {"attributes": NAMES, "items": {name: truth[name][0] for name in ("i0", "i1", "i2")}}
    by_step = cogdx.discover(responses, anchors, q_level="category")
    assert by_step.to_dict()["q_matrix"]["items"] == truth
    by_item = cogdx.discover(responses, anchors).result
    assert by_item.q_matrix.items["g0"] == ((1, 1, 0), (1, 1, 0))
    assert cogdx.fit(responses, by_item.q_matrix, report=[]).result.persons == 2000


def test_columns_that_are_no_items_are_ignored_or_pointed_out():
    rng = np.random.default_rng(0)
    frame = FRAME.assign(teacher="Ms Li", total=FRAME.sum(axis=1), female=rng.integers(2, size=800), easy=1)
    frame["q0"] = 1 - frame["q0"]
    result = cogdx.discover(frame, attributes=3).result
    assert set(result.reading.ignored_columns) == {"teacher", "total"}
    assert any("'q0' and 'female'" in text for text in result.warnings)
    assert any("'easy'" in text for text in result.warnings) and result.q_vectors[-1].probabilities is None
    assert cogdx.fit(frame, result.q_matrix, report=[]).result.persons == 800
    with pytest.raises(cogdx.InputError, match="list the items in `items`"):
        cogdx.discover(FRAME.assign(age=rng.integers(30, 60, 800)), attributes=3)
    assert list(cogdx.discover(frame, attributes=3, items=ITEMS).result.q_matrix.items) == ITEMS


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"attributes": [5, 2]}, "least, most"),
        ({"attributes": [1, 2, 3]}, "least, most"),
        ({"attributes": 11}, "at most 10"),
        ({"attributes": 4, "items": ITEMS[:3]}, "3 items cannot show 4"),
        ({"attributes": 2, "q_matrix": known({0: [1, 0, 0]})}, "has 3 attributes"),
        ({"q_matrix": known({0: [2, 0, 0]})}, "two levels"),
        ({"q_matrix": known({0: [1, "maybe", 0]})}, "'maybe'"),
        ({"q_matrix": known({j: [None, None, 0] for j in range(15)})}, "Every item has 0 for 'borrow'"),
        ({"q_matrix": {"items": {"other": [1, 0]}}}, "'other', which is not among the items"),
        ({"q_matrix": CASE.q_matrix}, "no unknown cell"),
        ({"read": {"occasion": "q0"}}, "one sitting"),
        ({"q_matrix": np.ones((4, 2))}, "4 rows for 15 items"),
        ({"items": ["q1", "nowhere"]}, "'nowhere'"),
        ({"items": ["q1", "q1"]}, "twice"),
    ],
)
def test_a_request_that_cannot_work_is_refused_in_words(arguments, words):
    with pytest.raises(cogdx.InputError, match=words):
        cogdx.discover(FRAME, **arguments)


def test_every_interface_gives_one_result(tmp_path):
    FRAME.to_csv(responses := tmp_path / "responses.csv", index=False)
    (partial := tmp_path / "q.csv").write_text("item,add,carry,borrow\nq0,?,1,\n")
    expected = cogdx.discover(responses, partial, attributes=[3, 4]).to_dict()
    files = {"responses": ("r.csv", responses.read_bytes()), "q_matrix": ("q.csv", partial.read_bytes())}
    with Server(tmp_path / "home") as server:
        job = server.run("discoveries", files=files, data={"spec": json.dumps({"attributes": [3, 4]})})
        assert job["result"] == expected and "<svg" in server.get(f"/v1/jobs/{job['id']}/report").text
    arguments = ["discover", str(responses), str(partial), "--attributes", "[3,4]", "--out", str(tmp_path / "out")]
    assert json.loads(CliRunner().invoke(command, [*arguments, "--json"]).stdout) == expected
    assert cogdx.fit(responses, tmp_path / "out" / "q.csv", report=[]).result.persons == 800
