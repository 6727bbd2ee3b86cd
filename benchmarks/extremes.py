"""The first run, one wide item, and many attributes: `python -m benchmarks.extremes [PART ...]`.

Times are CPU seconds. Only the public functions are used, so an earlier release can be timed by putting it on the path.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

import cogdx
from benchmarks.cliffs import Sizes, sample
from benchmarks.timing import cpu_time
from cogdx.common import threads

EXAMPLES = Path(__file__).parents[1] / "examples"
FIRST_FIT = "import sys, cogdx; cogdx.fit(*sys.argv[1:])"


def first_run() -> None:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", FIRST_FIT, EXAMPLES / "responses.csv", EXAMPLES / "q.csv"]
        subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
    spent = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"The example's first fit, with no kernel compiled: {spent.ru_utime + spent.ru_stime:.1f} s")


def wide_item() -> None:
    """200 persons and 30 items on 10 attributes, where the last item needs ever more of them."""
    responses, q = sample(Sizes(persons=200, attributes=10))
    print("| The item's attributes | The default | `ml`, monotone |\n|--:|--:|--:|")
    for needs in (5, 7, 8, 9, 10):
        q["items"]["i29"] = [[1] * needs + [0] * (10 - needs)]
        methods = {}, {"method": "ml", "monotone": True}
        seconds = [cpu_time(partial(cogdx.fit, responses, q, estimation=method)) for method in methods]
        print(f"| {needs} | {seconds[0]:.2f} | {seconds[1]:.2f} |", flush=True)


def many_attributes() -> None:
    """2,000 persons and three items for each attribute, by exact inference with the default report."""
    for attributes in (15, 16):
        data = sample(Sizes(items=3 * attributes, attributes=attributes))
        print(f"{attributes} attributes: {cpu_time(partial(cogdx.fit, *data)):.2f} s", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (first_run, wide_item, many_attributes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    threads.set_threads(1)
    threadpool_limits(1)
    for name in parser.parse_args().parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
