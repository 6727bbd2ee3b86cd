"""Forms of one test: the same items, shuffled within blocks of difficulty."""

from collections import Counter
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from heapq import heapify, heapreplace
from math import factorial, prod
from statistics import median_high, median_low

import numpy as np

from cogdx.common.display import count
from cogdx.common.errors import InputError

BLOCKS = ("easy", "medium", "hard")
MEDIUM = 1


def block_of(ratings: Sequence[int]) -> int:
    """The median rating. Where the two middle ones differ, medium is one of them or lies between them."""
    low, high = median_low(ratings), median_high(ratings)
    return low if low == high else MEDIUM


def shuffled(blocks: Sequence[Sequence[str]], forms: int, seed: int) -> list[tuple[str, ...]]:
    """Distinct orders of the items, shuffled within each block. Asking for more leaves the first ones as they were."""
    possible = prod(factorial(min(len(block), 20)) for block in blocks)
    if forms > possible:
        sizes = ", ".join(f"{len(block)} {name}" for name, block in zip(BLOCKS, blocks, strict=True))
        raise InputError(
            f"Items that are {sizes} can be put in only {count(possible, 'order')}, and forms is {forms}. Ask for "
            "fewer forms, or add items.",
            "forms",
        )
    rng, found = np.random.default_rng(seed), dict[tuple[str, ...], None]()
    blocks = [sorted(block) for block in blocks]
    while len(found) < forms:
        found[tuple(block[place] for block in blocks for place in rng.permutation(len(block)).tolist())] = None
    return list(found)


def assign(students: Sequence[str], forms: int, seed: int, earlier: Mapping[str, int]) -> dict[str, int]:
    """Each student's form, from 1. Those assigned earlier keep theirs, and each of the rest joins the smallest.

    They join in the order of a hash of their ids, so the order of the list changes nothing, and neighbours in a
    roster are no likelier than others to share a form.
    """
    assigned, taken = dict(earlier), Counter(earlier.values())
    sizes = [(taken[form], form) for form in range(1, forms + 1)]
    heapify(sizes)
    for student in sorted(set(students) - earlier.keys(), key=lambda id: blake2b(f"{seed} {id}".encode()).digest()):
        size, assigned[student] = sizes[0]
        heapreplace(sizes, (size + 1, assigned[student]))
    return {student: assigned[student] for student in [*students, *earlier]}
