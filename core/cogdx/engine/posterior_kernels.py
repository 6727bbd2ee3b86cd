"""Each person's posterior and classification, from the likelihoods of the E-step."""

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine.estep import TINY, Scratch, likelihoods
from cogdx.engine.jit import inner, kernel
from cogdx.engine.lanes import ABSENT, WIDTH, Lanes, load, log, maximum, splat, store, where_code, where_greater
from cogdx.engine.packing import Blocks
from cogdx.engine.tree import FIRST, Tree

MARGINAL, MAP_CLASS, MAP_PROBABILITY, MLE_CLASS, MASTERY = range(5)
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
    """Fill the (rows, classes) `posterior` and (rows,) `loglik` at the blocks' rows."""
    root, lanes = tree.nodes[-1, FIRST], np.zeros((weights.shape[1] + 2, WIDTH))
    for block in range(len(blocks.groups)):
        log_scale = likelihoods(tree, blocks, block, probabilities, scratch)
        marginal = splat(TINY)
        for c in range(weights.shape[1]):
            joint = _likelihood(tree, scratch, root + c) * weights[blocks.groups[block], c]
            store(lanes, c + 2, joint)
            marginal = marginal + joint
        store(lanes, 0, 1.0 / marginal)
        store(lanes, 1, log(marginal) + log_scale)
        for lane in range(WIDTH):
            row = blocks.rows[block, lane]
            if row >= 0:
                loglik[row] = lanes[1, lane]
                for c in range(weights.shape[1]):
                    posterior[row, c] = lanes[c + 2, lane] * lanes[0, lane]


@inner
def _likelihood(tree: Tree, scratch: Scratch, slot: int) -> Lanes:
    return load(scratch.slots, tree.pairs[np.uint32(slot), 0]) * load(scratch.slots, tree.pairs[np.uint32(slot), 1])


@inner
def _summarize(
    tree: Tree,
    blocks: Blocks,
    block: int,
    probabilities: Floats,
    classes: Floats,
    unit_masks: Ints,
    scratch: Scratch,
    lanes: Floats,
) -> None:
    """Reduce one block's posteriors to the slots of `lanes`.

    Each attribute has four. One sums the joint probability of the classes whose profiles all hold it. The next two
    sum that of the classes where only some do, weighted by their share and then in full. The last counts the answered
    units that measure it.
    """
    attributes, root = classes.shape[1] - 2, tree.nodes[-1, FIRST]
    likelihoods(tree, blocks, block, probabilities, scratch)
    zero, marginal = splat(0.0), splat(TINY)
    for slot in range(MASTERY + 4 * attributes):
        store(lanes, slot, zero)
    best_probability = best_class = best_likelihood = likeliest = zero
    for c in range(len(classes)):
        likelihood = _likelihood(tree, scratch, root + c)
        joint = likelihood * classes[c, attributes]
        marginal = marginal + joint
        probability = joint * classes[c, attributes + 1]
        best_class = where_greater(probability, best_probability * TIE, splat(c), best_class)
        best_probability = maximum(probability, best_probability)
        likeliest = where_greater(likelihood, best_likelihood * TIE, splat(c), likeliest)
        best_likelihood = maximum(likelihood, best_likelihood)
        for k in range(attributes):
            slot, share = MASTERY + 4 * k, classes[c, k]
            if share == 1:
                store(lanes, slot, load(lanes, slot) + joint)
            elif share > 0:
                store(lanes, slot + 1, load(lanes, slot + 1) + joint * share)
                store(lanes, slot + 2, load(lanes, slot + 2) + joint)
    store(lanes, MARGINAL, 1.0 / marginal)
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
    lanes = np.zeros((MASTERY + 4 * attributes, WIDTH))
    for block in range(len(blocks.groups)):
        group = blocks.groups[block]
        _summarize(tree, blocks, block, probabilities, classes[group], unit_masks, scratch, lanes)
        for lane in range(WIDTH):
            row, scale = blocks.rows[block, lane], lanes[MARGINAL, lane]
            if row < 0:
                break
            called = undetermined = 0
            for k in range(attributes):
                slot = MASTERY + 4 * k
                least = lanes[slot, lane] * scale
                probability = min(least + lanes[slot + 1, lane] * scale, 1.0)
                mastery[row, k], answered[row, k] = probability, lanes[slot + 3, lane]
                called |= (probability * TIE >= thresholds[k]) << k
                depends_on_split = (
                    split_is_arbitrary
                    & (least * TIE < thresholds[k])
                    & (least + lanes[slot + 2, lane] * scale >= thresholds[k])
                )
                undetermined |= (depends_on_split | (lanes[slot + 3, lane] == 0)) << k
            # Unequal thresholds could otherwise call an attribute without its prerequisite.
            for k in range(attributes):
                if prerequisites[k] & ~called:
                    called &= ~(1 << k)
            masks[row, PROFILE], masks[row, UNDETERMINED] = called, undetermined
            masks[row, MAP_PROFILE] = representatives[group, int(lanes[MAP_CLASS, lane]), 0]
            masks[row, MLE_PROFILE] = representatives[group, int(lanes[MLE_CLASS, lane]), 1]
            map_probabilities[row] = min(lanes[MAP_PROBABILITY, lane] * scale, 1.0)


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
