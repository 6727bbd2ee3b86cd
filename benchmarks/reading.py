"""Times the reader, and its refusals of oversized files, with their peak memory: `python -m benchmarks.reading`."""

import io
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.peers import SHARED
from benchmarks.timing import cpu_time, least_times
from cogdx import LimitError
from cogdx.io.reading import Upload, decode_json, read_q_matrix, read_responses, read_sample, size_limits
from cogdx.jobs.in_process import LocalSources
from tests.reading.oversized import FOR_A_LIVE_ROUTE, OVERSIZED

SOURCES = LocalSources()


def scores_of(persons: int, items: int) -> np.ndarray:
    return np.random.default_rng(1).integers(0, 2, (persons, items), np.int8)


def q_matrix_of(items: int) -> dict:
    vectors = {f"i{j}": [int(j % 5 == k) for k in range(5)] for j in range(items)}
    return {"attributes": list("abcde"), "items": vectors}


def csv_of(persons: int, items: int, missing: bool = False) -> bytes:
    cells = np.full((persons, 2 * items), ord(","), np.uint8)
    cells[:, 1::2] = scores_of(persons, items) + ord("0")
    if missing:
        cells[:, 1::2][np.random.default_rng(2).random((persons, items)) < 0.1] = ord("?")
    rows = b"".join(b"p%07d%b\n" % (person, row.tobytes()) for person, row in enumerate(cells))
    return ",".join(["id", *q_matrix_of(items)["items"]]).encode() + b"\n" + rows.replace(b"?", b"")


def large_files() -> None:
    import pandas as pd

    def both(data: bytes, runs: int) -> list[float]:
        return least_times(
            lambda: read_sample(Upload("responses.csv", data), q_matrix_of(40), {}, SOURCES),
            lambda: pd.read_csv(io.BytesIO(data)),
            runs=runs,
        )

    ours = {}
    for persons, missing in ((10_000, False), (100_000, False), (100_000, True), (1_000_000, False)):
        ours[persons, missing], bare = both(csv_of(persons, 40, missing), 2 if persons > 100_000 else 5)
        label = f"CSV, {persons:,} x 40{', 10% missing' if missing else ''}"
        print(f"{label}: {ours[persons, missing]:.3f} s, {ours[persons, missing] / bare:.2f} times pandas.read_csv")
    for persons in (100_000, 1_000_000):
        print(f"{persons:,} rows take {ours[persons, False] / ours[persons // 10, False]:.1f} times as long as a tenth")
    form = msgspec.json.encode({"items": list(q_matrix_of(40)["items"]), "scores": scores_of(100_000, 40).tolist()})
    seconds = cpu_time(lambda: read_sample(decode_json(form), q_matrix_of(40), {}, SOURCES))
    print(f"JSON, 100,000 x 40, decoding included: {seconds:.3f} s")


def small_inputs() -> None:
    import pandas as pd

    form = q_matrix_of(20)
    q_matrix, items = read_q_matrix(form), list(form["items"])
    frame = pd.read_csv(io.BytesIO(csv_of(2_000, 20)))
    q_frame = pd.DataFrame([[item, *form["items"][item]] for item in items], columns=["item", *form["attributes"]])
    array, q_array = scores_of(2_000, 20), np.array(list(form["items"].values()))
    person = {"items": items, "persons": ["p1"], "scores": [[1, 0] * 10]}
    choices = {"items": items, "persons": ["p1"], "answers": [["A", "C"] * 10]}
    key = {"key": dict.fromkeys(items, "A"), "blank": "wrong"}
    cases = {
        "Frames, 2,000 x 20": lambda: read_sample(frame, q_frame, {}, SOURCES),
        "Arrays, 2,000 x 20": lambda: read_sample(array, q_array, {}, SOURCES),
        "One person's 20 scores": lambda: read_responses(person, q_matrix, {}, SOURCES),
        "One person's 20 choices": lambda: read_responses(choices, q_matrix, key, SOURCES),
    }
    for label, seconds in zip(cases, least_times(*cases.values()), strict=True):
        print(f"{label}: {seconds * 1e6:.0f} microseconds")


def peak_memory() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "responses.csv")
        path.write_bytes(csv_of(1_000_000, 40))
        for source in (str(path), "array"):
            subprocess.run([sys.executable, "-m", "benchmarks.reading", "read", source], check=True)


def logs() -> None:
    """The platforms' logs, and a generated one of 10 million answers whose rows are in no order."""
    import pandas as pd

    for folder in (SHARED / "data" / name for name in ("assist09", "junyi")):
        if folder.exists():
            (seconds,) = least_times(
                partial(read_sample, folder / "responses.csv.gz", folder / "q.csv.gz", {}, SOURCES)
            )
            print(f"{folder.name}: {seconds:.3f} s")
    rng, persons, items = np.random.default_rng(1), 50_000, 100_000
    met = (rng.integers(items, size=(persons, 1)) + 37 * np.arange(200)) % items
    log = {"id": np.repeat(np.arange(persons), 200), "item": met.ravel(), "score": rng.integers(2, size=met.size)}
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(log).sample(frac=1, random_state=1).to_csv(Path(folder, "responses.csv"), index=False)
        pd.DataFrame({"item": range(items), "skill": np.arange(items) % 500}).to_csv(Path(folder, "q.csv"), index=False)
        subprocess.run([sys.executable, "-m", "benchmarks.reading", "log", folder], check=True)


def read_log(folder: str) -> None:
    start = time.process_time()
    read_sample(Path(folder, "responses.csv"), Path(folder, "q.csv"), {}, SOURCES)
    print(f"10 million answers: {time.process_time() - start:.1f} s, at a peak of {peak_megabytes():.0f} MB")


def oversized_files() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "responses.gz")
        for name, make in (OVERSIZED | FOR_A_LIVE_ROUTE).items():
            path.write_bytes(make())
            print(f"{name}, {path.stat().st_size / 1e3:,.0f} KB: ", end="", flush=True)
            persons = 100_000 if name in FOR_A_LIVE_ROUTE else 10_000_000
            subprocess.run([sys.executable, "-m", "benchmarks.reading", "refuse", path, str(persons)], check=True)


def peak_megabytes() -> float:
    # Linux's getrusage would count the parent's peak too; macOS has no /proc, and counts in bytes.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def read_once(source: str) -> None:
    read_sample(scores_of(1_000_000, 40) if source == "array" else source, q_matrix_of(40), {}, SOURCES)
    print(f"1,000,000 x 40 from {'an array' if source == 'array' else 'CSV'}: a peak of {peak_megabytes():.0f} MB")


def refuse_once(path: str, persons: str) -> None:
    """Under a cap on the memory that the process may add, so that a failure cannot swamp the machine."""
    if (status := Path("/proc/self/status")).exists():
        cap = int(status.read_text().split("VmData:")[1].split()[0]) * 1024 + 200_000_000
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    start = time.process_time()
    try:
        with size_limits.persons_at_most(int(persons), ""):
            read_sample(path, q_matrix_of(5), {}, SOURCES)
    except LimitError:
        print(f"refused in {time.process_time() - start:.2f} s, at a peak of {peak_megabytes():.0f} MB")
    else:
        sys.exit("it was read")


if __name__ == "__main__":
    parts = {"small": small_inputs, "large": large_files, "memory": peak_memory, "oversized": oversized_files}
    parts["logs"] = logs
    steps: dict = parts | {"read": read_once, "log": read_log, "refuse": refuse_once}
    for name in sys.argv[1:2] or parts:
        steps[name](*sys.argv[2:])
