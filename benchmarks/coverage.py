"""Do the intervals cover, and do the tests keep their level, on data that the fitted model generates?

    python -m benchmarks.coverage [--replications 400] [--shared ../shared] [--only NAME]

Each row fits a data set with the default estimator, takes that fit as the truth, and refits samples drawn from it.
It exits with 1 if a row misses: coverage outside 93 to 97%, or a test that rejects significantly more than 5%.
"""

import argparse
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

import cogdx
from cogdx.common import bits
from cogdx.common.progress import no_progress
from cogdx.jobs.kinds.fit import fit_sample
from cogdx.model import links
from cogdx.model.answers import MISSING, Answers
from cogdx.model.data import Responses, Sample
from cogdx.simulation.generation import draw_profiles, draw_scores
from cogdx.statistics.assembly import estimates
from cogdx.statistics.observed import Observed
from cogdx.statistics.precision import figures, information, standard_errors
from cogdx.statistics.precision.coordinates import Coordinates

PERSONS = 2_000
LEVEL, Z = 0.05, 1.959964
LEAST_EXPECTED = 10
"""A probability is away from the boundary if so many persons are expected both to give that score and not to."""
MOST_ERROR = 0.75
"""A coefficient is, if the likelihood alone gives it a smaller standard error at the truth, and if the main effects of
its attributes are significantly above 0, which is where the monotone constraint binds."""


@dataclass(frozen=True)
class Case:
    data: str
    model: dict = field(default_factory=dict)
    design: str = "complete"

    def __str__(self):
        return " ".join([self.data, *(str(value) for value in self.model.values() if isinstance(value, str))])


LINKS = {"continuation": "gao-k7-continuation", "adjacent": "gao-k5-adjacent", "cumulative": "gao-k5-cumulative"}
CASES = [
    *(Case(data, {"link": link}, design) for design in ("complete", "booklets") for link, data in LINKS.items()),
    *(Case("seq20", {"link": "continuation"}, design) for design in ("complete", "booklets", "weights", "groups")),
    Case("seq20", {"structure": "higher_order"}),
    Case("gao-k5-adjacent", {"link": "adjacent", "effects": "equal"}),
    Case("students", {"link": "cumulative"}),
    *(Case("ecpe", {"rule": rule}) for rule in ("lcdm", "rrum")),
    Case("ecpe", {"rule": "dina"}, "booklets"),
    Case("fraction", {"rule": "dina"}),
]


def draw(truth, design, persons, rng):
    """A sample under one design.

    booklets: each person misses one of four quarters of the items, and the first two quarters never meet.
    weights: masters of the first attribute are undersampled threefold, and weights undo it, with noise on top.
    groups: they differ in mastery of the first attribute, and each misses other items.
    """
    q_matrix, chances = truth.design.q_matrix, truth.pooled_weights
    factors = np.where(np.arange(len(chances)) & 1, 3.0, 1.0) if design == "weights" else np.ones(len(chances))
    profiles = draw_profiles(chances / factors, persons, rng)
    scores, quarter = draw_scores(truth, profiles, rng), np.random.default_rng(0).permutation(len(q_matrix.items)) % 4
    responses = Responses(tuple(q_matrix.items), range(persons), Answers.from_dense(scores))
    if design == "booklets":
        booklets = np.array([[1, 0, 1, 1], [0, 1, 1, 1], [1, 0, 1, 0], [0, 1, 0, 1]], bool)
        scores[~booklets[np.arange(persons) % 4][:, quarter]] = MISSING
    elif design == "weights":
        responses = replace(responses, weights=factors[profiles] * rng.lognormal(0, 0.3, persons))
    elif design == "groups":
        groups = (rng.random(persons) < np.where(profiles & 1, 0.7, 0.3)).astype(int)
        scores[quarter == groups[:, None]] = MISSING
        responses = replace(responses, groups=groups, group_names=("a", "b"))
    return Sample(replace(responses, answers=Answers.from_dense(scores)), q_matrix)


def study(truth, design, method, replications, persons=PERSONS):
    """Shares of intervals that cover, and of tests that reject. A null error counts as a miss."""
    true = np.concatenate([*map(figures.of_item, estimates.items(truth)), estimates.mastery_rates(truth)[0]])
    spec = {
        "model": truth.design.model.to_dict(),
        "estimation": {"method": method},
        "report": ["standard_errors", "item_fit", "m2"],
    }
    values, spreads, m2, pair_p, mis_keyed = [], [], [], [], []
    for replication in range(replications):
        result = fit_sample(spec, draw(truth, design, persons, np.random.default_rng(replication)), no_progress).result
        if result.left_out:
            continue
        errors = figures.Errors.of(result)
        values.append(
            np.concatenate([*map(figures.of_item, result.items), [each.mastery for each in result.attributes]])
        )
        spreads.append(np.concatenate([*errors.items, errors.mastery]))
        m2.append(result.fit.m2_p)
        pair_p += [item.pair_p for item in result.items]
        mis_keyed += ["mis_keyed" in item.flags for item in result.items]
    covered = np.abs(np.array(values) - true) <= Z * np.array(spreads)
    kinds, inside = _away_from_boundaries(truth, design, persons)
    return {
        "replications": len(values),
        **{kind: _mean(covered[:, inside & (kinds == kind)]) for kind in ("coefficients", "probabilities", "mastery")},
        "all_coefficients": _mean(covered[:, kinds == "coefficients"]),
        "inside": _mean(inside[kinds == "coefficients"]),
        "m2": _mean([p < LEVEL for p in m2 if p is not None]),
        "item_test": _mean(np.array(pair_p) < LEVEL),
        "mis_keyed": _mean(mis_keyed),
    }


def misses(found):
    """The figures that are off by more than chance, at about 1 in 100."""
    slack = 2.33 * (LEVEL * (1 - LEVEL) / found["replications"]) ** 0.5
    return [
        *(kind for kind in ("coefficients", "probabilities") if not 0.93 <= found[kind] <= 0.97),
        *(test for test in ("m2", "item_test") if found[test] > LEVEL + slack),
    ]


def _away_from_boundaries(truth, design, persons, times=20):
    """For each figure, its kind and whether it counts. The truth alone decides, so both estimators face the same."""
    responses = draw(truth, design, times * persons, np.random.default_rng(2**32)).responses
    covariance = information.covariance(Coordinates(Observed(truth, responses)), None)
    answered = responses.answers.item_counts() / times
    kinds, inside, profiles = [], [], np.arange(len(truth.pooled_weights))
    for j, (item, spreads) in enumerate(zip(truth.design.items, standard_errors.item_errors(covariance), strict=True)):
        masses = np.bincount(bits.reduce(profiles, item.attributes), truth.pooled_weights)[item.shape.allowed]
        chances, reported = truth.probabilities[j][item.shape.allowed], len(item.shape.reported)
        enough = answered[j] * masses[:, None] * np.minimum(chances, 1 - chances) >= LEAST_EXPECTED
        kinds += ["coefficients"] * reported + ["probabilities"] * enough.size + ["summary"] * 3
        values = links.reported_coefficients(item.shape, truth.coefficients[list(item.columns)])
        terms = list(zip(item.shape.reported, values, spreads[:reported] * times**0.5, strict=True))
        bound = [term for term, value, spread in terms if term.kind == "main" and not value > Z * spread]
        inside += [
            spread < MOST_ERROR and not any(term.step == main.step and term.subset & main.subset for main in bound)
            for term, _, spread in terms
        ]
        inside += [*enough.ravel(), False, False, False]
    rates = estimates.attributes(truth)
    inside += [np.ptp(each.mastery_bounds) < 1e-9 for each in rates]
    return np.array(kinds + ["mastery"] * len(rates)), np.array(inside)


def _mean(values):
    return float(np.mean(values)) if np.size(values) else np.nan


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replications", type=int, default=400)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--only", default="", help="run only the rows whose names hold this text")
    arguments, missed = parser.parse_args(), False
    columns = ("coefficients", "inside", "all_coefficients", "probabilities", "mastery", "m2", "item_test", "mis_keyed")
    print("| Truth | Design | Method |", " | ".join(columns), "| Misses |\n" + "|---" * (len(columns) + 4) + "|")
    for case in CASES:
        if arguments.only not in f"{case} {case.design}":
            continue
        folder = arguments.shared / "data" / case.data
        truth = cogdx.fit(folder / "responses.csv", folder / "q.csv", model=case.model, report=[]).outcome.calibration
        for method in ("map", "ml"):
            found = study(truth, case.design, method, arguments.replications)
            cells, off = " | ".join(f"{100 * found[name]:.1f}" for name in columns), misses(found)
            print(f"| {case} | {case.design} | {method} | {cells} | {', '.join(off)} |", flush=True)
            missed |= bool(off)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
