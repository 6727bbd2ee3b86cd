"""The sparse matrix of answers against the dense one that it stands for."""

import numpy as np
import pytest

from cogdx.engine.lanes import ABSENT
from cogdx.model.answers import MISSING, Alignment, Answers


@pytest.fixture(params=[0, 0.3, 0.97, 1])
def dense(request):
    rng = np.random.default_rng(1)
    return np.where(rng.random((70, 150)) < request.param, MISSING, rng.integers(4, size=(70, 150))).astype(np.int8)


def same(answers, dense):
    wanted = Answers.from_dense(dense)
    assert np.array_equal(answers.dense(), dense)
    for own, other in zip(answers.arrays, wanted.arrays, strict=True):
        assert own.dtype == other.dtype
        assert np.array_equal(own, other)


def test_rows_and_columns_are_taken_as_from_the_dense_matrix(dense):
    answers, rng = Answers.from_dense(dense), np.random.default_rng(2)
    rows = rng.integers(70, size=90)
    same(answers.take(rows), dense[rows])
    same(answers.take(slice(60, 99)), dense[60:])
    same(Answers.stack([answers, answers.take(rows)]), np.vstack([dense, dense[rows]]))
    same(answers.where(answers.scores != 2), np.where(dense == 2, MISSING, dense))
    for columns in (rng.permutation(150)[:40], np.array([3, -1, 8, 149]), np.arange(150)):
        same(answers.select(columns), np.where(columns < 0, MISSING, dense[:, columns]))


def test_counts_are_those_of_the_dense_matrix(dense):
    answers, weights = Answers.from_dense(dense), np.arange(70.0)
    assert np.array_equal(answers.highest(), dense.max(axis=0))
    assert np.array_equal(answers.item_counts(weights), weights @ (dense >= 0))
    assert np.array_equal(answers.tally()[:, 0], (dense == 0).sum(axis=0))
    rows, scores = answers.column(7)
    assert np.array_equal(rows, np.flatnonzero(dense[:, 7] >= 0))
    assert np.array_equal(scores, dense[rows, 7])


def test_the_last_triple_of_a_cell_counts():
    rng = np.random.default_rng(3)
    rows, items, scores = rng.integers(9, size=60), rng.integers(5, size=60), rng.integers(-1, 3, size=60)
    dense = np.full((11, 5), MISSING)
    for row, item, score in zip(rows, items, scores, strict=True):
        dense[row, item] = score
    same(Answers.from_triples(rows, items, scores, dense.shape), dense)


def test_an_alignment_follows_the_names():
    align, answers = Alignment("abc"), Answers.from_dense(np.array([[0, 1, 2]]))
    for items, wanted in [("cxa", [2, -1, 0]), ("abc", [0, 1, 2]), ("cxa", [2, -1, 0])]:
        assert align(items, answers).dense().tolist() == [wanted]


def test_a_block_holds_just_the_units_that_it_met(dense):
    rng = np.random.default_rng(4)
    columns, spans = rng.integers(-1, 150, size=300), np.c_[rng.integers(3, size=300), rng.integers(1, 3, size=300)]
    groups = (np.arange(70) >= 50).astype(np.int32)
    blocks = Answers.from_dense(dense).pack(np.arange(70), np.ones(70), groups, columns, spans)
    assert blocks.groups.tolist() == [0, 0, 1]
    for block, rows in enumerate(blocks.rows):
        scores = np.where((rows[:, None] < 0) | (columns < 0), MISSING, dense[rows][:, columns])
        codes = np.where(scores < spans[:, 0], ABSENT, np.minimum(scores - spans[:, 0], spans[:, 1])).T
        met, entries = np.flatnonzero((codes != ABSENT).any(axis=1)), slice(*blocks.entry_start[block : block + 2])
        assert np.array_equal(blocks.entry_unit[entries], met)
        assert np.array_equal(blocks.codes[entries], codes[met])
