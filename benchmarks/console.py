"""A page of the console's class table, for 100,000 persons against 1,000: `python -m benchmarks.console`.

Times are wall-clock, from a real server. "First" is the first time that a process shows that page of that fit, and
"again" is any later time. Each is the median over `--fits` fits of each size, which take turns.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.timing import wall_time
from tests.service.server import ROOT, Server

SIZES = (1_000, 100_000)
PAGES = {
    "First page": "",
    "Last page": "page=9999",
    "Sorted by a skill": "sort=2&down=1",
    "Sorted by name": "sort=name&page=9",
    "Searched": "q=pupil+7",
    "Searched, filtered and sorted": "q=7&show=not_yet&skill=1&sort=1",
}


def fit(server: Server, persons: int) -> str:
    """The address of a new fit's table. Its persons repeat the example's under new names."""
    header, *rows = (ROOT / "examples/responses.csv").read_text().splitlines()
    lines = [f"Pupil {n * 7919 % persons},{rows[n % len(rows)].partition(',')[2]}" for n in range(persons)]
    files = {"responses": "\n".join([header, *lines]), "q_matrix": (ROOT / "examples/q.csv").read_bytes()}
    return f"/work/{server.run('fits', files=files)['id']}/class"


def measure(server: Server, load, fits: int) -> dict[tuple[str, str, int], list[float]]:
    load(fit(server, 100))
    times = defaultdict(list)
    for _ in range(fits):
        tables = {size: fit(server, size) for size in SIZES}
        for name, query in PAGES.items():
            for size, table in tables.items():
                started = time.perf_counter()
                load(address := f"{table}?{query}")
                times[name, "first", size].append(time.perf_counter() - started)
                times[name, "again", size].append(wall_time(lambda address=address: load(address), seconds=0.1))
    return times


def show(title: str, times: dict[tuple[str, str, int], list[float]]) -> None:
    print(f"\n| {title}, ms for 1,000 and 100,000 | First | Again |\n|---|---|---|")
    for name in PAGES:
        pairs = ([1000 * statistics.median(times[name, when, size]) for size in SIZES] for when in ("first", "again"))
        print(f"| {name} |", *(f"{few:.0f}, {many:.0f} ({many / few:.1f}x) |" for few, many in pairs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=5)
    fits = parser.parse_args().fits
    with (
        tempfile.TemporaryDirectory() as scratch,
        Server(Path(scratch) / "home") as server,
        sync_playwright() as driver,
    ):
        show("The server's reply", measure(server, lambda address: server.get(address).raise_for_status(), fits))
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(base_url=server.url)
        show("Loaded in Chromium", measure(server, page.goto, fits))


if __name__ == "__main__":
    main()
