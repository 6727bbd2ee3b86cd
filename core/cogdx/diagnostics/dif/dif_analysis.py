"""Differential item functioning (DIF): test every item, purify the matching of those that fail, and test again."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cogdx.common.display import listing
from cogdx.common.threads import one_thread
from cogdx.common.types import Bools
from cogdx.diagnostics.dif.abilities import AbilityModel
from cogdx.diagnostics.dif.dif_results import SIZES, DifGroup, DifResult, GroupDifference, ItemDif
from cogdx.diagnostics.dif.dif_scores import Matching, group_sums
from cogdx.diagnostics.dif.dif_tests import ItemTest, batches_of, score_tests
from cogdx.diagnostics.dif.dif_verdict import detectable_difference, verdict_of
from cogdx.diagnostics.ml_fits import MlFits
from cogdx.io.model_report import ModelReport
from cogdx.model.answers import Answers
from cogdx.model.data import Sample
from cogdx.model.specification import ItemModel, Model
from cogdx.statistics.assembly import estimates
from cogdx.statistics.group_links import group_links
from cogdx.statistics.observed import Observed
from cogdx.statistics.precision.coordinates import Coordinates
from cogdx.statistics.wald import holm

MAX_PURIFICATIONS = 4


@dataclass(frozen=True)
class DifSettings:
    """`DifRequest` describes each setting."""

    reference: str
    alpha: float = 0.05
    purify: bool = True


def find_dif(fits: MlFits, sample: Sample, model: Model, settings: DifSettings) -> DifResult:
    """Test every item, among persons of equal profile and equal ability.

    An unfair item distorts the posteriors, which makes fair items look unfair. Purification therefore gives the flagged
    items each group's own parameters in the matching model, until the same items are flagged again.
    """
    observed, names = Observed(fits.stated.calibration, sample.responses), sample.responses.group_names
    design, tried = observed.design, [list[int]()]
    with one_thread():
        shared = Coordinates(observed)
        batches, abilities = batches_of(shared), AbilityModel(observed)
        matching = Matching(shared, [list(design.q_matrix.items)] * len(names), abilities, abilities.group_offsets([]))
        while True:
            sums = [group_sums(shared, matching, group, fits.progress) for group in range(len(names))]
            tests = score_tests(batches, sums, tried[-1], names.index(settings.reference))
            adjusted = holm([test.p for test in tests])
            flagged = [j for j, p in enumerate(adjusted) if p is not None and p < settings.alpha]
            freed = _items_to_free(observed.needs, sorted(flagged, key=lambda j: -tests[j].effect))
            if not settings.purify or freed in tried or len(tried) > MAX_PURIFICATIONS:
                break
            tried.append(freed)
            matching = Matching(*_purified(fits, sample, freed), abilities, abilities.group_offsets(freed))
    items = tuple(
        ItemDif(
            name=item.name,
            attributes=tuple(design.attributes[k] for k in item.attributes),
            answered=dict(zip(names, observed.answer_counts[:, j].tolist(), strict=True)),
            uniform=test.uniform,
            nonuniform=test.nonuniform,
            p=test.p,
            adjusted_p=adjusted[j],
            flagged=j in flagged,
            effect=None if test.p is None else test.effect,
            size=None if test.p is None else next(size for size, least in SIZES.items() if test.effect >= least),
            differences=tuple(GroupDifference(names[group], *row) for group, row in test.differences.items()),
            detectable=detectable_difference(test, settings.alpha / len(tests)),
        )
        for j, (item, test) in enumerate(zip(design.items, tests, strict=True))
    )
    has_rate, unlinked = group_links(observed, fits.stated.estimation.anchors)
    before, after = (
        estimates.groups(each.observed.calibration, has_rate=has_rate) for each in (shared, matching.coordinates)
    )
    return DifResult(
        **estimates.sample_fields(fits.stated, sample, [*unlinked, *_warnings(observed, tests, flagged)]),
        model=ModelReport.from_dict(model.to_dict()),
        reference=settings.reference,
        groups=tuple(
            DifGroup(group.name, group.share, group.mastery, purified.mastery if len(tried) > 1 else None)
            for group, purified in zip(before, after, strict=True)
        ),
        items=items,
        freed=tuple(design.items[j].name for j in tried[-1]),
        alpha=settings.alpha,
        verdict=verdict_of(items),
    )


def _items_to_free(needs: Bools, flagged: list[int]) -> list[int]:
    """The flagged items, worst first, as long as most of each attribute's items stay shared.

    The shared items are all that says that an attribute is the same in every group. `needs` is (items, attributes).
    """
    spare, freed = (needs.sum(axis=0) - 1) // 2, []
    for position in flagged:
        if spare[needs[position]].min() > 0:
            spare = spare - needs[position]
            freed.append(position)
    return sorted(freed)


def _purified(fits: MlFits, sample: Sample, freed: list[int]) -> tuple[Coordinates, list[list[str]]]:
    """Refit with each freed item split into one item for each group, which the other groups did not answer."""
    responses, design = sample.responses, fits.start.design
    originals, models = {name: name for name in design.item_names}, dict(design.model.items)
    names = [list(originals) for _ in responses.group_names]
    for position in freed:
        item = design.items[position]
        del originals[item.name]
        model = models.pop(item.name, design.model.default)
        for group, own in enumerate(names):
            own[position] = name = f"{item.name}\0{group}"
            originals[name] = item.name
            models[name] = replace(model, rule=ItemModel.rule) if item.shape.rule.shares else model
    answers, column_of = responses.select(design.item_names).answers, {name: j for j, name in enumerate(originals)}
    new_columns = np.array([[column_of[name] for name in own] for own in names])
    assert responses.groups is not None
    columns = new_columns[answers.by_entry(responses.groups), answers.items]
    answers = Answers.from_triples(answers.rows(), columns, answers.scores, (len(answers), len(originals)))
    split = replace(responses, items=tuple(originals), answers=answers)
    fitted = fits.refit(Sample(split, design.q_matrix.renamed(originals)), replace(design.model, items=models))
    return Coordinates(Observed(fitted.calibration, split)), names


def _warnings(observed: Observed, tests: list[ItemTest], flagged: list[int]) -> Iterator[str]:
    design, names, needs = observed.design, observed.calibration.group_names, observed.needs
    if untested := [repr(item.name) for item, test in zip(design.items, tests, strict=True) if test.p is None]:
        yield f"The test is null for {listing(untested)}: fewer than two groups have enough answers."
    made = [test for test in tests if test.p is not None]
    if small := [repr(name) for g, name in enumerate(names) if any(not test.tested[g] for test in made)]:
        yield (
            f"Some items' tests leave out {listing(small)}, which gave too few answers to them. Those items have no "
            "difference for such a group, and none at all if it is the reference. Merge small groups."
        )
    if doubtful := np.flatnonzero(2 * needs[flagged].sum(axis=0) >= needs.sum(axis=0).clip(1)).tolist():
        yield (
            f"Half or more of the items that measure {listing([repr(design.attributes[k]) for k in doubtful])} "
            "are flagged. The attribute may mean something else in each group, and the flags do not say which items "
            "are at fault. Check the Q-matrix."
        )
