"""The cases of ../shared/cases.json beside the peers: `python -m benchmarks.cases [NAME ...] [--plot FILE]`.

Both sides start from data in memory, run on one thread, and count the least CPU time of three warm runs or more. Ours
is the whole of `cogdx.fit`: checking the input, the search, every person's classification and the result.
With NUMBA_CPU_NAME=haswell and NUMBA_CPU_FEATURES= our kernels use AVX2 alone.
"""

import argparse
import sys
from pathlib import Path
from statistics import geometric_mean

import pandas as pd
from threadpoolctl import threadpool_limits

import cogdx
from benchmarks import peers
from benchmarks.timing import cpu_time
from cogdx.common import threads


def frames(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    return pd.read_csv(folder / "responses.csv"), pd.read_csv(folder / "q.csv")


def time_ours(data: tuple, model: dict, method: str, report: list[str]) -> tuple[float, float]:
    """Seconds, and the deviance."""

    def fit() -> dict:
        return cogdx.fit(*data, model=model, estimation={"method": method}, report=report).to_dict()

    deviance = fit()["fit"]["deviance"]
    return cpu_time(fit), deviance


def plot(ratios: dict[str, tuple[float, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    names = sorted(ratios, key=ratios.__getitem__)
    figure = Figure((7, 6), layout="constrained")
    axes = figure.subplots()
    for side, (label, colour) in enumerate({"ml": "#3b6ea5", "the default": "#a9c2de"}.items()):
        places, lengths = [row + 0.2 - 0.4 * side for row in range(len(names))], [ratios[name][side] for name in names]
        axes.bar_label(axes.barh(places, lengths, 0.4, color=colour, label=label), fmt="%.0f", padding=3, fontsize=8)
    axes.set_yticks(range(len(names)), names)
    axes.set(xscale="log", xlim=(1, 2 * max(map(max, ratios.values()))), xlabel="Times faster than the peer to beat")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="cases to run; all by default")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    threads.set_threads(1)
    threadpool_limits(1)
    ratios, missed = {}, []
    print("| Case | Peer | Its ms | `ml` ms | Times faster | Deviance less the peer's | Default ms | Times faster |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name in arguments.names or peers.cases():
        case = peers.cases()[name]
        data = frames(peers.folder_of(case["data"]))
        seconds, deviance = time_ours(data, case["model"], "ml", case["report"])
        default = time_ours(data, case["model"], "map", case["report"])[0]
        if deviance > case["deviance_at_most"]:
            missed.append(name)
        label, theirs, gains, gap = "all fail", "", ["", ""], ""
        if case["peer_to_beat"]:
            peer = peers.time_case(case)
            ratios[name] = peer["cpu_seconds"] / seconds, peer["cpu_seconds"] / default
            label = case["peer_to_beat"] + (" (estimate)" if peer["estimated"] else "")
            theirs, gains = f"{1e3 * peer['cpu_seconds']:,.0f}", [f"{ratio:,.1f}" for ratio in ratios[name]]
            gap = f"{deviance - peer['deviance']:.2f}"
        cells = name, label, theirs, f"{1e3 * seconds:,.1f}", gains[0], gap, f"{1e3 * default:,.1f}", gains[1]
        print(f"| {' | '.join(cells)} |", flush=True)
    for method, own in zip(("`ml`", "The default"), zip(*ratios.values(), strict=True), strict=False):
        print(f"\n{method} is at least {min(own):.1f} times faster, and {geometric_mean(own):.1f} in geometric mean.")
    if arguments.plot:
        plot(ratios, arguments.plot)
    sys.exit(f"The deviance to reach was missed on: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
