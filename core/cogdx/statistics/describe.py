"""An estimate as a fit's result: all that costs nothing extra, and null for what `statistics.report` may add."""

from math import exp
from operator import mul

import numpy as np

from cogdx.common import bits
from cogdx.common.types import Json
from cogdx.estimation.fitting import Estimate
from cogdx.model import links, structure
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.model.design import Item
from cogdx.model.shape import Term
from cogdx.model.specification import Model
from cogdx.scoring.posterior import scorer_of
from cogdx.statistics import identifiability
from cogdx.statistics.flags import flags_of
from cogdx.statistics.observed import is_weighted

_FIT_UNKNOWN = {
    **dict.fromkeys(("ml_deviance", "ml_converged", "aic", "bic", "caic")),
    **dict.fromkeys(("m2", "m2_df", "m2_p", "rmsea2", "rmsea2_interval", "srmsr", "chance_srmsr")),
}
_ATTRIBUTE_UNKNOWN = dict.fromkeys(("mastery_se", "expected_mastery", "threshold", "called", "accuracy", "consistency"))
_ITEM_UNKNOWN = {
    **dict.fromkeys(("probabilities_se", "guess_se", "slip_se", "idi_se")),
    **dict.fromkeys(
        ("answered", "p_value", "unseen_scores", "key_z", "rmsea", "chance_rmsea", "max_z", "pair_p", "worst_pair")
    ),
}


def result(fitted: Estimate, sample: Sample, model: Model) -> Json:
    calibration = fitted.calibration
    checks = identifiability.findings(calibration.design.q_matrix, model, len(calibration.group_names))
    found = {
        "estimation": estimation(fitted),
        "fit": {
            "deviance": fitted.deviance,
            "parameters": fitted.parameters,
            "identified_parameters": identified_parameters(fitted),
            **_FIT_UNKNOWN,
        },
        "reliability": None,
        "standard_errors": None,
        "attributes": attributes(calibration),
        "profiles": profiles(calibration),
        "population": None,
        "groups": groups(calibration),
        "structure": structure_parameters(calibration),
        "items": items(calibration),
        "item_pairs": [],
        "left_out": [{"name": name, "reason": reason} for name, reason in fitted.left_out.items()],
        "identifiability": checks,
        "report": [],
        "omitted": [],
        # Anchors bring what the Q-matrix alone would lack.
        "warnings": [] if fitted.estimation.anchors else identifiability.warnings(checks),
    }
    return on_sample(fitted, sample, model, found)


def on_sample(fitted: Estimate, sample: Sample, model: Model, found: Json) -> Json:
    """What was found from a fit, with what any result says of the sample and the estimates."""
    return {
        "persons": fitted.persons,
        "weighted": is_weighted(sample.responses.weights),
        "model": model.to_dict(),
        **found,
        "reading": sample.reading,
        "warnings": [*sample.warnings, *warnings(fitted), *found["warnings"]],
    }


def add_criteria(result: Json, fitted: Estimate, unconstrained: Estimate) -> None:
    result["fit"].update(
        ml_deviance=unconstrained.deviance, ml_converged=unconstrained.converged, **unconstrained.criteria()
    )
    result["report"].append("criteria")
    if fitted.converged and not unconstrained.converged:
        result["warnings"].append(
            "The unconstrained fit had not converged, so AIC, BIC and CAIC may be too high. Raise "
            "estimation.max_iterations."
        )


def identified_parameters(fitted: Estimate) -> int:
    """Profiles that the test cannot tell apart have one weight between them."""
    calibration = fitted.calibration
    surplus = structure.parameter_count(calibration.design) - (scorer_of(calibration).classes - 1)
    return fitted.parameters - len(calibration.weights) * max(surplus, 0)


def estimation(fitted: Estimate) -> Json:
    settings, normals = fitted.estimation, fitted.normals
    return {
        "method": settings.method,
        "monotone": settings.is_monotone,
        "converged": fitted.converged,
        "iterations": fitted.iterations,
        "starts": fitted.starts,
        "agreeing_starts": fitted.agreeing_starts,
        "seed": settings.seed,
        "anchors": list(settings.anchors),
        "prior": normals and normals.to_dict(fitted.calibration.design),
    }


def warnings(fitted: Estimate) -> list[str]:
    found = [f"Item {name!r} was left out of the model: {reason}." for name, reason in fitted.left_out.items()]
    if not fitted.converged:
        found.append(
            f"The estimates had not converged after {fitted.iterations:,} iterations. Raise estimation.max_iterations."
        )
    if fitted.starts > 2 and fitted.agreeing_starts == 1:
        found.append(
            f"The best optimum was reached from only one of {fitted.starts} starts, so a better one may exist. Raise "
            "estimation.starts, or use a simpler rule."
        )
    return found


def attributes(calibration: Calibration) -> list[Json]:
    """Mastery rates. Where a rate hangs on how a class is split among its profiles, its bounds differ."""
    scorer, names = scorer_of(calibration), calibration.design.attributes
    classes = scorer.summary[0][-1]
    shares, weights = classes[:, : len(names)], classes[:, len(names)]
    rates = least = most = (weights @ shares).tolist()
    if calibration.structure_parameters is None:
        least, most = (weights @ (shares == 1)).tolist(), (weights @ (shares > 0)).tolist()
    return [
        {
            "name": name,
            "mastery": min(rate, 1.0),
            "mastery_bounds": [min(low, 1.0), min(high, 1.0)],
            **_ATTRIBUTE_UNKNOWN,
        }
        for name, rate, low, high in zip(names, rates, least, most, strict=True)
    ]


def groups(calibration: Calibration) -> list[Json]:
    if not calibration.group_names:
        return []
    names = calibration.design.attributes
    rates = calibration.weights @ bits.digits(np.arange(1 << len(names)), len(names))
    return [
        {"name": name, "share": share, "mastery": dict(zip(names, row, strict=True)), "mastery_se": None}
        for name, share, row in zip(
            calibration.group_names, calibration.group_shares, rates.clip(0, 1).tolist(), strict=True
        )
    ]


def profiles(calibration: Calibration) -> dict[str, float]:
    """The weight of each profile that the hierarchy allows."""
    design = calibration.design
    rows = zip(
        bits.labels(len(design.attributes)), calibration.pooled_weights.tolist(), design.allowed.tolist(), strict=True
    )
    return {label: weight for label, weight, allowed in rows if allowed}


def structure_parameters(calibration: Calibration) -> list[Json]:
    if calibration.structure_parameters is None:
        return []
    names, values = calibration.design.attributes, calibration.structure_parameters.copy()
    if calibration.design.model.structure == "higher_order":
        # The weights are the same with the ability reversed. It is reported as rising with mastery.
        values[values[:, len(names) :].sum(axis=1) < 0, len(names) :] *= -1
    return [
        {"group": group, "kind": kind, "term": [names[k] for k in term], "estimate": estimate, "se": None}
        for group, row in zip(calibration.group_names or [None], values.tolist(), strict=True)
        for (kind, term), estimate in zip(structure.terms(calibration.design), row, strict=True)
    ]


def items(calibration: Calibration) -> list[Json]:
    """In the design's order. An item's coefficients are in the order of `Shape.reported`."""
    design, described = calibration.design, dict[int, Json]()
    for shape, positions, columns in design.batches:
        reported = links.reported_coefficients(shape, calibration.coefficients[columns]).tolist()
        labels, allowed = bits.labels(len(shape.prerequisites)), shape.allowed.tolist()
        terms = [(step, bits.members(subset), kind) for step, subset, kind in shape.reported]
        marks = [score / len(shape.steps) for score in range(len(shape.steps) + 1)]
        for position, estimates in zip(positions, reported, strict=True):
            item = design.items[position]
            names = [design.attributes[k] for k in item.attributes]
            rows = calibration.probabilities[position].tolist()
            table = zip(labels, rows, allowed, strict=True)
            guess, success = sum(map(mul, rows[0], marks)), sum(map(mul, rows[-1], marks))
            own: Json = {
                "name": item.name,
                "attributes": names,
                "top_score": item.top_score,
                "model": dict(vars(shape.model)),
                "probabilities": {label: row for label, row, kept in table if kept},
                "coefficients": [
                    {"category": step, "term": [names[k] for k in term], "kind": kind, "estimate": estimate, "se": None}
                    for (step, term, kind), estimate in zip(terms, estimates, strict=True)
                ],
                "guess": guess,
                "slip": 1 - success,
                "idi": success - guess,
                **_ITEM_UNKNOWN,
            }
            own["flags"], described[position] = flags_of(own), own
            if shape.rule.scale == "log":
                own.update(_multiplicative(calibration, item, own["coefficients"]))
    return [described[position] for position in range(len(described))]


def _multiplicative(calibration: Calibration, item: Item, coefficients: list[Json]) -> Json:
    """R-RUM's pi* and r* for each step, or NIDA's guess and slip for each attribute."""
    if item.shape.rule.shares:
        values = dict(zip(item.shape.terms, calibration.coefficients[list(item.columns)].tolist(), strict=True))
        logs = np.array(
            [[values[Term(0, 1 << i, kind)] for kind in ("intercept", "main")] for i in range(len(item.attributes))]
        )
        chances = zip(item.attributes, np.exp(logs.cumsum(axis=1)).tolist(), strict=True)
        names = calibration.design.attributes
        return {"nida": [{"attribute": names[k], "guess": guess, "slip": 1 - held} for k, (guess, held) in chances]}
    steps = [[each for each in coefficients if each["category"] == t + 1] for t in range(item.top_score)]
    return {
        "rrum": [
            {
                "category": step[0]["category"],
                "pi": exp(sum(each["estimate"] for each in step)),
                "r": {each["term"][0]: exp(-each["estimate"]) for each in step[1:]},
            }
            for step in steps
        ]
    }
