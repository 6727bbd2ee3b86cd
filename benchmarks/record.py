"""What it costs to read one pupil, a class of 30 and a page, with 1,000 pupils stored and with 100,000.

python -m benchmarks.record                          # on the embedded default
.ci/with-services python -m benchmarks.record        # on Redis and PostgreSQL
python -m benchmarks.record --curriculum             # one assessment of 700 attributes and 100,000 items

Each pupil has five attempts of 20 answers, appended sitting by sitting. Each size has a server and a database of its
own. The two are asked in turn, for pupils and classes that are drawn at random and never read twice.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from cogdx.io.export import to_csv
from tests.live.worlds import Q_MATRIX
from tests.service.platforms import Assessment, event, ok
from tests.service.server import DATABASE_URL, Server

ATTEMPTS, ANSWERS, CLASS, CLASSES = 5, 20, 30, 33


def year(test, q_vectors, pupils, items_of, rng):
    """Append each sitting as a log. `items_of` gives its (pupils, ANSWERS) items, whose rule is DINA."""
    ids = np.array([f"pupil-{number}" for number in rng.permutation(pupils)], object)
    ability = rng.normal(size=(pupils, 1)).astype(np.float32)
    has = rng.standard_normal((pupils, q_vectors.max() + 1), np.float32) + ability > 0.7
    for attempt in range(1, ATTEMPTS + 1):
        items = items_of(attempt)
        is_able = has[np.arange(pupils)[:, None, None], q_vectors[items]].all(axis=2)
        scores = rng.random(items.shape) < np.where(is_able, 0.9, 0.2)
        for part in np.array_split(np.arange(pupils), -(-pupils // 20_000)):
            names = np.char.add("i", (items[part].ravel() + 1).astype(str))
            log = {"id": ids[part].repeat(ANSWERS), "item": names, "score": scores[part].ravel().astype(int)}
            ok(test.upload(to_csv(log), attempt=attempt, profiles=False))
        has |= rng.random(has.shape) < 0.2
    for number, members in enumerate(rng.permutation(ids)[: CLASS * CLASSES].reshape(CLASSES, CLASS)):
        ok(test.client.put(f"{test.path}/groups/{number}", json={"persons": members.tolist()}), 201)
    return ids


def addresses(ids, rng):
    """For each kind of reading, some that are all different."""
    pupils = rng.choice(ids, 300, replace=False)
    return {
        "One pupil": [f"/persons/{id}" for id in pupils],
        "A class of 30": [f"/groups/{number}" for number in range(CLASSES)],
        "A page of 100": [f"/persons?after=pupil-{number}" for number in range(10, 10 + CLASSES)],
        "One pupil's answers": [f"/responses.csv?person={id}" for id in pupils[:100]],
    }


def seconds_of(test, path):
    started = time.perf_counter()
    assert test.client.get(test.path + path).ok
    return time.perf_counter() - started


@contextmanager
def timed(what):
    started = time.perf_counter()
    yield
    print(f"{what}: {time.perf_counter() - started:.2f} s", flush=True)


def compare_sizes(folder, sizes, rng):
    # Each item's attributes, with the first repeated to fill the row.
    q_vectors = np.array([np.resize(np.flatnonzero(vector), 3) for vector in Q_MATRIX["items"].values()])
    with ExitStack() as stack:
        tests, paths = [], []
        for pupils in sizes:
            tests.append(Assessment(stack.enter_context(Server(folder / str(pupils), workers=1))))
            items = np.tile(np.arange(ANSWERS), (pupils, 1))
            with timed(f"Appending {pupils * ATTEMPTS * ANSWERS:,} answers of {pupils:,} pupils"):
                paths.append(addresses(year(tests[-1], q_vectors, pupils, lambda _, items=items: items, rng), rng))
        small, large = tests
        model = ok(small.client.get(f"/v1/fits/{small.run()['id']}/model"))
        ok(large.client.put(f"{large.path}/live", json={"fit": large.client.submit("models", json=model)}))
        for kind in paths[0]:
            seconds = defaultdict(list)
            for pair in zip(paths[0][kind], paths[1][kind], strict=True):
                for pupils, test, path in zip(sizes, tests, pair, strict=True):
                    seconds[pupils].append(seconds_of(test, path))
            few, many = (1000 * np.median(seconds[pupils]) for pupils in sizes)
            print(f"{kind}: a median of {few:.1f} ms and {many:.1f} ms, a ratio of {many / few:.2f}")
        with timed("Everybody as CSV"):
            assert large.client.get(f"{large.path}/persons.csv").content.count(b"\n") == sizes[1] + 1


def whole_curriculum(folder, pupils, rng, attributes=700, items=100_000):
    """In each attempt a pupil meets four neighbouring attributes. A fifth of the items need the next one too."""
    first = np.arange(items) % attributes
    q_vectors = np.c_[first, np.where(rng.random(items) < 0.2, (first + 1) % attributes, first)]
    needs = {f"i{j + 1}": [f"s{k}" for k in sorted(set(own))] for j, own in enumerate(q_vectors.tolist())}
    starts = rng.integers(attributes, size=(pupils, 1))

    def items_of(attempt):
        rounds = rng.integers(items // attributes - 5, size=(pupils, 1)) + np.arange(ANSWERS) // 4
        return rounds * attributes + (starts + 2 * attempt + np.arange(ANSWERS) % 4) % attributes

    with Server(folder / "curriculum", workers=1) as server:
        with timed("Defining it"):
            test = Assessment(server, q_matrix={"attributes": [f"s{k}" for k in range(attributes)], "items": needs})
        with timed(f"Appending {pupils * ATTEMPTS * ANSWERS:,} answers of {pupils:,} pupils"):
            ids = year(test, q_vectors, pupils, items_of, rng)
        with timed("Calibrating"):
            ok(test.client.put(f"{test.path}/live", json={"calibration": test.run()["calibration"]}))
        with timed("The first reading"):
            test.get(f"/persons/{ids[0]}")
        for kind, paths in addresses(ids, rng).items():
            print(f"{kind}: a median of {1000 * np.median([seconds_of(test, path) for path in paths[:9]]):.0f} ms")
        with timed("Appending and scoring one answer"):
            test.send([event(ids[0], "i1", 1, ATTEMPTS)])
        with timed("Appending and scoring an answer of each in a class"):
            test.send([event(id, "i2", 1, ATTEMPTS) for id in ids[:CLASS]])
        with timed("Everybody as CSV"):
            assert server.get(f"{test.path}/persons.csv").content.count(b"\n") == pupils + 1


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--curriculum", action="store_true")
    parser.add_argument("--pupils", type=int, help="100,000 by default, or 5,000 with --curriculum")
    options, rng = parser.parse_args(), np.random.default_rng(1)
    print("PostgreSQL and Redis" if DATABASE_URL else "SQLite")
    with tempfile.TemporaryDirectory() as folder:
        if options.curriculum:
            whole_curriculum(Path(folder), options.pupils or 5000, rng)
        else:
            compare_sizes(Path(folder), (1000, options.pupils or 100_000), rng)


if __name__ == "__main__":
    main()
