import subprocess
import sys

SCRIPT = """
import numpy
from threadpoolctl import threadpool_info, threadpool_limits
from cogdx.common.threads import one_thread

def counts():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

threadpool_limits(2, "blas")
first = one_thread()
first.__enter__()
import scipy.linalg
with one_thread():
    first.__exit__(None, None, None)
    assert set(counts()) == {1}, counts()
assert 2 in counts(), counts()
"""


def test_every_blas_keeps_to_one_thread_until_the_last_user_is_done(monkeypatch):
    """In a new process, so that scipy's BLAS is loaded while the limit holds."""
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
