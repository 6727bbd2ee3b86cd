"""The result of a fit, and its parts. A statistic that was not asked for, or cannot be computed, is None."""

from collections.abc import Mapping
from typing import Annotated, Literal, get_args

from msgspec import UNSET, UnsetType

from cogdx.common.records import Record, doc
from cogdx.io.model_report import ItemModelReport, ModelReport
from cogdx.model.reading_summary import ReadingSummary
from cogdx.model.rules import NidaAttribute, RrumStep
from cogdx.statistics.group_tests import GroupComparison
from cogdx.statistics.growth_result import AttributeGrowth, GrowthTest, OccasionReport
from cogdx.statistics.identifiability import Identifiability
from cogdx.statistics.level_shares import LevelShares
from cogdx.statistics.regression_result import Regression
from cogdx.statistics.wald import WaldTest

Statistic = Literal["criteria", "standard_errors", "item_fit", "m2", "reliability", "population"]
REPORTS: tuple[Statistic, ...] = get_args(Statistic)

Flag = Literal["mis_keyed", "low_idi", "unrelated", "high_guess", "high_slip", "poor_fit", "pair_misfit"]
Method = Literal["outer_product", "sandwich", "bootstrap", "expected_information", "clustered", "replicate_weights"]
Severity = Literal["serious", "minor"]
Level = Literal["unreliable", "not_assessed", "uncertain", "guide", "trusted"]


class Verdict(Record):
    """How far the classifications can be relied on. The fit's page opens with it."""

    level: Annotated[
        Level,
        doc(
            "`unreliable`: something is wrong. `not_assessed`: a statistic is missing. `uncertain`: the evidence is "
            "too weak to act on. `guide`: fit to guide teaching, but not to decide alone. `trusted`: no doubt."
        ),
    ]
    reasons: Annotated[tuple[str, ...], doc("Why, in plain sentences, with the gravest first.")]


class QMatrixSupport(Record):
    """Whether items with like q-vectors correlate more than a single trait explains."""

    agreement: Annotated[
        float | None,
        doc("The correlation, over pairs of items, of their q-vectors' likeness with what one trait leaves, if exact."),
    ]
    shuffled_p: Annotated[float, doc("The chance that the Q-matrix would agree as well with its rows shuffled.")]
    single_trait_p: Annotated[float, doc("The chance of so much agreement if a single trait gave the answers.")]
    single_trait_srmsr: Annotated[float | None, doc("The SRMSR of a single trait, as a baseline for any `srmsr`.")]
    not_distinct: Annotated[
        tuple[tuple[str, str], ...],
        doc("Pairs of attributes whose own items correlate about as much across the two as within each."),
    ]
    unexplained: Annotated[
        float | None,
        doc("If approximate, the share of what one trait leaves that joins items with no attribute in common."),
    ] = None


class Normal(Record):
    """The normal prior on one kind of coefficient."""

    mean: Annotated[float, doc("Its mean, in logits.")]
    sd: Annotated[float, doc("Its standard deviation, in logits.")]


class EstimationReport(Record):
    """How the estimates were reached."""

    method: Annotated[str, doc("`map` or `ml`.")]
    monotone: Annotated[bool, doc("Whether mastering one more attribute was never allowed to lower a step's chance.")]
    converged: Annotated[bool, doc("Whether the best start reached the tolerance.")]
    iterations: Annotated[int, doc("How many iterations the best start took.")]
    starts: Annotated[int, doc("How many starts were tried.")]
    agreeing_starts: Annotated[int, doc("How many starts reached the best optimum.")]
    seed: Annotated[int, doc("The seed of the random starts.")]
    anchors: Annotated[tuple[str, ...], doc("The items that were held at their starting values.")]
    prior: Annotated[Mapping[str, Normal] | None, doc("Under `map`, the prior learned for each kind of coefficient.")]
    pseudo_persons: Annotated[
        float | None, doc("Under `map`, how many persons the prior on the profile weights counts as, in each group.")
    ] = None
    draws: Annotated[
        int, doc("Over how many draws of the calibration mastery is averaged. With 0, it is taken at the estimates.")
    ] = 0
    inference: Annotated[
        Literal["exact", "approximate"], doc("Whether it summed over every profile, or passed messages under a trait.")
    ] = "exact"


class ModelFit(Record):
    """How well the model fits the answers."""

    deviance: Annotated[float, doc("Minus twice the log-likelihood at the reported estimates, without the prior.")]
    parameters: Annotated[int, doc("The number of free coefficients and profile weights, as the criteria count them.")]
    identified_parameters: Annotated[
        int, doc("The number of parameters when profiles that cannot be told apart share one weight.")
    ]
    ml_deviance: Annotated[
        float | None, doc("The deviance of the unconstrained `ml` fit, from which the criteria and tests come.")
    ] = None
    ml_converged: Annotated[bool | None, doc("Whether the unconstrained `ml` fit converged.")] = None
    aic: Annotated[float | None, doc("Akaike's criterion: `ml_deviance` + 2 `parameters`.")] = None
    bic: Annotated[float | None, doc("The Bayesian criterion: `ml_deviance` + `parameters` ln `persons`.")] = None
    caic: Annotated[float | None, doc("The consistent AIC: `bic` + `parameters`.")] = None
    m2: Annotated[float | None, doc("The chi-square statistic on the means and pairwise products of scores.")] = None
    m2_df: Annotated[int | None, doc("The degrees of freedom of M2.")] = None
    m2_p: Annotated[float | None, doc("The p-value of M2.")] = None
    rmsea2: Annotated[float | None, doc("The misfit that M2 shows, for each degree of freedom and person.")] = None
    rmsea2_interval: Annotated[tuple[float, float] | None, doc("The 90% confidence interval of `rmsea2`.")] = None
    srmsr: Annotated[
        float | None, doc("The root mean square gap between observed and implied correlations. Under 0.05 is good.")
    ] = None
    chance_srmsr: Annotated[float | None, doc("Roughly the SRMSR that sampling error alone would give.")] = None
    effective_persons: Annotated[
        float | None, doc("How many persons of equal weight would tell as much (Kish). Null without weights.")
    ] = None
    design_effect: Annotated[
        float | None,
        doc("With clusters or replicates, the inflation of the tests of fit, which they are corrected for."),
    ] = None


class ProfileReliability(Record):
    """The accuracy and consistency of whole profiles."""

    accuracy: Annotated[float, doc("The chance that every call that is made on a person is right.")]
    consistency: Annotated[
        float | None, doc("The chance that a second sitting would give the same profile, among complete profiles.")
    ]


class ErrorMethod(Record):
    """How the standard errors were computed."""

    method: Annotated[
        Method,
        doc("The sandwich is for weighted persons, and the expected information for few persons over occasions."),
    ]
    replications: Annotated[int | None, doc("How many bootstrap replications, or replicate weights, were used.")]
    failed: Annotated[int | None, doc("How many of them failed or did not converge.")]
    widened: Annotated[tuple[str, ...], doc("The items so unlike the others that they were given a much wider prior.")]
    clusters: Annotated[int | UnsetType, doc("How many clusters count. Present with `read.cluster` only.")] = UNSET
    df: Annotated[
        float | UnsetType, doc("The degrees of freedom for an interval. Present with clusters or replicates only.")
    ] = UNSET


class AttributeReport(Record):
    """An attribute's mastery rate, and how well the test classifies persons on it."""

    name: Annotated[str, doc("The attribute's name in the Q-matrix.")]
    mastery: Annotated[float, doc("The share of the population that has mastered it, or is at its top level.")]
    mastery_bounds: Annotated[
        tuple[float, float], doc("The least and the most that `mastery` can be. They differ if the test is incomplete.")
    ]
    mastery_se: Annotated[float | None, doc("The standard error of `mastery`.")] = None
    expected_mastery: Annotated[float | None, doc("The rate that the experts expected, from the request.")] = None
    threshold: Annotated[float | None, doc("The probability from which a person is called a master.")] = None
    called: Annotated[float | None, doc("The share of masters among the persons who get a call.")] = None
    accuracy: Annotated[float | None, doc("The chance that a call is right.")] = None
    consistency: Annotated[float | None, doc("The chance that a second sitting would give the same call.")] = None
    coherence_z: Annotated[
        float | None, doc("The mean correlation of its items, in standard errors. Under 2, they may not go together.")
    ] = None
    levels: LevelShares = ()


class CommonProfile(Record):
    """One of the commonest profiles."""

    profile: Annotated[str, doc("A digit for each attribute: its level. Of two levels, 1 is mastery.")]
    weight: Annotated[float, doc("The profile's share of the population.")]
    cumulative: Annotated[float, doc("The running total of the weights.")]
    persons: Annotated[int, doc("How many persons are given this profile.")]
    weight_se: Annotated[float | None, doc("The standard error of `weight`.")] = None


class AttributeCorrelation(Record):
    """How closely the mastery of two attributes goes together."""

    attributes: Annotated[tuple[str, str], doc("The two attributes.")]
    tetrachoric: Annotated[float | None, doc("Their tetrachoric correlation, with each cut at its most even level.")]
    may_be_one: Annotated[bool, doc("Whether the correlation is so high that they may be one attribute.")]
    se: Annotated[float | None, doc("The standard error of `tetrachoric`. Null if that is 1 or -1.")] = None


class ProfileSet(Record):
    """Profiles that answer every item alike, so that the test cannot tell them apart."""

    profiles: Annotated[tuple[str, ...], doc("The first 64 profiles of the set.")]
    size: Annotated[int, doc("How many profiles the set holds.")]
    weight: Annotated[float, doc("Their total share of the population.")]


class Population(Record):
    """What the profile weights say about the population."""

    counts: Annotated[
        Mapping[str, int], doc("The persons given each profile, unweighted. One with a `?` is not counted.")
    ]
    commonest: Annotated[tuple[CommonProfile, ...], doc("The ten profiles with the largest weights.")]
    correlations: Annotated[tuple[AttributeCorrelation, ...], doc("The correlation of each pair of attributes.")]
    classes: Annotated[int, doc("How many sets of profiles the test can tell apart.")]
    indistinguishable: Annotated[tuple[ProfileSet, ...], doc("The 100 commonest sets of profiles that answer alike.")]


class GroupReport(Record):
    """One group's mastery rates."""

    name: Annotated[str, doc("The group's value in the column `read.group`.")]
    share: Annotated[float, doc("The group's share of the persons.")]
    mastery: Annotated[
        Mapping[str, float | None],
        doc("The group's rate for each attribute. Null if it never met it, or no common item links it to the others."),
    ]
    mastery_se: Annotated[Mapping[str, float | None] | None, doc("The standard errors of the rates.")] = None


class StructureParameter(Record):
    """A parameter of the model of the profile weights."""

    group: Annotated[str | None, doc("The group whose parameter it is, if there are groups.")]
    kind: Annotated[str, doc("`main` or `interaction`; under `higher_order`, `intercept` or `slope`.")]
    term: Annotated[tuple[str, ...], doc("The attributes that it is about.")]
    estimate: Annotated[float | None, doc("The estimate, in logits. Null if the group has no rate for its attributes.")]
    se: Annotated[float | None, doc("The standard error of the estimate.")]
    level: Annotated[
        int | UnsetType | None, doc("With levels, the level to which an intercept or a main effect is the step up.")
    ] = UNSET


class Coefficient(Record, gc=False):
    """An intercept or an effect of one of an item's steps."""

    category: Annotated[int, doc("The step, counted from 1.")]
    term: Annotated[tuple[str, ...], doc("The attributes whose effect it is. The intercept has none.")]
    kind: Annotated[str, doc("`intercept`, `main` or `interaction`. The single effect of DINA or DINO is `main`.")]
    estimate: Annotated[float, doc("The estimate on the rule's scale: logit, probability or log.")]
    se: Annotated[float | None, doc("The standard error of the estimate.")]


class ItemFit(Record, kw_only=True, gc=False):
    """What the answers say of an item, beyond its parameters."""

    answered: Annotated[int | None, doc("How many persons answered it.")] = None
    p_value: Annotated[float | None, doc("The mean score, as a share of the top score.")] = None
    unseen_scores: Annotated[tuple[int, ...] | None, doc("The scores that nobody got.")] = None
    key_z: Annotated[float | None, doc("How clearly scores rise with mastery. Under -2, it looks mis-keyed.")] = None
    rmsea: Annotated[float | None, doc("Its misfit over all profiles. Under 0.05 is good, and over 0.10 poor.")] = None
    chance_rmsea: Annotated[float | None, doc("Roughly the RMSEA that sampling error alone would give.")] = None
    max_z: Annotated[float | None, doc("The absolute value of its largest residual with another item.")] = None
    pair_p: Annotated[float | None, doc("The p-value of that residual, times the item's number of pairs.")] = None
    worst_pair: Annotated[str | None, doc("The other item of the pair with that residual.")] = None


class OptionReport(Record):
    """One option of a multiple-choice item, and whom it draws."""

    option: Annotated[str, doc("Its name in the Q-matrix.")]
    attributes: Annotated[tuple[str, ...], doc("The attributes that the Q-matrix says lead to it.")]
    is_right: Annotated[bool, doc("Whether it is marked right.")]
    probabilities: Annotated[Mapping[str, float], doc("Its chance, for each profile of the item's attributes.")]
    probabilities_se: Annotated[Mapping[str, float | None] | None, doc("The standard errors of those.")]
    draws: Annotated[tuple[str, ...], doc("The profiles whose likeliest choice it is.")]


class ItemReport(ItemFit):
    """An item's parameters and fit."""

    name: Annotated[str, doc("The item's name in the Q-matrix.")]
    attributes: Annotated[tuple[str, ...], doc("The attributes that it needs, in the order of its profiles' digits.")]
    top_score: Annotated[int, doc("The highest score, which is the number of steps.")]
    model: Annotated[ItemModelReport, doc("The item's own rule and link.")]
    probabilities: Annotated[
        Mapping[str, tuple[float, ...]], doc("For each profile of its attributes, the chance of each score from 0 up.")
    ]
    probabilities_se: Annotated[
        Mapping[str, tuple[float | None, ...]] | None, doc("The standard errors of the probabilities.")
    ]
    coefficients: Annotated[tuple[Coefficient, ...], doc("Each step's intercept and effects.")]
    guess: Annotated[float, doc("The share of the top score that persons with none of its attributes earn.")]
    slip: Annotated[float, doc("The share of the top score that masters of all its attributes lose.")]
    idi: Annotated[float, doc("The item discrimination index, 1 - slip - guess. Under 0.4 is low.")]
    guess_se: Annotated[float | None, doc("The standard error of `guess`.")]
    slip_se: Annotated[float | None, doc("The standard error of `slip`.")]
    idi_se: Annotated[float | None, doc("The standard error of `idi`.")]
    flags: Annotated[tuple[Flag, ...], doc("The reasons to look at the item, the worst first.")]
    severity: Annotated[
        Severity | None, doc("`serious` if it misleads or says next to nothing, `minor` if it is otherwise flagged.")
    ] = None
    rank: Annotated[int | None, doc("Its place among the items, from 1 for the one that most needs attention.")] = None
    rrum: Annotated[tuple[RrumStep, ...] | UnsetType, doc("R-RUM's parameters. Present under `rrum` only.")] = UNSET
    nida: Annotated[tuple[NidaAttribute, ...] | UnsetType, doc("NIDA's parameters. Present under `nida` only.")] = UNSET
    options: Annotated[
        tuple[OptionReport, ...] | UnsetType,
        doc("Present if the Q-matrix lists its options. The scores above are then wrong and right."),
    ] = UNSET


class ItemPair(Record):
    """The correlation of two items, against the one that the model implies."""

    items: Annotated[tuple[str, str], doc("The two items.")]
    persons: Annotated[int, doc("How many persons answered both.")]
    observed: Annotated[float, doc("The correlation of their scores.")]
    implied: Annotated[float, doc("The correlation that the model implies.")]
    z: Annotated[float, doc("The residual. If the model holds, it varies at most as a standard normal does.")]
    p: Annotated[float, doc("The two-sided p-value of `z`, not corrected for the number of pairs.")]


class LeftOutItem(Record):
    """An item that is not in the model, because its answers say nothing about anybody."""

    name: Annotated[str, doc("The item's name in the Q-matrix.")]
    reason: Annotated[str, doc("Why it was left out.")]


class Omission(Record):
    """A statistic that was too costly to compute, or that approximate inference does not give."""

    statistic: Annotated[Statistic, doc("The statistic's name in the request's `report`.")]
    reason: Annotated[str, doc("Why it was left out.")]
    how: Annotated[str, doc("How to get it.")]


class SampleResult(Record):
    """What every result that rests on a sample of responses holds."""

    persons: Annotated[int, doc("How many persons have an answer and a weight above 0.")]
    weighted: Annotated[bool, doc("Whether the persons' weights differ.")]
    reading: Annotated[ReadingSummary, doc("How the input was read.")]
    warnings: Annotated[tuple[str, ...], doc("What needs attention, mis-keyed items first, and why a figure is null.")]


class FitResult(SampleResult):
    """A calibrated model, and how good it and the test are.

    With occasions, the rates in `attributes`, `profiles`, `population`, `groups` and `structure` are the first one's.
    """

    model: Annotated[ModelReport, doc("The model, with its defaults filled in.")]
    estimation: Annotated[EstimationReport, doc("How the estimates were reached.")]
    fit: Annotated[ModelFit, doc("How well the model fits.")]
    reliability: Annotated[ProfileReliability | None, doc("The accuracy and consistency of whole profiles.")]
    standard_errors: Annotated[ErrorMethod | None, doc("How every standard error was computed.")]
    attributes: Annotated[tuple[AttributeReport, ...], doc("The attributes, in the order of a profile's digits.")]
    profiles: Annotated[Mapping[str, float], doc("Each allowed profile's weight. Empty if inference is approximate.")]
    population: Annotated[Population | None, doc("What the profile weights say about the population.")]
    groups: Annotated[tuple[GroupReport, ...], doc("Each group's mastery rates. Empty without `read.group`.")]
    structure: Annotated[
        tuple[StructureParameter, ...], doc("The parameters of the profile weights. Empty if they are saturated.")
    ]
    items: Annotated[tuple[ItemReport, ...], doc("The items, in the order of the Q-matrix.")]
    item_pairs: Annotated[
        tuple[ItemPair, ...], doc("The pairs of items answered together: at most the 20,000 largest residuals.")
    ]
    left_out: Annotated[tuple[LeftOutItem, ...], doc("The items that nobody answered, or everybody answered alike.")]
    identifiability: Annotated[Identifiability, doc("The checks of the Q-matrix, on the items that were fitted.")]
    report: Annotated[tuple[Statistic, ...], doc("The statistics that were computed.")]
    omitted: Annotated[tuple[Omission, ...], doc("The statistics that were left out, and why.")]
    q_matrix_support: Annotated[
        QMatrixSupport | None, doc("The Q-matrix against a single trait and against chance.")
    ] = None
    verdict: Annotated[
        Verdict | None, doc("How far the calls can be relied on. Null only in a result that an earlier release stored.")
    ] = None
    occasions: Annotated[tuple[OccasionReport, ...], doc("From first to last. Empty without `read.occasion`.")] = ()
    growth: Annotated[
        tuple[AttributeGrowth, ...], doc("Each attribute's mastery, gain and loss over the occasions.")
    ] = ()
    growth_test: Annotated[GrowthTest | None, doc("Whether the groups differ in growth, on any attribute.")] = None
    profiles_se: Annotated[
        Mapping[str, float | None] | None, doc("The standard errors of the weights in `profiles`.")
    ] = None
    group_comparisons: Annotated[
        tuple[GroupComparison, ...], doc("For each attribute, the tests of the differences between the groups' rates.")
    ] = ()
    group_test: Annotated[WaldTest | None, doc("Whether the groups differ in their rates, on any attribute.")] = None
    regression: Annotated[Regression | None, doc("Mastery regressed on `read.covariates`.")] = None
    sampled_in_clusters: Annotated[bool, doc("Whether `read` named clusters or replicate weights.")] = False
    contradicted_prerequisites: Annotated[
        tuple[tuple[str, str], ...],
        doc("If approximate, the hierarchy's pairs in which some persons clearly have only the second."),
    ] = ()
