"""The public functions that need no responses: checking, simulating and designing a test."""

# So that help() shows the names of the types, and not all that they stand for.
from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from cogdx.api.arguments import (
    AssumedItems,
    Combinations,
    Constraints,
    Data,
    Domain,
    Fit,
    GroupRates,
    Model,
    ModelOptions,
    ProfileWeights,
    Rates,
    ScreeningThresholds,
    StudyEstimationOptions,
    StudyTarget,
    Thresholds,
    TrueParameters,
)
from cogdx.api.result import Result, run
from cogdx.blueprints.blueprint_result import BlueprintResult
from cogdx.blueprints.domain_factors import ScreeningResult
from cogdx.blueprints.forms_result import FormsResult
from cogdx.common.progress import Progress
from cogdx.jobs import kinds
from cogdx.jobs.kinds.generate import GenerationResult
from cogdx.jobs.kinds.identify import IdentificationResult
from cogdx.simulation.study_result import SimulationResult


def identify(
    q_matrix: Data, *, model: Model | None = None, progress: Progress | None = None
) -> Result[IdentificationResult]:
    """Check a Q-matrix before there are any data: whether it is complete, and whether the model is identified.

    Args:
        q_matrix: The attributes that each item needs, as `fit` takes them.
        model: The model that will be fitted, as for `fit`.
        progress: A function that is told how far the job has got, as for `fit`.

    Returns:
        The verdict, with the condition that holds or fails and the remedy.

    Example:
        >>> cogdx.identify("examples/q.csv", model={"rule": "dina"}).result.complete
        True
    """
    return run(kinds.identify.KIND, locals())


def generate(
    q_matrix: Data | None = None,
    *,
    model: Model | None = None,
    parameters: TrueParameters | None = None,
    profiles: ProfileWeights | None = None,
    persons: int | None = None,
    missing: float | None = None,
    attributes_met: int | None = None,
    answers_per_attribute: int | None = None,
    occasions: int | None = None,
    gain: Rates | None = None,
    loss: Rates | None = None,
    groups: Mapping[str, GroupRates] | None = None,
    absent: float | None = None,
    seed: int | None = None,
    replication: int | None = None,
    progress: Progress | None = None,
) -> Result[GenerationResult]:
    """Generate responses to a test, with the true profiles and parameters.

    Args:
        q_matrix: The test's Q-matrix, as `fit` takes it. It may be left out if `parameters` names a fit.
        model: The model that generates the responses, as for `fit`.
        parameters: The true item parameters, such as `{"guess": 0.2, "slip": 0.1}`, or `{"fit": fit}` for those of
            a fit. What is not stated is drawn at random, as by Gao et al.
        profiles: How common each profile is: "uniform", "independent", "higher_order", weights such as `{"00": 3,
            "11": 1}`, or `{"fit": fit}`. By default they are those of the fit in `parameters`, or else drawn under
            the model's structure.
        persons: The sample size. The default is 500.
        missing: The chance that an answer is missing, completely at random. The default is 0.
        attributes_met: Each person meets this many attributes, chosen at random. The default is all.
        answers_per_attribute: A person answers this many of the items of each attribute that they meet. The default
            is all.
        occasions: Follow each person over this many occasions. The default is one, or 2 if `gain` is given.
        gain: The chance that a non-master is a master at the next occasion: one number or one for each step, for
            all attributes or for each by name. The default is that of the fit in `parameters`, or else 0.3.
        loss: The chance of the reverse, written as `gain` is. The default is 0.
        groups: Groups of equal size that start alike, such as `{"control": {}, "taught": {"gain": 0.5}}`.
        absent: The chance that a person misses an occasion, completely at random. The default is 0.
        seed: The random seed. The same seed gives the same result. The default is 1.
        replication: Which of the samples that `simulate` draws with the same seed to give. The default is 1.
        progress: A function that is told how far the job has got, as for `fit`.

    Returns:
        The true parameters, with the data in `responses` and the true profiles in `outcome.files`.

    Example:
        >>> made = cogdx.generate("examples/q.csv", persons=200)
        >>> cogdx.fit(made.responses, "examples/q.csv", report=[]).result.persons
        200
    """
    return run(kinds.generate.KIND, locals())


def simulate(
    q_matrix: Data | None = None,
    *,
    generate: Sequence[ModelOptions] | None = None,
    fit: Sequence[ModelOptions] | None = None,
    inherit: bool | None = None,
    parameters: TrueParameters | None = None,
    profiles: ProfileWeights | None = None,
    persons: Sequence[int] | None = None,
    replications: int | None = None,
    missing: float | None = None,
    attributes_met: int | None = None,
    answers_per_attribute: int | None = None,
    occasions: int | None = None,
    gain: Rates | None = None,
    loss: Rates | None = None,
    groups: Mapping[str, GroupRates] | None = None,
    absent: float | None = None,
    estimation: StudyEstimationOptions | None = None,
    thresholds: Thresholds | None = None,
    criteria: bool | None = None,
    target: StudyTarget | None = None,
    seed: int | None = None,
    progress: Progress | None = None,
) -> Result[SimulationResult]:
    """Find how well models recover the truth of a test, at several sample sizes.

    Args:
        q_matrix: The test's Q-matrix, as `fit` takes it. It may be left out if `parameters` names a fit.
        generate: The models that generate data. The default is the one that `fit` uses by default.
        fit: The models that are fitted to every sample. The default is the one that generated it.
        inherit: Whether a fitted model takes the choices that it leaves out from the generating one. The default is
            False.
        parameters: The true item parameters, such as `{"guess": 0.2, "slip": 0.1}`, or `{"fit": fit}` for those of
            a fit. What is not stated is drawn at random, as by Gao et al.
        profiles: How common each profile is: "uniform", "independent", "higher_order", weights such as `{"00": 3,
            "11": 1}`, or `{"fit": fit}`. By default they are those of the fit in `parameters`, or else drawn under
            the model's structure.
        persons: The sample sizes. The default is `[500]`.
        replications: The number of samples for each generating model and size. The default is 100.
        missing: The chance that an answer is missing, completely at random. The default is 0.
        attributes_met: Each person meets this many attributes, chosen at random. The default is all.
        answers_per_attribute: A person answers this many of the items of each attribute that they meet. The default
            is all.
        occasions: Follow each person over this many occasions. The default is one, or 2 if `gain` is given.
        gain: The chance that a non-master is a master at the next occasion: one number or one for each step, for
            all attributes or for each by name. The default is that of the fit in `parameters`, or else 0.3.
        loss: The chance of the reverse, written as `gain` is. The default is 0.
        groups: Groups of equal size that start alike, such as `{"control": {}, "taught": {"gain": 0.5}}`.
        absent: The chance that a person misses an occasion, completely at random. The default is 0.
        estimation: How to estimate each fit, as for `fit`.
        thresholds: The probability from which a person is called a master: one number, or one for each attribute by
            name. The default is 0.5.
        criteria: Whether to count which model AIC, BIC and CAIC choose, which under "map" takes a further fit. The
            default is True.
        target: Find the smallest sample that reaches all of these, such as `{"accuracy": 0.9}`.
        seed: The random seed. The same seed gives the same result. The default is 1.
        progress: A function that is told how far the job has got, as for `fit`.

    Returns:
        The accuracy of the calls and of the estimates, for each pair of models and each sample size.

    Example:
        >>> study = cogdx.simulate("examples/q.csv", persons=[100, 400], replications=2)
        >>> sorted(set(study.tables["recovery"]["persons"]))
        [100, 400]
    """
    return run(kinds.simulate.KIND, locals())


def screen(
    *,
    domains: Sequence[Domain],
    persons: int,
    length: int | None = None,
    minutes: float | None = None,
    item_minutes: float | None = None,
    thresholds: ScreeningThresholds | None = None,
    progress: Progress | None = None,
) -> Result[ScreeningResult]:
    """Say which domains suit a diagnostic test, and recommend a model for each.

    Args:
        domains: The experts' answers about each candidate domain.
        persons: The expected sample size.
        length: The number of items in the test.
        minutes: The testing time. If `length` is given too, the tighter of the two counts.
        item_minutes: An item's time, where its domain gives none. The default is 1.
        thresholds: The limits that a domain must keep to, such as `{"max_attributes": 6}`.
        progress: A function that is told how far the job has got, as for `fit`.

    Returns:
        Whether each domain passes, why, and the rule that suits it.

    Example:
        >>> algebra = {"name": "Algebra", "attributes": 4, "separable": True, "familiar": True}
        >>> cogdx.screen(domains=[algebra], persons=400, length=20).result.domains[0].passed
        True
    """
    return run(kinds.screen.KIND, locals())


def blueprint(
    candidates: Data | None = None,
    *,
    combinations: Combinations | None = None,
    bank: Fit | None = None,
    use: Sequence[str] | None = None,
    items: AssumedItems | None = None,
    profiles: ProfileWeights | None = None,
    length: int | None = None,
    minutes: float | None = None,
    item_minutes: float | Sequence[float] | Mapping[str, float] | None = None,
    target: float | None = None,
    objective: Literal["mean", "worst", "weighted", "profile"] | None = None,
    attribute_weights: Mapping[str, float] | None = None,
    constraints: Constraints | None = None,
    method: Literal["exchange", "paper", "evaluate"] | None = None,
    restarts: int | None = None,
    draws: int | None = None,
    persons: int | None = None,
    seed: int | None = None,
    progress: Progress | None = None,
) -> Result[BlueprintResult]:
    """Search for the items that make the most accurate test, or evaluate a test of your own.

    Give one of `candidates`, `combinations` and `bank`.

    Args:
        candidates: The q-vectors for which an item can be written, as a Q-matrix. Each may be used many times.
        combinations: A rule that makes the candidates, such as `{"attributes": ["a", "b", "c"]}`.
        bank: A fit whose calibrated items are the candidates. Each may be used once.
        use: The names of the candidates to choose from. The default is all.
        items: The assumed model and parameters. The default is the R-RUM, with pi 0.85 and r 0.2.
        profiles: How common each profile is, as for `generate`. The default is "uniform", or a bank's own weights.
        length: The number of items. With `target` it is the most items, and the default is 100.
        minutes: The most time that the test may take.
        item_minutes: An item's time: one number, a list for items of one, two, ... attributes, or a number for each
            candidate by name.
        target: Find the shortest test whose objective reaches this accuracy.
        objective: The accuracy to raise: the "mean" (the default), the "worst" or a "weighted" mean of the
            attributes', or that of the whole "profile".
        attribute_weights: The weights of the objective "weighted", which they imply. An attribute that is left out
            has 1.
        constraints: What the test must keep to, such as `{"min_measures": 4}`.
        method: "exchange", the default, searches. "paper" is Su and Henson's best of many random draws. "evaluate"
            takes the candidates themselves as the test.
        restarts: The number of independent searches under "exchange". The default is 4, and 1 past 11 attributes.
        draws: The number of random blueprints under "paper". The default is 4,000.
        persons: The size of the sample on which the test will be calibrated. The default is 500.
        seed: The random seed. The same seed gives the same result. The default is 1.
        progress: A function that is told how far the job has got, as for `fit`.

    Returns:
        The test's Q-matrix, and the accuracy that it can be expected to have.

    Example:
        >>> best = cogdx.blueprint(combinations={"attributes": ["add", "carry", "borrow"]}, length=12)
        >>> len(best.tables["q_matrix"]), best.result.accuracy.mean > 0.9
        (12, True)
    """
    return run(kinds.blueprint.KIND, locals())


def forms(
    ratings: Data,
    students: Data | None = None,
    *,
    forms: int | None = None,
    assigned: Mapping[str, int] | None = None,
    seed: int | None = None,
    progress: Progress | None = None,
) -> Result[FormsResult]:
    """Shuffle a test's items within blocks of difficulty, and spread students over the forms.

    Args:
        ratings: Each item's difficulty: "easy", "medium" or "hard", or 1 to 3. Give a dictionary by item, with one
            rating, a list, or ratings by rater; or a table with a column `item` and one for each rater.
        students: The ids to spread over the forms, or a table with a column `id`.
        forms: The number of distinct forms. The default is 4.
        assigned: The form of each student who already has one, by id.
        seed: The random seed. The same seed gives the same result. The default is 1.
        progress: A function that is told how far the job has got, as for `fit`.

    Returns:
        Each form's order of items, and each student's form.

    Example:
        >>> ratings = {"i1": "easy", "i2": "easy", "i3": "hard", "i4": "hard"}
        >>> len(cogdx.forms(ratings, ["007", "012"], forms=2).result.forms)
        2
    """
    return run(kinds.forms.KIND, locals())
