"""The Celery broker.

A message says only that some work is ready; the worker that gets it takes the next from the jobs table. So a
message that is lost or repeated does no harm, and the scheduler need only make up their number.
"""

import os
import sqlite3
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache, cached_property
from queue import Empty
from typing import Any

from celery import Celery
from kombu.transport import sqlalchemy as sql_transport

from cogdx_service.common.logs import log
from cogdx_service.common.problems import reason
from cogdx_service.common.settings import SetupError, settings
from cogdx_service.store.database import file_lock

TASK = "cogdx.work"


class EmbeddedChannel(sql_transport.Channel):
    """kombu's SQL channel, cheaper to poll. `_get` and `_engines` are private to kombu, so tests guard them."""

    @cached_property
    def _watcher(self) -> sqlite3.Connection:
        return _open_embedded()

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        # kombu's own poll takes the write lock and a millisecond, which is too dear a hundred times a second.
        if not self._watcher.execute("SELECT 1 FROM kombu_message WHERE visible = 1 LIMIT 1").fetchall():
            raise Empty
        return super()._get(queue)


class EmbeddedTransport(sql_transport.Transport):
    Channel = EmbeddedChannel
    polling_interval = 0.01
    connection_errors: Any = (*sql_transport.Transport.connection_errors, sqlite3.OperationalError)


def _open_embedded() -> sqlite3.Connection:
    connection = sqlite3.connect(settings().path("queue.db"), timeout=30, check_same_thread=False)
    connection.execute("PRAGMA synchronous = NORMAL")
    return connection


@cache
def celery() -> Celery:
    # Celery puts CELERY_BROKER_URL and its kin above any setting, and they are meant for some other program.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    app = Celery("cogdx", set_as_current=False, fixups=[])
    app.conf.update(
        task_default_queue=settings().queue,
        accept_content=["json"],
        task_ignore_result=True,
        task_acks_late=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    if url := settings().broker_url:
        timeouts = {"socket_connect_timeout": 3, "socket_timeout": 10, "socket_keepalive": True, "max_retries": 0}
        # Leases do the work of acknowledgements. Kept in Redis, one that fails leaves its worker "busy" for good.
        app.conf.update(broker_url=url, broker_transport_options={**timeouts, "ack_emulation": False})
        if url.startswith("rediss://"):
            # kombu's default verifies nothing. Any ssl_ parameter in the URL replaces these with redis-py's defaults,
            # which are the same.
            app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    else:
        # The URL only picks the dialect: `creator` opens the file.
        app.conf.update(
            broker_url="sqlite:///queue.db",
            broker_transport=f"{__name__}:EmbeddedTransport",
            broker_transport_options={"creator": _open_embedded, "max_retries": 0},
        )
    return app


def prepare() -> None:
    """Make the embedded queue before any process uses it, since first uses race. Leaves nothing open."""
    if url := settings().broker_url:
        if not url.startswith(("redis://", "rediss://")):
            raise SetupError(
                "COGDX_BROKER_URL must be like redis://:password@host:6379/0. Unset it for the embedded one."
            )
        return
    with file_lock("setup"):
        with closing(_open_embedded()) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
        depth()
    for engine, _ in EmbeddedChannel._engines.values():
        engine.dispose()
    EmbeddedChannel._engines.clear()


def depth() -> int:
    """How many messages wait."""
    with celery().connection_for_write() as connection:
        channel = connection.default_channel
        try:
            return channel.queue_declare(settings().queue).message_count
        finally:
            if isinstance(channel, EmbeddedChannel):
                channel.session.close()


def prune() -> None:
    """Drop the consumed messages that the embedded queue keeps."""
    if not settings().broker_url:
        with closing(_open_embedded()) as connection, connection:
            connection.execute("DELETE FROM kombu_message WHERE visible = 0")


def send() -> None:
    celery().send_task(TASK)


def announce() -> None:
    """Send one message in the background, so that a slow or absent broker holds nobody up."""
    _sender(os.getpid()).submit(_try_to_send)


def flush() -> None:
    """Send what has been announced, before the process ends."""
    _sender(os.getpid()).shutdown()


@cache
def _sender(_process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1)


def _try_to_send() -> None:
    try:
        send()
    except Exception as error:
        log.warning("The broker is away, so the scheduler will announce the job: %s", reason(error))
