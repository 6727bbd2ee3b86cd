"""The kinds of job, with their requests and results."""
