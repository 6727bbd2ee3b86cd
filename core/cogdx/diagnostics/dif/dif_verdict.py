"""The verdict of a DIF test. It clears the items only if a clear difference would have been found."""

from collections.abc import Sequence
from math import exp

from scipy.special import chdtri, ndtri

from cogdx.common.display import count, listing
from cogdx.diagnostics.dif.dif_results import DifVerdict, ItemDif
from cogdx.diagnostics.dif.dif_tests import ItemTest

POWER = 0.8
CLEAR_DIFFERENCE = 0.15
"""As a share of the top score. It is about what one logit does to a typical item."""
ENOUGH_ITEMS = 0.9
"""The share of the items on which a clear difference must be detectable."""


def detectable_difference(test: ItemTest, alpha: float) -> float | None:
    """The uniform difference that a test at this level finds with the wanted power. None if a group is not compared."""
    if len(test.differences) < len(test.tested) - 1:
        return None
    error = max(error for _, error, _ in test.differences.values())
    # Fisher's method joins this test with the nonuniform one, which adds 2 to the statistic on average.
    needed_p = exp(1 - chdtri(4, alpha) / 2) if test.nonuniform.df else alpha
    return min(float(ndtri(1 - needed_p / 2) + ndtri(POWER)) * error, 1.0)


def verdict_of(items: Sequence[ItemDif]) -> DifVerdict:
    serious = [item.name for item in items if item.flagged and item.size != "negligible"]
    slight = [item.name for item in items if item.flagged and item.size == "negligible"]
    weak = [item.name for item in items if not item.flagged and (item.detectable or 1) > CLEAR_DIFFERENCE]
    reasons = []
    if serious:
        reasons.append(f"Comparable persons score differently by group on {listing(serious, 12)}. Review the content.")
    if slight:
        reasons.append(f"On {listing(slight, 12)} the difference is real but negligible.")
    if all(item.p is None for item in items):
        reasons.append("No item could be tested, because the groups have too few answers to the same items.")
    elif weak:
        reasons.append(
            f"On {count(len(weak), 'item')} of {len(items):,} ({listing(weak)}), some group gave too few answers to "
            f"show a difference of {CLEAR_DIFFERENCE:.0%} of the top score. Collect more, or merge small groups."
        )
    if serious:
        return DifVerdict("differences", tuple(reasons))
    if len(items) - len(weak) < ENOUGH_ITEMS * len(items):
        return DifVerdict("cannot_tell", tuple(reasons))
    found = f"A difference of {CLEAR_DIFFERENCE:.0%} of the top score would very likely have been found."
    return DifVerdict("no_differences", (found, *reasons))
