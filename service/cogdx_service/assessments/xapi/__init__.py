"""Answers that arrive as xAPI statements: checking, reading and storing them."""
