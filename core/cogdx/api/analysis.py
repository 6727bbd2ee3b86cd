"""The public functions that work on responses: fitting, scoring, and questioning a model."""

# So that help() shows the names of the types, and not all that they stand for.
from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from cogdx.api.arguments import (
    Data,
    EstimationOptions,
    Fit,
    Link,
    Model,
    ReadOptions,
    Thresholds,
)
from cogdx.api.result import Result, run
from cogdx.common.progress import Progress
from cogdx.diagnostics.dif.dif_results import DifResult
from cogdx.diagnostics.discovery.results import DiscoveryResult
from cogdx.diagnostics.selection.selection_results import SelectionResult
from cogdx.diagnostics.validation.q_results import ValidationResult
from cogdx.jobs import kinds
from cogdx.jobs.kinds.predict import PredictionResult
from cogdx.jobs.kinds.score import ScoreResult
from cogdx.statistics.comparison.model_comparison import ComparisonResult
from cogdx.statistics.fit_result import FitResult, Statistic


def fit(
    responses: Data,
    q_matrix: Data,
    *,
    read: ReadOptions | None = None,
    model: Model | None = None,
    estimation: EstimationOptions | None = None,
    thresholds: Thresholds | None = None,
    report: Sequence[Statistic] | None = None,
    calls_by_group: bool | None = None,
    calls_by_covariates: bool | None = None,
    expected_mastery: Mapping[str, float] | None = None,
    bootstrap: int | None = None,
    progress: Progress | None = None,
) -> Result[FitResult]:
    """Calibrate a model and classify every person.

    Args:
        responses: The scores, with a row for each person and a column for each item, or with a row for each answer.
            Give the path of a CSV or Excel file, a data frame, an array, or `{"items", "persons", "scores"}`.
        q_matrix: The attributes that each item needs, with a row for each item or step and a column for each
            attribute. Give a path, a data frame, an array, or `{"attributes", "items"}`.
        read: How to read the responses: the columns of ids, weights and groups, the codes for a missing answer, an
            answer key, and so on. For example, `{"group": "school", "missing": [9]}`. With a column of occasions,
            such as `{"occasion": "term"}`, persons are followed over time, and the result has `growth`.
        model: The model, such as `{"rule": "dina"}`. The default is the LCDM, with the continuation link for graded
            items and a free weight for each profile.
        estimation: How to estimate the model. By default a weak prior steadies the estimates; `{"method": "ml"}` is
            marginal maximum likelihood.
        thresholds: The probability from which a person is called a master: one number, or one for each attribute by
            name. The default is 0.5.
        report: The statistics to compute, whatever they cost, or `[]` for none. The default is all that are cheap.
        calls_by_group: Let the mastery rates of a person's group inform their calls. By default a call depends on the
            person's answers alone.
        calls_by_covariates: Let a person's `read.covariates` inform their calls, here and in later scores.
        expected_mastery: The mastery rates that experts expect, by attribute, to show beside the estimates.
        bootstrap: Take the standard errors from this many resamples of the persons, at least 20.
        progress: A function that is called often with the `stage` and, where known, `done` and `total`. It may
            raise an exception to stop the job.

    Returns:
        The estimates and the statistics of fit, with each person's classification in `profiles`.

    Raises:
        InputError: The data or an argument is wrong. The message names the cause and the remedy.
        LimitError: The job is past a stated limit, such as the number of attributes.

    Example:
        >>> fit = cogdx.fit("examples/responses.csv", "examples/q.csv", model={"rule": "dina"})
        >>> fit.result.persons, len(fit.profiles)
        (1000, 1000)
        >>> fit.result.items[0].guess < 0.5
        True
    """
    return run(kinds.fit.KIND, locals())


def score(
    responses: Data,
    model: Fit,
    *,
    read: ReadOptions | None = None,
    thresholds: Thresholds | None = None,
    next_items: int | None = None,
    group: str | Sequence[str | None] | None = None,
    progress: Progress | None = None,
) -> Result[ScoreResult]:
    """Classify persons by a calibration that is already made.

    Args:
        responses: The scores on any of the calibrated items, in any order, as `fit` takes them.
        model: The calibration: a fit, a model document, or the path of one.
        read: How to read the responses, as for `fit`. By default they are scored as the fit's were.
        thresholds: The probability from which a person is called a master. The default is the fit's.
        next_items: For each person, also name this many of the most informative unanswered items.
        group: If the fit had groups, the group of everybody or of each person. Without one, the groups are pooled.
        progress: A function that is told how far the job has got, as for `fit`.

    Returns:
        A summary of the persons, with each person's classification in `profiles`.

    Example:
        >>> fit = cogdx.fit("examples/responses.csv", "examples/q.csv", report=[])
        >>> ann = {"items": ["Q01", "Q02"], "persons": ["Ann"], "scores": [[1, 0]]}
        >>> cogdx.score(ann, fit).profiles["person"].tolist()
        ['Ann']
    """
    return run(kinds.score.KIND, locals())


def predict(
    responses: Data,
    fit: Fit,
    targets: Data,
    *,
    read: ReadOptions | None = None,
    group: str | Sequence[str | None] | None = None,
    progress: Progress | None = None,
) -> Result[PredictionResult]:
    """Predict persons' scores on items that they have not answered, and judge the model by the true ones.

    Args:
        responses: The answers that the persons have given, as `score` takes them.
        fit: The calibration: a fit, a model document, or the path of one.
        targets: A row for each prediction, with the columns `id` and `item`. A column `score` holds the true scores,
            where they are known.
        read: How to read the responses and the targets. By default they are scored as the fit's were.
        group: If the fit had groups, the group of everybody or of each person. Without one, the groups are pooled.
        progress: A function that is told how far the job has got, as for `fit`.

    Returns:
        The expected scores in `tables["predictions"]`, in the targets' order, and their accuracy in `result.held_out`.

    Example:
        >>> fit = cogdx.fit("examples/responses.csv", "examples/q.csv", report=[])
        >>> ann = {"items": ["Q01", "Q02"], "persons": ["Ann"], "scores": [[1, 0]]}
        >>> predictions = cogdx.predict(ann, fit, [{"id": "Ann", "item": "Q03"}]).tables["predictions"]
        >>> 0 < predictions["expected"].item() < 1
        True
    """
    return run(kinds.predict.KIND, locals())


def compare(
    responses: Data,
    q_matrix: Data,
    *,
    models: Sequence[Model] | Literal["all"] | None = None,
    held_out: bool | None = None,
    read: ReadOptions | None = None,
    model: Model | None = None,
    estimation: EstimationOptions | None = None,
    thresholds: Thresholds | None = None,
    report: Sequence[Statistic] | None = None,
    calls_by_group: bool | None = None,
    calls_by_covariates: bool | None = None,
    expected_mastery: Mapping[str, float] | None = None,
    progress: Progress | None = None,
) -> Result[ComparisonResult]:
    """Fit several models, rank them by AIC, BIC and CAIC or by held-out answers, and test those that are nested.

    Args:
        responses: The scores, as `fit` takes them.
        q_matrix: The attributes that each item needs, as `fit` takes them.
        models: The candidates, or "all" for the twelve that three links, two Q levels and free or equal effects make.
            That is the default if an item is graded. Otherwise the default is the common rules.
        held_out: Also fit each candidate to four fifths of the answers, and rank them by how well they predict the
            rest. It is on by default where inference is approximate, as that gives no AIC or BIC.
        read: How to read the responses, as for `fit`.
        model: The choices that a candidate takes where it states none of its own.
        estimation: How to estimate each candidate, as for `fit`.
        thresholds: The probability from which a person is called a master: one number, or one for each attribute by
            name. The default is 0.5.
        report: The statistics to compute, whatever they cost, or `[]` for none. The default is all that are cheap.
        calls_by_group: Let the mastery rates of a person's group inform their calls. By default a call depends on the
            person's answers alone.
        calls_by_covariates: Let a person's `read.covariates` inform their calls, here and in later scores.
        expected_mastery: The mastery rates that experts expect, by attribute, to show beside the estimates.
        progress: A function that is told how far the job has got, as for `fit`.

    Returns:
        The ranking and the likelihood-ratio tests, with each candidate's whole fit in `fits`.

    Example:
        >>> models = [{"rule": "dina"}, {"rule": "lcdm"}]
        >>> comparison = cogdx.compare("examples/responses.csv", "examples/q.csv", models=models)
        >>> best = comparison.fits[comparison.result.best["aic"]]
        >>> best.result.model.rule
        'lcdm'
    """
    return run(kinds.compare.KIND, locals())


def validate(
    responses: Data,
    q_matrix: Data,
    *,
    read: ReadOptions | None = None,
    model: Model | None = None,
    estimation: EstimationOptions | None = None,
    pvaf: float | None = None,
    alpha: float | None = None,
    rounds: int | None = None,
    progress: Progress | None = None,
) -> Result[ValidationResult]:
    """Suggest better q-vectors from the data, with the evidence for each. Your Q-matrix is not changed.

    Args:
        responses: The scores, as `fit` takes them.
        q_matrix: The Q-matrix to check, as `fit` takes it.
        read: How to read the responses, as for `fit`.
        model: The model, as for `fit`.
        estimation: How to estimate the model, as for `fit`.
        pvaf: No attribute is added to a q-vector that already accounts for this proportion of variance. The default
            is 0.95.
        alpha: The level of the Wald tests. The default is 0.01.
        rounds: The most times to refit with the suggestions and judge again. The default is 10.
        progress: A function that is told how far the job has got, as for `fit`.

    Returns:
        The suggested Q-matrix, and the evidence for each q-vector.

    Example:
        >>> validation = cogdx.validate("examples/responses.csv", "examples/q.csv")
        >>> validation.tables["q_vectors"]["item"].nunique()
        18
    """
    return run(kinds.validate.KIND, locals())


def discover(
    responses: Data,
    q_matrix: Data | None = None,
    *,
    attributes: int | Sequence[int] | None = None,
    items: Sequence[str] | None = None,
    q_level: Literal["category", "item"] | None = None,
    read: ReadOptions | None = None,
    seed: int | None = None,
    progress: Progress | None = None,
) -> Result[DiscoveryResult]:
    """Find the Q-matrix from the responses, or complete a partial one, with the probability of each cell.

    Args:
        responses: The scores, as `fit` takes them.
        q_matrix: What is known of the Q-matrix, if anything. A cell that is None, NaN, blank or "?" is to be found,
            and so is the row of an item that is left out.
        attributes: The number of attributes, up to 10, or `[least, most]` to choose it too. The default is the
            Q-matrix's number, or else `[1, 8]`.
        items: The items. By default they are all the columns that hold answers.
        q_level: Whether a graded item has one q-vector ("item") or one for each step ("category"). The default is
            "item", unless the Q-matrix lists steps that differ.
        read: How to read the responses, as for `fit`.
        seed: The random seed. The same seed gives the same result. The default is 1.
        progress: A function that is told how far the job has got, as for `fit`.

    Returns:
        A verdict, the Q-matrix as `fit` takes it, and the probability of each cell.

    Example:
        >>> found = cogdx.discover("examples/responses.csv", attributes=[2, 6]).result
        >>> found.attributes
        4
        >>> cogdx.fit("examples/responses.csv", found.q_matrix, report=[]).result.persons
        1000
    """
    return run(kinds.discover.KIND, locals())


def select(
    responses: Data,
    q_matrix: Data,
    *,
    rules: Sequence[str] | None = None,
    links: Sequence[Link] | None = None,
    criterion: Literal["aic", "bic", "caic"] | None = None,
    alpha: float | None = None,
    read: ReadOptions | None = None,
    model: Model | None = None,
    estimation: EstimationOptions | None = None,
    thresholds: Thresholds | None = None,
    report: Sequence[Statistic] | None = None,
    calls_by_group: bool | None = None,
    calls_by_covariates: bool | None = None,
    expected_mastery: Mapping[str, float] | None = None,
    progress: Progress | None = None,
) -> Result[SelectionResult]:
    """Choose each item's rule and link from the data, and fit that mixed model.

    Args:
        responses: The scores, as `fit` takes them.
        q_matrix: The attributes that each item needs, as `fit` takes them.
        rules: The reduced rules to try in place of the general one, such as "dina". The default is all.
        links: The links to try for each graded item. The default is all.
        criterion: The criterion that chooses the links. The default is "bic".
        alpha: The chance of wrongly rejecting a rule in any item. The default is 0.05.
        read: How to read the responses, as for `fit`.
        model: The general model from which to start, as for `fit`.
        estimation: How to estimate the model, as for `fit`.
        thresholds: The probability from which a person is called a master: one number, or one for each attribute by
            name. The default is 0.5.
        report: The statistics to compute, whatever they cost, or `[]` for none. The default is all that are cheap.
        calls_by_group: Let the mastery rates of a person's group inform their calls. By default a call depends on the
            person's answers alone.
        calls_by_covariates: Let a person's `read.covariates` inform their calls, here and in later scores.
        expected_mastery: The mastery rates that experts expect, by attribute, to show beside the estimates.
        progress: A function that is told how far the job has got, as for `fit`.

    Returns:
        The mixed model's fit, with the evidence for each item's choice. It can be used as any other fit.

    Example:
        >>> mixed = cogdx.select("examples/responses.csv", "examples/q.csv", rules=["dina", "llm"])
        >>> {item.model.rule for item in mixed.result.items} <= {"lcdm", "dina", "llm"}
        True
    """
    return run(kinds.select.KIND, locals())


def dif(
    responses: Data,
    q_matrix: Data,
    *,
    read: ReadOptions | None = None,
    model: Model | None = None,
    estimation: EstimationOptions | None = None,
    reference: str | None = None,
    alpha: float | None = None,
    purify: bool | None = None,
    progress: Progress | None = None,
) -> Result[DifResult]:
    """Test each item for differential functioning between groups, with an effect size.

    Args:
        responses: The scores, as `fit` takes them, with a column of groups.
        q_matrix: The attributes that each item needs, as `fit` takes them.
        read: How to read the responses. It must name the column of groups: `{"group": "school"}`.
        model: The model, as for `fit`.
        estimation: How to estimate the model, as for `fit`.
        reference: The group with which the others are compared. The default is the largest.
        alpha: The chance of flagging any fair item. The default is 0.05.
        purify: Whether to let flagged items differ by group and test again, so that they do not mislead the tests
            of the others. The default is True.
        progress: A function that is told how far the job has got, as for `fit`.

    Returns:
        Each item's tests and effect size, and each group's mastery rates.

    Example:
        >>> import pandas as pd
        >>> responses = pd.read_csv("examples/responses.csv").assign(sitting=["am", "pm"] * 500)
        >>> tests = cogdx.dif(responses, "examples/q.csv", read={"group": "sitting"})
        >>> [item.name for item in tests.result.items if item.flagged]
        []
    """
    return run(kinds.dif.KIND, locals())
