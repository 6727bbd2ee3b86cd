"""Assessments: their definitions, their answers and their scheduled calibrations."""
