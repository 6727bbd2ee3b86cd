"""Q-matrix validation by PVAF and the stepwise Wald test (Ma & de la Torre 2020), refitted until nothing changes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

from msgspec.structs import asdict

from cogdx.common import bits
from cogdx.common.display import listing
from cogdx.common.threads import one_thread
from cogdx.diagnostics.ml_fits import MaximumLikelihood, MlFits
from cogdx.diagnostics.validation.q_evidence import MAX_STATED, Evidence, Posteriors, add_products, gather
from cogdx.diagnostics.validation.q_results import (
    AttributeTest,
    MesaPoint,
    QMatrixReport,
    QVectorReport,
    ValidationResult,
)
from cogdx.diagnostics.validation.q_verdict import ENOUGH_POWER, detection_rates, verdict_of
from cogdx.estimation.fitting import Estimate
from cogdx.io.model_report import ModelReport
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix, Sample
from cogdx.model.design import Item
from cogdx.model.specification import Model
from cogdx.statistics import identifiability
from cogdx.statistics.assembly import estimates

SIZEABLE = 0.05
"""A stated attribute that adds more than this to the PVAF stays, whatever its test says."""
MANY_CHANGES = 1 / 3
"""If a larger share of the q-vectors change, the refits may have drifted to other attributes than the stated ones."""


@dataclass(frozen=True)
class ValidationSettings:
    """`ValidationRequest` describes each setting."""

    pvaf: float = 0.95
    alpha: float = 0.01
    rounds: int = 10


@dataclass(frozen=True)
class _Round:
    """One judgement of the stated Q-matrix."""

    source: Calibration
    """The fit that gave the evidence."""
    evidence: list[Evidence]
    suggested: QMatrix
    unneeded: list[str]
    """The attributes that no step was found to need."""
    fitted: Estimate
    """The fit of the suggested Q-matrix."""


def validate(fits: MlFits, sample: Sample, model: Model, settings: ValidationSettings) -> ValidationResult:
    """Suggest a Q-matrix. Each round judges the stated one afresh, from the fit of the last round's suggestion."""
    items = fits.start.design.items
    tried, fitted = [sample.q_matrix], [fits.stated]
    rounds: list[_Round] = []
    with one_thread():
        while len(rounds) < min(len(tried), settings.rounds):
            posteriors = Posteriors(source := fitted[-1].calibration, sample.responses, fits.progress)
            evidence = gather(posteriors, [_needs(item) for item in items])
            add_products(posteriors, [each for each in evidence if not _is_clear(each, settings)])
            suggested, unneeded = _suggestion(sample.q_matrix, items, evidence, settings)
            if suggested not in tried:
                tried.append(suggested)
                fitted.append(fits.refit(replace(sample, q_matrix=suggested), model))
            rounds.append(_Round(source, evidence, suggested, unneeded, fitted[tried.index(suggested)]))
        settled = suggested == tried[len(rounds) - 1]
        best = rounds[-1] if settled else min(rounds, key=lambda each: each.fitted.criteria()["bic"])
        if best is not rounds[-1]:
            posteriors = Posteriors(best.source, sample.responses, fits.progress)
        add_products(posteriors, best.evidence)
        powers = detection_rates(best.evidence, best.source, settings.pvaf, settings.alpha)
        vectors = tuple(
            _report(each, power, sample.q_matrix, best, settings.alpha)
            for each, power in zip(best.evidence, powers, strict=True)
        )
        verdict = verdict_of(vectors, fits.stated, best.fitted, sample.responses)
    warnings = [*_warnings(fits, best, vectors, settled), *_identifiability_warnings(fits, best, model)]
    return ValidationResult(
        **estimates.sample_fields(fits.stated, sample, warnings),
        model=ModelReport.from_dict(model.to_dict()),
        q_matrix=QMatrixReport(**sample.q_matrix.to_dict()),
        suggested_q_matrix=QMatrixReport(**best.suggested.to_dict()),
        changes=sum(each.changed for each in vectors),
        q_vectors=vectors,
        fit={"stated": MaximumLikelihood.of(fits.stated), "suggested": MaximumLikelihood.of(best.fitted)},
        rounds=len(rounds),
        settled=settled,
        pvaf=settings.pvaf,
        alpha=settings.alpha,
        verdict=verdict,
    )


def choose(evidence: Evidence, settings: ValidationSettings) -> int:
    """Choose a q-vector by the stepwise search, and then put back each stated attribute that matters."""
    if _is_clear(evidence, settings):
        return evidence.stated
    # Every attribute is a candidate for adding, so that test is corrected for their number.
    pvafs, stated, strict = evidence.pvafs, evidence.stated, settings.alpha / len(evidence.shortlist)

    def matters(mask: int, k: int) -> bool:
        test = evidence.tests(mask)[k]
        if not stated >> k & 1:
            return test.rejects(strict)
        # A test with little power must not overrule the user.
        return (
            test.rejects(settings.alpha)
            or _is_sizeable(evidence, mask, k)
            or evidence.powers(mask, settings.alpha)[k] < ENOUGH_POWER
        )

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


def _is_clear(evidence: Evidence, settings: ValidationSettings) -> bool:
    """Whether the stated q-vector stays whatever the tests say."""
    stated = evidence.stated
    return evidence.pvafs[stated] >= settings.pvaf and all(
        _is_sizeable(evidence, stated, k) for k in bits.members(stated)
    )


def _needs(item: Item) -> tuple[int, ...]:
    """What each step needs under the model, as masks of all attributes."""
    return tuple(sum(1 << item.attributes[k] for k in bits.members(step)) for step in item.shape.steps)


def _suggestion(
    q_matrix: QMatrix, items: tuple[Item, ...], evidence: list[Evidence], settings: ValidationSettings
) -> tuple[QMatrix, list[str]]:
    """The suggested Q-matrix, and the attributes that no step was found to need, whose entries stay as stated."""
    stated = [_needs(item) for item in items]
    needs = [list(own) for own in stated]
    for each in evidence:
        mask = choose(each, settings)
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


def _report(evidence: Evidence, power: float, q_matrix: QMatrix, chosen: _Round, alpha: float) -> QVectorReport:
    def names(mask: int) -> tuple[str, ...]:
        return tuple(q_matrix.attributes[k] for k in bits.members(mask))

    item, pvafs, step = chosen.fitted.calibration.design.items[evidence.position], evidence.pvafs, evidence.steps[0]
    old, new = (
        reduce(or_, [each.items[item.name][t] for t in evidence.steps]) for each in (q_matrix, chosen.suggested)
    )
    needed = _needs(item)[step]
    tested = needed & sum(1 << k for k in evidence.shortlist)
    tests = evidence.tests(tested)
    best_by_size = {mask.bit_count(): mask for mask in sorted(pvafs, key=pvafs.__getitem__) if mask}
    mesa = sorted({*best_by_size.values(), evidence.stated, tested}, key=lambda m: (pvafs[m], m.bit_count(), m))
    return QVectorReport(
        item=item.name,
        step=None if item.shape.model.q_level == "item" else step + 1,
        stated=names(old),
        suggested=names(new),
        changed=old != new,
        supported=any(tests[k].rejects(alpha) for k in bits.members(new & tested)),
        stated_pvaf=pvafs[evidence.stated],
        suggested_pvaf=pvafs[tested],
        tests=tuple(
            AttributeTest(q_matrix.attributes[k], bool(needed >> k & 1), **asdict(test)) for k, test in tests.items()
        ),
        mesa=tuple(MesaPoint(names(mask), pvafs[mask], mask == evidence.stated, mask == tested) for mask in mesa),
        power=power,
    )


def _warnings(fits: MlFits, chosen: _Round, vectors: tuple[QVectorReport, ...], settled: bool) -> Iterator[str]:
    if not settled:
        yield (
            "The suggestions had not settled, so those of the round with the lowest BIC are given. Judge each by its "
            "mesa plot, or raise `rounds`."
        )
    if chosen.fitted.criteria()["bic"] > fits.stated.criteria()["bic"]:
        yield "By BIC the stated Q-matrix is the better one, so take the suggestions as hints at most."
    if sum(each.changed for each in vectors) > MANY_CHANGES * len(vectors):
        yield (
            "Over a third of the q-vectors would change, so the attributes may no longer mean what they are named for. "
            "More likely the model misses something, such as degrees of mastery. Judge each change by itself."
        )
    if unsupported := [repr(each.item) for each in vectors if not each.supported]:
        yield (
            f"In {listing(list(dict.fromkeys(unsupported)))}, a step's attributes have no detectable effect, and no "
            "others would do better. Its q-vector is left as stated. Check the item, or collect more responses."
        )
    if chosen.unneeded:
        yield (
            f"No step was found to need {listing([repr(name) for name in chosen.unneeded])}. The suggestion keeps the "
            "stated entries, since every attribute must be measured. Consider removing the attribute."
        )
    if wide := [repr(item.name) for item in fits.start.design.items if _is_too_wide(item)]:
        yield f"Steps with more than {MAX_STATED} attributes, in {listing(wide)}, were not examined."
    if fits.stated.converged and not chosen.fitted.converged:
        yield "The fit of the suggested Q-matrix had not converged. Raise estimation.max_iterations."


def _is_too_wide(item: Item) -> bool:
    return max(map(int.bit_count, item.shape.steps)) > MAX_STATED


def _identifiability_warnings(fits: MlFits, chosen: _Round, model: Model) -> list[str]:
    """The warnings of the suggested Q-matrix, if the stated one had none."""
    before, after = (
        identifiability.warnings_of(identifiability.check(each.design.q_matrix, model, len(each.group_names)))
        for each in (fits.start, chosen.fitted.calibration)
    )
    return [] if before else [f"Under the suggested Q-matrix: {text}" for text in after]
