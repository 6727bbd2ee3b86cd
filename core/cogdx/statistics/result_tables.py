"""A fit's and a comparison's results as flat tables, for the terminal, CSV files and pandas."""

from msgspec import UNSET
from msgspec.structs import asdict

from cogdx.common.records import Record
from cogdx.common.types import Json, Tables
from cogdx.statistics.comparison.model_comparison import CRITERIA, HELD_OUT, Candidate, ComparisonResult
from cogdx.statistics.fit_result import FitResult, ItemReport
from cogdx.statistics.growth_result import Growth
from cogdx.statistics.level_shares import level_rows
from cogdx.statistics.regression_result import Regression

_ITEM = ("top_score", "answered", "p_value", "guess", "guess_se", "slip", "slip_se", "idi", "idi_se", "rmsea")
_ITEM_FIT = ("chance_rmsea", "max_z", "pair_p", "worst_pair")
_SUPPORT = ("agreement", "shuffled_p", "single_trait_p", "single_trait_srmsr")
_CHANGE = (
    "change",
    "change_se",
    "change_p",
    "gain_first_to_last",
    "gain_first_to_last_se",
    "loss_first_to_last",
    "loss_first_to_last_se",
)
_TWO_COLUMNS = {
    "rmsea2_interval": ("rmsea2_low", "rmsea2_high"),
    "interval": ("low", "high"),
    "mastery_bounds": ("least_mastery", "most_mastery"),
    "attributes": ("attribute", "other"),
    "items": ("item", "other"),
}
_SEPARATORS = {"term": " & ", "profiles": "; "}


def of_fit(result: FitResult) -> Tables:
    """A table with no rows is left out."""
    items, population, whole = result.items, result.population, result.reliability
    support, verdict = result.q_matrix_support, result.verdict
    tables = {
        "fit": [
            {
                "persons": result.persons,
                **{key: value for key, value in _row(result.fit).items() if key != "ml_converged"},
                "profile_accuracy": whole and whole.accuracy,
                "profile_consistency": whole and whole.consistency,
            }
        ],
        "growth": [row for each in result.growth for row in _growth(result, each.attribute, each)],
        "change": [{"attribute": each.attribute, **_fields(each, *_CHANGE)} for each in result.growth],
        "group_growth": [
            {"group": own.group, **row}
            for each in result.growth
            for own in each.groups
            for row in _growth(result, each.attribute, own)
        ],
        "growth_tests": growth_tests(result),
        "attributes": [_row(each) for each in result.attributes],
        "levels": [row for each in result.attributes for row in level_rows(each.name, each.levels)],
        "items": [
            {
                "item": item.name,
                "attributes": " & ".join(item.attributes),
                **_fields(item, *_ITEM, *_ITEM_FIT),
                "flags": "; ".join(item.flags),
                **_fields(item, "severity", "rank"),
            }
            for item in items
        ],
        "options": [
            {
                "item": item.name,
                "option": each.option,
                "is_right": each.is_right,
                "attributes": " & ".join(each.attributes),
                "profile": profile,
                "probability": chance,
                "se": each.probabilities_se and each.probabilities_se[profile],
                "likeliest": profile in each.draws,
            }
            for item in items
            for each in item.options or ()
            for profile, chance in each.probabilities.items()
        ],
        "commonest_profiles": population and [_row(each) for each in population.commonest],
        "correlations": population and [_row(each) for each in population.correlations],
        "groups": [
            {
                "group": group.name,
                "share": group.share,
                "attribute": name,
                "mastery": rate,
                "mastery_se": group.mastery_se and group.mastery_se[name],
            }
            for group in result.groups
            for name, rate in group.mastery.items()
        ],
        "group_tests": group_tests(result),
        "group_differences": [
            {"attribute": each.attribute, **_row(own)} for each in result.group_comparisons for own in each.differences
        ],
        "regression": result.regression and [_row(each) for each in result.regression.coefficients],
        "covariate_tests": result.regression and covariate_tests(result.regression),
        "coefficients": [{"item": item.name, **_row(each)} for item in items for each in item.coefficients],
        "probabilities": [row for item in items for row in _probabilities(item)],
        "rrum": [
            {"item": item.name, "category": step.category, "pi": step.pi, "attribute": name, "r": r}
            for item in items
            for step in item.rrum or ()
            for name, r in step.r.items()
        ],
        "nida": list({each.attribute: _row(each) for item in items for each in item.nida or ()}.values()),
        "item_pairs": [_row(each) for each in sorted(result.item_pairs, key=lambda pair: -abs(pair.z))],
        "profile_weights": [
            {
                "profile": label,
                "weight": weight,
                "weight_se": result.profiles_se and result.profiles_se[label],
                "expected_persons": weight * result.persons,
                "persons": population and population.counts.get(label, 0),
            }
            for label, weight in result.profiles.items()
        ],
        "indistinguishable": population and [_row(each) for each in population.indistinguishable],
        "structure": [_row(each) for each in result.structure],
        "identifiability": [_fields(result.identifiability, "verdict", "complete", "reason")],
        "q_matrix_support": support and [_fields(support, *_SUPPORT)],
        "verdict": verdict and [{"level": verdict.level, "reason": each} for each in verdict.reasons],
        "left_out": [_row(each) for each in result.left_out],
    }
    return {name: rows for name, rows in tables.items() if rows}


def group_tests(result: FitResult) -> list[Json]:
    """The tests between the groups' rates: each attribute's, and last that of all together."""
    tests = [(each.attribute, each.test) for each in result.group_comparisons] + [("all together", result.group_test)]
    return [{"attribute": name, **test.to_dict()} for name, test in tests if test]


def covariate_tests(regression: Regression) -> list[Json]:
    """Each covariate's tests on the single attributes, and then on all together."""
    return [
        {"covariate": each.covariate, "attribute": each.attribute or "all together", **each.test.to_dict()}
        for each in regression.tests
    ]


def growth_tests(result: FitResult) -> list[Json]:
    """The tests between groups: each attribute's, and last that of all together."""
    tests = [(each.attribute, each.group_test) for each in result.growth] + [("all together", result.growth_test)]
    return [{"attribute": name, **test.to_dict()} for name, test in tests if test]


def _growth(result: FitResult, attribute: str, growth: Growth) -> list[Json]:
    """A row for each occasion, with the gain and the loss since the one before."""
    columns = {"mastery": growth.mastery, "mastery_se": growth.mastery_se}
    for name in ("gain", "gain_se", "loss", "loss_se"):
        columns[name] = (None, *by_step) if (by_step := getattr(growth, name)) else None
    return [
        {"attribute": attribute, "occasion": each.name, **{name: own and own[at] for name, own in columns.items()}}
        for at, each in enumerate(result.occasions)
    ]


def of_comparison(result: ComparisonResult) -> Tables:
    """The models are in the order of their rank, with those that failed last."""
    name_of = {each.id: each.name for each in result.models}
    ranked = [*result.ranked, *(each for each in result.models if not each.rank)]
    tables = {
        "models": [
            {
                "id": each.id,
                "model": each.name,
                **_fields(each.fit, "parameters", "ml_deviance", *CRITERIA),
                **{f"{key}_rank": each.rank and each.rank.get(key) for key in CRITERIA},
                **(_held_out(each) if HELD_OUT in result.best else {}),
                **_fields(each.fit, "m2_p", "rmsea2", "srmsr"),
                **_fields(each, "converged", "error"),
            }
            for each in ranked
        ],
        "tests": [
            {**_row(each), "smaller": name_of[each.smaller], "larger": name_of[each.larger]} for each in result.tests
        ],
    }
    return {name: rows for name, rows in tables.items() if rows}


def _held_out(candidate: Candidate) -> Json:
    figures = _fields(candidate.held_out, "auc", "log_loss", "delta_se")
    figures |= {
        "delta": candidate.delta and candidate.delta[HELD_OUT],
        "rank": candidate.rank and candidate.rank[HELD_OUT],
    }
    return {f"held_out_{name}": figures[name] for name in ("auc", "log_loss", "delta", "delta_se", "rank")}


def _fields(record: Record | None, *names: str) -> Json:
    return {name: record and getattr(record, name) for name in names}


def _row(record: Record) -> Json:
    """A record's fields, with each pair in two columns and each list joined."""
    row: Json = {}
    for key, value in asdict(record).items():
        if key in _TWO_COLUMNS:
            row.update(zip(_TWO_COLUMNS[key], value or (None, None), strict=True))
        elif key != "levels" and value is not UNSET:
            row[key] = _SEPARATORS[key].join(value) if key in _SEPARATORS else value
    return row


def _probabilities(item: ItemReport) -> list[Json]:
    errors = item.probabilities_se
    return [
        {"item": item.name, "profile": label, "score": score, "probability": p, "se": errors and errors[label][score]}
        for label, row in item.probabilities.items()
        for score, p in enumerate(row)
    ]
