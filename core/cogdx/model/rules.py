"""Condensation rules: which effects the attributes have on one step of an item, and on which scale they add.

A rule is one entry of `RULES`. The rest of the package reads a rule's properties and never its name, so

    RULES["log_dina"] = Rule(terms="all", scale="log")

is all that a new rule needs in order to be fitted, reported, simulated, exported and scored.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import exp
from typing import Annotated, Literal, NamedTuple

from cogdx.common.records import Record, doc

KINDS = ("intercept", "main", "interaction")


class Term(NamedTuple):
    """One coefficient of an item."""

    step: int
    """From 1, or 0 for a coefficient that several steps share."""
    subset: int
    """The attributes that it belongs to, as a mask over the item's own."""
    kind: str
    """One of KINDS. The single effect of DINA or DINO is a main effect."""


class RrumStep(Record, frozen=True):
    """One step of an item in the parameters of the reduced reparameterized unified model."""

    category: Annotated[int, doc("The step, from 1.")]
    pi: Annotated[float, doc("The probability of passing the step with all of its attributes.")]
    r: Annotated[Mapping[str, float], doc("By attribute, the factor by which lacking it lowers that probability.")]


class NidaAttribute(Record, frozen=True):
    """One attribute in the parameters of NIDA."""

    attribute: Annotated[str, doc("The attribute's name.")]
    guess: Annotated[float, doc("The probability that a non-master applies the attribute correctly.")]
    slip: Annotated[float, doc("The probability that a master fails to apply it.")]


NativeParameters = dict[str, tuple[Record, ...]]
"""An item's parameters as the rule's own literature writes them, by the field of the item's result that holds them."""


@dataclass(frozen=True)
class Rule:
    """How the attributes that a step needs set the probability of passing it."""

    terms: Literal["every", "main", "all", "any"]
    """An effect for every subset of the attributes, for each one, for having all of them, or for having any."""
    scale: Literal["logit", "identity", "log"] = "logit"
    """The scale of the probability on which the effects add."""
    shares: Literal["attributes", "steps"] | None = None
    """What items have in common: each attribute's two parameters, or the offsets of the steps."""
    reports_probabilities: bool = False
    """Whether results give effects that add on the probability scale, whichever scale the fit uses."""
    native_parameters: Callable[[Sequence[str], Mapping[Term, float]], NativeParameters] | None = None
    """Takes the names of an item's attributes, and the value of each step's terms and of each shared term."""

    @property
    def is_general(self) -> bool:
        """Whether every combination of a step's attributes has a probability of its own."""
        return self.terms == "every" and not self.shares

    @property
    def is_reduced(self) -> bool:
        """Whether it is a special case of a general rule that one item can take, whatever the others do."""
        return self.terms != "every" and not self.shares

    @property
    def is_multiplicative(self) -> bool:
        """Whether each attribute that a person lacks multiplies the probability by a factor that is the item's own."""
        return self.terms == "main" and self.scale == "log" and not self.shares

    @property
    def is_bounded(self) -> bool:
        """Whether its coefficients need constraints to keep probabilities within 0 and 1. Logits need none."""
        return self.scale != "logit"


def _rrum_parameters(attributes: Sequence[str], coefficients: Mapping[Term, float]) -> NativeParameters:
    steps = []
    for step in sorted({term.step for term in coefficients} - {0}):
        own = {term.subset: value for term, value in coefficients.items() if term.step == step}
        penalties = {name: exp(-own[1 << k]) for k, name in enumerate(attributes) if 1 << k in own}
        steps.append(RrumStep(step, exp(sum(own.values())), penalties))
    return {"rrum": tuple(steps)}


def _nida_parameters(attributes: Sequence[str], coefficients: Mapping[Term, float]) -> NativeParameters:
    rows = []
    for k, name in enumerate(attributes):
        log_guess, effect = coefficients[Term(0, 1 << k, "intercept")], coefficients[Term(0, 1 << k, "main")]
        rows.append(NidaAttribute(name, exp(log_guess), 1 - exp(log_guess + effect)))
    return {"nida": tuple(rows)}


RULES = {
    "lcdm": Rule("every"),
    "gdina": Rule("every", reports_probabilities=True),
    "dina": Rule("all"),
    "dino": Rule("any"),
    "acdm": Rule("main", "identity"),
    "llm": Rule("main"),
    "rrum": Rule("main", "log", native_parameters=_rrum_parameters),
    "nida": Rule("main", "log", shares="attributes", native_parameters=_nida_parameters),
    "rsdm": Rule("every", shares="steps"),
}
