"""What one run of EM keeps between iterations: a matrix of vectors, and a record of numbers."""

import numpy as np

MEMORY = 12
"""The number of past steps that L-BFGS uses."""

# The rows of the matrix.
POINT = 0  # the best point so far
TRIAL = 1  # the point of the next E-step
EM_POINT = 2  # where plain EM would go from POINT
GRADIENT = 3  # of the objective at POINT
TRIAL_GRADIENT = 4
CURVATURE = 5  # the complete-data information, at the coordinates where it is diagonal
DIRECTION = 6
STEPS = 7  # a ring buffer of past steps, s
GRADIENT_CHANGES = STEPS + MEMORY  # a ring buffer of the gradient's fall over each, y
VECTORS = GRADIENT_CHANGES + MEMORY

STATE = np.dtype(
    [
        ("objective", "f8"),  # at POINT
        ("loglik", "f8"),  # at POINT
        ("log_prior", "f8"),  # of the profile weights at TRIAL
        ("slope", "f8"),  # the objective's directional derivative along TRIAL - POINT
        ("step_length", "f8"),  # multiplies the direction, and grows while the objective is not concave
        ("rival", "f8"),  # the least loss of the other runs, or infinity
        ("margin", "f8"),  # a run whose loss settles this near its rival's has found the same optimum
        ("iterations", "i8"),
        ("accelerated", "i8"),  # whether the run uses acceleration at all
        ("plain_steps", "i8"),  # iterations of plain EM to take before it does
        ("trial_is_accelerated", "i8"),
        ("backtracks", "i8"),  # since the last accepted trial
        ("small_changes", "i8"),  # iterations in a row that changed the deviance by less than the tolerance
        ("patience", "i8"),  # the number of them that is convergence
        ("history", "i8"),  # the pairs (s, y) that were stored since the last reset
        ("gamma", "f8"),  # this and the next two are L-BFGS's, as `acceleration` defines them
        ("rho", "f8", MEMORY),
        ("alpha", "f8", MEMORY),
    ]
)
