"""What the core refuses, whatever the interface."""

ATTRIBUTES = 1_000
EXACT_ATTRIBUTES = 16
"""Of two levels each, under exact inference."""
LEVELS = 9
PROFILES = 65_536
"""Of a test under exact inference, and of one item's own attributes under any."""
ITEMS = 200_000
CANDIDATES = 5_000
"""The items from which a test is designed."""
PERSONS = 10_000_000
OPTION_ATTRIBUTES = 7
TOP_SCORE = 20
GROUPS = 50
ITEM_PARAMETERS = 1_024
"""Coefficients of one item, or of all the items that share some."""
DESIGN_CELLS = 2**24
"""Entries of one item's design matrix: reduced profiles x steps x coefficients."""
