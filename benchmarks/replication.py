"""How fast a study runs: `python -m benchmarks.replication [peer] [workers]`. Both by default.

`peer` sets one replication beside the peer's fit alone, in CPU time. `workers` times the service on the clock, with one
worker and with two, so it needs two idle cores.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import cogdx
from benchmarks import peers
from benchmarks.timing import cpu_time
from cogdx.common.threads import set_threads
from tests.service.server import Server

CASE = "gao-k7-continuation-lcdm"
LEAST_OVER_PEER = 8
LEAST_OVER_ONE_WORKER = 1.8
ROUNDS = 3


def study(replications):
    """The case's design, with new parameters and persons in each replication."""
    example = json.loads((Path(__file__).parents[1] / "examples/gao-study1-k7.json").read_text())
    settings = {"persons": [4000], "replications": replications, "estimation": {"method": "ml"}}
    return {"q_matrix": example["q_matrix"], **settings}


def against_peer():
    set_threads(1)
    cogdx.simulate(**study(1))
    ours = cpu_time(lambda: cogdx.simulate(**study(100))) / 100
    case = peers.cases()[CASE]
    peer = peers.time_case(case)
    ratio, note = peer["cpu_seconds"] / ours, ", estimated" if peer["estimated"] else ""
    print(
        f"One replication, the mean of 100: {1000 * ours:.1f} ms. {case['peer_to_beat']}'s fit alone: "
        f"{1000 * peer['cpu_seconds']:.0f} ms{note}. {ratio:.1f} times as fast."
    )
    return ratio >= LEAST_OVER_PEER


def served(workers):
    """The least seconds from sending the study to having its result, and the result."""
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "home", workers=workers) as server:
        server.run("simulations", json=study(50))
        times = []
        for _ in range(ROUNDS):
            began = time.perf_counter()
            result = server.run("simulations", json=study(1000))["result"]
            times.append(time.perf_counter() - began)
    return min(times), result


def against_one_worker():
    (one, first), (two, second) = served(1), served(2)
    print(
        f"1,000 replications: {one:.1f} s on one worker and {two:.1f} s on two, {one / two:.2f} times as fast. "
        f"The results are {'equal' if first == second else 'NOT equal'}."
    )
    return one / two >= LEAST_OVER_ONE_WORKER and first == second


if __name__ == "__main__":
    measures = {"peer": against_peer, "workers": against_one_worker}
    met = [measures[name]() for name in sys.argv[1:] or measures]
    sys.exit(not all(met))
