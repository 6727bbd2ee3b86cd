"""Starts the service. What is slow or must not race is done once, before the processes are forked."""

import gc
import os
import signal
import socket
import sys
import time
from collections.abc import Sequence
from functools import partial
from importlib import import_module

from cogdx.common.threads import set_threads
from cogdx.engine.jit import is_compiled
from cogdx.jobs.warmup import compile_kernels
from cogdx_service.app import create_app
from cogdx_service.common import logs
from cogdx_service.common.problems import DATABASE_AWAY, reason
from cogdx_service.common.settings import SetupError, is_loopback, settings
from cogdx_service.http.server import Server
from cogdx_service.queue import broker
from cogdx_service.store import database, keys
from cogdx_service.store.migrate import migrate
from cogdx_worker import scheduler, tasks
from cogdx_worker.supervisor import Role, Supervisor

DATABASE_WAIT_SECONDS = 60
"""How long to wait for a database server that is still starting."""


def serve(names: Sequence[str]) -> None:
    """Run the named roles until a signal stops them."""
    # As a container's first process, this one would otherwise ignore the signal until the supervisor runs.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    # pandas loads pyarrow, whose allocator would start a thread in this process, which must have none when it forks.
    os.environ["JE_ARROW_MALLOC_CONF"] = "background_thread:false"
    logs.configure()
    _prepare_storage()
    listener = _bind() if "api" in names else None
    database.close()
    app = create_app()
    if "api" in names or "workers" in names:
        _warm_up()
    # Children share this memory only until a collection writes to it.
    gc.freeze()

    def without_listener(role: Role) -> None:
        if listener:
            listener.close()
        role()

    roles: list[tuple[str, Role]] = []
    if "workers" in names:
        roles += [("worker", partial(without_listener, tasks.work))] * settings().workers
    if "scheduler" in names:
        roles.append(("scheduler", partial(without_listener, scheduler.run)))
    if listener:
        # The supervisor keeps the socket, so callers queue while a dead API is replaced.
        listener.listen(2048)
        roles.append(("api", lambda: Server(app, listener).run()))
        host, port = listener.getsockname()[:2]
        address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        print(f"cogdx is serving at {address}, with its docs at {address}/docs/")
        print(f"Open {address}/ in a browser for the console.", flush=True)
    logs.event("started", roles=list(names), home=settings().home if database.is_embedded() else None)
    Supervisor(roles).run()
    logs.event("stopped")


def _prepare_storage() -> None:
    deadline = time.monotonic() + (0 if database.is_embedded() else DATABASE_WAIT_SECONDS)
    while True:
        try:
            migrate()
            broker.prepare()
            return
        except OSError as error:
            raise SetupError(f"The home cannot be used: {error}. Choose another with --home.") from None
        except DATABASE_AWAY as error:
            if time.monotonic() >= deadline:
                raise SetupError(f"The database cannot be used: {reason(error)}") from None
            logs.log.warning("Waiting for the database: %s", reason(error))
            time.sleep(1)


def _bind() -> socket.socket:
    host, port = settings().host, settings().port
    if not is_loopback(host) and all(key.revoked_at for key in keys.every()):
        raise SetupError(
            f"With no API key, the service listens only on loopback, and not on {host}. "
            "Make a key first, with `cogdx keys create`."
        )
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    # gunicorn sets this too, but too late for the connections that queue while it starts.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise SetupError(f"Cannot listen on {host}:{port}: {cause}. Choose another --port or --host.") from None
    return listener


def _warm_up() -> None:
    """Load the kernels, and the modules that are otherwise imported on first use, for the children to share."""
    if not is_compiled():
        print("Compiling the numerical kernels. This happens once, and takes a minute or so.", flush=True)
    # So that no thread is left to fork with. A worker sets its own number for each job.
    set_threads(1)
    compile_kernels()
    for module in ("pandas", "scipy.special", "scipy.linalg", "celery.worker.consumer", "kombu.transport.redis"):
        import_module(module)
