"""A school year: pupils learn three skills over six sittings, each of 6 out of 18 DINA items, and no item changes."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from tests.service.platforms import Assessment

VECTORS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1], [1, 0, 1]] * 3)
Q_MATRIX = {"attributes": ["add", "carry", "borrow"], "items": {f"i{j}": q for j, q in enumerate(VECTORS.tolist(), 1)}}
PROFILES = np.array(list(product((0, 1), repeat=3)))
GUESS, SLIP, FIRST_RATE, LAST_RATE, SITTINGS = 0.2, 0.1, 0.16, 0.85, 6
GAIN = 1 - ((1 - LAST_RATE) / (1 - FIRST_RATE)) ** (1 / (SITTINGS - 1))


def chances(profiles):
    """(..., items) of a right answer."""
    return np.where((profiles[..., None, :] >= VECTORS).all(axis=-1), 1 - SLIP, GUESS)


@dataclass
class Year:
    skills: np.ndarray
    """(sittings, pupils, attributes)."""
    scores: np.ndarray
    """(sittings, pupils, items), with -1 for an item that was not set."""

    @classmethod
    def draw(cls, seed, pupils=500, same_forms=False):
        """Each pupil has their own random items, or else all have one of three forms in turn."""
        rng = np.random.default_rng(seed)
        rates = np.array([FIRST_RATE] + [GAIN] * (SITTINGS - 1))
        skills = np.logical_or.accumulate(rng.random((SITTINGS, pupils, 3)) < rates[:, None, None])
        scores = (rng.random((SITTINGS, pupils, len(VECTORS))) < chances(skills)).astype(int)
        is_set = np.arange(len(VECTORS)) // 6 == np.arange(SITTINGS)[:, None, None] % 3
        is_set = np.broadcast_to(is_set, scores.shape)
        return cls(skills, np.where(is_set if same_forms else rng.permuted(is_set, axis=2), scores, -1))

    def reverse(self, item, sitting):
        column = self.scores[sitting, :, list(Q_MATRIX["items"]).index(item)]
        column[column >= 0] ^= 1

    def filtered(self):
        """(pupils, attributes) final mastery, by the forward algorithm with the true parameters."""
        moves = np.array([[1 - GAIN, GAIN], [0, 1]])[PROFILES[:, None], PROFILES].prod(axis=2)
        belief, right = np.where(PROFILES, FIRST_RATE, 1 - FIRST_RATE).prod(axis=1), chances(PROFILES)
        for sitting, scores in enumerate(self.scores):
            likelihood = np.exp((scores == 1) @ np.log(right.T) + (scores == 0) @ np.log(1 - right.T))
            belief = (belief @ moves if sitting else belief) * likelihood
        return belief @ PROFILES / belief.sum(axis=1, keepdims=True)

    def accuracy(self, mastery):
        return ((mastery >= 0.5) == self.skills[-1]).mean()

    def send(self, client, **definition):
        """Append each sitting and calibrate. Returns the runs, and each pupil's final mastery as the service has it."""
        test, runs = Assessment(client, q_matrix=Q_MATRIX, **definition), []
        pupils = [f"p{n:05}" for n in range(self.scores.shape[1])]
        for attempt, scores in enumerate(self.scores, 1):
            rows = np.where(scores < 0, None, scores).tolist()
            responses = {"items": list(Q_MATRIX["items"]), "persons": pupils, "scores": rows}
            test.post("/responses", responses=responses, attempt=attempt, profiles=False)
            runs.append(test.run())
        profiles = test.get(f"/persons?limit={len(pupils)}")["profiles"]
        return runs, np.array([list(each["mastery"].values()) for each in profiles])
