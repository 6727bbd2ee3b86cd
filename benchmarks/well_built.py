"""Well-built tests and their answers, generated without the product's code."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

POPULATIONS = ("correlated", "independent", "chained")


@dataclass
class Generated:
    scores: np.ndarray
    """(persons, items)"""
    needs: np.ndarray
    """(items, attributes) the Q-matrix."""
    profiles: np.ndarray
    """(persons, attributes)"""
    rates: np.ndarray
    """(attributes,) the population's mastery rates."""
    top: int
    """Every item's top score."""

    def inputs(self, needs=None):
        """The responses and a Q-matrix, as `cogdx.fit` takes them."""
        needs = self.needs if needs is None else needs
        items = {f"i{j}": [row] * self.top for j, row in enumerate(needs.astype(int).tolist())}
        q_matrix = {"attributes": [f"a{k}" for k in range(needs.shape[1])], "items": items}
        return {"items": list(items), "scores": self.scores.tolist()}, q_matrix


def generate(rng, persons, attributes, population="correlated", top=1, alone=3, paired=2, change=None):
    """Each attribute has `alone` items of its own, and `paired` more with another attribute.

    Guess and slip run from 0.1 to 0.3, and the rules are a mix of DINA, DINO and additive. `change` may alter the
    profiles in place before they answer.
    """
    singles = np.eye(attributes, dtype=bool)
    pairs = [singles[k] | singles[(k + 1 + shift) % attributes] for shift in range(paired) for k in range(attributes)]
    needs = np.array([*np.tile(singles, (alone, 1)), *pairs])
    profiles, rates = _profiles(rng, persons, attributes, population)
    if change:
        change(profiles)
    share = profiles @ needs.T.astype(float) / needs.sum(axis=1)
    earned = np.choose(rng.integers(3, size=len(needs)), [share == 1, share > 0, share])
    guess, slip = rng.uniform(0.1, 0.3, (2, len(needs)))
    return Generated(rng.binomial(top, guess + (1 - guess - slip) * earned), needs, profiles, rates, top)


def _profiles(rng, persons, attributes, population):
    """Correlated attributes have tetrachoric correlations of 0.5. Chained ones form chains of up to four."""
    if population == "chained":
        chains = np.array_split(np.arange(attributes), -(-attributes // 4))
        rates = np.concatenate([np.linspace(1, 0, len(chain) + 2)[1:-1] for chain in chains])
        levels = np.repeat(rng.random((persons, len(chains))), [len(chain) for chain in chains], axis=1)
        return levels < rates, rates
    shared, rates = 0.5 * (population == "correlated"), rng.uniform(0.35, 0.65, attributes)
    abilities = shared**0.5 * rng.normal(size=(persons, 1)) + (1 - shared) ** 0.5 * rng.normal(
        size=(persons, attributes)
    )
    return abilities < ndtri(rates), rates
