"""The cases of ../shared/cases.json beside the peers: `python -m benchmarks.cases [NAME ...] [--plot FILE]`.

Both sides start from data in memory, run on one thread, and count the least CPU time of three warm runs or more. Ours
is the whole of `cogdx.fit`: checking the input, the search, every person's classification and the result.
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


def plot(ratios: dict[str, float], path: Path) -> None:
    from matplotlib.figure import Figure

    names = sorted(ratios, key=ratios.__getitem__)
    figure = Figure((7, 5), layout="constrained")
    axes = figure.subplots()
    axes.bar_label(axes.barh(names, [ratios[name] for name in names], color="#3b6ea5"), fmt="%.0f", padding=3)
    axes.axvline(10, color="#b3541e", linestyle="--", linewidth=1)
    axes.set(xscale="log", xlim=(1, 2 * max(ratios.values())), xlabel="Times faster than the peer to beat")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="cases to run; all by default")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    threads.set_threads(1)
    threadpool_limits(1)
    ratios, missed = {}, []
    print("| Case | Peer | Its ms | `ml` ms | Times faster | Deviance less the peer's | Default over `ml` |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in arguments.names or peers.cases():
        case = peers.cases()[name]
        data = frames(peers.folder_of(case["data"]))
        seconds, deviance = time_ours(data, case["model"], "ml", case["report"])
        default = time_ours(data, case["model"], "map", case["report"])[0]
        if deviance > case["deviance_at_most"]:
            missed.append(name)
        label, theirs, ratio, gap = "all fail", "", "", ""
        if case["peer_to_beat"]:
            peer = peers.time_case(case)
            ratios[name] = peer["cpu_seconds"] / seconds
            label = case["peer_to_beat"] + (" (estimate)" if peer["estimated"] else "")
            theirs, ratio = f"{1e3 * peer['cpu_seconds']:,.0f}", f"{ratios[name]:,.0f}"
            gap = f"{deviance - peer['deviance']:.2f}"
        print(
            f"| {name} | {label} | {theirs} | {1e3 * seconds:,.1f} | {ratio} | {gap} | {default / seconds:.1f} |",
            flush=True,
        )
    if ratios:
        print(f"\nLeast {min(ratios.values()):.1f} times faster; geometric mean {geometric_mean(ratios.values()):.1f}.")
    if arguments.plot:
        plot(ratios, arguments.plot)
    sys.exit(f"The deviance to reach was missed on: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
