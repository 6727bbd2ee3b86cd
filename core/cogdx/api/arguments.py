"""The types of the public functions' arguments.

Each `TypedDict` has the keys of the request's object of the same use, so a plain dictionary serves. The OpenAPI
document and each command's `--help` describe every key.
"""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Protocol, Required, TypedDict

from cogdx.api.result import Result
from cogdx.common.records import Record
from cogdx.io.model_report import ItemModelReport, ModelReport
from cogdx.model.calibration import Calibration


class ArrayOrFrame(Protocol):
    """A numpy array or a pandas data frame."""

    def __array__(self) -> Any: ...


Data = str | PathLike[str] | ArrayOrFrame | Mapping[str, Any] | Sequence[Any] | Record
"""A table: the path of a CSV, Excel or JSON file, a data frame, an array, or the table's JSON form."""

Fit = Result[Any] | Calibration | Mapping[str, Any] | str | PathLike[str]
"""A calibration: the result of a fit, a model document, or the path of one."""

Thresholds = float | Mapping[str, float]
"""The probability from which a person is called a master: one number, or one for each attribute by name."""

Parameter = float | Sequence[Any] | Mapping[str, Any]
"""A number or a distribution, such as `{"distribution": "uniform", "low": 0.1, "high": 0.3}`; or those by item."""

ProfileWeights = str | Mapping[str, Any]
"""How common each profile is: a named population such as "uniform", weights by profile, or `{"fit": fit}`."""

Cell = str | float | bool
Link = Literal["continuation", "adjacent", "cumulative"]
Combination = Literal["all", "any", "each", "unknown"]


class ReadOptions(TypedDict, total=False):
    """How to read the responses: which column holds what, how cells become scores, and which attempts to keep."""

    id: str
    weight: str
    frequency: str
    sampling_weights: bool
    group: str
    occasion: str
    occasions: Sequence[Cell]
    covariates: Sequence[str]
    categorical: Sequence[str]
    covariate_missing: Mapping[str, Sequence[Cell]]
    cluster: str
    jackknife_zone: str
    jackknife_half: str
    jackknife: Literal["both_halves", "one_half"]
    replicate_weights: Sequence[str]
    fay: float
    replicate_factor: float
    item: str
    score: str
    time: str
    order: str
    sheet: str
    encoding: str
    missing: Sequence[Cell]
    lowest_score: int | Mapping[str, int]
    top_score: int | Mapping[str, int]
    key: Mapping[str, Cell | Sequence[Cell] | None] | str | PathLike[str] | ArrayOrFrame
    blank: Literal["wrong", "missing"]
    full_marks: float | Mapping[str, float]
    partial_marks: Literal["down", "nearest", "up"]
    seconds: Sequence[float | None]
    repeats: Literal["first", "last", "best"]
    complete: bool


class ItemModelOptions(TypedDict, total=False):
    """The model of an item: its rule, such as "lcdm" or "dina", and for a graded item how its steps are related."""

    rule: str
    link: Link
    q_level: Literal["category", "item"]
    effects: Literal["free", "equal"]


class ModelOptions(ItemModelOptions, total=False):
    """The model of a test: that of its items, the exceptions by item, and the model of the profile weights."""

    items: Mapping[str, ItemModelOptions | ItemModelReport]
    hierarchy: Sequence[Sequence[str]]
    structure: str
    levels: int | Sequence[str] | Mapping[str, int | Sequence[str]]
    transitions: Literal["markov", "pooled", "saturated"]


Model = ModelOptions | ModelReport
"""A model's options, or the `model` of an earlier result."""


class StudyEstimationOptions(TypedDict, total=False):
    """How to estimate a model: the method, the starts, and when to stop."""

    method: Literal["map", "ml"]
    inference: Literal["exact", "approximate"]
    seed: int
    monotone: bool
    stop: Literal["optimum", "paper"]
    tolerance: float
    max_iterations: int
    starts: int


class EstimationOptions(StudyEstimationOptions, total=False):
    """How to estimate a model, perhaps from an earlier fit whose anchor items keep their values."""

    start: Fit
    anchors: Sequence[str]


class StatedCoefficient(TypedDict, total=False):
    """One coefficient of an item, as a fit reports it."""

    category: int
    term: Required[Sequence[str]]
    estimate: Required[float]


class ItemParameters(TypedDict, total=False):
    """Item parameters, in any of the forms in which papers and results give them."""

    coefficients: Mapping[str, Sequence[StatedCoefficient]]
    probabilities: Mapping[str, Any]
    guess: Parameter
    slip: Parameter
    pi: Parameter
    r: Parameter
    intercept: Parameter
    main: Parameter
    interaction: Parameter


class TrueParameters(ItemParameters, total=False):
    """The item parameters from which data are generated, or a fit that gives them all."""

    fit: Fit


class StudyTarget(TypedDict, total=False):
    """The accuracy that a study's sample must reach."""

    pccr: float
    accuracy: float
    rmse: float | Mapping[str, float]
    probability_rmse: float
    power: float


Rates = float | Sequence[float] | Mapping[str, float | Sequence[float]]
"""One chance, or one for each step; for all attributes, or for each by name."""


class GroupRates(TypedDict, total=False):
    """One group's chances of gaining and of losing an attribute from one occasion to the next."""

    gain: Rates
    loss: Rates


class Domain(TypedDict, total=False):
    """The experts' answers about one domain. A list has each expert's answer."""

    name: Required[str]
    attributes: int | Sequence[str]
    binary: bool | Sequence[bool]
    separable: bool | Sequence[bool]
    familiar: bool | Sequence[bool]
    combination: Combination | Sequence[Combination]
    item_minutes: float


class ScreeningThresholds(TypedDict, total=False):
    """The limits that a domain must keep to."""

    min_attributes: int
    max_attributes: int
    min_measures: int
    agreement: float
    small_sample: int


class Combinations(TypedDict, total=False):
    """The combinations of attributes for which an item can be written."""

    attributes: Required[Sequence[str]]
    max_attributes: int
    forbidden: Sequence[Sequence[str]]
    never_alone: Sequence[str]
    top_score: int


class AssumedItems(ModelOptions, ItemParameters, total=False):
    """The model and the parameters that items which are not yet written are assumed to have."""


class Constraints(TypedDict, total=False):
    """What a blueprint must keep to, beside its length."""

    min_measures: int | Mapping[str, int]
    max_measures: int | Mapping[str, int]
    mix: Mapping[Any, int | Sequence[int]]
    max_copies: int
    max_uses: int
    required: Sequence[str]
