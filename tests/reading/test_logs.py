"""Platforms' logs: many items, each with a few answers."""

import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from cogdx.io.reading import Table, read_q_matrix, read_responses, read_table, size_limits
from tests.reading.helpers import read, refusal, upload

ITEMS, PERSONS = 400, 300
Q = pd.DataFrame({"item": [f"i{j}" for j in range(ITEMS)], "attribute": [f"s{j % 40}" for j in range(ITEMS)]})


def log(top=1, per_item=10):
    rng = np.random.default_rng(1)
    rows = [(f"p{i}", item) for item in Q["item"] for i in rng.choice(PERSONS, per_item, replace=False)]
    frame = pd.DataFrame(rows, columns=["id", "item"]).assign(score=rng.integers(top + 1, size=len(rows)))
    return frame.sample(frac=1, random_state=1, ignore_index=True)


def triples(responses):
    answers = responses.answers
    persons, items = np.array(responses.persons)[answers.rows()], np.array(responses.items)[answers.items]
    return set(zip(persons, items, answers.scores.tolist(), strict=True))


def rows_of(frame):
    return set(frame[["id", "item", "score"]].itertuples(index=False, name=None))


@pytest.mark.parametrize("per_item", [1, 3, 10])
def test_every_answer_is_read_whatever_the_source(per_item):
    frame = log(per_item=per_item)
    numbered = frame.assign(item=frame["item"].str[1:].astype(int))
    for source in (frame, gzip.compress(frame.to_csv(index=False).encode()), frame.astype("category")):
        sample = read(source, Q)
        assert (triples(sample.responses), sample.warnings) == (rows_of(frame), ())
        assert list(sample.responses.persons) == frame["id"].unique().tolist()
    by_number = read(numbered, Q.assign(item=range(ITEMS))).responses.answers
    assert np.array_equal(by_number.dense(), sample.responses.answers.dense())


def test_items_that_nobody_answered_are_kept_with_one_short_warning():
    frame = log()
    sample = read(frame[frame["item"].str[1:].astype(int) >= 100], Q)
    assert sample.responses.answers.item_counts().tolist() == [0] * 100 + [10] * 300
    assert sample.warnings == ("Nobody answered the Q-matrix's item 'i0', 'i1', 'i2' and 97 more.",)
    with refusal("which the responses lack", "Make the names agree"):
        read(frame.assign(item=frame["item"].str.replace("i[1-3]", "item", regex=True)), Q)


def test_a_few_repeats_keep_the_first_attempt_and_many_are_asked_about():
    frame = log().assign(timestamp="2026-03-02 09:00")
    earlier = frame.assign(score=1 - frame["score"], timestamp="2026-03-01 09:00")
    sample = read(pd.concat([frame, earlier[:20]], ignore_index=True), Q)
    assert triples(sample.responses) == rows_of(earlier[:20]) | rows_of(frame[20:])
    assert "left out 20 rows" in sample.warnings[0]
    with refusal("more than one row", "`read.repeats`"):
        read(pd.concat([frame, earlier[:200]], ignore_index=True), Q)
    both = pd.concat([frame, earlier], ignore_index=True)
    for rule, kept in [("first", earlier), ("last", frame), ("best", frame.assign(score=1))]:
        assert triples(read(both, Q, repeats=rule).responses) == rows_of(kept)


def test_ten_answers_to_a_graded_item_may_skip_a_score():
    frame = log(top=3)
    sample = read(frame, Q)
    assert {item: len(steps) for item, steps in sample.q_matrix.items.items()} == (
        frame.groupby("item")["score"].max().clip(1).to_dict()
    )
    assert ["`read.top_score`" in warning for warning in sample.warnings] == [True]
    assert not read(frame, Q, top_score=3).warnings


@pytest.mark.parametrize(("stray", "times", "words"), [(9, 1, "nobody has 2"), (2, 1, "recurs"), (2, 8, "recurs")])
def test_a_stray_code_in_a_log_is_refused(stray, times, words):
    frame = log()
    frame.loc[: times - 1, "score"] = stray
    with refusal(f"has {stray} on item", words, "`read.missing`"):
        read(frame, Q)


def test_a_key_is_not_doubted_for_an_items_few_wrong_answers():
    frame, key = log(per_item=2), {item: "AB"[j % 2] for j, item in enumerate(Q["item"])}
    choices = frame.assign(score=frame["item"].map(key).where(frame["score"] == 1, "C"))
    sample = read(choices, Q, key=key)
    assert (triples(sample.responses), sample.warnings) == (rows_of(frame), ())
    with refusal("Nobody gave the keyed answer"):
        read(choices, Q, key=dict.fromkeys(key, 1))


def test_columns_whose_cells_all_differ_are_read_across_blocks(monkeypatch):
    monkeypatch.setattr(size_limits, "LINE_BYTES", 4096)
    frame = log().assign(timestamp=lambda frame: frame.index[::-1])
    later = frame.assign(score=1 - frame["score"], timestamp=frame["timestamp"] + 1)
    text = pd.concat([later, frame]).to_csv(index=False) + "Note: exported today\n"
    for source in (text, Table.from_bytes(read_table(upload(text)).to_bytes())):
        assert triples(read(source, Q, repeats="first").responses) == rows_of(frame)


def test_memory_follows_the_answers_and_not_persons_by_items():
    size = 30_000
    q_matrix = pd.DataFrame({"item": range(size), "attribute": [f"s{j % 1000}" for j in range(size)]})
    frame = pd.DataFrame({"id": np.arange(2 * size) // 2, "item": np.arange(2 * size) % size, "score": 1})
    tracemalloc.start()
    answers = read(frame, q_matrix).responses.answers
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (answers.shape, len(answers.scores)) == ((size, size), 2 * size)
    assert peak < size * size / 10


def test_responses_to_a_few_items_are_read_into_the_whole_test():
    form = {"items": ["i399", "I_7"], "persons": ["a"], "scores": [[1, 0]]}
    responses = read_responses(form, read_q_matrix(Q), None, None).responses
    assert (responses.items, triples(responses)) == (tuple(Q["item"]), {("a", "i399", 1), ("a", "i7", 0)})
