"""Writes responses.csv and q.csv: a made-up linear equations quiz, taken by 1,000 simulated students.

Three worked problems are marked in steps. Question 14 is deliberately poor, so that the report has something to find.
"""

import csv
from pathlib import Path

import numpy as np

SKILLS = ("Negatives", "Fractions", "Expanding", "Solving")
# For each item, what each of its steps needs.
ITEMS = {
    "Q01": ["1000"],
    "Q02": ["0100"],
    "Q03": ["0010"],
    "Q04": ["0001"],
    "Q05": ["1000"],
    "Q06": ["0100"],
    "Q07": ["0010"],
    "Q08": ["0001"],
    "Q09": ["1100"],
    "Q10": ["1010"],
    "Q11": ["1001"],
    "Q12": ["0110"],
    "Q13": ["0101"],
    "Q14": ["0011"],
    "Q15": ["1010"],
    "Q16": ["1000", "0100"],
    "Q17": ["0010", "0001"],
    "Q18": ["0100", "0010", "1001"],
}
POOR = "Q14"
HERE = Path(__file__).parent
CONSOLE = HERE.parent / "service/cogdx_service/console/static/example"
STUDENTS = 1_000
SKIPPED = 0.015


def simulate(rng: np.random.Generator) -> np.ndarray:
    ability = rng.normal(size=(STUDENTS, 1))
    mastered = rng.logistic(size=(STUDENTS, len(SKILLS))) < 1.4 * ability + [1.2, 0.1, 0.5, -0.5]
    scores = np.zeros((STUDENTS, len(ITEMS)), int)
    for column, (item, steps) in enumerate(ITEMS.items()):
        going = np.ones(STUDENTS, bool)
        for needs in steps:
            low, high = (0.1, 0.9) if item == POOR else (rng.uniform(-2.2, -1.1), rng.uniform(1.6, 2.7))
            share = mastered[:, [digit == "1" for digit in needs]].mean(axis=1)
            going &= rng.logistic(size=STUDENTS) < low + (high - low) * share**1.6
            scores[:, column] += going
    return np.where(rng.random(scores.shape) < SKIPPED, "", scores.astype(str))


def write(path: Path, header: list[str], rows: list[list]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


if __name__ == "__main__":
    scores = simulate(np.random.default_rng(1))
    write(HERE / "responses.csv", ["id", *ITEMS], [[f"S{n:04}", *row] for n, row in enumerate(scores, 1)])
    steps = [[item, step, *needs] for item in ITEMS for step, needs in enumerate(ITEMS[item], 1)]
    write(HERE / "q.csv", ["item", "category", *SKILLS], steps)

    # The console's example is installed with the service. Its classes give the fairness test groups to compare.
    classes = [[f"Student {n}", "AB"[n % 2], *row] for n, row in enumerate(scores[:400], 1)]
    write(CONSOLE / "responses.csv", ["student", "class", *ITEMS], classes)
    write(CONSOLE / "q.csv", ["item", "category", *SKILLS], steps)
