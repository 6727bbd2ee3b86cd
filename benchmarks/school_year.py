"""A year of learning through the service, with the default gates: `python -m benchmarks.school_year`."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from tests.service.school_year import Year
from tests.service.server import Server

FIRST_SEED = 1001
"""The tests take seeds from 0."""
DESIGNS = {
    "Random items, `dina`": (False, {"model": {"rule": "dina"}}),
    "Random items, the default rule": (False, {}),
    "Three forms in turn, the default rule": (True, {}),
    "Random items, `link_attempts` off": (False, {"link_attempts": False}),
}


def measure(server: Server, same_forms: bool, definition: dict, seeds: range) -> list[str]:
    held, gates, accuracies, caught = [], Counter(), [], []
    for seed in seeds:
        year = Year.draw(seed, same_forms=same_forms)
        runs, mastery = year.send(server, **definition)
        held.append(sum(run["status"] == "held" for run in runs))
        gates.update(reason["gate"] for run in runs for reason in run["reasons"])
        accuracies.append((year.accuracy(mastery), year.accuracy(year.filtered())))
        year.reverse("i1", sitting=3)
        caught.append("i1" in [reason["item"] for reason in year.send(server, **definition)[0][3]["reasons"]])
    ours, best = np.transpose(accuracies)
    most = f"{max(held)}, by {', '.join(gates)}" if gates else "0"
    shares = (f"{ours.mean():.3f}", f"{best.mean():.3f}", f"{(best - ours).max():.3f}", f"{np.mean(caught):.0%}")
    return [f"{np.mean(held):.2f}", most, *shares]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=20)
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args().replications)
    print(
        "| Design | Held, mean | Most | Accuracy | True filter's | Largest gap | Reversed key held |\n"
        + "|---" * 7
        + "|"
    )
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "home"), workers=1) as server:
        for name, design in DESIGNS.items():
            print("|", " | ".join([name, *measure(server, *design, seeds)]), "|", flush=True)
