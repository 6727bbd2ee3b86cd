"""Assembles a fit's result from its estimates and the statistics that were asked for."""
