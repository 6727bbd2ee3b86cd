"""Q-matrix validation: PVAF with the stepwise Wald test (Ma & de la Torre 2020), refitted until it settles."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

from cogdx.common import bits
from cogdx.common.display import listing
from cogdx.common.progress import Progress
from cogdx.common.threads import one_thread
from cogdx.common.types import Json
from cogdx.diagnostics.costs import MOST_STATED, ROUNDS
from cogdx.diagnostics.evidence import Evidence, Posteriors, add_products, gather
from cogdx.diagnostics.fits import criteria_of, first_fits
from cogdx.estimation.fitting import Estimate
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix, Sample
from cogdx.model.design import Item
from cogdx.model.specification import Estimation, Model
from cogdx.statistics import identifiability

SIZEABLE = 0.05
"""A stated attribute that adds more PVAF stays, whatever its test says."""
MANY = 1 / 3
"""With more of the q-vectors changed, the refits may have drifted to other attributes than the stated ones."""


@dataclass(frozen=True)
class Settings:
    """`ValidationRequest` describes each."""

    pvaf: float = 0.95
    alpha: float = 0.01
    rounds: int = ROUNDS


class _Round(NamedTuple):
    suggested: QMatrix
    fitted: Estimate
    """Under the suggestion."""
    source: Calibration
    """The fit that gave the evidence."""
    found: list[Evidence]
    unneeded: list[str]


def validate(
    sample: Sample,
    model: Model,
    estimation: Estimation,
    start: Calibration | None,
    settings: Settings,
    progress: Progress,
) -> tuple[Json, Estimate]:
    """The result, and the fit of the stated Q-matrix. Every round judges that matrix afresh, from a better fit."""
    fits = first_fits(sample, model, estimation, start, progress)
    items, groups = fits.basin.design.items, len(fits.basin.group_names)
    stated = [_needs(item) for item in items]
    tried, fitted = [sample.q_matrix], [fits.plain]
    rounds: list[_Round] = []
    with one_thread():
        while len(rounds) < min(len(tried), settings.rounds):
            posteriors = Posteriors(source := fitted[-1].calibration, sample.responses, progress)
            found = gather(posteriors, stated)
            add_products(posteriors, [each for each in found if not _is_clear(each, settings)])
            chosen = [choose(each, settings) for each in found]
            suggested, unneeded = _rewritten(sample.q_matrix, items, stated, found, chosen)
            if suggested not in tried:
                tried.append(suggested)
                fitted.append(fits.refit(replace(sample, q_matrix=suggested), model))
            rounds.append(_Round(suggested, fitted[tried.index(suggested)], source, found, unneeded))
        settled = suggested == tried[len(rounds) - 1]
        # Rounds that go on changing each other's suggestions have no last word.
        best = rounds[-1] if settled else min(rounds, key=lambda each: each.fitted.criteria()["bic"])
        suggested, final, source, found, unneeded = best
        add_products(posteriors if best is rounds[-1] else Posteriors(source, sample.responses, progress), found)
    after = [_needs(item) for item in final.calibration.design.items]
    vectors = _vectors(found, items, after, sample.q_matrix, suggested, settings.alpha)
    result = {
        "q_matrix": sample.q_matrix.to_dict(),
        "suggested_q_matrix": suggested.to_dict(),
        "changes": sum(each["changed"] for each in vectors),
        "q_vectors": vectors,
        "fit": {"stated": criteria_of(fits.plain), "suggested": criteria_of(final)},
        "rounds": len(rounds),
        "settled": settled,
        "pvaf": settings.pvaf,
        "alpha": settings.alpha,
    }
    warnings = _warnings(result, items, stated, unneeded)
    if fits.plain.converged and not final.converged:
        warnings.append("The fit of the suggested Q-matrix had not converged. Raise estimation.max_iterations.")
    if doubts := identifiability.warnings(identifiability.findings(final.calibration.design.q_matrix, model, groups)):
        before = identifiability.warnings(identifiability.findings(fits.basin.design.q_matrix, model, groups))
        warnings += [f"Under the suggested Q-matrix: {text}" for text in doubts if not before]
    return {**result, "warnings": warnings}, fits.plain


def choose(evidence: Evidence, settings: Settings) -> int:
    """The stepwise search, after which any stated attribute that it left out returns if it matters."""
    if _is_clear(evidence, settings):
        return evidence.stated
    # Every attribute is a candidate for adding, so that test is corrected for their number.
    pvafs, stated, strict = evidence.pvafs, evidence.stated, settings.alpha / len(evidence.shortlist)

    def matters(mask: int, k: int) -> bool:
        test = evidence.tests(mask)[k]
        if not stated >> k & 1:
            return test.rejects(strict)
        # A test with little power must not overrule the user.
        return test.rejects(settings.alpha) or test.df <= 0 or _is_sizeable(evidence, mask, k)

    def grown(mask: int, attributes: Iterable[int]) -> int:
        return max([mask | 1 << k for k in attributes], key=pvafs.__getitem__, default=mask)

    def pruned(mask: int) -> int:
        for k in sorted(bits.members(mask), key=lambda k: -pvafs[mask & ~(1 << k)]):
            if mask != 1 << k and not matters(mask, k):
                mask &= ~(1 << k)
        return mask

    mask, seen = grown(0, evidence.shortlist), set()
    while pvafs[mask] < settings.pvaf and mask not in seen:
        seen.add(mask)
        mask = pruned(grown(mask, [k for k in evidence.shortlist if not mask >> k & 1 and matters(mask, k)]))
    mask = pruned(mask | stated)
    # With no attribute that matters, the best one is mere chance.
    return mask if any(evidence.tests(mask)[k].rejects(strict) for k in bits.members(mask)) else stated


def _is_sizeable(evidence: Evidence, mask: int, k: int) -> bool:
    return evidence.pvafs[mask | 1 << k] - evidence.pvafs[mask & ~(1 << k)] > SIZEABLE


def _is_clear(evidence: Evidence, settings: Settings) -> bool:
    """Whether the stated q-vector stays whatever the tests say."""
    stated = evidence.stated
    return evidence.pvafs[stated] >= settings.pvaf and all(
        _is_sizeable(evidence, stated, k) for k in bits.members(stated)
    )


def _needs(item: Item) -> tuple[int, ...]:
    """What each step needs under the model, as masks of all attributes."""
    return tuple(sum(1 << item.attributes[k] for k in bits.members(step)) for step in item.shape.steps)


def _rewritten(
    q_matrix: QMatrix, items: tuple[Item, ...], stated: list[tuple[int, ...]], found: list[Evidence], chosen: list[int]
) -> tuple[QMatrix, list[str]]:
    """The Q-matrix with the chosen needs, and the attributes that stay as stated because no step would have them."""
    needs = [list(own) for own in stated]
    for each, mask in zip(found, chosen, strict=True):
        for step in each.steps:
            needs[each.position][step] = mask
    used = reduce(or_, [mask for own in needs for mask in own])
    vectors = dict(q_matrix.items)
    for item, own, before in zip(items, needs, stated, strict=True):
        kept = [mask | old & ~used for mask, old in zip(own, before, strict=True)]
        vectors[item.name] = _q_vectors(item, kept, q_matrix.items[item.name])
    unneeded = reduce(or_, [mask for own in stated for mask in own]) & ~used
    return QMatrix(q_matrix.attributes, vectors), [q_matrix.attributes[k] for k in bits.members(unneeded)]


def _q_vectors(item: Item, needs: list[int], stated: tuple[int, ...]) -> tuple[int, ...]:
    """The q-vectors nearest to the stated ones under which the steps have these needs."""
    model = item.shape.model
    if model.q_level == "item":
        return stated if needs[0] == reduce(or_, stated) else tuple(needs)
    if model.link != "cumulative":
        return tuple(needs)
    vectors, earlier = [], 0
    for mask, own in zip(needs, stated, strict=True):
        # A step inherits the earlier steps' attributes, so the data cannot say whether it lists them too.
        vectors.append(mask & ~earlier | own & (earlier | mask) or own)
        earlier |= mask
    return tuple(vectors)


def _vectors(
    found: list[Evidence],
    items: tuple[Item, ...],
    after: list[tuple[int, ...]],
    q_matrix: QMatrix,
    suggested: QMatrix,
    alpha: float,
) -> list[Json]:
    """`after` holds what each item's steps need under the suggestion."""
    names = cache(lambda mask: [q_matrix.attributes[k] for k in bits.members(mask)])

    def described(evidence: Evidence, item: Item) -> Json:
        pvafs, step, before = evidence.pvafs, evidence.steps[0], evidence.stated
        old, new = (reduce(or_, [each.items[item.name][t] for t in evidence.steps]) for each in (q_matrix, suggested))
        now = after[evidence.position][step]
        tested = now & sum([1 << k for k in evidence.shortlist])
        best = {mask.bit_count(): mask for mask in sorted(pvafs, key=pvafs.__getitem__) if mask}
        mesa = sorted([(pvafs[mask], mask.bit_count(), mask) for mask in {*best.values(), before, tested}])
        tests = evidence.tests(tested)
        return {
            "item": item.name,
            "step": None if item.shape.model.q_level == "item" else step + 1,
            "stated": [*names(old)],
            "suggested": [*names(new)],
            "changed": old != new,
            "supported": any(tests[k].rejects(alpha) for k in bits.members(new & tested)),
            "stated_pvaf": pvafs[before],
            "suggested_pvaf": pvafs[tested],
            "tests": [
                {"attribute": q_matrix.attributes[k], "needed": bool(now >> k & 1), **test.to_dict()}
                for k, test in tests.items()
            ],
            "mesa": [
                {"attributes": [*names(mask)], "pvaf": pvaf, "stated": mask == before, "suggested": mask == tested}
                for pvaf, _, mask in mesa
            ],
        }

    return [described(each, items[each.position]) for each in found]


def _warnings(result: Json, items: tuple[Item, ...], stated: list[tuple[int, ...]], unneeded: list[str]) -> list[str]:
    found = []
    if not result["settled"]:
        found.append(
            "The suggestions had not settled, so those of the round with the lowest BIC are given. Judge each by its "
            "mesa plot, or raise `rounds`."
        )
    if result["fit"]["suggested"]["bic"] > result["fit"]["stated"]["bic"]:
        found.append("By BIC the stated Q-matrix is the better one, so take the suggestions as hints at most.")
    if result["changes"] > MANY * len(result["q_vectors"]):
        found.append(
            "Over a third of the q-vectors would change, so the attributes may no longer mean what they are named for. "
            "More likely the model misses something, such as degrees of mastery. Judge each change by itself."
        )
    if idle := [repr(each["item"]) for each in result["q_vectors"] if not each["supported"]]:
        found.append(
            f"In {listing(list(dict.fromkeys(idle)))}, a step's attributes have no detectable effect, and no others "
            "would do better. Its q-vector is left as stated. Check the item, or collect more responses."
        )
    if unneeded:
        found.append(
            f"No step was found to need {listing([repr(name) for name in unneeded])}. The suggestion keeps the stated "
            "entries, since every attribute must be measured. Consider removing the attribute."
        )
    wide = [
        repr(item.name) for item, own in zip(items, stated, strict=True) if max(map(int.bit_count, own)) > MOST_STATED
    ]
    if wide:
        found.append(f"Steps with more than {MOST_STATED} attributes, in {listing(wide)}, were not examined.")
    return found
