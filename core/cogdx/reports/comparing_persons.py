"""The parts of a fit's report that compare kinds of persons: the tests between groups, and the regression."""

from cogdx.common.display import count, listing, p_value, percent
from cogdx.common.types import Json
from cogdx.reports.blocks import Column, Columns, Details, Finding, Section, Table, Tone
from cogdx.statistics import result_tables
from cogdx.statistics.fit_result import FitResult
from cogdx.statistics.regression_result import RegressionCoefficient

LEVEL = 0.05
_TEST: Columns = [Column("statistic", "Wald"), Column("df", "df", str), Column("p", "p", p_value)]


def headline(result: FitResult) -> Finding | None:
    """Which covariates go with mastery, by the test of each on all the attributes together."""
    tests = [each for each in result.regression.tests if each.attribute is None] if result.regression else []
    clear, unclear = (
        [each.covariate for each in tests if (each.test.p < LEVEL) == is_clear] for is_clear in (True, False)
    )
    parts = [f"Mastery goes with {listing(clear)}."] * bool(clear)
    parts += [f"The data do not show that mastery goes with {listing(unclear)}."] * bool(unclear)
    return Finding(" ".join(parts)) if parts else None


def group_differences(result: FitResult) -> Section:
    rows = [
        {"attribute": each.attribute, **own.to_dict()} for each in result.group_comparisons for own in each.differences
    ]
    columns: Columns = [
        "attribute",
        "group",
        Column("other", "Against"),
        Column("difference", show=_points),
        Column("interval", "95% interval", lambda ends: " to ".join(map(_points, ends))),
        Column("adjusted_p", "p", p_value, lambda row: _tone(row["adjusted_p"])),
    ]
    meaning = (
        "Differences in the share of masters. p allows for an attribute's number of pairs. They presume that the items "
        "work alike in every group, which a DIF test checks."
    )
    tests = Table(result_tables.group_tests(result), ["attribute", *_TEST])
    return Section("Do the groups differ?", Table(rows, columns, meaning), Details("All groups at once", tests))


def regression(result: FitResult) -> Section | None:
    if not (found := result.regression):
        return None
    has_levels = any(each.level > 1 for each in found.coefficients)
    rows = [_row(each, has_levels) for each in found.coefficients]
    columns: Columns = [
        "attribute",
        Column("level", "Level or above", str),
        Column("term", "Covariate"),
        Column("odds_ratio", "Odds ratio", "{:.3g}".format),
        Column("estimate", "Log odds", "{:.3g}".format),
        Column("se", "SE", "{:.3g}".format),
        Column("interval", "95% interval", lambda ends: "{:.3g} to {:.3g}".format(*ends)),
        Column("p", "p", p_value, lambda row: _tone(row["p"]) if row["covariate"] else None),
    ]
    meaning = (
        "An odds ratio above 1 means more masters, for each unit of a number or against the category that is named, "
        "with the other covariates held constant. It shows what goes with mastery, and not what causes it."
    )
    return Section(
        "Who masters what",
        f"Each attribute's mastery is regressed on the covariates of {count(found.persons, 'person')}. The estimates "
        "and their errors allow for wrong calls, and for the uncertainty of the calibration. "
        + ("The covariates also inform each person's calls." if found.informs_calls else "No call depends on them."),
        Table(rows, columns, meaning),
        Details(
            "Each covariate as a whole", Table(result_tables.covariate_tests(found), ["covariate", "attribute", *_TEST])
        ),
    )


def sampling_line(result: FitResult) -> str | None:
    """What the page's method says of a survey's design."""
    if not (result.sampled_in_clusters and (errors := result.standard_errors)):
        return None
    source = f"the sampling of {errors.clusters:,} clusters" if errors.clusters else "the survey's replicate weights"
    effect = result.fit.design_effect
    return f"Standard errors and tests allow for {source}, with {errors.df:,.0f} degrees of freedom." + (
        f" The tests of fit are corrected for a design effect of {effect:.2f}." if effect else ""
    )


def _row(own: RegressionCoefficient, has_levels: bool) -> Json:
    term = own.covariate or "intercept"
    term += f": {own.category} against {own.reference}" if own.category else ""
    term += " (not determined)" if own.estimate is None else ""
    return own.to_dict() | {"term": term, "level": own.level if has_levels else None}


def _points(share: float) -> str:
    return ("+" if share >= 0 else "\N{MINUS SIGN}") + percent(abs(share), 1)


def _tone(p: float | None) -> Tone | None:
    return "caution" if p is not None and p < LEVEL else None
