import resource
from contextlib import ExitStack

import pytest

from cogdx_service.common.settings import settings
from cogdx_service.queue import broker
from cogdx_service.store import database
from cogdx_service.store.migrate import migrate
from tests.service.server import DATABASE_URL, Server, drop_database, new_database

# Some tests open a thousand connections.
_soft, _hard = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (max(_soft, 4096), _hard))


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One keyless service with two workers, for the tests that leave it as they found it."""
    with Server(tmp_path_factory.mktemp("home"), probes=True) as running:
        yield running


@pytest.fixture
def start(tmp_path):
    """Starts a service for one test: `start(only=["api"], max_queued_jobs=3)`."""
    with ExitStack() as stack:

        def start(home="home", **options):
            return stack.enter_context(Server(tmp_path / home, **{"probes": True, "workers": 1, **options}))

        yield start


@pytest.fixture
def database_url():
    """The URL of a new PostgreSQL database, or on the embedded default an empty string."""
    url = new_database(DATABASE_URL) if DATABASE_URL else ""
    yield url
    if url:
        drop_database(DATABASE_URL, url)


@pytest.fixture
def configure(tmp_path, monkeypatch):
    """Gives the service's code settings in the test's own process: `configure(lease_seconds=2)`."""

    def forget():
        if database.engine.cache_info().currsize:
            database.close()
        for cached in (settings, broker.celery):
            cached.cache_clear()

    def configure(**values):
        forget()
        for name, value in {"home": tmp_path, "database_url": "", "broker_url": "", **values}.items():
            monkeypatch.setenv(f"COGDX_{name.upper()}", str(value))

    yield configure
    forget()


@pytest.fixture
def own_database(configure, database_url):
    """A new database that `cogdx_service.store` uses in the test's own process."""
    configure(database_url=database_url)
    migrate()
