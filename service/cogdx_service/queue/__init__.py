"""The queue of jobs: submitting them, lending them to workers, and expiring them. `completion` ends them."""
