"""One run of EM, from one start."""

from collections.abc import Callable
from typing import Self

import numpy as np

from cogdx.common.types import Floats
from cogdx.engine import em
from cogdx.engine.em_state import EM_POINT, POINT, STATE, TRIAL, VECTORS
from cogdx.engine.inference import placeholder_tree
from cogdx.engine.langevin import add_noise
from cogdx.estimation.objective import Objective

PATIENCE = 3
"""This many small changes in a row are convergence. A single one may be only a shortened step."""


class EmRun:
    """A run can be stopped at a loose tolerance, and continued later to a tighter one."""

    def __init__(self, objective: Objective, start: Floats, plain_steps: int = 3, accelerated: bool = True) -> None:
        """The first `plain_steps` iterations are not accelerated, to keep the start in its basin of attraction."""
        self.objective = objective
        self._vectors = np.zeros((VECTORS, objective.size))
        self._vectors[POINT] = self._vectors[TRIAL] = self._vectors[EM_POINT] = start
        self._states = np.zeros(1, STATE)
        self._state = self._states[0]
        self._state["objective"], self._state["step_length"], self._state["plain_steps"] = -np.inf, 1.0, plain_steps
        self._state["accelerated"] = self.accelerated = accelerated
        self._state["patience"] = PATIENCE
        self._tolerance = self._state["rival"] = np.inf

    @property
    def point(self) -> Floats:
        """The best point so far."""
        return self._vectors[POINT]

    @property
    def loss(self) -> float:
        """Minus twice the objective: the deviance plus the prior's penalty."""
        return -2 * float(self._state["objective"])

    @property
    def deviance(self) -> float:
        return -2 * float(self._state["loglik"])

    @property
    def iterations(self) -> int:
        return int(self._state["iterations"])

    @property
    def converged(self) -> bool:
        """Whether it has met the tightest tolerance that was asked of it."""
        return bool(self._state["small_changes"] >= self._state["patience"])

    def fit_counts(self, counts: Floats, steps: int) -> tuple[Floats, Floats]:
        """Take M-steps of the items alone towards these counts by place, with no prior and no acceleration.

        Returns the point that they reach, and its probability table.
        """
        objective, no_groups = self.objective, self.objective.buffers.weights[:0]
        buffers = em.Buffers(np.zeros(len(counts)), no_groups, np.append(counts, 0.0))
        model = objective.layout.items, objective.item_scratch, objective.population, objective.no_prior, buffers
        tree, blocks, scratch = placeholder_tree()
        for iterations, has_sums in (0, False), (steps, True):
            em.iterate(tree, blocks, scratch, *model, self._vectors, self._states, 0.0, iterations, has_sums)
        return self._vectors[TRIAL].copy(), buffers.probabilities

    def take_noisy_step(self, noise: Floats) -> None:
        """One step of the chain that `engine.langevin` describes. The run must not be accelerated."""
        objective = self.objective
        objective.iterate(self._vectors, self._states, 0.0, 1)
        add_noise(objective.layout.items, objective.item_scratch, objective.population, self._vectors[TRIAL], noise)

    def resume(self) -> Self:
        """Begin again after the objective's prior has changed a little, but keep what acceleration has learned."""
        self._vectors[TRIAL] = self._vectors[EM_POINT]
        self._state["objective"], self._tolerance = -np.inf, np.inf
        self._state["iterations"] = self._state["trial_is_accelerated"] = self._state["small_changes"] = 0
        return self

    def discard(self) -> None:
        """Free its vectors. It keeps its loss and its count of iterations, and cannot advance again."""
        self._vectors = np.zeros((VECTORS, 0))

    def advance(
        self, tolerance: float, max_iterations: int, report: Callable[[Self], None], patience: int = PATIENCE
    ) -> Self:
        """Iterate until the deviance changes by less than `tolerance`, or the run has taken `max_iterations` in all."""
        self._state["patience"] = patience
        if tolerance < self._tolerance:
            self._state["small_changes"], self._tolerance = 0, tolerance
        while self._vectors.size and self.iterations < max_iterations and not self.converged:
            self.objective.iterate(self._vectors, self._states, tolerance, max_iterations - self.iterations)
            report(self)
        return self

    def race(
        self, rival: Self, margin: float, tolerance: float, max_iterations: int, report: Callable[[Self], None]
    ) -> Self:
        """`advance`, but stop early if the loss settles within `margin` of the rival's, or falls too slowly to."""
        self._state["rival"], self._state["margin"] = rival.loss, margin
        self.advance(tolerance, max_iterations, report)
        self._tolerance = self._state["rival"] = np.inf
        return self
