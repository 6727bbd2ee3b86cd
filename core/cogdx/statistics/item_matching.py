"""The bipartite matching of items to attributes that Gu and Xu's (2021) condition for generic identification needs."""

from cogdx.common import bits


def has_three_parts(items: list[tuple[int, int]], attributes: int) -> bool:
    """Whether two items can be matched to each attribute so that the rest still measure them all.

    `items` holds, for each type of item, a mask of the attributes that it can stand for, and its number of copies.
    Narrow items are matched first, which leaves the widest. Failing that, three for each attribute will do as well.
    """
    rows = sorted([mask for mask, copies in items if mask for _ in range(min(copies, 3 * mask.bit_count()))])
    rows.sort(key=int.bit_count)
    for each in (2, 3):
        held: list[list[int]] = [[] for _ in range(attributes)]
        unmatched, rest, full = each * attributes, 0, set[int]()
        for row in rows:
            if unmatched and _match(row, held, each, full):
                unmatched -= 1
            else:
                rest |= row
        if unmatched:
            return False
        if each == 3 or rest == (1 << attributes) - 1:
            break
    return True


def _match(row: int, held: list[list[int]], most: int, full: set[int]) -> bool:
    """Give the row to one of its attributes, moving others along the shortest augmenting path if need be.

    The attributes that a failed search reached can never take another row. They are added to `full`, and skipped.
    """
    reached_by: dict[int, tuple[int, int | None]] = {k: (row, None) for k in bits.members(row) if k not in full}
    queue = list(reached_by)
    for k in queue:
        if len(held[k]) < most:
            moved, source = reached_by[k]
            held[k].append(moved)
            while source is not None:
                held[source][held[source].index(moved)] = reached_by[source][0]
                moved, source = reached_by[source]
            return True
        for other in held[k]:
            further = [each for each in bits.members(other) if each not in reached_by and each not in full]
            reached_by |= dict.fromkeys(further, (other, k))
            queue += further
    full.update(queue)
    return False
