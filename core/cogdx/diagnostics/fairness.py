"""Differential item functioning: every item is tested, and again once the unfair ones have each group's parameters."""

from dataclasses import replace

import numpy as np

from cogdx.common import bits
from cogdx.common.display import listing
from cogdx.common.threads import one_thread
from cogdx.common.types import Ints, Json
from cogdx.diagnostics.conditional import conditional_sums
from cogdx.diagnostics.differences import Finding, batches_of, findings
from cogdx.diagnostics.fits import Fits
from cogdx.diagnostics.schemas import SIZES
from cogdx.diagnostics.testing import holm
from cogdx.model.calibration import Calibration
from cogdx.model.data import MISSING, QMatrix, Sample
from cogdx.model.design import Item
from cogdx.model.specification import Model
from cogdx.statistics import describe
from cogdx.statistics.coordinates import Coordinates
from cogdx.statistics.observed import Observed

ROUNDS = 4
GROUP_FIELDS = ("name", "share", "mastery", "purified_mastery")


def examine(fits: Fits, sample: Sample, reference: str, alpha: float, purify: bool) -> Json:
    """With `purify`, flagged items get each group's own parameters, so that they do not make fair ones look unfair."""
    shared = Observed(fits.plain.calibration, sample.responses)
    items, names = shared.design.items, sample.responses.group_names
    tried: list[list[int]] = [[]]
    measures = bits.digits(shared.scorer.unit_masks, len(shared.design.attributes))
    groups = [{key: each.get(key) for key in GROUP_FIELDS} for each in describe.groups(shared.calibration)]
    with one_thread():
        coordinates = matching = Coordinates(shared)
        batches = batches_of(coordinates)
        own = [[item.name for item in items] for _ in names]
        while True:
            sums = conditional_sums(coordinates, matching, own, [each.positions for each in batches], fits.progress)
            found = findings(batches, sums, tried[-1], names.index(reference))
            adjusted = holm([each.p for each in found])
            flagged = [j for j, p in enumerate(adjusted) if p is not None and p < alpha]
            freed = _freed(measures, sorted(flagged, key=lambda j: -found[j].effect))
            if not purify or freed in tried or len(tried) > ROUNDS:
                break
            tried.append(freed)
            split, model, own = _split(sample, fits.basin, freed)
            refitted = fits.refit(split, model)
            matching = Coordinates(Observed(refitted.calibration, split.responses))
            for group, purified in zip(groups, describe.groups(refitted.calibration), strict=True):
                group["purified_mastery"] = purified["mastery"]
    rows = [
        _described(items[j], each, shared.design.attributes, names)
        | {"adjusted_p": adjusted[j], "flagged": j in flagged, "answered": dict(zip(names, counts, strict=True))}
        for j, (each, counts) in enumerate(zip(found, _answered(shared).T.tolist(), strict=True))
    ]
    warnings = []
    if untested := [repr(row["name"]) for row in rows if row["p"] is None]:
        warnings.append(f"The test is null for {listing(untested)}: fewer than two groups have enough answers.")
    tested = [each for each in found if each.p is not None]
    if small := [repr(name) for g, name in enumerate(names) if any(not each.tested[g] for each in tested)]:
        warnings.append(
            f"Some items' tests leave out {listing(small)}, which gave too few answers to them. Those items have no "
            "difference for such a group, and none at all if it is the reference. Merge small groups."
        )
    if doubtful := np.flatnonzero(2 * measures[flagged].sum(axis=0) >= measures.sum(axis=0).clip(1)).tolist():
        warnings.append(
            f"Half or more of the items that measure {listing([repr(shared.design.attributes[k]) for k in doubtful])} "
            "are flagged. The attribute may mean something else in each group, and the flags do not say which items "
            "are at fault. Check the Q-matrix."
        )
    result = {"reference": reference, "groups": groups, "items": rows, "freed": [items[j].name for j in tried[-1]]}
    return {**result, "alpha": alpha, "warnings": warnings}


def _freed(measures: Ints, flagged: list[int]) -> list[int]:
    """As many as leave most of each attribute's items shared, or nothing would say that it is the same in all groups.

    `measures` is (items, attributes), and `flagged` has the worst first.
    """
    room, freed = (measures.sum(axis=0) - 1) // 2, []
    for position in flagged:
        if room[measures[position] > 0].min() > 0:
            room = room - measures[position]
            freed.append(position)
    return sorted(freed)


def _described(item: Item, found: Finding, attributes: tuple[str, ...], names: tuple[str, ...]) -> Json:
    effect = None if found.p is None else found.effect
    return {
        "name": item.name,
        "attributes": [attributes[k] for k in item.attributes],
        "uniform": found.uniform.to_dict(),
        "nonuniform": found.nonuniform.to_dict(),
        "p": found.p,
        "effect": effect,
        "size": None if effect is None else next(size for size, least in SIZES.items() if effect >= least),
        "differences": [{"group": names[group], **each._asdict()} for group, each in found.differences.items()],
    }


def _answered(observed: Observed) -> Ints:
    """(groups, items)"""
    counts = np.zeros((len(observed.calibration.group_names), len(observed.design.items)), int)
    for block in observed.blocks():
        counts[block.group] += (block.scores != MISSING).sum(axis=0)
    return counts


def _split(sample: Sample, calibration: Calibration, freed: list[int]) -> tuple[Sample, Model, list[list[str]]]:
    """Each freed item as one item for each group, which the others did not answer; and each group's items' names."""
    responses, design = sample.responses, calibration.design
    assert responses.groups is not None
    vectors, models = dict(design.q_matrix.items), dict(design.model.items)
    own = [list(vectors) for _ in responses.group_names]
    column_of = {name: responses.scores[:, j] for j, name in enumerate(responses.items)}
    for position in freed:
        item = design.items[position]
        steps, model = vectors.pop(item.name), models.pop(item.name, design.model.default)
        for group, names in enumerate(own):
            names[position] = name = f"{item.name}\0{group}"
            vectors[name], models[name] = steps, replace(model, rule="lcdm") if item.shape.rule.shares else model
            column_of[name] = np.where(responses.groups == group, column_of[item.name], np.int8(MISSING))
    answers = replace(responses, items=tuple(vectors), scores=np.stack([column_of[name] for name in vectors], axis=1))
    return Sample(answers, QMatrix(design.attributes, vectors)), replace(design.model, items=models), own
