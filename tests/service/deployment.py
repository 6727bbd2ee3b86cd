"""Checks of the ways to deploy, which install packages and so are not among the tests. `.ci/deployment` runs them."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from zipfile import ZipFile

import psycopg
import pytest
from sqlalchemy import make_url

from tests.service.backends import Postgres, Redis, free_port
from tests.service.server import ROOT, Client, example_files, until

SECRETS = {"POSTGRES_PASSWORD": "one", "REDIS_PASSWORD": "two"}
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("COGDX_", "PYTHONPATH", *SECRETS))}


def compose(**environment):
    command = ["docker-compose", "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=CLEAN | environment, capture_output=True, text=True)


class Image:
    """The Dockerfile's instructions, carried out under a folder that stands for /opt."""

    def __init__(self, folder):
        self.folder, self.last = folder, {}
        self.environment = CLEAN | {"PATH": f"{Path(sys.executable).parent}:{CLEAN['PATH']}"}
        text = (ROOT / "Dockerfile").read_text().replace("\\\n", "").replace("/opt/", f"{folder}/")
        for instruction, rest in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
            self.last[instruction] = rest
            if instruction == "WORKDIR":
                Path(rest).mkdir(exist_ok=True)
            elif instruction == "COPY" and not rest.startswith("--from"):
                self.copy(*rest.split())
            elif instruction == "ENV":
                name, value = rest.split("=")
                self.environment[name] = value.replace("$PATH", CLEAN["PATH"])
            elif instruction == "RUN" and not rest.startswith("useradd"):
                assert self.shell(rest) == 0, rest

    def copy(self, *paths):
        target = Path(self.last["WORKDIR"], paths[-1])
        for source in (ROOT / path for path in paths[:-1]):
            (shutil.copytree if source.is_dir() else shutil.copy)(source, target)

    def shell(self, command, **environment):
        return subprocess.call(command, shell=True, cwd=self.last["WORKDIR"], env=self.environment | environment)

    def start(self, stack, command, **environment):
        command = [*json.loads(self.last["ENTRYPOINT"]), *command]
        return start(stack, command, cwd=self.last["WORKDIR"], env=self.environment | environment)


def start(stack, command, **options):
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options))
    stack.callback(process.terminate)
    return process


def serves_and_fits(client):
    job = client.run("fits", files=example_files())
    assert job["result"]["estimation"]["converged"]
    for address in [*job["downloads"].values(), "/docs/", "/"]:
        assert client.get(address).ok, address


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return Image(tmp_path_factory.mktemp("image"))


@pytest.mark.parametrize("missing", SECRETS)
def test_the_compose_file_has_no_default_secret(missing):
    refused = compose(**{**SECRETS, missing: ""})
    assert refused.returncode != 0
    assert missing in refused.stderr


def test_the_wheel_holds_every_template_and_static_file(image):
    (wheel,) = (image.folder / "wheel").iterdir()
    sources = [
        path.relative_to(ROOT / top).as_posix()
        for top in ("core", "service", "worker")
        for path in (ROOT / top).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    ]
    assert any(name.endswith(".css") for name in sources)
    assert set(sources) <= set(ZipFile(wheel).namelist())


def test_the_images_wheel_serves_and_fits_as_the_compose_file_runs_it(image):
    assert image.last["USER"] not in ("root", "0")
    config = compose(**SECRETS)
    assert (config.returncode, config.stderr) == (0, "")
    services = {name: each for name, each in json.loads(config.stdout)["services"].items() if "build" in each}
    assert set(services) == {"api", "worker", "scheduler"}

    with Postgres() as postgres, Redis(password=SECRETS["REDIS_PASSWORD"]) as redis, ExitStack() as stack:
        with psycopg.connect(postgres.url, autocommit=True) as connection:
            connection.execute(
                f"CREATE DATABASE {make_url(services['api']['environment']['COGDX_DATABASE_URL']).database}"
            )
        # Nothing here listens beyond loopback.
        local = {"COGDX_PORT": str(free_port()), "COGDX_HOST": "127.0.0.1"}

        def run(name, command=None):
            given = json.dumps(services[name]["environment"]).replace("@postgres:5432", f"@127.0.0.1:{postgres.port}")
            given = json.loads(given.replace("@redis:6379", f"@127.0.0.1:{redis.port}"))
            return image.start(stack, command or services[name]["command"], **given, **local)

        def is_healthy():
            return image.shell(image.last["HEALTHCHECK"].partition("CMD")[2] + " 2>/dev/null", **local) == 0

        assert not is_healthy()
        key = run("api", ["keys", "create", "--tenant", "school"]).stdout.read().strip()
        kernels = sorted((image.folder / "kernels").rglob("*"))
        processes = [run(name) for name, each in services.items() for _ in range(each.get("scale", 1))]
        until(is_healthy, every=0.5)
        serves_and_fits(Client(f"http://127.0.0.1:{local['COGDX_PORT']}", key))
        assert sorted((image.folder / "kernels").rglob("*")) == kernels != [], "Nothing is left to compile"
        for process in processes:
            process.terminate()
            assert process.wait(15) == 0


def test_installed_from_a_git_url_it_serves_and_fits(image, tmp_path):
    # A repository of the files as they are, since the checkout may have changes, or no history.
    repository = shutil.copytree(ROOT, tmp_path / "cogdx", ignore=shutil.ignore_patterns(".git", ".venv", ".cogdx"))
    author = ["-c", "user.name=cogdx", "-c", "user.email="]
    for arguments in (["init"], ["add", "--all"], [*author, "commit", "--message", "All"]):
        subprocess.run(["git", *arguments], cwd=repository, check=True, capture_output=True)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    install = [tmp_path / "venv/bin/pip", "install", "--quiet", "--no-compile", f"git+{repository.as_uri()}"]
    subprocess.run(install, check=True, env=CLEAN)
    # The image's kernels are of the same sources, and compiling them again would show nothing more.
    environment = CLEAN | {"NUMBA_CACHE_DIR": image.environment["NUMBA_CACHE_DIR"]}
    with ExitStack() as stack:
        command = [tmp_path / "venv/bin/cogdx", "serve", "--port", "0", "--home", "home"]
        server = start(stack, command, cwd=tmp_path, env=environment)
        address = next(found for line in server.stdout if (found := re.search(r"serving at (\S+),", line)))
        serves_and_fits(Client(address[1]))
