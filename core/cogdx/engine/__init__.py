"""All compiled code. It works on plain arrays, and knows no rule, structure or item by name.

These words recur:

- A *unit* is what the E-step treats as one response: an item, or one step of an item.
- A *cell* is a set of profiles that have the same probabilities on one unit. A DINA item has two.
- A *class* is a set of profiles that have the same probabilities on every unit, so the test cannot tell them apart.
- The *probability table* is one flat array of the probability of each category in each cell of each unit. A *place* is
  an index into it. Expected counts have the same layout.
- A *point* is the vector of all parameters that EM moves, and a *coordinate* is an index into it.

A score of -1 is a missing answer.

Kernels often cast an index to an unsigned type, which spares it numba's test for a negative index.
"""
