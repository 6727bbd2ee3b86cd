"""Coverage of the intervals for covariates, groups and the population, with persons sampled alone or by school.

    python -m benchmarks.surveys [--replications 1000] [--ignore-schools] [CASE ...]
    python -m benchmarks.surveys --timss ../shared/data/timss11

Attributes are cuts of correlated normal abilities, which is not the model that is fitted. Each attribute's own
regression on the covariates is exactly logistic.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import cogdx
from cogdx.statistics.population_summary import tetrachoric

ATTRIBUTES = ("a", "b", "c")
COVARIATES = ("score", "girl", "rural")
EFFECTS = np.array([[0.9, 0.5, -0.4], [0.0, 0.0, 0.0], [0.4, -0.5, 0.4]])
"""(attributes, covariates) in logits. Nothing goes with b, though it correlates with the others."""
Q_VECTORS = [[1, 0, 0], [0, 1, 0], [0, 0, 1]] * 4 + [[1, 1, 0], [1, 0, 1], [0, 1, 1]] * 2


class Case(NamedTuple):
    persons: int = 1000
    noise: float = 0.15
    """Each item's guess and slip."""
    correlation: float = 0.7
    schools: int = 0
    """With any, a fifth of the abilities' variance lies between them, and `rural` is the same for a whole school."""
    weighted: bool = False
    """Pupils with a high score are then more likely to be sampled."""


CASES = {
    "plain": Case(),
    "weak": Case(noise=0.3),
    "independent": Case(correlation=0.0),
    "small": Case(persons=150),
    "weighted": Case(weighted=True),
    "schools-100": Case(2000, schools=100),
    "schools-30": Case(750, schools=30),
    "schools-10": Case(400, schools=10),
}


def draw_persons(case: Case, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Their characteristics, and their (persons, attributes) mastery."""
    n, schools = case.persons, case.schools or case.persons
    sizes = rng.uniform(0.5, 1.5, schools)
    school = rng.choice(schools, n, p=sizes / sizes.sum()) if case.schools else np.arange(n)
    score = rng.normal(0.5 * case.weighted, 1, n)
    persons = pd.DataFrame({"score": score, "girl": rng.integers(2, size=n), "rural": school % 2, "school": school})
    persons["weight"] = np.exp(-0.5 * score * case.weighted)

    def abilities(count: int) -> np.ndarray:
        common, own = rng.normal(size=(count, 1)), rng.normal(size=(count, len(ATTRIBUTES)))
        return case.correlation**0.5 * common + (1 - case.correlation) ** 0.5 * own

    ability = 0.8**0.5 * abilities(n) + 0.2**0.5 * abilities(schools)[school]
    return persons, stats.norm.cdf(-ability) < expit(persons[list(COVARIATES)].to_numpy() @ EFFECTS.T)


def draw_sample(case: Case, seed: int) -> tuple[pd.DataFrame, dict]:
    """The responses and the Q-matrix. Half of an item's two attributes earn a third of the gain."""
    rng, q = np.random.default_rng(seed), np.array(Q_VECTORS)
    persons, mastery = draw_persons(case, rng)
    held = mastery @ q.T / q.sum(axis=1)
    chances = case.noise + (1 - 2 * case.noise) * np.where(held == 1, 1, held * 2 / 3)
    items = [f"i{j}" for j in range(len(q))]
    persons[items] = (rng.random(chances.shape) < chances).astype(int)
    return persons, {"attributes": list(ATTRIBUTES), "items": dict(zip(items, Q_VECTORS, strict=True))}


def truths(case: Case) -> dict[str, np.ndarray]:
    persons, mastery = draw_persons(Case(1_000_000, correlation=case.correlation), np.random.default_rng(0))
    rates, (first, second), rural = mastery.mean(axis=0), np.triu_indices(len(ATTRIBUTES), 1), persons["rural"] == 1
    return {
        "slopes": EFFECTS.ravel(),
        "intercepts": np.zeros(len(ATTRIBUTES)),
        "rates": rates,
        "differences": mastery[rural].mean(axis=0) - mastery[~rural].mean(axis=0),
        "weights": np.bincount(mastery @ [1, 2, 4]) / len(mastery),
        "correlations": tetrachoric(rates[first], rates[second], (mastery[:, first] & mastery[:, second]).mean(axis=0)),
    }


def intervals(case: Case, seed: int, ignore_schools: bool) -> dict[str, list]:
    """For each kind of figure, the ends of the 95% intervals."""
    read = {"covariates": list(COVARIATES), "group": "rural"}
    read |= {"cluster": "school"} if case.schools and not ignore_schools else {}
    read |= {"weight": "weight"} if case.weighted else {}
    result = cogdx.fit(*draw_sample(case, seed), read=read, report=["standard_errors", "population"]).to_dict()
    reach, none = stats.t.ppf(0.975, result["standard_errors"].get("df", 1e9)), [np.nan] * 2

    def around(estimate: float | None, se: float | None) -> list[float]:
        return none if se is None else [estimate - reach * se, estimate + reach * se]

    coefficients = result["regression"]["coefficients"]
    differences = {each["attribute"]: each["differences"][0]["interval"] for each in result["group_comparisons"]}
    return {
        "slopes": [each["interval"] or none for each in coefficients if each["covariate"]],
        "intercepts": [each["interval"] or none for each in coefficients if not each["covariate"]],
        "rates": [around(each["mastery"], each["mastery_se"]) for each in result["attributes"]],
        "differences": [differences.get(name, none) for name in ATTRIBUTES],
        "weights": [around(weight, result["profiles_se"][label]) for label, weight in result["profiles"].items()],
        "correlations": [around(each["tetrachoric"], each["se"]) for each in result["population"]["correlations"]],
    }


def timss(folder: Path) -> None:
    """The errors of the content domains' rates, beside a jackknife that fits each replicate from nothing."""
    data = pd.read_csv(folder / "responses.csv").merge(pd.read_csv(folder / "schools.csv"))

    def rates(responses: pd.DataFrame, read: dict, report: list[str]) -> pd.DataFrame:
        read = {"weight": "weight", **read}
        return cogdx.fit(responses, folder / "q-domains.csv", read=read, report=report).tables["attributes"]

    zones = {"jackknife_zone": "zone", "jackknife_half": "half", "jackknife": "one_half"}
    for name, read in {"persons": {}, "clusters": {"cluster": "school"}, "replicates": zones}.items():
        print(f"{name:11}", rates(data, read, ["standard_errors"])["mastery_se"].round(4).tolist())
    weights = [data["weight"] * np.where(data["zone"] == zone, 2 * data["half"], 1) for zone in set(data["zone"])]
    shifts = np.array([rates(data.assign(weight=own), {}, [])["mastery"] for own in [data["weight"], *weights]])
    print("by hand    ", np.linalg.norm(shifts[1:] - shifts[0], axis=0).round(4).tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--replications", type=int, default=1000)
    parser.add_argument("--ignore-schools", action="store_true", help="Fit without `read.cluster`, as a baseline.")
    parser.add_argument("--timss", type=Path, help="Print the errors on this data set instead.")
    arguments = parser.parse_args()
    if arguments.timss:
        timss(arguments.timss)
        return
    for name in arguments.cases:
        case, found, started = CASES[name], defaultdict(list), time.process_time()
        for seed in range(1, arguments.replications + 1):
            for kind, ends in intervals(case, seed, arguments.ignore_schools).items():
                found[kind].append(ends)
        print(f"{name}: {arguments.replications} replications, {time.process_time() - started:.0f} CPU seconds")
        for kind, truth in truths(case).items():
            low, high = np.moveaxis(np.array(found[kind]), -1, 0)
            is_given, covers = ~np.isnan(low), (low <= truth) & (truth <= high)
            each, bias = covers.sum(axis=0) / is_given.sum(axis=0), np.nanmean((low + high) / 2 - truth, axis=0)
            print(
                f"  {kind:13} cover {covers.sum() / is_given.sum():.3f} ({each.min():.3f} to {each.max():.3f}), "
                f"null {1 - is_given.mean():.3f}, largest bias {np.abs(bias).max():.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
