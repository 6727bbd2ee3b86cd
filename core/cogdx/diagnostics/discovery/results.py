"""The result of a discovery."""

from typing import Annotated, Literal

from cogdx.common.records import Record, doc
from cogdx.diagnostics.validation.q_results import QMatrixReport
from cogdx.statistics.fit_result import SampleResult


class DiscoveredVector(Record):
    """One q-vector, and how probable its cells are."""

    item: Annotated[str, doc("The item's name.")]
    step: Annotated[int | None, doc("The step, counted from 1. It is null if the item has one q-vector for all.")]
    attributes: Annotated[tuple[str, ...], doc("The attributes that it has in `q_matrix`.")]
    known: Annotated[tuple[str, ...], doc("The attributes whose cells the request gave, as 0 or as 1.")]
    probabilities: Annotated[
        tuple[float, ...] | None,
        doc(
            "For each attribute, the probability that it is needed, if the number of attributes is right. It is null "
            "if the data show no such attributes, or if everybody had the same score."
        ),
    ]
    related: Annotated[float | None, doc("The probability that it needs any of the attributes.")]


class Explanation(Record):
    """One model of the responses that was tried."""

    model: Annotated[
        Literal["unrelated_items", "one_ability", "attributes"],
        doc("Items with nothing in common, one continuous ability, or the best Q-matrix with a number of attributes."),
    ]
    attributes: Annotated[int | None, doc("The number of attributes.")]
    deviance: Annotated[float, doc("Minus twice the log-likelihood.")]
    parameters: Annotated[int, doc("The number of free parameters.")]
    criterion: Annotated[
        float, doc("Sample-size adjusted BIC, plus the cost of choosing the q-vectors and rules. Lower is better.")
    ]
    starts: Annotated[int | None, doc("How many first guesses the search set out from.")] = None
    agreeing_starts: Annotated[int | None, doc("How many of them led to a Q-matrix as good as the best.")] = None


class DiscoveryVerdict(Record):
    """How far the Q-matrix can be relied on. The discovery's page opens with it."""

    level: Annotated[
        Literal["found", "uncertain", "one_trait", "cannot_tell"],
        doc(
            "`found`: the data show these attributes, and nearly every cell is clear. `uncertain`: they show several "
            "attributes, but the cells or their number are in doubt. `one_trait`: one ability or one attribute "
            "explains them as well. `cannot_tell`: they are too few, or the items have nothing in common."
        ),
    ]
    reasons: Annotated[tuple[str, ...], doc("Why the level was given, in plain sentences.")]


class DiscoveryResult(SampleResult):
    """The Q-matrix that the responses suggest, with the probability of each cell."""

    verdict: Annotated[DiscoveryVerdict, doc("The conclusion. Read it before you use the Q-matrix.")]
    attributes: Annotated[int, doc("The number of attributes: the best of those that the request allowed.")]
    q_matrix: Annotated[QMatrixReport, doc("The Q-matrix, which a fit takes as it is.")]
    expected_wrong_cells: Annotated[
        float | None, doc("How many of its cells are expected to be wrong, by their probabilities.")
    ]
    q_vectors: Annotated[tuple[DiscoveredVector, ...], doc("The q-vectors, in the order of the items.")]
    explanations: Annotated[tuple[Explanation, ...], doc("The models that were compared.")]
