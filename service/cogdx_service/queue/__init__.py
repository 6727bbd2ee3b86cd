"""The life of a job, from the broker to its expiry."""
