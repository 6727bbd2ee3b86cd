"""A Q-matrix from the responses.

`search` alternates between a fit and a new choice of every q-vector, which `candidates` weighs, from the first guesses
of `starts`. `chain` then draws Q-matrices around the best, to say how probable each cell is. `discover` runs these for
each number of attributes, and `verdict` sets the result against one trait and against noise.

A *row* is what has one q-vector: an item, or one step of it.
"""
