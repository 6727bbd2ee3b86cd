"""Cognitive diagnosis: calibrate a test, classify persons, run studies and design the next test.

Each kind of job is a function here, named as its command is. Begin with `help(cogdx.fit)`.
"""

from importlib.metadata import version

from cogdx import document
from cogdx.api.analysis import compare, dif, discover, fit, predict, score, select, validate
from cogdx.api.arguments import (
    AssumedItems,
    Combinations,
    Constraints,
    Domain,
    EstimationOptions,
    ItemModelOptions,
    ModelOptions,
    ReadOptions,
    ScreeningThresholds,
    StudyEstimationOptions,
    StudyTarget,
    TrueParameters,
)
from cogdx.api.planning import blueprint, forms, generate, identify, screen, simulate
from cogdx.api.result import Result
from cogdx.blueprints.blueprint_result import BlueprintResult
from cogdx.blueprints.domain_factors import ScreeningResult
from cogdx.blueprints.forms_result import FormsResult
from cogdx.common.errors import InputError, LimitError
from cogdx.diagnostics.dif.dif_results import DifResult
from cogdx.diagnostics.discovery.results import DiscoveryResult
from cogdx.diagnostics.selection.selection_results import SelectionResult
from cogdx.diagnostics.validation.q_results import ValidationResult
from cogdx.jobs.kinds.generate import GenerationResult
from cogdx.jobs.kinds.identify import IdentificationResult
from cogdx.jobs.kinds.predict import PredictionResult
from cogdx.jobs.kinds.score import ScoreResult
from cogdx.simulation.study_result import SimulationResult
from cogdx.statistics.comparison.model_comparison import ComparisonResult
from cogdx.statistics.fit_result import FitResult

__version__ = version("cogdx")

__all__ = [
    "AssumedItems",
    "BlueprintResult",
    "Combinations",
    "ComparisonResult",
    "Constraints",
    "DifResult",
    "DiscoveryResult",
    "Domain",
    "EstimationOptions",
    "FitResult",
    "FormsResult",
    "GenerationResult",
    "IdentificationResult",
    "InputError",
    "ItemModelOptions",
    "LimitError",
    "ModelOptions",
    "PredictionResult",
    "ReadOptions",
    "Result",
    "ScoreResult",
    "ScreeningResult",
    "ScreeningThresholds",
    "SelectionResult",
    "SimulationResult",
    "StudyEstimationOptions",
    "StudyTarget",
    "TrueParameters",
    "ValidationResult",
    "__version__",
    "blueprint",
    "compare",
    "dif",
    "discover",
    "document",
    "fit",
    "forms",
    "generate",
    "identify",
    "predict",
    "score",
    "screen",
    "select",
    "simulate",
    "validate",
]
