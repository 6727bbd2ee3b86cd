"""The result of a Q-matrix validation."""

from collections.abc import Mapping
from typing import Annotated, Literal

from cogdx.common.records import Record, doc
from cogdx.diagnostics.ml_fits import MaximumLikelihood
from cogdx.diagnostics.significance import ChiSquare
from cogdx.io.model_report import ModelReport
from cogdx.statistics.fit_result import SampleResult


class OptionRows(Record):
    """A multiple-choice item in a Q-matrix."""

    options: Annotated[Mapping[str, tuple[int | str, ...]], doc("By option, the attributes that lead to it.")]
    key: Annotated[tuple[str, ...], doc("The right options.")]


class QMatrixReport(Record):
    """A Q-matrix, written as a request takes it."""

    attributes: Annotated[tuple[str, ...], doc("The attributes, in the order of a q-vector's entries.")]
    items: Annotated[
        Mapping[str, tuple[tuple[int | str, ...] | Mapping[str, int], ...] | OptionRows],
        doc("For each item, each step's q-vector. Past 16 attributes: their names, or the levels needed by name."),
    ]


class AttributeTest(ChiSquare):
    """A Wald test of whether an attribute matters to a step, given the other attributes that the step needs."""

    attribute: Annotated[str, doc("The attribute that is tested.")]
    needed: Annotated[bool, doc("Whether the step needs it under the suggested Q-matrix.")]


class MesaPoint(Record):
    """One candidate q-vector on a mesa plot."""

    attributes: Annotated[
        tuple[str, ...], doc("The candidate's attributes. Under the cumulative link they include the earlier steps'.")
    ]
    pvaf: Annotated[float, doc("The proportion of the step's variance over profiles that the candidate accounts for.")]
    stated: Annotated[bool, doc("Whether it is the stated q-vector.")]
    suggested: Annotated[bool, doc("Whether it is the suggested q-vector.")]


class QVectorReport(Record):
    """The evidence on one q-vector."""

    item: Annotated[str, doc("The item's name in the Q-matrix.")]
    step: Annotated[int | None, doc("The step, counted from 1. It is null under an item-level Q-matrix.")]
    stated: Annotated[tuple[str, ...], doc("The attributes that the request gave it.")]
    suggested: Annotated[tuple[str, ...], doc("The attributes that the data suggest.")]
    changed: Annotated[bool, doc("Whether the suggested attributes differ from the stated ones.")]
    supported: Annotated[
        bool, doc("Whether any suggested attribute has a detectable effect. If none has, the stated ones stay.")
    ]
    stated_pvaf: Annotated[float, doc("The proportion of variance that the stated q-vector accounts for.")]
    suggested_pvaf: Annotated[float, doc("The proportion of variance that the suggested q-vector accounts for.")]
    tests: Annotated[tuple[AttributeTest, ...], doc("A Wald test of each candidate attribute.")]
    mesa: Annotated[
        tuple[MesaPoint, ...], doc("The best candidate of each size, and the stated and suggested, by rising PVAF.")
    ]
    power: Annotated[
        float | None, doc("The chance that a wrong entry with a moderate effect would have been found in it.")
    ] = None


class ValidationVerdict(Record):
    """What the data say of the Q-matrix as a whole. The validation's page opens with it."""

    level: Annotated[
        Literal["supported", "changes", "cannot_tell"],
        doc(
            "`supported`: wrong q-vectors would have been found, and none was. `changes`: the data call for changes. "
            "`cannot_tell`: the data are too weak to say either."
        ),
    ]
    reasons: Annotated[tuple[str, ...], doc("Why the level was given, in plain sentences.")]


class ValidationResult(SampleResult):
    """The q-vectors that the data suggest, with the evidence for each."""

    model: Annotated[ModelReport, doc("The model that was fitted.")]
    q_matrix: Annotated[QMatrixReport, doc("The Q-matrix as it was stated.")]
    suggested_q_matrix: Annotated[
        QMatrixReport, doc("The Q-matrix with the suggestions. Nothing uses it unless you send it in a request.")
    ]
    changes: Annotated[int, doc("How many q-vectors differ between the two.")]
    q_vectors: Annotated[tuple[QVectorReport, ...], doc("The q-vectors, in the order of the Q-matrix.")]
    fit: Annotated[Mapping[str, MaximumLikelihood], doc("The fits under the `stated` and the `suggested` Q-matrix.")]
    rounds: Annotated[int, doc("How many times the q-vectors were judged.")]
    settled: Annotated[bool, doc("Whether the last round changed nothing.")]
    pvaf: Annotated[float, doc("The PVAF from which no attribute was added to a q-vector.")]
    alpha: Annotated[float, doc("The significance level of the Wald tests.")]
    verdict: Annotated[
        ValidationVerdict | None, doc("The conclusion. It is null only in results stored before there were verdicts.")
    ] = None
