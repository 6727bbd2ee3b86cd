"""Standard errors from refits: the bootstrap, and a survey's replicate weights."""
