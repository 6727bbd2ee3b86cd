"""The precision of a fit: its information, the covariance of its estimates, and their standard errors."""
