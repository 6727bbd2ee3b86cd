"""The result of selecting each item's rule and link."""

from typing import Annotated

from cogdx.common.records import Record, doc
from cogdx.diagnostics.ml_fits import MaximumLikelihood
from cogdx.diagnostics.significance import ChiSquare
from cogdx.statistics.fit_result import FitResult


class RuleTest(ChiSquare):
    """A Wald test of a reduced rule against the general one, for one item."""

    rule: Annotated[str, doc("The rule that is tested.")]
    adjusted_p: Annotated[float | None, doc("The p-value after Holm's correction for the number of items.")]
    delta: Annotated[
        float, doc("Twice the log Bayes factor of the item's likeliest rule over this one. Under 2 is a tie.")
    ]


class LinkCriterion(Record):
    """How well one link suits an item."""

    link: Annotated[str, doc("The name of the link.")]
    delta: Annotated[float, doc("How far its information criterion is above that of the item's best link.")]


class ItemSelection(Record):
    """An item's chosen rule and link, with the evidence."""

    name: Annotated[str, doc("The item's name in the Q-matrix.")]
    attributes: Annotated[tuple[str, ...], doc("The attributes that it needs.")]
    rule: Annotated[str, doc("The rule that was chosen.")]
    link: Annotated[str | None, doc("The chosen link, or null for a 0/1 item.")]
    rules: Annotated[
        tuple[RuleTest, ...], doc("The tests. There are none if no step has several attributes or the rule was stated.")
    ]
    links: Annotated[tuple[LinkCriterion, ...], doc("The links that were compared, if there was a choice.")]
    undecided: Annotated[
        bool, doc("Whether it keeps the general rule only because the data do not settle which rule suits it.")
    ] = False


class SelectionEvidence(Record):
    """How the rules and links were chosen."""

    items: Annotated[tuple[ItemSelection, ...], doc("The items, in the order of the Q-matrix.")]
    general: Annotated[
        MaximumLikelihood, doc("The fit with the chosen links and every effect, on which the rules were tested.")
    ]
    criterion: Annotated[str, doc("The information criterion that chose the links.")]
    alpha: Annotated[float, doc("The significance level of each rule's tests, over all items together.")]


class SelectionResult(FitResult, kw_only=True):
    """The fit of the mixed model, and how it was chosen."""

    selection: Annotated[SelectionEvidence, doc("The choices and their evidence.")]
