"""Candidate models ranked by their criteria, and likelihood-ratio tests for those that are nested."""

from collections.abc import Sequence
from itertools import permutations, product

from cogdx.common.types import Json
from cogdx.model.design import Design
from cogdx.model.specification import EFFECTS, LINKS, Q_LEVELS, Model
from cogdx.statistics import nesting
from cogdx.statistics.distributions import chi_square_p

CRITERIA = ("aic", "bic", "caic")
TIE = 0.01
"""Criteria this near share a rank: the same model under another name differs by its convergence alone."""
SHORTFALL = 0.1
"""A larger model whose deviance is higher by more than this has stopped at a poorer optimum."""


def twelve() -> list[Json]:
    return [dict(zip(("link", "q_level", "effects"), each, strict=True)) for each in product(LINKS, Q_LEVELS, EFFECTS)]


def names_of(models: Sequence[Model]) -> list[str]:
    """Short labels, such as "lcdm adjacent category free". Those that would be alike end in their place in the list."""
    names = [_name(model) for model in models]
    return [f"{name} #{place}" if names.count(name) > 1 else name for place, name in enumerate(names, 1)]


def _name(model: Model) -> str:
    words = list(vars(model.default).values())
    words += ["mixed"] * bool(model.items) + ["hierarchy"] * bool(model.hierarchy)
    return " ".join(words if model.structure == "saturated" else [*words, model.structure])


def rank(fitted: Sequence[Json]) -> Json:
    """Give each candidate its `rank` and `delta`. Returns the best's id by each criterion; a tie goes to the first."""
    values = {name: [each["fit"][name] for each in fitted] for name in CRITERIA}
    for each in fitted:
        own = each["fit"]
        each["rank"] = {name: 1 + sum([value < own[name] - TIE for value in values[name]]) for name in CRITERIA}
        each["delta"] = {name: own[name] - min(values[name]) for name in CRITERIA}
    return {name: next(each["id"] for each in fitted if each["rank"][name] == 1) for name in CRITERIA}


def likelihood_ratios(fitted: Sequence[Json], designs: Sequence[Design], weighted: bool) -> list[Json]:
    points, tests = [nesting.random_point(design) for design in designs], []
    for a, b in permutations(range(len(fitted)), 2):
        smaller, larger = fitted[a]["fit"], fitted[b]["fit"]
        df = larger["identified_parameters"] - smaller["identified_parameters"]
        if df <= 0 or not nesting.is_nested(designs[a], points[a], designs[b]):
            continue
        statistic, p, note = smaller["ml_deviance"] - larger["ml_deviance"], None, None
        if statistic < -SHORTFALL:
            note = "The larger model stopped at a poorer optimum than the smaller. Raise estimation.starts."
        elif weighted:
            note = "With weights the statistic is not chi-square."
        elif not (fitted[a]["converged"] and fitted[b]["converged"]):
            note = "One of the two did not converge. Raise estimation.max_iterations."
        else:
            statistic = max(statistic, 0.0)
            p = chi_square_p(statistic, df)
            if nesting.is_at_edge(designs[a], designs[b]):
                note = "The smaller model lies on the boundary of the larger, so p is only approximate."
        ids = {"smaller": fitted[a]["id"], "larger": fitted[b]["id"]}
        tests.append({**ids, "statistic": statistic, "df": df, "p": p, "note": note})
    return tests
