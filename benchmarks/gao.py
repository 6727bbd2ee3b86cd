"""Both studies of Gao et al. (2021) in full, beside their published figures: `python -m benchmarks.gao`.

It exits with 1 if the default estimator misses a target. `--write` keeps the tables in benchmarks/gao-results.md.
"""

import argparse
import csv
import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import cogdx
from cogdx.common.threads import set_threads
from cogdx.model.rules import KINDS
from cogdx.statistics.comparison.model_comparison import CRITERIA

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "benchmarks/gao-results.md"
STUDIES = ("study1-k7", "study2", "study1-k5")
LINKS = ("adjacent", "continuation", "cumulative")
COMPARABLE = LINKS[:2]
"""Under the cumulative link the generator is not the paper's."""
SIZES = (500, 1000, 2000, 4000)
PCCR_FLOORS = {5: 0.90, 7: 0.85}
ESTIMATORS = {"default": {}, "ml": {"method": "ml"}}
PAPER_STOP = {"estimation": {"method": "ml", "stop": "paper"}, "fit": [{"q_level": "category"}]}
EFFECTS = ("Intercepts", "Main effects", "Interactions")


def published():
    """By (attributes, link, Q level, persons): the figures of the paper's tables."""
    with (ROOT / "benchmarks/gao-published.csv").open() as file:
        header, *rows = csv.reader(file)
    return {
        (int(k), link, level, int(n)): {name: float(cell) for name, cell in zip(header[4:], cells, strict=True) if cell}
        for k, link, level, n, *cells in rows
    }


def run_arm(task):
    """One generating link of one example. Its figures are the same as in the whole request."""
    name, link, changes = task
    request = json.loads((ROOT / f"examples/gao-{name}.json").read_text())
    began = time.process_time()
    conditions = cogdx.simulate(**{**request, "generate": [{"link": link}], **changes}).to_dict()["conditions"]
    seconds = time.process_time() - began
    print(f"{name}, {link}, {changes['estimation'] or 'default'}: {seconds:.0f} s", file=sys.stderr)
    return conditions, seconds


def run(processes, changes):
    """Conditions by (estimator, study, generating link, fitted link, Q level, persons), and the CPU time."""
    tasks = {
        (estimator, name, link): {"estimation": ESTIMATORS[estimator]}
        for name, estimator, link in product(STUDIES, ESTIMATORS, LINKS)
    }
    tasks |= {("stopped", "study1-k5", link): PAPER_STOP for link in COMPARABLE}
    with ProcessPoolExecutor(processes, initializer=set_threads, initargs=(1,)) as pool:
        arms = list(pool.map(run_arm, [(name, link, own | changes) for (_, name, link), own in tasks.items()]))
    found = {
        (*key, each["fit"]["link"], each["fit"]["q_level"], each["persons"]): each
        for key, (conditions, _) in zip(tasks, arms, strict=True)
        for each in conditions
    }
    return found, sum(seconds for _, seconds in arms)


class Comparison:
    def __init__(self, found):
        self.found, self.paper = found, published()

    def recovery(self, estimator, k, link, level, n):
        return self.found[estimator, f"study1-k{k}", link, link, level, n]

    def selected(self, estimator, link, n):
        return self.found[estimator, "study2", link, link, "category", n]["selected"]

    def targets(self):
        """Each target's name, its bound, whether figures must stay under it, and its figures by cell."""
        cells = {
            f"{k} attributes, {link}, {n:,}": (k, n, self.recovery("default", k, link, "category", n), link)
            for k, link, n in product(PCCR_FLOORS, COMPARABLE, SIZES)
        }
        for sizes, bound in ((SIZES[:2], 0.5), (SIZES[2:], 1)):
            ratios = {
                f"{cell}, {kind}": ours["rmse"][kind] / self.paper[k, link, "category", n][f"rmse_{kind}"]
                for (cell, (k, n, ours, link)), kind in product(cells.items(), KINDS)
                if n in sizes
            }
            yield f"RMSE over the paper's, at {sizes[0]:,} and {sizes[1]:,} persons", bound, True, ratios
        for attributes, floor in PCCR_FLOORS.items():
            shares = {cell: ours["pccr"] for cell, (k, _, ours, _) in cells.items() if k == attributes}
            yield f"PCCR, {attributes} attributes", floor, False, shares
        chosen = {
            f"{link}, {n:,}, {name.upper()}": share
            for link, n in product(COMPARABLE, SIZES)
            for name, share in self.selected("default", link, n).items()
        }
        yield "True link chosen", 0.99, False, chosen

    def verdicts(self):
        """The rows of the table of targets, and the cells that miss."""
        rows, misses = [], []
        for name, bound, under, figures in self.targets():
            missed = [cell for cell, figure in figures.items() if (figure > bound if under else figure < bound)]
            worst = (max if under else min)(figures, key=figures.get)
            met = f"{len(figures) - len(missed)} of {len(figures)}"
            side = "at most" if under else "at least"
            rows.append([name, f"{side} {bound:.2f}", met, f"{figures[worst]:.3f} ({worst})"])
            misses += [f"{name}: {cell}: {figures[cell]:.3f}" for cell in missed]
        return rows, misses

    def by_kind(self, measure, attributes, links, levels, estimators=("ml", "default")):
        rows = []
        for cell in product(attributes, links, levels, SIZES):
            ours = [self.recovery(estimator, *cell)[measure] for estimator in estimators]
            figures = [joined(self.paper[cell][f"{measure}_{kind}"], *(each[kind] for each in ours)) for kind in KINDS]
            rows.append([*cell, *figures])
        return table(["Attributes", "Link", "Q level", "Persons", *EFFECTS], rows)

    def pccr(self):
        rows = [
            [*arm, *(joined(*(self.recovery(e, *arm, n)["pccr"] for e in ("ml", "default")), digits=3) for n in SIZES)]
            for arm in product(PCCR_FLOORS, LINKS, ("category", "item"))
        ]
        return table(["Attributes", "Link", "Q level", *SIZES], rows)

    def choices(self):
        rows = []
        for link, n in product(LINKS, SIZES):
            paper, ours = self.paper[5, link, "category", n], [self.selected(e, link, n) for e in ("ml", "default")]
            rows.append([link, n, *(joined(paper[f"selected_{c}"], *(each[c] for each in ours)) for c in CRITERIA)])
        return table(["True link", "Persons", *map(str.upper, CRITERIA)], rows)

    def health(self):
        rows = []
        for estimator in ESTIMATORS:
            own = [each for key, each in self.found.items() if key[0] == estimator]
            recovered = [each for key, each in self.found.items() if key[0] == estimator and key[1] != "study2"]
            shares = [each["se"]["rmse"][kind] / each["rmse"][kind] for each in recovered for kind in KINDS]
            rows.append(
                [
                    estimator,
                    sum(each["replications"] + each["failed"] for each in own),
                    sum(each["failed"] for each in own),
                    sum(round(each["replications"] * (1 - each["converged"])) for each in own),
                    f"{sorted(shares)[len(shares) // 2]:.0%}, {max(shares):.0%}",
                    f"{max(each['se']['pccr'] for each in recovered):.3f}",
                ]
            )
        header = ["Estimator", "Fits", "Failed", "Not converged", "SE over RMSE: median, largest", "Largest SE of PCCR"]
        return table(header, rows)

    def tables(self):
        both = ("category", "item")
        return {
            "Targets of the default estimator": table(
                ["Target", "Bound", "Cells met", "Worst cell"], self.verdicts()[0]
            ),
            "Failures and Monte Carlo errors": self.health(),
            "RMSE: paper / ml / default": self.by_kind("rmse", (5, 7), COMPARABLE, ["category"]),
            "RMSE with item-level Q": self.by_kind("rmse", (5, 7), COMPARABLE, ["item"]),
            "RMSE under the cumulative link": self.by_kind("rmse", (5, 7), ["cumulative"], both),
            "RMSE: paper / ml stopped as in the paper / ml": self.by_kind(
                "rmse", [5], COMPARABLE, ["category"], ("stopped", "ml")
            ),
            "PCCR: ml / default": self.pccr(),
            "True link chosen: paper / ml / default": self.choices(),
            "Bias: paper / ml / default": self.by_kind("bias", (5, 7), LINKS, both),
        }


def joined(*figures, digits=2):
    return " / ".join(f"{figure:z.{digits}f}" for figure in figures)


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(f'{c:,}' if isinstance(c, int) else c for c in line)} |" for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, help="all cores by default")
    parser.add_argument("--replications", type=int, help="fewer than the examples' 100, for a quick look")
    parser.add_argument("--write", action="store_true", help="keep the tables in gao-results.md")
    options = parser.parse_args()
    if options.write and options.replications:
        parser.error("The page reports the full studies. Leave out --replications.")
    found, seconds = run(options.processes, {"replications": options.replications} if options.replications else {})
    comparison = Comparison(found)
    tables, misses = comparison.tables(), comparison.verdicts()[1]
    page = "\n".join(f"## {title}\n\n{text}\n" for title, text in tables.items())
    print(page)
    print(f"{seconds:.0f} CPU-seconds.", *(f"Missed: {miss}" for miss in misses), sep="\n")
    if options.write:
        PAGE.write_text(
            f"# The studies of Gao et al. (2021)\n\nWritten by `python -m benchmarks.gao --write`.\n\n{page}"
        )
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
