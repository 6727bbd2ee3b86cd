"""The gates that a new calibration must pass to go live. They judge its items, and not the persons."""

from collections.abc import Iterator, Sequence

import numpy as np
from marshmallow import fields, validate

from cogdx.common.display import count, percent
from cogdx.common.records import Record
from cogdx.diagnostics.drift import Baseline, ItemDrift
from cogdx.io.request_fields import Strict, about, whole
from cogdx.jobs.recalibration.results import Drift, Reason
from cogdx.model.data import Responses

FEW_ANSWERS = 30
"""With fewer answers a new item waits, and an old one keeps its live parameters if those rest on more."""


def _share(description: str, default: float) -> fields.Float:
    return fields.Float(load_default=default, validate=validate.Range(0, 1), metadata=about(description))


class GatesSchema(Strict):
    converged = fields.Boolean(load_default=True, metadata=about("Hold a calibration that did not converge."))
    significance = _share("The significance level of the tests of drift and of keys, over all items together.", 0.01)
    max_change = _share("An item has drifted if its change is significant and above this probability.", 0.1)
    max_reclassified = _share("Hold a calibration whose items change this share of the calls, or more.", 0.05)
    min_persons = whole(0, 10**9, "Hold a calibration with fewer attempts of two answers or more.", load_default=30)
    min_answers = whole(
        0,
        10**9,
        f"A new item waits until it has this many answers. By default that is {FEW_ANSWERS}, or the median of the "
        "live calibration's items if that is less.",
    )
    automatic = fields.Boolean(load_default=True, metadata=about("With false, every calibration is held."))


class Gates(Record):
    """What `GatesSchema` loads."""

    converged: bool
    significance: float
    max_change: float
    max_reclassified: float
    min_persons: int
    automatic: bool
    min_answers: int | None = None


def reclassification_limit(live: Baseline, items: Sequence[ItemDrift], answers: int, gates: Gates) -> float:
    """`max_reclassified`, raised in proportion to the answers that the live calibration did not have.

    More answers correct a rough calibration, which would otherwise hold every better one for ever. That is no excuse
    where an item has changed significantly, or where the live parameters are taken as exact.
    """
    if any(item.significant for item in items) or len(live.basis) < len(live.calibration.design.item_names):
        return gates.max_reclassified
    earlier = sum(counts.sum() for counts in live.basis.values())
    return min(gates.max_reclassified * max(answers / earlier, 1), 1)


def failed_gates(
    drift: Drift | None, mis_keyed: Sequence[str], converged: bool, responses: Responses, gates: Gates
) -> Iterator[Reason]:
    drifted = {item.name: item.change for item in drift.items if item.drifted} if drift else {}
    for name, change in drifted.items():
        yield Reason(
            "drift",
            f"Item {name!r} drifted by {change:.2f} in probability. Check its key and wording, then correct the key, "
            "exclude its faulty answers, or promote this calibration.",
            name,
        )
    for name in mis_keyed:
        if name not in drifted:
            yield Reason(
                "mis_keyed",
                f"Item {name!r} looks mis-keyed: those who have mastered more score less on it. Correct its key or "
                "exclude its answers. If it is sound, promote this calibration.",
                name,
            )
    if drift and (share := drift.reclassified.calls) and share >= (limit := drift.reclassified.limit or 0):
        yield Reason(
            "reclassified",
            f"The items' new parameters would change {percent(share, 1)} of the calls, and the limit is "
            f"{percent(limit, 1)}. Compare the two calibrations' items, and promote this one if it is right.",
        )
    if gates.converged and not converged:
        yield Reason("converged", "The estimates did not converge. Raise estimation.max_iterations.")
    # One answer alone cannot show which items go together.
    if (attempts := np.count_nonzero(responses.answers.counts() > 1)) < gates.min_persons:
        yield Reason(
            "min_persons",
            f"It rests on {count(int(attempts), 'attempt')} with two answers or more, of {gates.min_persons:,} "
            "needed. Wait for more responses, lower gates.min_persons, or promote this calibration.",
        )
    if not gates.automatic:
        yield Reason("automatic", "This assessment's calibrations are promoted by hand.")
