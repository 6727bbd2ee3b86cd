"""Covariates, clusters and replicate weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tests.reading.helpers import read, refusal

TABLE = pd.DataFrame(
    {
        "id": ["p1", "p2", "p3", "p4"],
        "age": ["9.5", "", "99", "11"],
        "sex": ["M", "f", "F", "NA"],
        "books": [10, 2, 2, 1],
        "school": ["s2", "s1", "s2", "s3"],
        "w": [1.0, 2.0, 3.0, 4.0],
        "JKZONE": [1, 1, 2, 2],
        "JKREP": [0, 1, 1, 0],
        "W_R1": [0.5, 3.0, 4.5, 2.0],
        "W_R2": [1.5, 1.0, 4.5, 2.0],
        "i1": [1, 0, 1, 0],
        "i2": [1, 1, 0, 0],
        "i3": [0, 1, 1, 0],
    }
)
LONG = TABLE.melt(list(TABLE)[:-3], var_name="item", value_name="score")
JACKKNIFE = {"weight": "w", "jackknife_zone": "JKZONE", "jackknife_half": "JKREP"}
FAY = {"weight": "w", "replicate_weights": ["W_R*"], "fay": 0.5}
sources = pytest.mark.parametrize("source", [TABLE, TABLE.to_csv(index=False), LONG, LONG.to_csv(index=False)])


@sources
def test_covariates_are_numbers_or_categories_with_gaps(source):
    settings = {"covariates": ["age", "sex", "books"], "categorical": ["books"], "covariate_missing": {"age": [99]}}
    responses = read(source, cluster="school", **settings).responses
    age, sex, books = responses.covariates
    assert (age.categories, sex.categories, books.categories) == ((), ("M", "f"), ("1", "2", "10"))
    assert_array_equal(
        [age.values, sex.values, books.values], [[9.5, np.nan, np.nan, 11], [0, 1, 1, np.nan], [2, 1, 1, 0]]
    )
    assert responses.clusters.tolist() == [1, 0, 1, 2]


def test_a_code_for_missing_answers_can_be_a_real_value_of_a_covariate():
    (age,) = read(TABLE, covariates=["age"], missing=[99], covariate_missing={"age": []}).responses.covariates
    assert age.values[2] == 99


@sources
def test_a_jackknife_doubles_one_half_of_a_zone(source):
    one, both = (read(source, **JACKKNIFE, **own).responses.replicates for own in ({"jackknife": "one_half"}, {}))
    assert (one.weights.T.tolist(), one.factor) == ([[0, 4, 3, 4], [1, 2, 6, 0]], 1)
    assert (both.weights.T.tolist(), both.factor) == ([*one.weights.T.tolist(), [2, 0, 3, 4], [1, 2, 0, 8]], 0.5)


@sources
def test_fays_weights_are_taken_as_published(source):
    replicates = read(source, weight="w", replicate_weights=["W_R*"], fay=0.5).responses.replicates
    assert_array_equal(replicates.weights, TABLE[["W_R1", "W_R2"]])
    assert replicates.factor == 1 / (2 * 0.25)


@pytest.mark.parametrize(
    ("source", "settings", "words"),
    [
        (TABLE.assign(age=["9", "8", "ten", "7"]), {"covariates": ["age"]}, "'p3' has 'ten'"),
        (TABLE.assign(age=[9, 8, np.inf, 7]), {"covariates": ["age"]}, "'p3' has 'inf'"),
        (TABLE.assign(age=""), {"covariates": ["age"]}, "no values"),
        (LONG.assign(age=range(12)), {"covariates": ["age"]}, "more than one value in column 'age'"),
        (TABLE, {"covariates": ["height"]}, "which the responses lack"),
        (TABLE, {"covariates": ["i1"]}, "cannot also hold"),
        (TABLE, {"covariates": ["age"], "covariate_missing": {"aeg": [99]}}, "which is no covariate"),
        (TABLE, {"covariates": ["age"], "categorical": ["books"]}, "which is no covariate"),
        (TABLE, {"covariates": ["age"], "missing": [99]}, "'age' has '99', which is in"),
        (TABLE.assign(JKREP=[0, 0, 1, 1]), JACKKNIFE, "both of its halves"),
        (TABLE.assign(W_R1=TABLE.w, W_R2=TABLE.w), FAY, "same as the full weight"),
        (TABLE, {"cluster": "age"}, "not a cluster"),
        (TABLE, JACKKNIFE | {"jackknife_half": "books"}, "0 or 1"),
        (TABLE, JACKKNIFE | {"cluster": "school"}, "cannot be used with"),
        (TABLE, {"jackknife_zone": "JKZONE"}, "needs `jackknife_half`"),
        (TABLE, {"weight": "w", "replicate_weights": ["W_R*"]}, "0.5 for PISA"),
        (TABLE, {"weight": "w", "replicate_weights": ["W*"], "fay": 0.5}, "not the full weight"),
        (TABLE.assign(W_R2=0), {"weight": "w", "replicate_weights": ["W_R*"], "fay": 0.5}, "weight of 0"),
    ],
)
def test_faulty_columns_are_refused(source, settings, words):
    with refusal(words):
        read(source, **settings)


@pytest.mark.parametrize("convert", [pd.to_datetime, pd.Series])
def test_a_covariate_of_dates_is_refused_unless_each_is_a_category(convert):
    table = TABLE.assign(born=convert(["2015-03-02", "2015-11-20", None, "2015-03-02"]))
    with refusal("'born' holds dates", "read.categorical"):
        read(table, covariates=["born"])
    (born,) = read(table, covariates=["born"], categorical=["born"]).responses.covariates
    assert len(born.categories) == 2
