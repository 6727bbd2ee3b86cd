"""Which items need attention. The cuts for guess, slip, IDI and RMSEA are Su & Henson's."""

from operator import gt, lt

from cogdx.common.types import Json

FLAGS = {
    "mis_keyed": "masters score lower than others, so its key may be wrong",
    "low_idi": "it tells masters from others poorly (IDI under 0.4)",
    "high_guess": "persons without its attributes often succeed (guess over 0.5)",
    "high_slip": "masters often fail it (slip over 0.5)",
    "poor_fit": "the model fits it poorly (RMSEA over 0.10, and well above chance)",
    "pair_misfit": "the model misses its correlation with another item (p under 0.05)",
}
"""The worst first, each with a phrase for people."""

BEYOND_CHANCE = 1.5
"""An RMSEA counts from this many times what sampling alone gives, which in a small class is over 0.10 by itself."""

_TESTS = (
    ("mis_keyed", "key_z", lt, -2.0),
    ("low_idi", "idi", lt, 0.4),
    ("high_guess", "guess", gt, 0.5),
    ("high_slip", "slip", gt, 0.5),
    ("poor_fit", "rmsea", gt, 0.1),
    ("pair_misfit", "pair_p", lt, 0.05),
)


def flags_of(item: Json) -> list[str]:
    """Of an item as a result describes it. A figure that is null raises no flag."""
    found = [flag for flag, key, beyond, cut in _TESTS if item[key] is not None and beyond(item[key], cut)]
    if "poor_fit" in found and item["rmsea"] <= BEYOND_CHANCE * item["chance_rmsea"]:
        found.remove("poor_fit")
    return found
