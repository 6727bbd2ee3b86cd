"""Checks of a model against responses: Q-matrix validation, rule selection, differential item functioning and drift."""
