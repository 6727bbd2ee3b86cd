"""Which items a test in use offers next: the most informative, under a cap on exposure, with new ones seeded in.

Exposure is capped by item eligibility. A hash of a person's id and an item's name decides whether the item may ever
be offered to that person, so no counts are kept, and every process decides alike.
"""

from collections.abc import Collection, Iterable
from hashlib import blake2b
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from cogdx.common.types import Bools, Ints
from cogdx.model.answers import Alignment
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring.adaptive import next_items

SEED_SHARE = 0.1


class Offer(TypedDict):
    item: str
    information: float | None
    """None for a new item, which has no parameters yet."""


class Pool:
    """The items that are in service. Those that the calibration lacks are new, and are offered to gather answers."""

    def __init__(
        self, calibration: Calibration, items: Iterable[str], seed_share: float = SEED_SHARE, max_exposure: float = 1.0
    ) -> None:
        self.calibration, self.seed_share, self.max_exposure = calibration, seed_share, max_exposure
        served, calibrated = dict.fromkeys(items), calibration.design.q_matrix.items
        self.new = [name for name in served if name not in calibrated] if seed_share else []
        self._names = [*calibrated, *self.new]
        self._align_new = Alignment(self.new)
        self._positions = {name: j for j, name in enumerate(self._names)}
        self._in_service = np.array([name in served for name in self._names])
        self._hashes = _hashes(self._names if max_exposure < 1 else ())

    def offers(
        self, responses: Responses, rows: Ints, count: int, suspended: Collection[str] = ()
    ) -> list[list[Offer]]:
        """For each of the rows, up to `count` items that it has not answered, in the order in which to ask them."""
        available, calibrated = self._in_service.copy(), len(self.calibration.design.item_names)
        available[[self._positions[name] for name in suspended if name in self._positions]] = False

        persons = np.array(responses.persons, object)

        def eligible(rows: Ints | slice, items: slice = slice(calibrated)) -> Bools:
            return available[items] & self._within_exposure(persons[rows], items)

        positions, information = next_items(self.calibration, responses, count, eligible, rows)
        offers = [
            [Offer(item=self._names[j], information=gain) for j, gain in zip(best, gains, strict=True) if j >= 0]
            for best, gains in zip(positions.tolist(), information.tolist(), strict=True)
        ]
        if self.new:
            answered, rng = self._align_new(responses.items, responses.answers), np.random.default_rng()
            for place, row in enumerate(rows[:, None]):
                seeds = eligible(row, slice(calibrated, None)).ravel()
                seeds[answered.take(row).items] = False
                offers[place] = self._seeded(offers[place], seeds, count, rng)
        return offers

    def _within_exposure(self, persons: Iterable[str], items: slice) -> Bools:
        """(persons, items), or one value for all. The sum of two hashes wraps around, and so is uniform too."""
        if self.max_exposure == 1:
            return np.ones((1, 1), bool)
        return _hashes(persons)[:, None] + self._hashes[items] < int(self.max_exposure * 2**64)

    def _seeded(self, best: list[Offer], seeds: Bools, count: int, rng: np.random.Generator) -> list[Offer]:
        """Give each place to a random new item with the chance `seed_share`, or if no calibrated item is left."""
        drawn = rng.permutation(np.flatnonzero(seeds))[:count]
        new, offers = [Offer(item=self.new[j], information=None) for j in drawn], list[Offer]()
        while len(offers) < count and (best or new):
            is_seed = new and (not best or rng.random() < self.seed_share)
            offers.append((new if is_seed else best).pop(0))
        return offers


def _hashes(names: Iterable[str]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(blake2b(name.encode(), digest_size=8).digest() for name in names), "<u8")
