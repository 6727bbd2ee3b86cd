"""The covariates' effects in a model document."""

from typing import Annotated

import msgspec
import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.reading import size_limits
from cogdx.model.covariates import CovariateEffects, Term
from cogdx.model.design import Design

_Number = Annotated[float, msgspec.Meta(ge=-1e150, le=1e150)]


class _Term(msgspec.Struct, forbid_unknown_fields=True):
    covariate: str
    effects: list[_Number]
    category: str | None = None
    reference: str | None = None


class StatedCovariates(msgspec.Struct, forbid_unknown_fields=True):
    intercepts: list[_Number]
    terms: Annotated[list[_Term], msgspec.Meta(min_length=1, max_length=size_limits.COVARIATES)]
    pairs: list[_Number]


_NUMBERS = {"type": "array", "items": {"type": "number"}}
SHOWN = {
    "type": "object",
    "properties": {
        "intercepts": _NUMBERS | {"description": "For each step up each attribute, what is added to its log odds."},
        "terms": {
            "type": "array",
            "description": "For each number or category, what one unit of it adds to the same log odds.",
            "items": {
                "type": "object",
                "properties": {
                    "covariate": {"type": "string"},
                    "category": {"type": ["string", "null"]},
                    "reference": {"type": ["string", "null"]},
                    "effects": _NUMBERS,
                },
                "required": ["covariate", "effects"],
                "additionalProperties": False,
            },
        },
        "pairs": _NUMBERS | {"description": "For each pair of attributes, what is added to their log odds ratio."},
    },
    "required": ["intercepts", "terms", "pairs"],
    "additionalProperties": False,
}


def dump(stated: CovariateEffects) -> Json:
    intercepts, *effects = stated.effects.T.tolist()
    terms = [term._asdict() | {"effects": own} for term, own in zip(stated.terms, effects, strict=True)]
    return {"intercepts": intercepts, "terms": terms, "pairs": stated.pairs.tolist()}


def load(design: Design, given: StatedCovariates) -> CovariateEffects:
    """Raises InputError unless it has a number for each of the design's steps and pairs."""
    attributes, rows = len(design.levels), [given.intercepts, *(term.effects for term in given.terms)]
    steps, pairs = sum(design.levels) - attributes, attributes * (attributes - 1) // 2
    if {len(row) for row in rows} != {steps} or len(given.pairs) != pairs:
        raise InputError(
            f"covariates needs {steps} numbers in `intercepts` and in each term's `effects`, and {pairs} in `pairs`. "
            "If you edited the model, remove `covariates`.",
            "covariates",
        )
    terms = tuple(Term(term.covariate, term.category, term.reference) for term in given.terms)
    return CovariateEffects(terms, np.array(rows, float).T, np.array(given.pairs, float))
