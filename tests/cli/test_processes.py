"""The command and the demo as whole processes."""

import fcntl
import os
import pty
import re
import resource
import signal
import struct
import subprocess
import sys
import termios
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests

EXAMPLES = Path(__file__).parents[2] / "examples"
COGDX = [sys.executable, "-m", "cogdx_service.cli"]
FIT = ["fit", "responses.csv", "q.csv"]


@contextmanager
def started(command, **settings):
    with subprocess.Popen(command, start_new_session=True, **settings) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def on_terminal(arguments, columns=80):
    """The process, and a function that reads its terminal up to some words or to the end."""
    screen, line = pty.openpty()
    fcntl.ioctl(line, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": str(columns)}

    def read(until=None):
        seen = b""
        with suppress(OSError):
            while not (until and until.encode() in seen) and (data := os.read(screen, 4096)):
                seen += data
        return re.sub(r"\x1b\[[\d;?]*\w", "", seen.decode(errors="replace"))

    with started([*COGDX, *arguments], stdin=line, stdout=line, stderr=line, env=environment) as process:
        os.close(line)
        yield process, read
    os.close(screen)


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_warm_fit_is_silent_and_loads_no_library_that_it_does_not_need(fit, form):
    fit()
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COGDX[1:], *FIT, *form], capture_output=True, text=True, check=True
    )
    lines = done.stderr.splitlines()
    assert all(line.startswith("import time:") for line in lines)
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "numba" in loaded
    unneeded = {
        "celery",
        "flask",
        "jinja2",
        "matplotlib",
        "pandas",
        "scipy.optimize",
        "scipy.stats",
        "sqlalchemy",
        "urllib3",
    }
    assert not loaded & unneeded


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("form", ["--json", "--table=all"])
def test_output_that_is_cut_short_is_a_failure(fit, folder, form, unbuffered):
    room = len(fit(form).stdout_bytes) - 100
    with (folder / "printed").open("wb") as printed:
        done = subprocess.run(
            [*COGDX, *FIT, form],
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
            stdout=printed,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert (done.returncode, done.stderr) == (1, "Error: The result could not be printed: File too large.\n")


@pytest.mark.parametrize("stream", [1, 2])
def test_a_closed_stream_costs_no_file(fit, folder, stream):
    fit()
    command = [*COGDX, *FIT, "--save-model", "model.json"]
    done = subprocess.run(command, preexec_fn=lambda: os.close(stream), capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert (folder / "model.json").exists()


def test_a_name_that_the_locale_cannot_spell_is_escaped(folder):
    q_matrix = folder / "q.csv"
    q_matrix.write_bytes(q_matrix.read_bytes().replace(b"Solving", "Ře".encode()))
    assert b"\\u0158e" in subprocess.check_output([*COGDX, *FIT], env=os.environ | {"PYTHONIOENCODING": "latin-1"})


def test_a_first_run_says_that_it_is_compiling_and_can_be_interrupted(folder):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")}
    with started([*COGDX, *FIT], env=environment, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline().startswith("Compiling")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


def test_a_terminal_shows_progress_until_ctrl_c(fit):
    fit()
    with on_terminal([*FIT, "--starts", "1000", "--method", "ml", "--tolerance", "1e-12"]) as (process, read):
        assert "Fitting" in read("deviance")
        process.send_signal(signal.SIGINT)
        rest = read()
        assert process.wait(60) == 130
    assert "Interrupted." in rest
    assert "Traceback" not in rest


def test_a_narrow_terminal_splits_tables_and_cuts_no_figure(fit):
    wide = fit("--table", "all").stdout
    with on_terminal([*FIT, "--table", "all", "--quiet"], columns=60) as (_, read):
        narrow = read()
    assert max(map(len, narrow.splitlines())) <= 60
    assert set(re.findall(r"\d\.\d{3}\b", wide)) <= set(re.findall(r"\d\.\d{3}\b", narrow))


@pytest.mark.parametrize(
    "stop",
    [lambda pid: os.killpg(pid, signal.SIGINT), lambda pid: os.kill(pid, signal.SIGTERM)],
    ids=["ctrl-c", "terminate"],
)
def test_the_demo_fits_through_the_queue_serves_on_and_stops_cleanly(stop):
    command = [sys.executable, EXAMPLES / "demo.py", "--port", "0", "--home", "home", "--workers", "1"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("COGDX_")}
    with started(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        printed = ""
        while not (serving := re.search(r"Still serving at (\S+)\. ", printed)):
            line = process.stdout.readline()
            assert line, printed
            printed += line
        assert re.search(r"Negatives +0\.6\d\d", printed)
        with requests.Session() as session:
            session.trust_env = False
            assert [job["status"] for job in session.get(f"{serving[1]}/v1/jobs").json()["jobs"]] == ["succeeded"]
        stop(process.pid)
        assert "Traceback" not in process.stdout.read()
        assert process.wait(60) == 0
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)


def test_the_example_is_what_its_script_makes(folder):
    places = ("examples", "service/cogdx_service/console/static/example")
    for place in places:
        (folder / "made" / place).mkdir(parents=True)
    script = folder / "made/examples/make_data.py"
    script.write_bytes((EXAMPLES / "make_data.py").read_bytes())
    subprocess.run([sys.executable, script], check=True)
    for path in (f"{place}/{name}" for place in places for name in ("responses.csv", "q.csv")):
        assert (folder / "made" / path).read_text() == (EXAMPLES.parent / path).read_text()
