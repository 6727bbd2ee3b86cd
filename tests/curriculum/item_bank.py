"""A platform's item bank, and pupils who answer a few items on each of a few consecutive attributes."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

ANSWERS_EACH, MET = 5, 8


@dataclass
class Bank:
    """Item j needs attribute j // `items_each`, and a fifth of the items need the next attribute too."""

    attributes: int
    items_each: int
    levels: int = 2
    seed: int = 0

    def __post_init__(self):
        self.rng = rng = np.random.default_rng(self.seed)
        first = np.repeat(np.arange(self.attributes), self.items_each)
        self.needs = np.c_[first, np.where(rng.random(len(first)) < 0.2, (first + 1) % self.attributes, first)]
        self.guess, self.success = rng.uniform(0.1, 0.3, len(first)), rng.uniform(0.7, 0.9, len(first))
        self.intercepts, self.slopes = rng.normal(0, 0.7, self.attributes), rng.uniform(1, 2, self.attributes)
        self.held = np.empty((0, self.attributes), np.int8)
        self.units = np.empty(0, int)

    def definition(self):
        items = {f"i{j}": [f"s{k}" for k in dict.fromkeys(own)] for j, own in enumerate(self.needs.tolist())}
        q_matrix = {"attributes": [f"s{k}" for k in range(self.attributes)], "items": items}
        return {"q_matrix": q_matrix} | ({"model": {"levels": self.levels}} if self.levels > 2 else {})

    def answers(self, pupils, ability=0.0, homework=None):
        """A long table of new pupils' answers. With `homework`, all of them answer that item among the others."""
        rng, first = self.rng, len(self.held)
        chances = expit(self.intercepts + self.slopes * rng.normal(ability, 1, (pupils, 1)))
        units = rng.integers(self.attributes, size=pupils) if homework is None else homework // self.items_each
        self.held = np.vstack([self.held, rng.binomial(self.levels - 1, chances).astype(np.int8)])
        self.units = np.r_[self.units, np.broadcast_to(units, pupils)]
        return self._sitting(np.arange(first, first + pupils), homework)

    def answers_after_learning(self, pupils):
        """The first pupils' answers on their units again, after three in ten of their attributes have risen a level."""
        gains = self.rng.random((pupils, self.attributes)) < 0.3
        self.held[:pupils] = np.minimum(self.held[:pupils] + gains, self.levels - 1)
        return self._sitting(np.arange(pupils))

    def _sitting(self, pupils, homework=None):
        met = (self.units[pupils, None] + np.arange(MET)) % self.attributes
        places = self.rng.integers(self.items_each, size=met.shape)
        if homework is not None:
            places[:, 0] = homework % self.items_each
        items = met[..., None] * self.items_each + (places[..., None] + np.arange(ANSWERS_EACH)) % self.items_each
        items, rows = items.ravel(), np.repeat(pupils, MET * ANSWERS_EACH)
        share = self.held[rows[:, None], self.needs[items]].mean(axis=1) / (self.levels - 1)
        scores = self.rng.random(len(items)) < self.guess[items] + share * (self.success - self.guess)[items]
        ids, names = np.char.add("p", rows.astype(str)), np.char.add("i", items.astype(str))
        return pd.DataFrame({"id": ids, "item": names, "score": scores.astype(int)})


def reversed_key(table, item):
    return table.assign(score=table["score"] ^ (table["item"] == f"i{item}"))


def send(test, table, **fields):
    """Append a long table in parts that one request may hold."""
    for start in range(0, len(table), size := 5_000 * MET * ANSWERS_EACH):
        files = {"responses": ("log.csv", table[start : start + size].to_csv(index=False))}
        reply = test.client.post(
            f"{test.path}/responses", files=files, data={"spec": json.dumps({"profiles": False} | fields)}
        )
        assert reply.ok, reply.text
