import signal

from hypothesis import HealthCheck, settings

# A shell's background job ignores Ctrl-C, and so would every process that the tests start and then interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Archives hold the time at which they were made, and parallel workers must agree on every test's id."""
    return argname if isinstance(val, bytes) else None
