"""Samples in which ability is continuous, so that no diagnosis model is true, and groups differ in it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

PATTERNS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1]] * 2 + [[1, 1, 0], [1, 0, 1], [0, 1, 1], [1, 1, 1]])


@dataclass(frozen=True)
class Study:
    """A graded-response model on three abilities. An item's logit rises with a weighted mean of those that it needs."""

    persons: int = 2_000
    items: int = 30
    gaps: tuple = (0, 1)
    """Each group's mean ability, in standard deviations: one number, or one for each of the three abilities."""
    correlation: float = 0.7
    spread: float = 1.0
    """The standard deviation of ability in the last group."""
    steps: int = 1
    guess: float = 0.0
    booklets: int = 1
    """Each person answers two of this many blocks of items."""
    weighted: bool = False
    shift: float = 0.0
    """How many logits harder the first three items are for the last group."""

    @property
    def shifted_items(self) -> tuple[str, ...]:
        return ("i01", "i02", "i03") if self.shift else ()

    def request(self, seed: int) -> dict:
        rng = np.random.default_rng([5, seed])
        q, group = np.resize(PATTERNS, (self.items, 3)), np.arange(self.persons) % len(self.gaps)
        is_last = (group == len(self.gaps) - 1)[:, None]
        common, own = rng.normal(size=(self.persons, 1)), rng.normal(size=(self.persons, 3))
        ability = (self.correlation**0.5 * common + (1 - self.correlation) ** 0.5 * own) * np.where(
            is_last, self.spread, 1
        )
        means = np.array([np.broadcast_to(gap, 3) for gap in self.gaps], float)
        mix = q * rng.uniform(0.5, 1.5, q.shape)
        needed = (ability + (means - means.mean(axis=0))[group]) @ (mix / mix.sum(axis=1, keepdims=True)).T
        logits = rng.uniform(1, 2, self.items) * (needed - rng.normal(0, 0.7, self.items))
        logits -= self.shift * is_last * (np.arange(self.items) < 3)
        thresholds = 1.5 * (np.arange(self.steps) - (self.steps - 1) / 2)
        chances = self.guess + (1 - self.guess) * expit(logits[..., None] - thresholds)
        scores = (rng.random((*logits.shape, 1)) < chances).sum(axis=2)
        first = rng.integers(self.booklets, size=(self.persons, 1))
        met = (np.arange(self.items) * self.booklets // self.items - first) % self.booklets < 2
        names = [f"i{j:02}" for j in range(1, self.items + 1)]
        responses = pd.DataFrame(scores, columns=names).where(met).assign(group=group)
        if self.weighted:
            responses["weight"] = rng.lognormal(0, 0.7, self.persons)
        return {
            "responses": responses,
            "q_matrix": {
                "attributes": list("abc"),
                "items": {n: [r] * self.steps for n, r in zip(names, q.tolist(), strict=True)},
            },
            "read": {"group": "group", **({"weight": "weight"} if self.weighted else {})},
        }
