"""How a fit scales with threads and persons, its memory, and the E-step's arithmetic: `python -m benchmarks.scale`."""

import subprocess
import sys
from pathlib import Path

import numpy as np

import cogdx
from benchmarks import peers
from benchmarks.cases import frames
from benchmarks.timing import cpu_time, wall_time
from cogdx.common import threads
from cogdx.engine.jit import kernel
from cogdx.engine.lanes import WIDTH, splat, total
from cogdx.engine.tree import CELLS, END, FIRST
from cogdx.estimation.em_run import EmRun
from cogdx.estimation.objective import Objective
from cogdx.estimation.patterns import find_patterns
from cogdx.estimation.population import ProfileWeights
from cogdx.estimation.starts import Starts
from cogdx.io.reading import read_sample
from cogdx.jobs.in_process import LocalSources
from cogdx.model.design import build_design
from cogdx.model.specification import Estimation, Model

PEAK = """
import re, sys, cogdx
cogdx.fit(sys.argv[1] + "/responses.csv", sys.argv[1] + "/q.csv", **{options})
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
ML = {"estimation": {"method": "ml"}, "report": []}


def peak_mb(folder: Path, options: dict) -> float:
    """Of a whole process that reads the CSV files and fits."""
    return int(subprocess.check_output([sys.executable, "-c", PEAK.format(options=options), folder])) / 1024


def objective_of(folder: Path) -> Objective:
    sample = read_sample(folder / "responses.csv", folder / "q.csv", {}, LocalSources())
    design = build_design(sample.q_matrix, Model())
    return Objective(ProfileWeights(design), find_patterns(design, sample.responses), Estimation("ml"))


def iteration_seconds(objective: Objective) -> float:
    start = Starts(objective).default()
    return cpu_time(lambda: EmRun(objective, start).advance(1e-9, 5, lambda _: None)) / 5


def operations(objective: Objective) -> int:
    """The multiplications and additions that an E-step needs for the persons, without the logarithm."""
    tree, blocks = objective.inference.tree, objective.inference.blocks
    sizes = tree.nodes[:, END] - tree.nodes[:, FIRST]
    joins = sizes[len(sizes) // 2 + 1 : -1].sum()
    leaves = tree.units[blocks.entry_unit, CELLS].sum()
    # A join is one product up and two sums down, a class three multiply-adds, and a leaf's cell a product and a sum.
    return int(WIDTH * (len(blocks.groups) * (3 * joins + 6 * sizes[-1]) + 2 * leaves))


@kernel
def multiply_add(rounds: int, factor: float) -> float:
    """Independent chains that never leave the registers: the most arithmetic that a core can do."""
    a, b, c, d = splat(1.0), splat(2.0), splat(3.0), splat(4.0)
    for _ in range(rounds):
        a, b, c, d = a * factor + factor, b * factor + factor, c * factor + factor, d * factor + factor
    return total(a + b + c + d)


def main() -> None:
    large, million = peers.generated("large"), peers.generated("large", persons=1_000_000)
    data, walls = frames(large), []
    cogdx.fit(*data)
    for count in (2, 1):
        threads.set_threads(count)
        walls.append(wall_time(lambda: cogdx.fit(*data, **ML)))
    print(f"large: {walls[1]:.2f} s on one thread and {walls[0]:.2f} s on two, {walls[1] / walls[0]:.2f} times as fast")

    objective = objective_of(large)
    seconds = [
        iteration_seconds(each)
        for each in (objective_of(peers.generated("large", persons=10_000)), objective, objective_of(million))
    ]
    print(
        "An iteration at 10,000, 100,000 and 1,000,000 persons:", ", ".join(f"{1e3 * each:.1f} ms" for each in seconds)
    )

    weights = objective.buffers.weights
    spent = cpu_time(lambda: objective.inference.expect(*objective.buffers))
    multiply_add(1, 0.5)
    peak, rate = 8 * WIDTH * 10**7 / cpu_time(lambda: multiply_add(10**7, 0.5)), operations(objective) / spent
    dense = 4 * np.prod([len(objective.patterns.rows), len(objective.design.items), weights.size]) / peak
    print(f"E-step on large: {rate / 1e9:.1f} of a peak of {peak / 1e9:.0f} GFLOP/s, {rate / peak:.0%}")
    print(
        f"It takes {1e3 * spent:.0f} ms; as two dense matrix products at that peak it would take {1e3 * dense:.0f} ms"
    )

    peer = peers.time_case(peers.cases()["large-lcdm"])
    print(
        f"Peak memory on large: {peak_mb(large, ML):.0f} MB; the peer's is {peer['peak_mb']} MB",
        "(recorded)" * peer["estimated"],
    )
    print(f"A million persons: {peak_mb(million, ML):.0f} MB by ml, {peak_mb(million, {}):.0f} MB with all defaults")


if __name__ == "__main__":
    main()
