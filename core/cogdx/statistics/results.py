"""The results of a fit and of a comparison, as OpenAPI documents them.

Every field is there but an item's `rrum` and `nida`. What was not asked for, or cannot be computed, is null.
"""

from marshmallow import Schema, fields

from cogdx.io.result_fields import by_name, flag, free_form, integer, many, number, one, text
from cogdx.io.schemas import ItemModelSchema, ModelSchema, about, choice
from cogdx.model.shape import KINDS
from cogdx.statistics.flags import FLAGS
from cogdx.statistics.identifiability import VERDICTS

REPORTS = ("criteria", "standard_errors", "item_fit", "m2", "reliability", "population")


class Normal(Schema):
    mean = number("Its mean, in logits.", null=False)
    sd = number("Its standard deviation.", null=False)


class EstimationReport(Schema):
    method = text("`map` or `ml`.")
    monotone = flag("Whether one more attribute was kept from lowering a step.")
    converged = flag("Whether the winning start reached the tolerance.")
    iterations = integer("Of the winning start.")
    starts = integer("How many starts were tried.")
    agreeing_starts = integer("How many of them reached the best optimum.")
    seed = integer("The seed of the random starts.")
    anchors = many(fields.String, "Items that were held at their starting values.")
    prior = by_name(fields.Nested(Normal), "Under `map`, the normal that was learned for each kind of effect.", True)


class ModelFit(Schema):
    deviance = number("Minus twice the log-likelihood at the reported estimates, without the prior.", null=False)
    parameters = integer("Free coefficients and profile weights, as the criteria count them.")
    identified_parameters = integer("The same, with one weight for profiles that cannot be told apart.")
    ml_deviance = number("The deviance of the unconstrained `ml` fit, from which criteria and tests come.")
    ml_converged = flag("Whether that fit converged.", null=True)
    aic = number("`ml_deviance` + 2 `parameters`.")
    bic = number("`ml_deviance` + `parameters` ln `persons`.")
    caic = number("`bic` + `parameters`.")
    m2 = number("The chi-square test of the model on the means and pairwise products of scores.")
    m2_df = integer("Its degrees of freedom.", null=True)
    m2_p = number("Its p-value.")
    rmsea2 = number("The misfit that M2 shows, for each degree of freedom and person.")
    rmsea2_interval = many(fields.Float, "Its 90% interval.", null=True)
    srmsr = number("The root mean square gap between observed and implied item correlations. Under 0.05 is good.")
    chance_srmsr = number("About the SRMSR that sampling alone gives.")


class ProfileReliability(Schema):
    accuracy = number("The chance that every call on a person is right.", null=False)
    consistency = number("The chance that a second sitting would give the same profile.", null=False)


class ErrorMethod(Schema):
    method = choice(("outer_product", "sandwich", "bootstrap"), "A sandwich is for weighted persons.", required=True)
    replications = integer("Bootstrap replications that were used.", null=True)
    failed = integer("Those that failed or did not converge.", null=True)
    widened = many(fields.String, "Items so unlike the others that their errors allow for the prior's pull on them.")


class AttributeReport(Schema):
    name = text("As in the Q-matrix.")
    mastery = number("The share of the population that has mastered it.", null=False)
    mastery_bounds = many(fields.Float, "The least and the most that it can be. They differ if the test is incomplete.")
    mastery_se = number("The standard error of `mastery`.")
    expected_mastery = number("What the experts expected, from the request.")
    threshold = number("The probability from which a person is called a master.", null=False)
    called = number("The share of persons who are called masters.")
    accuracy = number("The chance that a call is right.")
    consistency = number("The chance that a second sitting would give the same call.")


class CommonProfile(Schema):
    profile = text("A digit for each attribute.")
    weight = number("Its share of the population.", null=False)
    cumulative = number("The running total of the weights.", null=False)
    persons = integer("How many persons are called so.")


class AttributeCorrelation(Schema):
    attributes = many(fields.String, "The two attributes.")
    tetrachoric = number("Their correlation, from the profile weights.")
    may_be_one = flag("Whether it is so high that they may be one attribute.")


class ProfileSet(Schema):
    profiles = many(fields.String, "Its first 64 profiles.")
    size = integer("How many profiles it holds.")
    weight = number("Their total weight.", null=False)


class Population(Schema):
    counts = by_name(fields.Integer, "Persons called each profile, unweighted. A profile with nobody is left out.")
    commonest = many(CommonProfile, "The ten heaviest profiles.")
    correlations = many(AttributeCorrelation, "For each pair of attributes.")
    classes = integer("How many sets of profiles the test can tell apart.")
    indistinguishable = many(ProfileSet, "The heaviest 100 sets of profiles that answer alike.")


class GroupReport(Schema):
    name = text("Its value in the column `read.group`.")
    share = number("Its share of the persons.", null=False)
    mastery = by_name(fields.Float, "Its mastery rate for each attribute.")
    mastery_se = by_name(fields.Float(allow_none=True), "Their standard errors.", null=True)


class StructureParameter(Schema):
    group = text("Whose it is.", null=True)
    kind = text("`main` or `interaction`; under `higher_order`, `intercept` or `slope`.")
    term = many(fields.String, "Its attributes.")
    estimate = number("In logits.", null=False)
    se = number("Its standard error.")


class Coefficient(Schema):
    category = integer("The step, from 1.")
    term = many(fields.String, "Its attributes; none for the intercept.")
    kind = choice(KINDS, "The single effect of DINA or DINO is a main effect.", required=True)
    estimate = number("On the rule's scale: logit, probability or log.", null=False)
    se = number("Its standard error.")


class RrumStep(Schema):
    category = integer("The step, from 1.")
    pi = number("pi*: the chance that a master of all its attributes passes it.", null=False)
    r = by_name(fields.Float, "r*: the factor for lacking each attribute.")


class NidaAttribute(Schema):
    attribute = text("Its name.")
    guess = number("The chance of applying it without mastery.", null=False)
    slip = number("The chance of failing to apply it with mastery.", null=False)


class ItemReport(Schema):
    name = text("As in the Q-matrix.")
    attributes = many(fields.String, "Those that it needs, in the order of the digits of its profiles.")
    top_score = integer("Its number of steps.")
    model = one(ItemModelSchema, "Its own rule and link.")
    probabilities = by_name(fields.List(fields.Float), "For each profile of its attributes, each score's, from 0 up.")
    probabilities_se = by_name(fields.List(fields.Float(allow_none=True)), "Their standard errors.", null=True)
    coefficients = many(Coefficient, "Each step's intercept and effects.")
    guess = number("The mean score of those with none of its attributes, over the top score.", null=False)
    slip = number("What masters of all of them lose, over the top score.", null=False)
    idi = number("1 - slip - guess. Under 0.4 is low.", null=False)
    guess_se = number("The standard error of `guess`.")
    slip_se = number("The standard error of `slip`.")
    idi_se = number("The standard error of `idi`.")
    answered = integer("How many persons answered it.", null=True)
    p_value = number("Their mean score, over the top score.")
    unseen_scores = many(fields.Integer, "Scores that nobody got.", null=True)
    key_z = number("How clearly its scores rise with mastery. Under -2, it looks mis-keyed.")
    rmsea = number("Its misfit over all profiles and scores. Under 0.05 is good, and over 0.10 poor.")
    chance_rmsea = number("About the RMSEA that sampling alone gives. A poor fit is flagged only well above it.")
    max_z = number("The size of its largest item-pair residual.")
    pair_p = number("That residual's p-value, times its number of pairs.")
    worst_pair = text("The other item of that pair.", null=True)
    flags = many(choice(FLAGS, "A reason to look at the item."), "The worst first.")
    rrum = fields.List(fields.Nested(RrumStep), metadata=about("Under `rrum` only."))
    nida = fields.List(fields.Nested(NidaAttribute), metadata=about("Under `nida` only."))


class ItemPair(Schema):
    items = many(fields.String, "The two items.")
    persons = integer("How many answered both.")
    observed = number("The correlation of their scores.", null=False)
    implied = number("The correlation that the model implies.", null=False)
    z = number("The residual, standard normal or less if the model holds.", null=False)
    p = number("Its two-sided p-value, not corrected for the number of pairs.", null=False)


class LeftOutItem(Schema):
    name = text("As in the Q-matrix.")
    reason = text("Why it says nothing.")


class Omission(Schema):
    statistic = choice(REPORTS, "Its name in `report`.", required=True)
    reason = text("Why it was left out.")
    how = text("How to get it.")


class Identifiability(Schema):
    verdict = choice(VERDICTS, "Whether enough persons would determine the parameters.", required=True)
    reason = text("The condition that holds or fails, and the remedy.")
    complete = flag("Whether each attribute has a step that needs it alone.")
    never_alone = many(fields.String, "The attributes that have none.")
    always_together = many(fields.List(fields.String()), "Sets of attributes of which every step needs all or none.")
    measured = by_name(fields.Integer, "How many items measure each attribute.")
    rarely_measured = many(fields.String, "The attributes that fewer than three items measure.")


class OnSample(Schema):
    persons = integer("Those with an answer, and a weight above 0.")
    weighted = flag("Whether their weights differ.")
    reading = free_form("How the input was read.")
    warnings = many(fields.String, "What needs attention, mis-keyed items first, and why any figure is null.")


class FitResult(OnSample):
    model = one(ModelSchema, "The model, with its defaults filled in.")
    estimation = one(EstimationReport, "How the estimates were reached.")
    fit = one(ModelFit, "How well the model fits.")
    reliability = one(ProfileReliability, "For whole profiles.", null=True)
    standard_errors = one(ErrorMethod, "How every standard error was found.", null=True)
    attributes = many(AttributeReport, "In the order of a profile's digits.")
    profiles = by_name(fields.Float, "The weight of each profile that the hierarchy allows.")
    population = one(Population, "What the profile weights say.", null=True)
    groups = many(GroupReport, "Empty without `read.group`.")
    structure = many(StructureParameter, "Empty if the structure is saturated.")
    items = many(ItemReport, "In the Q-matrix's order.")
    item_pairs = many(ItemPair, "The pairs that were answered together: at most the 20,000 with the largest residuals.")
    left_out = many(LeftOutItem, "Items that nobody answered, or that everybody answered alike.")
    identifiability = one(Identifiability, "The checks of the Q-matrix, on the items that were fitted.")
    report = many(choice(REPORTS, "A statistic."), "Those that were computed.")
    omitted = many(Omission, "Those that were too costly.")


class Candidate(Schema):
    id = text("Usable as a fit's id. Null if it failed.", null=True)
    name = text("A short label, which no other candidate has.")
    model = one(ModelSchema, "The model, with its defaults filled in.")
    fit = one(ModelFit, "How well it fits.", null=True)
    converged = flag("Whether its estimates converged.", null=True)
    rank = by_name(fields.Integer, "From 1, by `aic`, `bic` and `caic`.", null=True)
    delta = by_name(fields.Float, "How far it is behind the best, by each.", null=True)
    error = text("Why it failed.", null=True)


class LikelihoodRatio(Schema):
    smaller = text("The id of the candidate that is a special case of the other.")
    larger = text("The other's id.")
    statistic = number("The difference of their `ml_deviance`.", null=False)
    df = integer("The difference of their `identified_parameters`.")
    p = number("A small one says that the smaller model is too simple.")
    note = text("Why `p` is null or approximate.", null=True)


class ComparisonResult(OnSample):
    models = many(Candidate, "In the request's order.")
    best = by_name(fields.String, "The id of the best by `aic`, `bic` and `caic`.")
    tests = many(LikelihoodRatio, "One for each nested pair.")
