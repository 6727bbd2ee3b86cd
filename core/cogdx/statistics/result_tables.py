"""A fit's and a comparison's results as flat tables, for the terminal, CSV files and pandas."""

from cogdx.common.types import Json, Tables

_ITEM = ("top_score", "answered", "p_value", "guess", "guess_se", "slip", "slip_se", "idi", "idi_se", "rmsea")
_ITEM_FIT = ("chance_rmsea", "max_z", "pair_p", "worst_pair")


def of_fit(result: Json) -> Tables:
    """A table with no rows is left out."""
    items, population, persons = result["items"], result["population"] or {}, result["persons"]
    whole = {f"profile_{name}": (result["reliability"] or {}).get(name) for name in ("accuracy", "consistency")}
    figures = {key: value for key, value in result["fit"].items() if key != "ml_converged"}
    tables = {
        "fit": [{"persons": persons, **_flat(figures), **whole}],
        "attributes": [_flat(each) for each in result["attributes"]],
        "items": [
            {
                "item": item["name"],
                "attributes": " & ".join(item["attributes"]),
                **{key: item[key] for key in (*_ITEM, *_ITEM_FIT)},
                "flags": "; ".join(item["flags"]),
            }
            for item in items
        ],
        "commonest_profiles": population.get("commonest", []),
        "correlations": [_flat(each) for each in population.get("correlations", [])],
        "groups": [
            {
                "group": group["name"],
                "share": group["share"],
                "attribute": name,
                "mastery": rate,
                "mastery_se": (group["mastery_se"] or {}).get(name),
            }
            for group in result["groups"]
            for name, rate in group["mastery"].items()
        ],
        "coefficients": [{"item": item["name"], **_flat(each)} for item in items for each in item["coefficients"]],
        "probabilities": [row for item in items for row in _probabilities(item)],
        "rrum": [
            {"item": item["name"], "category": step["category"], "pi": step["pi"], "attribute": name, "r": r}
            for item in items
            for step in item.get("rrum", ())
            for name, r in step["r"].items()
        ],
        "nida": list({each["attribute"]: each for item in items for each in item.get("nida", ())}.values()),
        "item_pairs": [_flat(each) for each in sorted(result["item_pairs"], key=lambda pair: -abs(pair["z"]))],
        "profile_weights": [
            {
                "profile": label,
                "weight": weight,
                "expected_persons": weight * persons,
                "persons": population["counts"].get(label, 0) if population else None,
            }
            for label, weight in result["profiles"].items()
        ],
        "indistinguishable": [
            {**each, "profiles": "; ".join(each["profiles"])} for each in population.get("indistinguishable", [])
        ],
        "structure": [_flat(each) for each in result["structure"]],
        "identifiability": [{key: result["identifiability"][key] for key in ("verdict", "complete", "reason")}],
        "left_out": result["left_out"],
    }
    return {name: rows for name, rows in tables.items() if rows}


def of_comparison(result: Json) -> Tables:
    """The models stand in the order of their BIC, with those that failed last."""
    name_of = {each["id"]: each["name"] for each in result["models"]}
    ranked = sorted(result["models"], key=lambda each: each["rank"]["bic"] if each["rank"] else len(result["models"]))
    tables = {
        "models": [
            {
                "id": each["id"],
                "model": each["name"],
                **{key: (each["fit"] or {}).get(key) for key in ("parameters", "ml_deviance", "aic", "bic", "caic")},
                **{f"{key}_rank": (each["rank"] or {}).get(key) for key in ("aic", "bic", "caic")},
                **{key: (each["fit"] or {}).get(key) for key in ("m2_p", "rmsea2", "srmsr")},
                "converged": each["converged"],
                "error": each["error"],
            }
            for each in ranked
        ],
        "tests": [
            {**each, "smaller": name_of[each["smaller"]], "larger": name_of[each["larger"]]} for each in result["tests"]
        ],
    }
    return {name: rows for name, rows in tables.items() if rows}


_TWO_COLUMNS = {
    "rmsea2_interval": ("rmsea2_low", "rmsea2_high"),
    "mastery_bounds": ("least_mastery", "most_mastery"),
    "attributes": ("attribute", "other"),
    "items": ("item", "other"),
}


def _flat(entry: Json) -> Json:
    row: Json = {}
    for key, value in entry.items():
        if key in _TWO_COLUMNS:
            row.update(zip(_TWO_COLUMNS[key], value or (None, None), strict=True))
        else:
            row[key] = " & ".join(value) if key == "term" else value
    return row


def _probabilities(item: Json) -> list[Json]:
    errors = item["probabilities_se"]
    return [
        {
            "item": item["name"],
            "profile": label,
            "score": score,
            "probability": chance,
            "se": errors and errors[label][score],
        }
        for label, row in item["probabilities"].items()
        for score, chance in enumerate(row)
    ]
