"""Keeps one forked process alive for each role, and has the work of a worker that ends handed back.

The supervisor itself has no threads and no connections: a fork would copy their locks, held, into the child.
"""

import os
import secrets
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple, NoReturn

from cogdx_service.common import logs
from cogdx_service.common.problems import DATABASE_AWAY
from cogdx_service.completion import endings
from cogdx_service.http.server import STOP_SECONDS
from cogdx_service.queue import broker, leases

Role = Callable[[], object]

_STOP = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
_HAND_BACK = "hand-back"
"""The role of a short-lived process that requeues the work of a worker that has ended."""


@cache
def group_name() -> str:
    """What the names of one supervisor's workers start with. Containers may share a host name and process ids."""
    return f"{socket.gethostname()}:{secrets.token_hex(4)}:"


def worker_name(pid: int) -> str:
    return f"{group_name()}{pid}"


def _hand_back(worker: str, lost: bool) -> None:
    # If the database is away, the lease does the same a little later.
    with suppress(*DATABASE_AWAY):
        for job in leases.held_by(worker):
            endings.requeue(job, lost)
        broker.flush()


class Child(NamedTuple):
    name: str
    role: Role
    started: float


class Supervisor:
    def __init__(self, roles: list[tuple[str, Role]]) -> None:
        self._roles = roles
        self._children: dict[int, Child] = {}
        self._stopping = False
        # Only this process holds the writing end, so children learn of its death, however sudden.
        self._pipe_reader, self._pipe_writer = os.pipe()
        # Fixed before the first fork, so that all the children share it.
        group_name()

    def run(self) -> None:
        for number in _STOP:
            if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:
                signal.signal(number, self._stop)
        signal.signal(signal.SIGALRM, lambda *_: self._signal_all(signal.SIGKILL))
        for name, role in self._roles:
            self._start(name, role)
        while self._children:
            pid, status = os.wait()
            if child := self._children.pop(pid, None):
                self._replace(pid, child, os.waitstatus_to_exitcode(status))

    def _stop(self, *_: object) -> None:
        if not self._stopping:
            self._stopping = True
            signal.alarm(STOP_SECONDS + 3)
            self._signal_all(signal.SIGTERM)

    def _signal_all(self, number: int) -> None:
        for pid, child in self._children.items():
            if child.name != _HAND_BACK or number == signal.SIGKILL:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)

    def _replace(self, pid: int, child: Child, code: int) -> None:
        lost = not self._stopping and code not in (0, -signal.SIGTERM)
        if lost:
            logs.log.error("The %s process %d died with code %d", child.name, pid, code)
        if child.name == "worker":
            self._start(_HAND_BACK, partial(_hand_back, worker_name(pid), lost))
        if not self._stopping and child.name != _HAND_BACK:
            # A process that cannot start must not make this one spin.
            time.sleep(max(0.0, child.started + 0.5 - time.monotonic()))
            self._start(child.name, child.role)

    def _start(self, name: str, role: Role) -> None:
        # No signal may come between the check, the fork and the record of it.
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP)
        if not self._stopping or name == _HAND_BACK:
            if (pid := os.fork()) == 0:
                self._run_child(name, role)
            self._children[pid] = Child(name, role, time.monotonic())
            logs.event("process started", role=name, pid=pid)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP)

    def _run_child(self, name: str, role: Role) -> NoReturn:
        code = 1
        try:
            os.close(self._pipe_writer)
            # Every change of state is one transaction, so a worker may simply die when it is told to stop.
            for number in (signal.SIGTERM, signal.SIGALRM):
                signal.signal(number, signal.SIG_DFL)
            for number in (signal.SIGINT, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP)
            threading.Thread(target=self._end_with_supervisor, daemon=True).start()
            role()
            code = 0
        except SystemExit as exit:
            code = exit.code if isinstance(exit.code, int) else 0
        except BaseException:
            logs.log.exception("The %s process failed", name)
        finally:
            os._exit(code)

    def _end_with_supervisor(self) -> None:
        os.read(self._pipe_reader, 1)
        os.kill(os.getpid(), signal.SIGTERM)
