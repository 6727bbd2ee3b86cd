"""The former spellings of `Design.structure`'s members."""

from cogdx.common.types import Floats
from cogdx.engine.structure_kernels import ABILITIES as ABILITIES
from cogdx.model.design import Design


def terms(design: Design) -> list[tuple[str, tuple[int, ...]]]:
    return list(design.structure.terms)


def parameter_count(design: Design) -> int:
    return design.structure.parameter_count


def precision(design: Design) -> float:
    return design.structure.prior_precision


def weights_and_jacobian(design: Design, parameters: Floats) -> tuple[Floats, Floats]:
    return design.structure.weights_and_jacobian(parameters)
