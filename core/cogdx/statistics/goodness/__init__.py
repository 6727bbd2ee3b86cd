"""Goodness of fit: of the whole model, its items and their pairs, the Q-matrix and the hierarchy."""
