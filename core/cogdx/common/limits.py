"""What the core refuses, whatever the interface."""

ATTRIBUTES = 16
LEVELS = 9
PROFILES = 65_536
"""Of a test under exact inference, and of one item's own attributes under any."""
ITEMS = 5_000
PERSONS = 10_000_000
TOP_SCORE = 20
GROUPS = 50
ITEM_PARAMETERS = 1_024
"""Coefficients of one item, or of all the items that share some."""
DESIGN_CELLS = 2**24
"""Entries of one item's design matrix: reduced profiles x steps x coefficients."""
