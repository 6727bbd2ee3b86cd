"""A discovery from start to end: the number of attributes, the Q-matrix, its probabilities and the verdict."""

import numpy as np
from scipy.special import xlogy

from cogdx.common.progress import Progress
from cogdx.common.threads import one_thread
from cogdx.diagnostics.discovery import chain, readout
from cogdx.diagnostics.discovery.problem import DiscoverySettings, Problem
from cogdx.diagnostics.discovery.results import DiscoveryResult, Explanation
from cogdx.diagnostics.discovery.search import Solution, agreeing, best_of, search, shrink
from cogdx.diagnostics.discovery.starts import Factors
from cogdx.diagnostics.discovery.verdict import Comparison
from cogdx.diagnostics.validation.q_results import QMatrixReport
from cogdx.estimation.fit_plan import plan
from cogdx.estimation.fitting import Estimate
from cogdx.model.data import Sample
from cogdx.model.specification import Estimation, Model
from cogdx.scoring.posterior import person_weights
from cogdx.statistics import identifiability
from cogdx.statistics.answered import is_weighted
from cogdx.statistics.goodness.pairs import excess_srmsr
from cogdx.statistics.observed import Observed

ABILITY_LEVELS = 7
PATIENCE = 2
"""No more attributes are tried once this many more have not helped."""


def discover(sample: Sample, settings: DiscoverySettings, progress: Progress) -> DiscoveryResult:
    """Only the items and their top scores are taken from the sample's Q-matrix."""
    left_out = plan(sample, Model(), Estimation()).left_out
    problem = Problem.of(sample, [name for name in sample.q_matrix.items if name not in left_out], settings, progress)
    rng = np.random.default_rng(settings.seed)
    with one_thread():
        one_attribute = problem.fit_one_trait(2)
        found = _search_range(problem, Factors(Observed(one_attribute.calibration, problem.responses)), settings, rng)
        by_number = {1: _of_fit(problem, one_attribute)} | {n: _of_search(found[n]) for n in sorted(found) if n > 1}
        ability = _of_fit(problem, problem.fit_one_trait(ABILITY_LEVELS))
        explanations = (_unrelated(problem), ability, *by_number.values())
        number = min((n for n in found if n >= settings.least), key=lambda n: by_number[n].criterion)
        calibration = best_of(found[number]).fitted.calibration
        comparison = Comparison(explanations, by_number[number], calibration, problem.answers_per_item)
        verdict = comparison.without_attributes()
        # Known cells say what the attributes are, so the other cells have a meaning even if one trait fits as well.
        if verdict is None or (verdict.level == "one_trait" and number > 1 and problem.ones.any()):
            cells = readout.Cells.of(problem, *chain.cell_probabilities(problem, found[number], rng))
        else:
            number = 1 if settings.least == 1 else number
            cells = readout.Cells.without_probabilities(problem, best_of(found[number]))
        if verdict is None:
            srmsr = excess_srmsr(Observed(calibration, problem.responses))
            verdict = comparison.with_attributes(cells.expected_wrong or 0, int(cells.is_unknown.sum()), srmsr)
    q_matrix, vectors = readout.rows_of(Problem.of(sample, list(sample.q_matrix.items), settings, progress), cells)
    warnings = [*sample.warnings, *readout.warnings_of(vectors, left_out)]
    if cells.probabilities is not None:
        if settings.least < number == settings.most:
            warnings.append(f"The best number of attributes is the most that were tried, {number}. More may be needed.")
        if sample.responses.clusters is not None or sample.responses.replicates:
            warnings.append("The cells' probabilities allow for weights, but take the persons as sampled one by one.")
        warnings += identifiability.warnings_of(identifiability.check(q_matrix, Model()))
    if sample.responses.covariates:
        warnings.append("The covariates are not used here. `fit` regresses mastery on them.")
    return DiscoveryResult(
        persons=one_attribute.persons,
        weighted=is_weighted(sample.responses.weights),
        reading=sample.reading,
        warnings=tuple(warnings),
        verdict=verdict,
        attributes=number,
        q_matrix=QMatrixReport.from_dict(q_matrix.to_dict()),
        expected_wrong_cells=cells.expected_wrong,
        q_vectors=vectors,
        explanations=explanations,
    )


def _search_range(
    problem: Problem, factors: Factors, settings: DiscoverySettings, rng: np.random.Generator
) -> dict[int, list[Solution]]:
    """The solutions for each number of attributes. One below the range is tried too, to learn if the range is wrong."""
    found: dict[int, list[Solution]] = {}
    best = settings.least
    for number in range(max(settings.least - 1, len(settings.named), min(settings.least, 2)), settings.most + 1):
        if number > best + PATIENCE:
            break
        problem.progress({"stage": "searching", "done": number - 1, "total": settings.most})
        found[number] = search(problem, factors, number, rng)
        if number > best and best_of(found[number]).criterion < best_of(found[best]).criterion:
            best = number
    # A spare attribute helps a search out of a poor optimum, and would then get the credit.
    while best > settings.least:
        found[best - 1].append(shrink(problem, best_of(found[best])))
        if best_of(found[best - 1]).criterion > best_of(found[best]).criterion:
            break
        best -= 1
    return found


def _of_search(solutions: list[Solution]) -> Explanation:
    best = best_of(solutions)
    figures = best.fitted.deviance, best.fitted.parameters, best.criterion
    return Explanation("attributes", best.attributes, *figures, len(solutions), agreeing(solutions))


def _of_fit(problem: Problem, fitted: Estimate) -> Explanation:
    figures = fitted.deviance, fitted.parameters, problem.criterion(fitted.deviance, fitted.parameters)
    if fitted.calibration.design.has_levels:
        return Explanation("one_ability", None, *figures)
    return Explanation("attributes", 1, *figures)


def _unrelated(problem: Problem) -> Explanation:
    """Each item has its own shares of the scores, and nothing more."""
    answers = problem.responses.answers
    weights = person_weights(problem.responses, np.arange(answers.width))
    counts = np.zeros((answers.width, max(problem.steps) + 1))
    np.add.at(counts, (answers.items, answers.scores), answers.by_entry(weights))
    deviance = -2 * float(xlogy(counts, counts / counts.sum(axis=1, keepdims=True)).sum())
    parameters = sum(problem.steps)
    return Explanation("unrelated_items", None, deviance, parameters, problem.criterion(deviance, parameters))
