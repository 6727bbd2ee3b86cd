"""Mastery regressed on persons' covariates."""
