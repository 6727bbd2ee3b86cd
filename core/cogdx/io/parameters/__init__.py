"""Parameters as people state them, in a model document or as the truth of a simulation."""
