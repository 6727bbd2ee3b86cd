"""Seeded samples with a known fault for each diagnostic, and how often cogdx's answer is right."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

import cogdx
from benchmarks.diagnostic_truths import ATTRIBUTES, link_of, needs, ordered_model, q_matrix_of, true_model
from cogdx.common import bits
from cogdx.model import links
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix
from cogdx.model.specification import LINKS
from cogdx.simulation import profile_weights
from cogdx.simulation.generation import draw_profiles, draw_scores

PERSONS = 2_000
RULES = ("dina", "dino", "acdm", "llm", "rrum")


@dataclass(frozen=True)
class Case:
    responses: pd.DataFrame
    q_matrix: QMatrix
    """As the user states it."""
    link: str
    truth: dict
    """By item: its true q-vectors, its true rule or link, or whether it is shifted."""
    model: Calibration
    profiles: np.ndarray

    def request(self, **more: object) -> dict:
        return {"responses": self.responses, "q_matrix": self.q_matrix.to_dict(), "model": {"link": self.link}, **more}


def drawn(model: Calibration, persons: int, rng: np.random.Generator, truth: dict) -> Case:
    profiles, q_matrix = draw_profiles(model.pooled_weights, persons, rng), model.design.q_matrix
    responses = pd.DataFrame(draw_scores(model, profiles, rng), columns=list(q_matrix.items))
    return Case(responses, q_matrix, model.design.model.default.link, truth, model, profiles)


def with_profiles_known(case: Case) -> Case:
    """For an oracle: three more items for each attribute, whose answer is the person's true mastery."""
    marks = {f"{name} {copy}": k for k, name in enumerate(ATTRIBUTES) for copy in range(3)}
    responses = case.responses.assign(**{name: case.profiles >> k & 1 for name, k in marks.items()})
    items = case.q_matrix.items | {name: (1 << k,) for name, k in marks.items()}
    return replace(case, responses=responses, q_matrix=QMatrix(ATTRIBUTES, items))


def corrupted(test: str, seed: int, persons: int = PERSONS, draw: Callable = ordered_model, rule: str = "lcdm") -> Case:
    """A tenth of the q-vectors, in different items, have an attribute added, dropped or exchanged."""
    rng, link = np.random.default_rng([1, seed]), link_of(test)
    truth = draw(test, rng, {"rule": rule})
    true = truth.design.q_matrix.items
    stated, places = dict(true), [(name, t) for name, steps in true.items() for t in range(len(steps))]
    while sum(stated[name] != true[name] for name in true) < round(len(places) / 10):
        name, t = places[rng.integers(len(places))]
        step = true[name][t]
        dropped, added = (1 << int(rng.choice(bits.members(mask))) for mask in (step, 31 & ~step))
        steps = (*true[name][:t], step ^ (added, dropped, added | dropped)[rng.integers(3)], *true[name][t + 1 :])
        # Under the cumulative link, some changes leave the model as it was.
        if all(steps) and stated[name] == true[name] and needs(steps, link) != needs(true[name], link):
            stated[name] = steps
    return replace(drawn(truth, persons, rng, true), q_matrix=QMatrix(ATTRIBUTES, stated))


def validate(case: Case, **more: object) -> dict:
    found = cogdx.validate(**case.request(**more)).to_dict()["suggested_q_matrix"]["items"]
    return {name: tuple(map(bits.mask_of, steps)) for name, steps in found.items()}


def validate_by_oracle(case: Case) -> dict:
    return validate(with_profiles_known(case))


def repairs(case: Case, suggested: dict) -> Counter:
    """A q-vector is right if its step needs what it truly does. It is idle if an attribute that it brings into the item
    has no true effect at all, so that no data can show that the step needs it."""
    tally = Counter()
    for item in case.model.design.items:
        true, stated, found = (each[item.name] for each in (case.truth, case.q_matrix.items, suggested))
        predictors = links.predictors(item.shape, case.model.coefficients[list(item.columns)])
        profiles = np.arange(len(predictors))
        for t, (before, own) in enumerate(pairwise((0, *item.shape.steps))):
            effects = [
                np.abs(predictors[profiles ^ 1 << k] - predictors)[:, t].max() for k in bits.members(own & ~before)
            ]
            idle = min(effects, default=1) < 1e-9
            if stated[t] != true[t]:
                repaired = needs(found, case.link)[t] == needs(true, case.link)[t]
                tally.update({"corrupted": 1, "repaired": repaired, "corrupted and idle": idle})
            else:
                changed = found[t] != stated[t]
                tally.update({"sound": 1, "changed": changed, "changed and idle": changed and idle})
    return tally


def mixed(
    test: str, seed: int, rules: tuple[str, ...] = RULES, persons: int = PERSONS, draw: Callable = true_model
) -> Case:
    """Each item has one of the rules, drawn evenly."""
    rng = np.random.default_rng([2, seed])
    true = {name: str(rng.choice(rules)) for name in q_matrix_of(test).items}
    return drawn(draw(test, rng, {"items": {name: {"rule": rule} for name, rule in true.items()}}), persons, rng, true)


def select(case: Case, **more: object) -> dict:
    result, chosen = cogdx.select(**case.request(**{"links": [case.link], "report": [], **more})).to_dict(), {}
    for item in result["selection"]["items"]:
        tied = [each["rule"] for each in item["rules"] if each["delta"] < 2]
        chosen[item["name"]] = [(item["rule"], *tied)] * len(case.q_matrix.items[item["name"]])
    return chosen


def select_by_oracle(case: Case) -> dict:
    """The rule with the lowest BIC, from its exact likelihood with every person's profile known."""
    known, criteria = with_profiles_known(case), {name: {} for name in case.truth}
    for rule in RULES:
        model = {"link": case.link, "items": {name: {"rule": rule} for name in case.truth}}
        settings = {"method": "ml", "monotone": True, "starts": 1, "tolerance": 1e-3}
        fitted = cogdx.fit(**known.request(model=model, estimation=settings, report=[])).outcome.calibration
        for item, table in zip(fitted.design.items, fitted.probabilities, strict=True):
            if item.name in criteria:
                chances = table[bits.reduce(case.profiles, item.attributes), case.responses[item.name]]
                criteria[item.name][rule] = len(item.columns) * np.log(len(chances)) - 2 * np.log(chances).sum()
    return {name: [(min(own, key=own.get),)] * len(case.q_matrix.items[name]) for name, own in criteria.items()}


def finds(case: Case, chosen: dict) -> Counter:
    """Over the steps of several attributes. `chosen` has, for each of an item's steps, a rule and then any that tie."""
    tally = Counter()
    for name, rule in case.truth.items():
        for step, rules in zip(needs(case.q_matrix.items[name], case.link), chosen[name], strict=True):
            if step.bit_count() > 1:
                found = rules[0] == rule
                tally.update(
                    {"steps": 1, "found": found, "found or tied": rule in rules, rule: 1, f"{rule} found": found}
                )
    return tally


def linked(test: str, seed: int, persons: int = PERSONS) -> Case:
    """Each graded item has a link of its own, drawn evenly. The user states the test's."""
    rng = np.random.default_rng([4, seed])
    true = {name: str(rng.choice(LINKS)) for name, steps in q_matrix_of(test).items.items() if len(steps) > 1}
    truth = true_model(test, rng, {"items": {name: {"link": link} for name, link in true.items()}})
    return drawn(truth, persons, rng, true)


def select_links(case: Case) -> dict:
    return {
        item["name"]: item["link"] for item in cogdx.select(**case.request(report=[])).to_dict()["selection"]["items"]
    }


def finds_links(case: Case, chosen: dict) -> Counter:
    return Counter({"graded": len(case.truth), "found": sum(chosen[name] == link for name, link in case.truth.items())})


def shifted(test: str, seed: int, share: float = 0.1, persons: int = PERSONS) -> Case:
    """Two groups of one size, each with its own profile weights. In one, some items' steps are a logit harder."""
    rng = np.random.default_rng([3, seed])
    truth = true_model(test, rng)
    design, coefficients = truth.design, truth.coefficients.copy()
    unfair = rng.choice(len(design.items), round(share * len(design.items)), replace=False)
    for item in (design.items[j] for j in unfair):
        coefficients[[c for c, term in zip(item.columns, item.shape.terms, strict=True) if not term.subset]] -= 1
    weights = profile_weights.draw_weights(design, None, rng, "profiles")[None]
    groups = truth, replace(truth, coefficients=coefficients, weights=weights)
    true = {item.name: j in unfair for j, item in enumerate(design.items)}
    a, b = (drawn(each, persons // 2, rng, true) for each in groups)
    responses = pd.concat([a.responses.assign(group="a"), b.responses.assign(group="b")], ignore_index=True)
    return replace(a, responses=responses, profiles=np.r_[a.profiles, b.profiles])


def dif(case: Case, **more: object) -> dict:
    result = cogdx.dif(**case.request(**{"read": {"group": "group"}, **more})).to_dict()
    return {item["name"]: item["p"] for item in result["items"]}


def flags(case: Case, p_values: dict) -> Counter:
    """At the .05 level, with no correction for the number of items."""
    tally = Counter()
    for name, unfair in case.truth.items():
        kind = "shifted" if unfair else "fair"
        tally.update({kind: 1, f"{kind} flagged": p_values[name] is not None and p_values[name] < 0.05})
    return tally
