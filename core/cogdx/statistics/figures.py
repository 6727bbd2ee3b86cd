"""The figures of a result that have standard errors, as flat lists, and where their errors are written.

An item's are, in this order: its reported coefficients, the score probabilities of each reduced profile that the
hierarchy allows, and its guess, slip and IDI.
"""

import numpy as np

from cogdx.common.types import Floats, Json
from cogdx.statistics.algebra import plain

SUMMARIES = ("guess", "slip", "idi")


def of_item(item: Json) -> list[float]:
    """As a result describes it."""
    return [
        *(each["estimate"] for each in item["coefficients"]),
        *(chance for row in item["probabilities"].values() for chance in row),
        *(item[name] for name in SUMMARIES),
    ]


def attached(item: Json) -> Floats:
    """The errors that `attach` wrote."""
    by_profile = (error for row in item["probabilities_se"].values() for error in row)
    return np.array(
        [*(each["se"] for each in item["coefficients"]), *by_profile, *(item[f"{name}_se"] for name in SUMMARIES)],
        float,
    )


def attach(item: Json, errors: Floats) -> None:
    """Write the errors of its figures into an item of a result."""
    values = iter(plain(errors))
    for each in item["coefficients"]:
        each["se"] = next(values)
    item["probabilities_se"] = {label: [next(values) for _ in row] for label, row in item["probabilities"].items()}
    item.update({f"{name}_se": next(values) for name in SUMMARIES})


def of_groups(groups: list[Json], parameters: list[Json]) -> list[float]:
    """Each group's mastery rates and then the structure's parameters, as a result describes them."""
    return [
        *(rate for group in groups for rate in group["mastery"].values()),
        *(each["estimate"] for each in parameters),
    ]


def attach_to_groups(result: Json, errors: Floats) -> None:
    """Write the errors of `of_groups` into a result."""
    values = iter(plain(errors))
    for group in result["groups"]:
        group["mastery_se"] = {name: next(values) for name in group["mastery"]}
    for each in result["structure"]:
        each["se"] = next(values)


def attached_to_groups(result: Json) -> Floats:
    rates = [error for group in result["groups"] for error in group["mastery_se"].values()]
    return np.array([*rates, *(each["se"] for each in result["structure"])], float)
