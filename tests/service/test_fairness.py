"""No caller can hold up the others: by stalling, by filling the queue, by waiting or by writing."""

import http.client
import json
import select
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from cogdx.jobs import kinds
from cogdx_service.app import create_app
from cogdx_service.common.problems import DATABASE_AWAY
from cogdx_service.common.slots import Slots
from cogdx_service.http import access, connections
from cogdx_service.http.connections import STALL_SECONDS
from cogdx_service.store import database, keys
from tests.service.server import Server, problem, until

FIT = kinds.KINDS["fit"].example
POST = "POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\n"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("shared"), probes=True, workers=2) as server:
        server.keys = dict(zip(("greedy", "modest"), server.new_keys("greedy", "modest"), strict=True))
        yield server


@pytest.fixture
def tenants(service):
    """Two clients, whose jobs are cancelled afterwards."""
    clients = [service.client(key) for key in service.keys.values()]
    yield clients
    for client in clients:
        for job in client.get("/v1/jobs").json()["jobs"]:
            client.post(f"/v1/jobs/{job['id']}/cancel")


def is_readable(connection):
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return bool(poll.poll(0))


def is_closed(connection):
    """Whether the server has closed it, after any reply."""
    try:
        while is_readable(connection):
            if not connection.recv(2**16):
                return True
    except ConnectionError:
        return True
    return False


def test_stalled_clients_are_dropped_and_stop_nobody_while_a_slow_upload_succeeds(service, tenants):
    greedy, modest = tenants
    fit = modest.run("fits", json=FIT)["id"]
    key = f"Authorization: Bearer {service.keys['greedy']}\r\n"
    body = "Content-Length: 9999\r\n\r\nid,"
    beginnings = ["", POST, POST + body, POST + key + body, "GET /livez HTTP/1.1\r\nHost: localhost\r\n" + body]
    # A whole table has come each time, but not the last chunk.
    chunked = f"{POST}{key}Transfer-Encoding: chunked\r\n\r\na\r\nid,i1\na,1\n"
    beginnings += [chunked + rest for rest in ("", "\r\n", "\r\n9\r\nb,")]

    def slowly():
        for row in ("id,i1\n", "a,1\n", "b,0\n", "c,1\n"):
            yield row.encode()
            time.sleep(STALL_SECONDS / 3)

    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        upload = pool.submit(service.client(service.keys["modest"]).post, "/v1/datasets", data=slowly())
        stalled = [stack.enter_context(service.socket(text)) for text in beginnings * 40]
        trickling = [stack.enter_context(service.socket(text)) for text in (POST + "X-Long: ", POST + body)]
        assert modest.get("/livez").ok
        assert modest.post(f"/v1/fits/{fit}/scores", json={"responses": FIT["responses"]}).ok
        assert not any(map(is_closed, stalled + trickling)), "The others were answered only after these were dropped"

        def are_all_dropped():
            for connection in trickling:
                if not is_closed(connection):
                    connection.send(b"x")
            return all(map(is_closed, stalled + trickling))

        until(are_all_dropped, 2 * STALL_SECONDS, every=0.2)
        # These never close their end, and gunicorn by itself would give each two seconds of its main thread.
        assert service.client().get("/livez", timeout=30).ok
        assert upload.result().status_code == 201
    assert greedy.get("/v1/datasets").json()["datasets"] == []
    assert STALL_SECONDS < 10
    assert [line for line in service.log() if line["level"] != "info"] == []


@pytest.mark.parametrize(
    ("text", "status", "type"),
    [
        ("GET /livez secret HTTP/1.1\r\n\r\n", 400, "bad-request"),
        ("GET /livez HTTP/1.1\r\nHost: localhost\r\nAuthorization Bearer secret\r\n\r\n", 400, "bad-request"),
        (f"GET /{'secret' * 1000} HTTP/1.1\r\nHost: localhost\r\n\r\n", 414, "address-too-long"),
        (f"GET / HTTP/1.1\r\nHost: localhost\r\nCookie: {'secret' * 2000}\r\n\r\n", 431, "headers-too-large"),
        (f"{POST}Authorization: Bearer KEY\r\nTransfer-Encoding: chunked\r\n\r\nsecret\r\n", 400, "bad-request"),
    ],
    ids=["request line", "header", "long address", "long header", "chunk"],
)
def test_what_is_not_valid_http_gets_a_problem_too(service, text, status, type):
    text = text.replace("KEY", service.keys["modest"])
    with service.socket(text) as connection, http.client.HTTPResponse(connection) as reply:
        reply.begin()
        body = reply.read()
    assert (reply.status, reply.headers["Content-Type"]) == (status, "application/problem+json")
    assert (json.loads(body)["type"], json.loads(body)["status"]) == (f"urn:cogdx:{type}", status)
    assert reply.headers["X-Request-Id"] in service.log_path.read_text()
    assert "secret" not in body.decode() + service.log_path.read_text()


def test_a_freed_worker_goes_to_the_tenant_that_holds_the_fewest(tenants):
    greedy, modest = tenants
    long = [greedy.submit("probes", json={"seconds": 600}) for _ in range(5)]
    greedy.running(long[0]), greedy.running(long[1])
    short = [modest.submit("probes", json={}) for _ in range(3)]
    greedy.post(f"/v1/jobs/{long[0]}/cancel")
    last = modest.wait(short[-1])
    assert greedy.running(long[2])["started_at"] >= last["finished_at"]


def test_tenants_that_hold_equally_many_workers_take_turns(service, tenants):
    greedy, modest = tenants
    third = service.client(service.new_key("third"))
    blockers = [third.running(third.submit("probes", json={"seconds": 600}))["id"] for _ in range(2)]
    queued = [(client, client.submit("probes", json={})) for client in [greedy] * 6 + [modest] * 3]
    third.delete(f"/v1/jobs/{blockers[0]}")
    order = [client for client, id in sorted(queued, key=lambda each: each[0].wait(each[1])["started_at"])]
    third.delete(f"/v1/jobs/{blockers[1]}")
    assert order[:6] in ([greedy, modest] * 3, [modest, greedy] * 3)


def test_tenants_share_the_waiting_slots_and_a_client_that_hangs_up_frees_its_own(service, tenants):
    greedy, modest = tenants
    endless = greedy.submit("probes", json={"seconds": 600})
    headers = f"Host: localhost\r\nAuthorization: Bearer {service.keys['greedy']}\r\nPrefer: wait=300"

    def can_wait(client):
        return client.post("/v1/probes", json={"seconds": 0.3}, headers={"Prefer": "wait=60"}).status_code == 200

    with ExitStack() as stack:
        request = f"GET /v1/jobs/{endless} HTTP/1.1\r\n{headers}\r\n\r\n"
        waiters = [stack.enter_context(service.socket(request)) for _ in range(260)]
        until(lambda: sum(map(is_readable, waiters)) == 60)
        assert not can_wait(greedy)
        assert can_wait(modest)
        assert modest.get("/healthz").ok
    until(lambda: can_wait(greedy), 20, every=0.3)


def test_a_tenant_with_too_many_requests_under_way_is_refused_alone(service, tenants):
    greedy, modest = tenants
    request = f"{POST}Authorization: Bearer {service.keys['greedy']}\r\nContent-Length: 9999\r\n\r\n"
    with ExitStack() as stack:
        uploads = [stack.enter_context(service.socket(request)) for _ in range(801)]
        until(lambda: any(map(is_readable, uploads)))
        assert "under way" in problem(greedy.get("/v1/jobs"), 429, "too-many-requests")
        assert modest.get("/v1/jobs").ok
    until(lambda: greedy.get("/v1/jobs").ok)


def test_a_tenant_cannot_fill_the_memory_with_large_bodies(service, tenants):
    greedy, modest = tenants
    request = f"{POST}Authorization: Bearer {service.keys['greedy']}\r\nContent-Length: {250 * 2**20}\r\n\r\n"
    with ExitStack() as stack:
        uploads = [stack.enter_context(service.socket(request)) for _ in range(20)]
        until(lambda: sum(map(is_readable, uploads)) == 14, STALL_SECONDS / 2)
        assert all(each.recv(12) == b"HTTP/1.1 429" for each in uploads if is_readable(each))
        assert greedy.get("/v1/jobs").ok and modest.get("/v1/jobs").ok


def test_a_request_is_under_way_until_its_reply_has_been_taken(own_database, monkeypatch):
    """Or else clients that never read would hold any number of threads, each with a reply in memory."""
    monkeypatch.setattr(access, "_under_way", Slots(4))
    client = create_app().test_client()
    unread = [client.get("/v1/jobs") for _ in range(3)]
    assert [reply.status_code for reply in unread] == [200, 200, 429]
    unread[0].close()
    assert client.get("/v1/jobs").status_code == 200


def test_a_reply_may_take_any_time_while_the_client_keeps_reading(monkeypatch):
    monkeypatch.setattr(connections, "SEND_SECONDS", 1)
    ours, theirs = socket.socketpair()
    with ThreadPoolExecutor() as pool, theirs, connections.ClientSocket(fileno=ours.detach()) as client:
        sending, received = pool.submit(client.sendall, bytes(2**22)), 0
        while not sending.done():
            received += len(theirs.recv(2**16))
            time.sleep(0.03)
        assert sending.exception() is None and received > 2**21
        # gunicorn logs any other error as a fault of its own.
        with pytest.raises(BrokenPipeError):
            client.sendall(bytes(2**22))


def test_a_tenant_that_asks_for_many_reports_does_not_hold_up_anothers(service, tenants):
    greedy, modest = tenants
    ours, theirs = (client.run("fits", json=FIT)["downloads"]["report.html"] for client in (modest, greedy))
    request = f"GET {theirs} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {service.keys['greedy']}\r\n\r\n"
    assert modest.get(ours).ok
    with ExitStack() as stack:
        readers = [stack.enter_context(service.socket(request)) for _ in range(16)]
        until(lambda: any(map(is_readable, readers)))
        assert modest.get(ours).ok
        assert sum(map(is_readable, readers)) <= 8
        until(lambda: all(map(is_readable, readers)))


def test_requests_do_not_pile_up_behind_a_database_that_hangs(monkeypatch):
    """They would soon hold every thread, and stop /livez."""
    answering, keyring = threading.Event(), access._Keyring()
    monkeypatch.setattr(keys, "every", lambda: answering.wait(30) and [])
    monkeypatch.setattr(access, "KEYS_WAIT_SECONDS", 0.1)
    with ThreadPoolExecutor(12) as pool:
        asked = [pool.submit(keyring.callers) for _ in range(12)]
        until(lambda: sum(each.done() for each in asked) == 11, 20)
        answering.set()
    assert sum(isinstance(each.exception(), DATABASE_AWAY) for each in asked) == 11
    assert keyring.callers() is None


def test_the_wait_for_a_connection_has_an_end(own_database, monkeypatch):
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.1)
    with ExitStack() as stack, pytest.raises(DATABASE_AWAY):
        for _ in range(4):
            stack.enter_context(database.read())
    database.check_available()


def test_a_newcomer_waits_for_no_more_than_a_part_of_a_long_study(tenants):
    greedy, modest = tenants
    studies = [greedy.submit("probes", json={"parts": [{"seconds": 0.2}] * 300}) for _ in range(3)]
    until(lambda: greedy.job(studies[-1])["progress"].get("done"))
    before = sum(greedy.job(id)["progress"]["done"] for id in studies)
    modest.run("probes", json={"parts": [{}] * 10})
    assert sum(greedy.job(id)["progress"]["done"] for id in studies) - before < 60


def test_slots_are_left_for_each_newcomer():
    slots = Slots(64)
    assert [sum(slots.take(tenant) for _ in range(64)) for tenant in "abc"] == [32, 16, 8]
    for _ in range(32):
        slots.release("a")
    assert sum(slots.take("c") for _ in range(64)) == 16


def test_a_tenant_that_writes_without_pause_lets_another_in(own_database):
    """Each of the greedy tenant's threads would take the lock again at once, or hold a connection of the pool."""
    done, transactions = threading.Event(), []

    def write_for_ever():
        database.acting_for.set("greedy")
        while not done.is_set():
            with database.write():
                transactions.append(time.sleep(0.05))

    with ThreadPoolExecutor(40) as pool:
        writers = [pool.submit(write_for_ever) for _ in range(40)]
        try:
            until(lambda: len(transactions) > 8)
            overtaken_by = []
            for _ in range(5):
                before = len(transactions)
                with database.write():
                    overtaken_by.append(len(transactions) - before)
        finally:
            done.set()
    assert not any(writer.exception() for writer in writers)
    assert sorted(overtaken_by)[2] <= 4
