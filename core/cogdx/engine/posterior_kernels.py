"""Each person's posterior and classification, from the likelihoods of the E-step.

The kernels take several versions of a calibration, as (versions, places) probabilities and (versions, groups, classes)
weights, and average the posterior over them. The first version is the estimate, and any others are draws around it.
"""

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine.estep import TINY, Scratch, likelihoods
from cogdx.engine.jit import inner, kernel
from cogdx.engine.lanes import ABSENT, WIDTH, Lanes, load, log, maximum, splat, store, where_code, where_greater
from cogdx.engine.packing import Blocks
from cogdx.engine.tree import FIRST, Tree

MAP_CLASS, MAP_PROBABILITY, MLE_CLASS, MASTERY = range(4)
"""Slots of the scratch lanes. From MASTERY on, four for each attribute: see `_summarize`."""
PROFILE, MAP_PROFILE, MLE_PROFILE, UNDETERMINED = range(4)
"""Columns of the masks that `classify_blocks` writes."""
TIE = 1 + 1e-12
"""A later class must pass an earlier one by more than rounding, so that a tie always goes the same way."""


@kernel
def posteriors(
    tree: Tree,
    blocks: Blocks,
    probabilities: Floats,
    weights: Floats,
    scratch: Scratch,
    posterior: Floats,
    loglik: Floats,
) -> None:
    """Fill the (rows, classes) `posterior`, and the (rows,) `loglik` under the first version, at the blocks' rows."""
    classes = weights.shape[2]
    lanes = np.zeros((classes + 1, WIDTH))
    for block in range(len(blocks.groups)):
        store(lanes, classes, _average_posterior(tree, blocks, block, probabilities, weights, scratch, lanes))
        for lane in range(WIDTH):
            row = blocks.rows[block, lane]
            if row >= 0:
                loglik[row] = lanes[classes, lane]
                for c in range(classes):
                    posterior[row, c] = lanes[c, lane]


@inner
def _average_posterior(
    tree: Tree, blocks: Blocks, block: int, probabilities: Floats, weights: Floats, scratch: Scratch, posterior: Floats
) -> Lanes:
    """Fill one slot of `posterior` for each class.

    The first version comes last, so its likelihoods are those left in `scratch`, and its log-likelihood is returned.
    """
    root, versions, loglik = tree.nodes[-1, FIRST], len(probabilities), splat(0.0)
    for version in range(versions - 1, -1, -1):
        own = weights[version, blocks.groups[block]]
        log_scale = likelihoods(tree, blocks, block, probabilities[version], scratch)
        marginal = splat(TINY)
        for c in range(len(own)):
            marginal = marginal + _likelihood(tree, scratch, root + c) * own[c]
        share = (1.0 / versions) / marginal
        for c in range(len(own)):
            part = _likelihood(tree, scratch, root + c) * own[c] * share
            store(posterior, c, part if version == versions - 1 else part + load(posterior, c))
        if version == 0:
            loglik = log(marginal) + log_scale
    return loglik


@kernel
def leave_one_out(
    tree: Tree, blocks: Blocks, probabilities: Floats, weights: Floats, counts: Floats, scratch: Scratch
) -> Floats:
    """How well the (groups, classes) expected `counts` predict each person, and how much of that is their own doing.

    Returns (blocks, 2, WIDTH): a person's likelihood summed over the counts, and over their own part of the counts.
    Both are relative to its sum over the `weights`, from which the counts came.
    """
    root, sums = tree.nodes[-1, FIRST], np.zeros((len(blocks.groups), 2, WIDTH))
    for block in range(len(blocks.groups)):
        group = blocks.groups[block]
        likelihoods(tree, blocks, block, probabilities, scratch)
        marginal = splat(TINY)
        for c in range(weights.shape[1]):
            marginal = marginal + _likelihood(tree, scratch, root + c) * weights[group, c]
        inverse, by_counts, by_own = 1.0 / marginal, splat(0.0), splat(0.0)
        for c in range(weights.shape[1]):
            ratio = _likelihood(tree, scratch, root + c) * inverse
            by_counts = by_counts + ratio * counts[group, c]
            by_own = by_own + ratio * ratio * weights[group, c]
        store(sums, 2 * block, by_counts)
        store(sums, 2 * block + 1, by_own)
    return sums


@inner
def _likelihood(tree: Tree, scratch: Scratch, slot: int) -> Lanes:
    return load(scratch.slots, tree.pairs[np.uint32(slot), 0]) * load(scratch.slots, tree.pairs[np.uint32(slot), 1])


@inner
def _summarize(
    tree: Tree,
    blocks: Blocks,
    block: int,
    posterior: Floats,
    classes: Floats,
    unit_masks: Ints,
    scratch: Scratch,
    lanes: Floats,
) -> None:
    """Reduce one block's posteriors to the slots of `lanes`.

    Each attribute has four. One sums the posterior probability of the classes whose profiles all hold it. The next two
    sum that of the classes where only some do, weighted by their share and then in full. The last counts the answered
    units that measure it.
    """
    attributes, root, zero = classes.shape[1] - 2, tree.nodes[-1, FIRST], splat(0.0)
    for slot in range(MASTERY + 4 * attributes):
        store(lanes, slot, zero)
    best_probability = best_class = best_likelihood = likeliest = zero
    for c in range(len(classes)):
        likelihood, chance = _likelihood(tree, scratch, root + c), load(posterior, c)
        probability = chance * classes[c, attributes + 1]
        best_class = where_greater(probability, best_probability * TIE, splat(c), best_class)
        best_probability = maximum(probability, best_probability)
        likeliest = where_greater(likelihood, best_likelihood * TIE, splat(c), likeliest)
        best_likelihood = maximum(likelihood, best_likelihood)
        for k in range(attributes):
            slot, share = MASTERY + 4 * k, classes[c, k]
            if share == 1:
                store(lanes, slot, load(lanes, slot) + chance)
            elif share > 0:
                store(lanes, slot + 1, load(lanes, slot + 1) + chance * share)
                store(lanes, slot + 2, load(lanes, slot + 2) + chance)
    store(lanes, MAP_CLASS, best_class)
    store(lanes, MAP_PROBABILITY, best_probability)
    store(lanes, MLE_CLASS, likeliest)
    for entry in range(blocks.entry_start[block], blocks.entry_start[block + 1]):
        answered = where_code(blocks.codes, entry, ABSENT, zero, splat(1.0))
        for k in range(attributes):
            if unit_masks[blocks.entry_unit[entry]] >> k & 1:
                store(lanes, MASTERY + 4 * k + 3, load(lanes, MASTERY + 4 * k + 3) + answered)


@kernel
def classify_blocks(
    tree: Tree,
    blocks: Blocks,
    probabilities: Floats,
    weights: Floats,
    classes: Floats,
    representatives: Ints,
    unit_masks: Ints,
    prerequisites: Ints,
    thresholds: Floats,
    split_is_arbitrary: bool,
    scratch: Scratch,
    mastery: Floats,
    map_probabilities: Floats,
    masks: Ints,
    answered: Ints,
) -> None:
    """Fill the last four arrays at the blocks' rows.

    `classes` and `representatives` come from `summarize_classes`. With `split_is_arbitrary`, the data do not say how a
    class's weight is split among its profiles, so a call that depends on that split is marked as undetermined.
    """
    attributes = len(thresholds)
    lanes, posterior = np.zeros((MASTERY + 4 * attributes, WIDTH)), np.empty((weights.shape[2], WIDTH))
    for block in range(len(blocks.groups)):
        group = blocks.groups[block]
        _average_posterior(tree, blocks, block, probabilities, weights, scratch, posterior)
        _summarize(tree, blocks, block, posterior, classes[group], unit_masks, scratch, lanes)
        for lane in range(WIDTH):
            row = blocks.rows[block, lane]
            if row < 0:
                break
            called = undetermined = 0
            for k in range(attributes):
                slot = MASTERY + 4 * k
                least = lanes[slot, lane]
                probability = min(least + lanes[slot + 1, lane], 1.0)
                mastery[row, k], answered[row, k] = probability, lanes[slot + 3, lane]
                called |= (probability * TIE >= thresholds[k]) << k
                depends_on_split = (
                    split_is_arbitrary
                    & (least * TIE < thresholds[k])
                    & (least + lanes[slot + 2, lane] >= thresholds[k])
                )
                undetermined |= (depends_on_split | (lanes[slot + 3, lane] == 0)) << k
            # Unequal thresholds could otherwise call an attribute without its prerequisite.
            for k in range(attributes):
                if prerequisites[k] & ~called:
                    called &= ~(1 << k)
            masks[row, PROFILE], masks[row, UNDETERMINED] = called, undetermined
            masks[row, MAP_PROFILE] = representatives[group, int(lanes[MAP_CLASS, lane]), 0]
            masks[row, MLE_PROFILE] = representatives[group, int(lanes[MLE_CLASS, lane]), 1]
            map_probabilities[row] = min(lanes[MAP_PROBABILITY, lane], 1.0)


@kernel
def summarize_classes(class_of: Ints, weights: Floats, count: int, attributes: int) -> tuple[Floats, Ints]:
    """Describe each class, from the (groups, profiles) weights. Returns two arrays, by group and class.

    The first holds the share of the class that has each attribute, then the class's weight, and then the share of its
    heaviest profile. The second holds that profile, which is reported as the MAP, and the class's lowest profile, which
    is reported as the MLE.
    """
    classes, representatives = (
        np.zeros((len(weights), count, attributes + 2)),
        np.zeros((len(weights), count, 2), np.int64),
    )
    for group in range(len(weights)):
        for profile in range(len(class_of)):
            if class_of[profile] < 0:
                continue
            own, weight = classes[group, class_of[profile]], weights[group, profile] + 1e-30
            if own[attributes] == 0:
                representatives[group, class_of[profile], 1] = profile
            for k in range(attributes):
                own[k] += weight * (profile >> k & 1)
            own[attributes] += weight
            if weight > own[attributes + 1] * TIE:
                own[attributes + 1], representatives[group, class_of[profile], 0] = weight, profile
        for own in classes[group]:
            for k in range(attributes + 2):
                if k != attributes:
                    own[k] /= own[attributes]
    return classes, representatives
