"""Which items need attention, and how badly. The flags' cuts for guess, slip, IDI and RMSEA are Su & Henson's."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from cogdx.common.types import Bools, Floats, Ints
from cogdx.statistics.fit_result import Flag
from cogdx.statistics.goodness.item_fit import ItemFits

BEYOND_CHANCE = 1.5
"""An RMSEA counts from this many times what sampling alone gives, which in a small class is over 0.10 by itself."""
LEAST_KEY_Z = 2.0
"""Under this, the answers do not show that scores rise with mastery. Under its negative, they show a fall."""
MOST_FALSE_KEYS = 5
"""In a large bank the cut for a fall is lower, so that items which measure nothing give at most this many by chance."""
FEW_ANSWERS = 30
"""Where items borrow from each other, the figures of one with fewer answers are mostly not its own."""
USELESS_IDI = 0.2
"""Under this, an answer hardly changes what is believed of a person."""


class Concerns(NamedTuple):
    """The fields of `ItemReport` that say whether an item needs attention, each for all items."""

    flags: NDArray[np.object_]
    severity: NDArray[np.object_]
    rank: Ints


def concerns(guess: Floats, slip: Floats, fits: ItemFits, items_borrow: bool) -> Concerns:
    """An item is serious if it misleads, says next to nothing, or says under half of what the test's others do.

    Serious items rank first. Among equals, a wrong key comes first, then a poor fit, and then the lowest IDI.
    """
    idi, raised = 1 - slip - guess, _flags(guess, slip, fits)
    if items_borrow:
        is_new = fits.answered.astype(float) < FEW_ANSWERS
        raised |= {flag: holds & ~is_new for flag, holds in raised.items() if flag != "mis_keyed"}
    codes = np.array(list(raised.values())).T @ (1 << np.arange(len(raised)))
    distinct, which = np.unique(codes, return_inverse=True)
    sets = (tuple(flag for k, flag in enumerate(raised) if code >> k & 1) for code in distinct.tolist())
    is_weak = idi < max(USELESS_IDI, np.median(idi) / 2)
    is_serious = raised["mis_keyed"] | raised["poor_fit"] | (raised["low_idi"] & is_weak)
    order = np.lexsort((idi, ~raised["poor_fit"], ~raised["mis_keyed"], codes == 0, ~is_serious))
    severity = np.array([None, "minor", "serious"])[np.where(is_serious, 2, codes > 0)]
    return Concerns(np.fromiter(sets, object)[which], severity, order.argsort() + 1)


def _flags(guess: Floats, slip: Floats, fits: ItemFits) -> dict[Flag, Bools]:
    """The worst comes first. A statistic that was not computed raises no flag."""
    return {
        "mis_keyed": fits.key_z < min(-LEAST_KEY_Z, ndtri(min(MOST_FALSE_KEYS / len(guess), 0.5))),
        "low_idi": 1 - slip - guess < 0.4,
        # In a small class the prior lends every item some IDI, so this looks at the answers alone.
        "unrelated": fits.answered.astype(bool) & (np.abs(np.nan_to_num(fits.key_z)) <= LEAST_KEY_Z),
        "high_guess": guess > 0.5,
        "high_slip": slip > 0.5,
        "poor_fit": fits.rmsea > np.fmax(0.1, BEYOND_CHANCE * fits.chance_rmsea),
        "pair_misfit": fits.pair_p < 0.05,
    }
