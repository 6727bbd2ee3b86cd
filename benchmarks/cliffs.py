"""Each job with each of its dimensions ten times as large: `python -m benchmarks.cliffs [WORD ...]`.

A cliff is a time or a memory that grows much faster than the work needed. Ten times the attributes would change the
inference, so they first grow twice by three, which is eight times the profiles. Each run is a forked, warm process
on one thread, and is stopped at `--patience` seconds of CPU.
"""

import argparse
import multiprocessing
import resource
import time
from collections.abc import Callable
from functools import partial
from itertools import islice, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import cogdx
from cogdx.common import threads
from cogdx.model.specification import LINKS


class Sizes(NamedTuple):
    persons: int = 2_000
    items: int = 30
    attributes: int = 5
    needs: int = 2
    """The attributes of an item, past the first item of each."""
    steps: int = 1
    groups: int = 3
    levels: int = 3
    options: int = 2
    occasions: int = 2
    covariates: int = 2
    clusters: int = 20
    replicates: int = 8
    models: int = 3
    replications: int = 20
    length: int = 20


LARGER = {name: [{name: 10 * size}] for name, size in Sizes()._asdict().items()} | {
    "attributes": [{"attributes": 8}, {"attributes": 11}, {"attributes": 50, "items": 150}],
    "needs": [{"needs": 6, "attributes": 6}],
    "levels": [{"levels": 9}],
}
Job = Callable[[], object]


def q_matrix(n: Sizes) -> dict:
    rng, items = np.random.default_rng(1), {}
    for j in range(n.items):
        others = rng.choice(n.attributes - 1, 0 if j < 2 * n.attributes else n.needs - 1, replace=False)
        items[f"i{j}"] = [np.isin(range(n.attributes), (j + np.r_[0, 1 + others]) % n.attributes).astype(int).tolist()]
    return {"attributes": [f"a{k}" for k in range(n.attributes)], "items": {j: q * n.steps for j, q in items.items()}}


def sample(n: Sizes, **columns: np.ndarray) -> tuple[pd.DataFrame, dict]:
    """Responses whose chance of passing a step rises from 0.15 to 0.85 with the attributes held, and their Q-matrix."""
    rng, q = np.random.default_rng(1), q_matrix(n)
    needs = np.array([steps[0] for steps in q["items"].values()])
    mastery = rng.normal(size=(n.persons, 1)) + rng.normal(size=(n.persons, n.attributes)) > 0
    scores = rng.binomial(n.steps, 0.15 + 0.7 * mastery @ needs.T / needs.sum(axis=1))
    return pd.DataFrame(scores, columns=list(q["items"])).assign(**{"id": np.arange(n.persons), **columns}), q


def with_column(function: Callable, n: Sizes, name: str, values: int) -> Job:
    return partial(function, *sample(n, **{name: np.arange(n.persons) % values}), read={name: name})


def growth(n: Sizes) -> Job:
    person, occasion = np.divmod(np.arange(n.persons * n.occasions), n.occasions)
    data = sample(n._replace(persons=len(person)), id=person, occasion=occasion)
    return partial(cogdx.fit, *data, read={"occasion": "occasion"})


def options(n: Sizes) -> Job:
    (scores, q), rng = sample(n), np.random.default_rng(1)
    for name, (key,) in q["items"].items():
        wrong = {f"w{place}": (key * (rng.random(len(key)) < 0.3 * place)).tolist() for place in range(n.options)}
        q["items"][name] = {"options": wrong | {"right": key}, "key": "right"}
        scores[name] = np.where(scores[name], "right", rng.choice(list(wrong), n.persons))
    return partial(cogdx.fit, scores, q)


def with_numbers(n: Sizes, setting: str, count: int, **read: object) -> Job:
    columns = {f"x{place}": own for place, own in enumerate(np.random.default_rng(2).uniform(1, 2, (count, n.persons)))}
    return partial(cogdx.fit, *sample(n, w=np.full(n.persons, 1.5), **columns), read={setting: list(columns), **read})


def replicates(n: Sizes) -> Job:
    return with_numbers(n, "replicate_weights", n.replicates, weight="w", fay=0.5)


def score(n: Sizes) -> Job:
    return partial(cogdx.score, sample(n)[0].iloc[:, 2:], cogdx.fit(*sample(n), report=[]), next_items=2)


def predict(n: Sizes) -> Job:
    responses, q = sample(n)
    targets = responses.melt("id", responses.columns[:-1:2], "item", "score")
    return partial(cogdx.predict, responses.drop(columns=targets.item), cogdx.fit(responses, q, report=[]), targets)


def compare(n: Sizes) -> Job:
    choices = product(("lcdm", "dina", "dino", "llm", "rrum"), ("free", "equal"), LINKS)
    models = [{"rule": rule, "effects": effects, "link": link} for rule, effects, link in islice(choices, n.models)]
    return partial(cogdx.compare, *sample(n), models=models)


def screen(n: Sizes) -> Job:
    domains = [{"name": f"d{number}", "attributes": n.attributes} for number in range(n.items)]
    return partial(cogdx.screen, domains=domains, persons=n.persons, length=n.length)


def forms(n: Sizes) -> Job:
    return partial(cogdx.forms, {f"i{j}": 1 + j % 3 for j in range(n.items)}, list(range(n.persons)), forms=n.groups)


TEST = "persons items attributes needs steps"
JOBS: dict[str, tuple[Callable[[Sizes], Job], str]] = {
    "fit": (lambda n: partial(cogdx.fit, *sample(n)), TEST),
    "groups": (lambda n: with_column(cogdx.fit, n, "group", n.groups), "persons attributes groups"),
    "clusters": (lambda n: with_column(cogdx.fit, n, "cluster", n.clusters), "persons items clusters"),
    "replicates": (replicates, "persons items replicates"),
    "covariates": (lambda n: with_numbers(n, "covariates", n.covariates), "persons items attributes covariates"),
    "bootstrap": (lambda n: partial(cogdx.fit, *sample(n), bootstrap=n.replications), "persons items replications"),
    "growth": (growth, "persons items attributes occasions"),
    "levels": (lambda n: partial(cogdx.fit, *sample(n), model={"levels": n.levels}), "persons items levels"),
    "options": (options, "persons items attributes options"),
    "page": (lambda n: cogdx.fit(*sample(n)).to_html, TEST),
    "score": (score, TEST),
    "predict": (predict, TEST),
    "compare": (compare, f"{TEST} models"),
    "validate": (lambda n: partial(cogdx.validate, *sample(n)), TEST),
    "select": (lambda n: partial(cogdx.select, *sample(n)), TEST),
    "dif": (lambda n: with_column(cogdx.dif, n, "group", n.groups), f"{TEST} groups"),
    "discover": (lambda n: partial(cogdx.discover, sample(n)[0], attributes=n.attributes), TEST),
    "identify": (lambda n: partial(cogdx.identify, q_matrix(n)), "items attributes needs steps"),
    "generate": (lambda n: partial(cogdx.generate, q_matrix(n), persons=n.persons), TEST),
    "simulate": (
        lambda n: partial(cogdx.simulate, q_matrix(n), persons=[n.persons], replications=n.replications // 4),
        f"{TEST} replications",
    ),
    "screen": (screen, "items"),
    "blueprint": (lambda n: partial(cogdx.blueprint, q_matrix(n), length=n.length), f"{TEST} length"),
    "forms": (forms, "persons items groups"),
}


def measure(make: Callable[[Sizes], Job], sizes: Sizes, patience: int) -> tuple[float, float] | str:
    """The CPU seconds and the rise of the peak memory in MB, or why there are none."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def run() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (patience, patience))
        try:
            job = make(sizes)
            start, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            job()
            sender.send(
                (time.process_time() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1e3)
            )
        except cogdx.InputError as error:
            sender.send(f"refused: {error.detail[:50]}")

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join()
    return receiver.recv() if receiver.poll() else f"failed, or over {patience} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="the jobs to run; all by default")
    parser.add_argument("--patience", type=int, default=40)
    arguments = parser.parse_args()
    threads.set_threads(1)
    threadpool_limits(1)
    print("| Job | Sizes | Seconds | Times the base | MB |\n|---|---|--:|--:|--:|")
    for name in arguments.words or JOBS:
        make, dimensions = JOBS[name]
        changes = [{}, *(change for dimension in dimensions.split() for change in LARGER[dimension])]
        make(Sizes())()
        found = []
        for change in changes:
            found.append(own := measure(make, Sizes(**change), arguments.patience))
            figures = (
                f"{own} | |" if isinstance(own, str) else f"{own[0]:.2f} | {own[0] / found[0][0]:.1f} | {own[1]:.0f}"
            )
            label = ", ".join(f"{size:,} {dimension}" for dimension, size in change.items()) or "base"
            print(f"| {name} | {label} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
