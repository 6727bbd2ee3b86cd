"""A calibration applied to persons: posteriors, calls, person fit and the next item."""
