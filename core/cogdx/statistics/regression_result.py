"""The part of a fit's result that regresses mastery on covariates."""

from typing import Annotated

from cogdx.common.records import Record, doc
from cogdx.statistics.wald import WaldTest


class RegressionCoefficient(Record):
    """One coefficient of an attribute's logistic regression. Its figures are null if the data do not determine it."""

    attribute: Annotated[str, doc("The attribute's name.")]
    level: Annotated[int, doc("The regression is of being at this level or above. Of two levels, 1 is mastery.")]
    covariate: Annotated[str | None, doc("The covariate's column. Null for the intercept.")]
    category: Annotated[str | None, doc("The category that is compared with `reference`. Null for a number.")]
    reference: Annotated[str | None, doc("The covariate's first category.")]
    estimate: Annotated[float | None, doc("The change in the log odds, for one unit or against the reference.")] = None
    se: Annotated[float | None, doc("Its standard error.")] = None
    df: Annotated[float | None, doc("The degrees of freedom of the error.")] = None
    p: Annotated[float | None, doc("The two-sided p-value of this coefficient alone.")] = None
    interval: Annotated[tuple[float, float] | None, doc("The 95% confidence interval of `estimate`.")] = None
    odds_ratio: Annotated[float | None, doc("The exponential of `estimate`. Null for the intercept.")] = None


class CovariateTest(Record):
    """Whether a covariate goes with mastery, with the other covariates held constant."""

    covariate: Annotated[str, doc("The covariate's column.")]
    attribute: Annotated[str | None, doc("The attribute's name. Null for all of them together.")]
    test: Annotated[WaldTest, doc("The test of all its coefficients that are not null.")]


class Regression(Record):
    """The logistic regressions that each attribute's true mastery would give, if it could be seen."""

    persons: Annotated[int, doc("How many persons count and have every covariate.")]
    coefficients: Annotated[tuple[RegressionCoefficient, ...], doc("Attribute by attribute, the intercept first.")]
    tests: Annotated[tuple[CovariateTest, ...], doc("Covariate by covariate.")]
    informs_calls: Annotated[bool, doc("Whether persons' covariates entered their own calls.")] = False
