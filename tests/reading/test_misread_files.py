"""Small files in layouts that people really have, each of which was once misread or refused."""

from pathlib import Path

import pytest

import cogdx
from cogdx.io.reading import Table, read_table
from tests.reading.helpers import read, refusal, upload

FILES = Path(__file__).parent / "files"
KEY = dict.fromkeys(["Q1", "Q2", "Q3", "Q4"], "B")


@pytest.fixture(params=["file", "dataset"])
def sample(request):
    def source(name):
        data = (FILES / name).read_bytes()
        return data if request.param == "file" else Table.from_bytes(read_table(upload(data)).to_bytes())

    return lambda responses, q_matrix="q.csv", **settings: read(source(responses), source(q_matrix), **settings)


@pytest.mark.parametrize(
    ("name", "settings", "first_id", "dropped"),
    [
        ("answer-and-score.csv", {}, "s01", {}),
        ("blackboard.xls", {"id": "Username"}, "s01", {}),
        ("blackboard.xls", {}, "s01", {}),
        ("key-row.csv", {"key": KEY}, "s01", {"summary": 1}),
        ("max-points-row.csv", {}, "s01", {"summary": 1}),
        ("qualtrics-legacy.csv", {"key": KEY}, "R_s01", {}),
        ("google-forms.csv", {}, "s01@example.org", {}),
        ("long-is-correct.csv", {}, "s01", {}),
        ("items-in-rows.csv", {}, "s01", {}),
        ("lines.jsonl", {}, "s01", {}),
        ("table.parquet", {}, "s01", {}),
        ("spss.sav", {}, "s01", {}),
        ("spaces.dat", {"q_matrix": "q-unnamed.csv"}, "row1", {}),
        ("strings.txt", {"q_matrix": "q-unnamed.csv"}, "row1", {}),
        ("choices.csv", {"key": FILES / "key.csv"}, "s01", {}),
        ("for-q-lists.csv", {"q_matrix": "q-lists.csv"}, "s01", {}),
    ],
)
def test_the_class_of_twelve(sample, name, settings, first_id, dropped):
    found = sample(name, **settings)
    assert found.responses.answers.dense().shape == (12, 4)
    assert found.responses.answers.dense().sum(axis=0).tolist() == [8, 7, 5, 3]
    assert list(found.q_matrix.items.values()) == [(1,), (2,), (3,), (1,)]
    assert (found.responses.persons[0], found.reading.dropped) == (first_id, dropped)


@pytest.mark.parametrize(
    ("name", "settings", "expected", "dropped"),
    [
        ("row-ids.csv", {}, {"s01": [1, 0], "s02": [0, 1]}, {}),
        ("moodle-submitted.csv", {}, {"a": [1, 0], "b": [0, 1]}, {"unfinished": 1}),
        ("moodle-spanish.csv", {"repeats": "first"}, {"a": [0, 0], "b": [0, 1]}, {"repeated": 1}),
        ("moodle-parts.csv", {}, {"a": [1, 0], "b": [0, 1]}, {}),
        ("qualtrics-spam.csv", {}, {"R_0": [0, 1], "R_1": [1, 0]}, {"preview": 5}),
        ("canvas-ungraded.csv", {}, {"1": [1, -1], "2": [0, 1]}, {}),
        ("canvas-new-quizzes.csv", {}, {"1": [1, 0], "2": [0, 1]}, {}),
    ],
)
def test_two_persons(sample, name, settings, expected, dropped):
    found = sample(name, "q-canvas.csv" if "canvas" in name else "q-two.csv", **settings)
    persons = [person.partition("@")[0] for person in found.responses.persons]
    assert dict(zip(persons, found.responses.answers.dense().tolist(), strict=True)) == expected
    assert found.reading.dropped == dropped


def test_ids_of_na_are_blank(sample):
    with refusal("no id", "'NA'"):
        sample("na-ids.csv", repeats="first")


def test_counts_of_patterns_give_the_fit_of_the_persons():
    def fit(name, **read):
        request = {"model": {"rule": "dina"}, "estimation": {"method": "ml"}, "read": read}
        return cogdx.fit(FILES / "counts" / name, FILES / "counts" / "q.csv", **request).to_dict()

    counted, expanded = fit("patterns.csv", frequency="n"), fit("expanded.csv")
    assert counted["persons"] == expanded["persons"]
    assert counted["fit"]["deviance"] == pytest.approx(expanded["fit"]["deviance"], abs=1e-4)
    assert counted["fit"]["m2_p"] == pytest.approx(0.00036, abs=1e-5)


def test_weights_that_look_like_counts_are_questioned(sample):
    with refusal("read.frequency", "read.sampling_weights"):
        sample("counts/patterns.csv", "counts/q.csv", weight="n")
    assert sample("counts/patterns.csv", "counts/q.csv", weight="n", sampling_weights=True).responses.weights[0] == 233
