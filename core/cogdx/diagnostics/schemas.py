"""The requests and results of Q-matrix validation, rule selection and the test of groups."""

from marshmallow import Schema, fields, validate

from cogdx.io.result_fields import by_name, flag, integer, many, number, one, text
from cogdx.io.schemas import ModelSchema, about, choice, whole
from cogdx.jobs.kinds.fit import Fitting, OnResponses
from cogdx.model.specification import LINKS
from cogdx.statistics.results import FitResult, OnSample

SIMPLER_RULES = ("dina", "dino", "acdm", "llm", "rrum")
SIZES = {"large": 0.088, "moderate": 0.059, "negligible": 0.0}
"""The least unsigned difference between groups of each size."""


def _level(description: str) -> fields.Float:
    return fields.Float(validate=validate.Range(1e-9, 0.5), metadata=about(description))


def _q_matrix(description: str) -> fields.Dict:
    return fields.Dict(required=True, metadata=about(description))


class ChiSquare(Schema):
    statistic = number("Chi-square, if there is no effect.")
    df = integer("Its degrees of freedom; 0 where the data leave nothing to test.")
    p = number("Its p-value, not corrected for the number of tests.")


class MaximumLikelihood(Schema):
    ml_deviance = number("Of the unconstrained `ml` fit.", null=False)
    parameters = integer("Free coefficients and profile weights.")
    aic = number("Lower is better.", null=False)
    bic = number("Lower is better.", null=False)
    caic = number("Lower is better.", null=False)


class ValidationRequest(OnResponses):
    pvaf = fields.Float(
        validate=validate.Range(0.5, 1),
        metadata=about(
            "No attribute is added to a q-vector that accounts for this share of variance. 0.95 by default."
        ),
    )
    alpha = _level("The level of the Wald tests. 0.01 by default.")
    rounds = whole(1, 50, "How often at most to refit with the suggestions and judge again. 10 by default.")


class AttributeTest(ChiSquare):
    attribute = text("Whether it matters is tested, beside the other attributes that the step needs.")
    needed = flag("Whether the step needs it under the suggestion.")


class MesaPoint(Schema):
    attributes = many(fields.String, "A candidate. Under the cumulative link it holds the earlier steps' too.")
    pvaf = number("The proportion of variance that it accounts for.", null=False)
    stated = flag("Whether it is the stated one.")
    suggested = flag("Whether it is the suggested one.")


class QVectorReport(Schema):
    item = text("As in the Q-matrix.")
    step = integer("From 1; null under an item-level Q-matrix.", null=True)
    stated = many(fields.String, "Its attributes in the request.")
    suggested = many(fields.String, "Those that the data suggest.")
    changed = flag("Whether they differ.")
    supported = flag("Whether any suggested attribute has a detectable effect. If not, the stated ones stay.")
    stated_pvaf = number("The proportion of variance that the stated q-vector accounts for.", null=False)
    suggested_pvaf = number("The same for the suggested one.", null=False)
    tests = many(AttributeTest, "The Wald tests.")
    mesa = many(MesaPoint, "The best candidate of each size, with the stated and suggested ones, by rising PVAF.")


class ValidationResult(OnSample):
    model = one(ModelSchema, "The model that was fitted.")
    q_matrix = _q_matrix("As it was stated.")
    suggested_q_matrix = _q_matrix("With the suggestions, as a request takes it. Nothing uses it unless you send it.")
    changes = integer("How many q-vectors differ.")
    q_vectors = many(QVectorReport, "In the Q-matrix's order.")
    fit = by_name(fields.Nested(MaximumLikelihood), "Under the `stated` and the `suggested` Q-matrix.")
    rounds = integer("How often the q-vectors were judged.")
    settled = flag("Whether the last round changed nothing.")
    pvaf = number("The cut that was used.", null=False)
    alpha = number("The level that was used.", null=False)


class SelectionRequest(Fitting):
    rules = fields.List(
        choice(SIMPLER_RULES, "A rule."),
        metadata=about("The rules to try in place of the general one. All by default."),
    )
    links = fields.List(
        choice(LINKS, "A link."),
        validate=validate.Length(min=1),
        metadata=about("The links to try for each graded item. All by default."),
    )
    criterion = choice(("aic", "bic", "caic"), "What chooses the links. `bic` by default.")
    alpha = _level("The chance of rejecting a rule wrongly in any item. 0.05 by default.")


class RuleTest(ChiSquare):
    rule = text("The rule that is tested against the general one.")
    adjusted_p = number("By Holm's method, over the items.")
    delta = number("Twice the log Bayes factor of the item's likeliest rule over it. Under 2 is a tie.", null=False)


class LinkCriterion(Schema):
    link = text("The link.")
    delta = number("How far its criterion is behind the item's best.", null=False)


class ItemSelection(Schema):
    name = text("As in the Q-matrix.")
    attributes = many(fields.String, "Those that it needs.")
    rule = text("The chosen one.")
    link = text("The chosen one; null for a 0/1 item.", null=True)
    rules = many(RuleTest, "Empty if no step has several attributes, or `model.items` states the rule.")
    links = many(LinkCriterion, "Empty for a 0/1 item, or if there is no choice.")


class SelectionEvidence(Schema):
    items = many(ItemSelection, "In the Q-matrix's order.")
    general = one(MaximumLikelihood, "The fit with the chosen links and every effect, on which the rules were tested.")
    criterion = text("What chose the links.")
    alpha = number("The level that was used.", null=False)


class SelectionResult(FitResult):
    """The fit of the mixed model, and how it was chosen."""

    selection = one(SelectionEvidence, "The choices and their evidence.")


class DifRequest(OnResponses):
    reference = fields.String(
        error_messages={"invalid": 'Give the group\'s name as text, such as "0".'},
        metadata=about("The group that the others are compared with. The largest by default."),
    )
    alpha = _level("The chance of flagging any fair item. 0.05 by default.")
    purify = fields.Boolean(
        metadata=about(
            "Let flagged items differ by group, and test again, so that they mislead no other. On by default."
        )
    )


class GroupDifference(Schema):
    group = text("The group that is compared with the reference.")
    signed = number("Its mean score less the reference's at equal profiles, over the top score.", null=False)
    signed_se = number("The standard error of `signed`.", null=False)
    unsigned = number("The mean size of that difference over profiles.", null=False)


class ItemDif(Schema):
    name = text("As in the Q-matrix.")
    attributes = many(fields.String, "Those that it needs.")
    answered = by_name(fields.Integer, "Persons who answered it, by group.")
    uniform = one(ChiSquare, "The test of whether it is harder for some group, in all profiles and steps alike.")
    nonuniform = one(ChiSquare, "The test of any further difference.")
    p = number("Of the two together, not corrected for the number of items.")
    adjusted_p = number("By Holm's method, over the items.")
    flagged = flag("Whether `adjusted_p` is under `alpha`.")
    effect = number("The largest unsigned difference between two groups that clearly differ, else the clearest.")
    size = choice(SIZES, "From 0.059 `effect` is moderate, and from 0.088 large.", required=True, allow_none=True)
    differences = many(GroupDifference, "For each other group that has enough answers.")


class DifGroup(Schema):
    name = text("Its value in the column `read.group`.")
    share = number("Its share of the persons.", null=False)
    mastery = by_name(fields.Float, "Its mastery rates, with all items shared.")
    purified_mastery = by_name(fields.Float, "The same with the `freed` items not shared. Null if none is.", null=True)


class DifResult(OnSample):
    model = one(ModelSchema, "The model that was fitted.")
    reference = text("The group that the others are compared with.")
    groups = many(DifGroup, "In the order of their names.")
    items = many(ItemDif, "In the Q-matrix's order.")
    freed = many(fields.String, "The items that had each group's own parameters while the tests were made.")
    alpha = number("The level that was used.", null=False)
