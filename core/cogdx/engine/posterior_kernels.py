"""Each person's posterior and classification, from the likelihoods of the E-step.

The kernels take several versions of a calibration, as (versions, places) probabilities and (versions, groups, classes)
weights, and average the posterior over them. The first version is the estimate, and any others are draws around it.
"""

import numpy as np

from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine.estep import TINY, Scratch, likelihoods
from cogdx.engine.jit import inner, kernel, kernel_in_place
from cogdx.engine.lanes import ABSENT, WIDTH, Lanes, load, log, maximum, splat, store, where_code, where_greater
from cogdx.engine.packing import Blocks
from cogdx.engine.tree import FIRST, Tree

MAP_CLASS, MAP_PROBABILITY, MLE_CLASS, STEPS = range(4)
"""Slots of the scratch lanes. From STEPS on, three for each step and one for each attribute: see `_summarize`."""
CALLS, MAP_PROFILE, MLE_PROFILE = range(3)
"""The profiles that `classify_blocks` writes."""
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
        _average_posterior(tree, blocks, block, probabilities, weights, scratch, lanes)
        for lane in range(WIDTH):
            row = blocks.rows[block, lane]
            if row >= 0:
                loglik[row] = lanes[classes, lane]
                for c in range(classes):
                    posterior[row, c] = lanes[c, lane]


@kernel_in_place
def _average_posterior(
    tree: Tree, blocks: Blocks, block: int, probabilities: Floats, weights: Floats, scratch: Scratch, posterior: Floats
) -> None:
    """Fill one slot of `posterior` for each class, and one more with the first version's log-likelihood.

    The first version comes last, so its likelihoods are those left in `scratch`.
    """
    root, versions = tree.nodes[-1, FIRST], len(probabilities)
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
            store(posterior, len(own), log(marginal) + log_scale)


@kernel_in_place
def leave_one_out(
    tree: Tree, blocks: Blocks, probabilities: Floats, weights: Floats, counts: Floats, scratch: Scratch, sums: Floats
) -> None:
    """How well the (groups, classes) expected `counts` predict each person, and how much of that is their own doing.

    Fills the (blocks, 2, WIDTH) `sums`: a person's likelihood summed over the counts, and over their own part of the
    counts. Both are relative to its sum over the `weights`, from which the counts came.
    """
    root = tree.nodes[-1, FIRST]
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

    Each step up an attribute's levels has three. One sums the posterior probability of the classes whose profiles all
    reach it. The next two sum that of the classes where only some do, weighted by their share and then in full. After
    those, one for each attribute counts the answered units that measure it.
    """
    steps, root, zero = classes.shape[1] - 2, tree.nodes[-1, FIRST], splat(0.0)
    counted = STEPS + 3 * steps
    for slot in range(len(lanes)):
        store(lanes, slot, zero)
    best_probability = best_class = best_likelihood = likeliest = zero
    for c in range(len(classes)):
        likelihood, chance = _likelihood(tree, scratch, root + c), load(posterior, c)
        probability = chance * classes[c, steps + 1]
        best_class = where_greater(probability, best_probability * TIE, splat(c), best_class)
        best_probability = maximum(probability, best_probability)
        likeliest = where_greater(likelihood, best_likelihood * TIE, splat(c), likeliest)
        best_likelihood = maximum(likelihood, best_likelihood)
        for step in range(steps):
            slot, share = STEPS + 3 * step, classes[c, step]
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
        for k in range(len(lanes) - counted):
            if unit_masks[blocks.entry_unit[entry]] >> k & 1:
                store(lanes, counted + k, load(lanes, counted + k) + answered)


@inner
def call_levels(reached: Floats, owners: Ints, thresholds: Floats, requirements: Ints, calls: Ints) -> None:
    """Fill one person's (attributes,) `calls` from the (steps,) probabilities that each level is `reached`.

    `owners` holds each step's attribute, and `requirements` every pair of an attribute and one that it requires.
    """
    for k in range(len(calls)):
        calls[k] = 0
    for step in range(len(owners)):
        calls[owners[step]] += reached[step] * TIE >= thresholds[owners[step]]
    # Unequal thresholds could otherwise call an attribute without its prerequisite.
    for pair in range(len(requirements)):
        if calls[requirements[pair, 1]] == 0:
            calls[requirements[pair, 0]] = 0


@kernel
def classify_blocks(
    tree: Tree,
    blocks: Blocks,
    probabilities: Floats,
    weights: Floats,
    classes: Floats,
    representatives: Ints,
    digits: Ints,
    unit_masks: Ints,
    owners: Ints,
    requirements: Ints,
    split_is_arbitrary: bool,
    thresholds: Floats,
    scratch: Scratch,
    reached: Floats,
    map_probabilities: Floats,
    profiles: Ints,
    answered: Ints,
    undetermined: Bools,
) -> None:
    """Fill the last five arrays at the blocks' rows. `reached` is (rows, steps), and `profiles` (rows, 3, attributes).

    `classes` and `representatives` come from `summarize_classes`, and `digits` holds every profile's levels. With
    `split_is_arbitrary`, the data do not say how a class's weight is split among its profiles, so a call that depends
    on that split is marked as undetermined.
    """
    attributes, counted = len(thresholds), STEPS + 3 * len(owners)
    lanes, posterior = np.zeros((counted + attributes, WIDTH)), np.zeros((weights.shape[2] + 1, WIDTH))
    own, calls = np.zeros(len(owners)), np.empty(attributes, np.int8)
    for block in range(len(blocks.groups)):
        group = blocks.groups[block]
        _average_posterior(tree, blocks, block, probabilities, weights, scratch, posterior)
        _summarize(tree, blocks, block, posterior, classes[group], unit_masks, scratch, lanes)
        for lane in range(WIDTH):
            row = blocks.rows[block, lane]
            if row < 0:
                break
            for k in range(attributes):
                answered[row, k], undetermined[row, k] = lanes[counted + k, lane], lanes[counted + k, lane] == 0
            for step in range(len(owners)):
                slot, k = STEPS + 3 * step, owners[step]
                least, most = lanes[slot, lane], lanes[slot, lane] + lanes[slot + 2, lane]
                reached[row, step] = own[step] = min(least + lanes[slot + 1, lane], 1.0)
                undetermined[row, k] |= split_is_arbitrary & (least * TIE < thresholds[k]) & (most >= thresholds[k])
            call_levels(own, owners, thresholds, requirements, calls)
            most_probable = representatives[group, int(lanes[MAP_CLASS, lane]), 0]
            likeliest = representatives[group, int(lanes[MLE_CLASS, lane]), 1]
            for k in range(attributes):
                profiles[row, CALLS, k] = calls[k]
                profiles[row, MAP_PROFILE, k] = digits[most_probable, k]
                profiles[row, MLE_PROFILE, k] = digits[likeliest, k]
            map_probabilities[row] = min(lanes[MAP_PROBABILITY, lane], 1.0)


def summarize_classes(class_of: Ints, weights: Floats, count: int, reached: Bools) -> tuple[Floats, Ints]:
    """Describe each class, from the (groups, profiles) weights and the (profiles, steps) levels that are reached.

    Returns two arrays, by group and class. The first holds the share of the class that reaches each step, then the
    class's weight, and then the share of its heaviest profile. The second holds that profile, which is reported as the
    MAP, and the class's lowest profile, which is reported as the MLE.
    """
    steps = reached.shape[1]
    classes, representatives = np.zeros((len(weights), count, steps + 2)), np.zeros((len(weights), count, 2), np.int64)
    _describe_classes(class_of, weights, reached, classes, representatives)
    return classes, representatives


@kernel_in_place
def _describe_classes(class_of: Ints, weights: Floats, reached: Bools, classes: Floats, representatives: Ints) -> None:
    steps = reached.shape[1]
    for group in range(len(weights)):
        for profile in range(len(class_of)):
            if class_of[profile] < 0:
                continue
            own, weight = classes[group, class_of[profile]], weights[group, profile] + 1e-30
            if own[steps] == 0:
                representatives[group, class_of[profile], 1] = profile
            for step in range(steps):
                own[step] += weight * reached[profile, step]
            own[steps] += weight
            if weight > own[steps + 1] * TIE:
                own[steps + 1], representatives[group, class_of[profile], 0] = weight, profile
        for own in classes[group]:
            for column in range(steps + 2):
                if column != steps:
                    own[column] /= own[steps]
