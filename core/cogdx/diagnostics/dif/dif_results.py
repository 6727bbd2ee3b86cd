"""The result of a test for differential item functioning."""

from collections.abc import Mapping
from typing import Annotated, Literal

from cogdx.common.records import Record, doc
from cogdx.diagnostics.significance import ChiSquare
from cogdx.io.model_report import ModelReport
from cogdx.statistics.fit_result import SampleResult

Size = Literal["large", "moderate", "negligible"]
SIZES: dict[Size, float] = {"large": 0.088, "moderate": 0.059, "negligible": 0.0}
"""The least effect of each size."""


class GroupDifference(Record):
    """How a group's scores on an item differ from the reference group's, among comparable persons."""

    group: Annotated[str, doc("The group that is compared with the reference.")]
    signed: Annotated[
        float, doc("Its mean score less the reference's at equal profiles and ability, over the top score.")
    ]
    signed_se: Annotated[float, doc("The standard error of `signed`.")]
    unsigned: Annotated[float, doc("The mean over profiles of the absolute value of that difference.")]


class ItemDif(Record):
    """The tests of whether an item works alike in all groups, and the size of the differences."""

    name: Annotated[str, doc("The item's name in the Q-matrix.")]
    attributes: Annotated[tuple[str, ...], doc("The attributes that it needs.")]
    answered: Annotated[Mapping[str, int], doc("How many persons of each group answered it.")]
    uniform: Annotated[ChiSquare, doc("The test of whether some group finds it harder, in all profiles and steps.")]
    nonuniform: Annotated[ChiSquare, doc("The test of any further difference between the groups.")]
    p: Annotated[float | None, doc("The p-value of the two tests together, not corrected for the number of items.")]
    adjusted_p: Annotated[float | None, doc("The p-value after Holm's correction for the number of items.")]
    flagged: Annotated[bool, doc("Whether `adjusted_p` is under `alpha`.")]
    effect: Annotated[
        float | None,
        doc("The largest unsigned difference between two groups that clearly differ, or else of the clearest pair."),
    ]
    size: Annotated[Size | None, doc("`effect` in words: it is moderate from 0.059, and large from 0.088.")]
    differences: Annotated[tuple[GroupDifference, ...], doc("One for each other group that gave enough answers.")]
    detectable: Annotated[
        float | None,
        doc("The difference that would be flagged four times in five, in the group that is known least well."),
    ] = None


class DifVerdict(Record):
    """What the data say of the items' fairness as a whole. The page opens with it."""

    level: Annotated[
        Literal["differences", "no_differences", "cannot_tell"],
        doc(
            "`differences`: an item is flagged, and its effect is not negligible. `no_differences`: a clear difference "
            "would have been found, and none was. `cannot_tell`: the groups gave too few answers to the same items."
        ),
    ]
    reasons: Annotated[tuple[str, ...], doc("Why the level was given, in plain sentences.")]


class DifGroup(Record):
    """One group's mastery rates. One is null if the group never met the attribute, or no item links it to others."""

    name: Annotated[str, doc("The group's value in the column `read.group`.")]
    share: Annotated[float, doc("The group's share of the persons.")]
    mastery: Annotated[
        Mapping[str, float | None], doc("Its mastery rates when the groups share every item's parameters.")
    ]
    purified_mastery: Annotated[
        Mapping[str, float | None] | None,
        doc("Its mastery rates when the `freed` items are not shared, if there are any."),
    ]


class DifResult(SampleResult):
    """For each item, whether it treats the groups differently."""

    model: Annotated[ModelReport, doc("The model that was fitted.")]
    reference: Annotated[str, doc("The group that the others are compared with.")]
    groups: Annotated[tuple[DifGroup, ...], doc("The groups, in the order of their names.")]
    items: Annotated[tuple[ItemDif, ...], doc("The items, in the order of the Q-matrix.")]
    freed: Annotated[tuple[str, ...], doc("The items that had each group's own parameters while the tests were made.")]
    alpha: Annotated[float, doc("The significance level, over all items together.")]
    verdict: Annotated[
        DifVerdict | None, doc("The conclusion. It is null only in results stored before there were verdicts.")
    ] = None

    @property
    def items_by_p(self) -> list[ItemDif]:
        """The items from the smallest p-value up, and last those that could not be tested."""
        return sorted(self.items, key=lambda item: 2 if item.p is None else item.p)
