import base64
import hashlib
import hmac
import socket
import ssl
import threading
import time
from datetime import datetime
from email.utils import formatdate
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler
from ipaddress import ip_network

import pytest

from cogdx.common.errors import InputError
from cogdx_service.webhooks import sending
from tests.service.backends import certificate_for_localhost
from tests.service.platforms import Assessment, Receiver, ok
from tests.service.server import problem, until

LOOPBACK = [ip_network("127.0.0.1")]
SECRET = sending.new_secret()


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1"),
        *("192.0.0.192", "255.255.255.255", "::", "::1", "fe80::1", "fc00::1", "fec0::1", "ff0e::1", "::10.0.0.1"),
        *("::ffff:127.0.0.1", "64:ff9b::10.0.0.1", "2002:a00:1::"),
    ],
)
def test_a_private_address_is_refused(address):
    assert not sending.is_allowed(address, [])


def test_a_public_or_listed_address_is_allowed():
    assert all(sending.is_allowed(each, []) for each in ("93.184.216.34", "2606:2800::1", "::ffff:93.184.216.34"))
    assert sending.is_allowed("10.1.2.3", [ip_network("10.1.0.0/16")])
    assert not sending.is_allowed("10.2.2.3", [ip_network("10.1.0.0/16")])


@pytest.mark.parametrize(
    "url",
    [
        *("http://127.0.0.1/", "http://2130706433/", "http://0x7f.1/", "http://[::1]:80/", "https://a.localhost./"),
        *(
            "ftp://example.org/",
            "http://user:word@example.org/",
            "http://example.org/a\r\nb",
            "http://a..b/",
            "http://",
        ),
        "http://example.org:99999/",
    ],
)
def test_a_url_is_refused_on_sight(url):
    with pytest.raises(InputError):
        sending.check_url(url, [])


def resolve_to(monkeypatch, *answers):
    """Each lookup gets the next address, and every connection is recorded in place of being made."""
    answers, called = list(answers), []

    def connect(address, _):
        called.append(address)
        raise ConnectionRefusedError

    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: [(0, 0, 0, "", (answers.pop(0), 443))])
    monkeypatch.setattr(socket, "create_connection", connect)
    return called


def test_a_name_is_checked_at_delivery_and_only_the_checked_address_is_called(monkeypatch):
    called = resolve_to(monkeypatch, "93.184.216.34", "10.0.0.1")
    with pytest.raises(ConnectionRefusedError):
        sending.send("https://hooks.example/", SECRET, "id", b"{}", [])
    with pytest.raises(InputError, match="private"):
        sending.send("https://hooks.example/", SECRET, "id", b"{}", [])
    assert called == [("93.184.216.34", 443)]


def test_a_receiver_that_trickles_is_hung_up_on(monkeypatch):
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        written = []

        def trickle():
            with listener.accept()[0] as connection, pytest.raises(OSError):
                for _ in range(200):
                    written.append(connection.send(b"H"))
                    time.sleep(0.05)

        thread = threading.Thread(target=trickle)
        thread.start()
        with pytest.raises((OSError, HTTPException)):
            sending.send(f"http://127.0.0.1:{listener.getsockname()[1]}/", SECRET, "id", b"{}", LOOPBACK)
        thread.join()
    assert len(written) < 200


def test_https_checks_the_certificate_against_the_name(tmp_path, monkeypatch):
    certificate, key = certificate_for_localhost(tmp_path)
    context, receiver = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Receiver()
    context.load_cert_chain(certificate, key)
    receiver.socket = context.wrap_socket(receiver.socket, server_side=True)

    def send(host):
        return sending.send(f"https://{host}:{receiver.server_port}/", SECRET, "id", b"{}", LOOPBACK)

    with receiver:
        with pytest.raises(ssl.SSLCertVerificationError):
            send("localhost")
        monkeypatch.setattr(sending, "_tls", lambda: ssl.create_default_context(cafile=certificate))
        assert send("localhost").status == 204
        with pytest.raises(ssl.SSLCertVerificationError):
            send("127.0.0.1")


def test_by_default_the_service_refuses_its_own_machine(server):
    with Receiver() as receiver:
        refused = server.post("/v1/webhooks", json={"url": receiver.url})
    assert "COGDX_WEBHOOK_NETWORKS" in problem(refused, 422, "invalid-input")


def assert_signed(secret, headers, body):
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.new(base64.b64decode(secret.removeprefix("whsec_")), signed, hashlib.sha256).digest()
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"
    assert abs(int(headers["webhook-timestamp"]) - time.time()) < 300


def test_events_outlive_a_kill_are_signed_retried_and_never_redirected(start):
    server = start(only=["api", "workers"], webhook_networks="127.0.0.1")
    client, other = map(server.client, server.new_keys("default", "other"))
    with Receiver([302]) as held, Receiver() as finished, Receiver() as foreign:
        hook = ok(client.post("/v1/webhooks", json={"url": held.url, "events": ["calibration.held"]}), 201)
        ok(client.post("/v1/webhooks", json={"url": finished.url, "events": ["job.finished"]}), 201)
        ok(other.post("/v1/webhooks", json={"url": foreign.url}), 201)
        test = Assessment(client)
        test.night()
        first = test.run()
        test.night(reverse="i3")
        second = test.run()
        server.kill()

        server.only = ()
        with server.start().sibling(server.home, ["scheduler"]):
            path = f"/v1/webhooks/{hook['id']}"
            until(lambda: ok(client.get(f"{path}/deliveries"))["deliveries"][0]["status"] == "delivered")
            until(lambda: len(finished.received) == 2)
    [delivery] = ok(client.get(f"{path}/deliveries"))["deliveries"]
    assert [(path, headers["webhook-id"]) for path, headers, _ in held.received] == [
        ("/hook?from=cogdx", delivery["id"])
    ] * 2
    for _, headers, body in held.received:
        assert_signed(hook["secret"], headers, body)
    event = held.events()[1]
    assert (event["type"], event["data"]["calibration"], event["data"]["reasons"][0]["item"]) == (
        "calibration.held",
        2,
        "i3",
    )
    assert sorted(event["data"]["id"] for event in finished.events()) == [first["id"], second["id"]]
    assert not foreign.received
    assert "secret" not in ok(client.get(path))
    problem(other.delete(path), 404, "not-found")
    assert client.delete(path).status_code == 204


def asking_for_a_pause(retry_after):
    """A receiver that answers 429 with this Retry-After."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.server.received.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.wfile.write(f"HTTP/1.0 429 Later\r\nRetry-After: {retry_after}\r\n\r\n".encode())

    receiver = Receiver()
    receiver.RequestHandlerClass = Handler
    return receiver


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        ("120", 120),
        *((far, 6 * 3600) for far in ("999999", "9" * 400, formatdate(4e9, usegmt=True), "Fri Jan  1 00:00:00 2100")),
        *((none, 0) for none in (formatdate(1e9, usegmt=True), "soon", "-5", "1 Jan 99999999999 00:00:00")),
    ],
)
def test_retry_after_is_read_or_ignored(written, seconds):
    with asking_for_a_pause(written) as receiver:
        assert sending.send(receiver.url, SECRET, "id", b"{}", LOOPBACK) == (429, seconds)


def test_a_receiver_can_ask_for_a_pause_or_for_no_more(start):
    server, later = start(webhook_networks="127.0.0.1"), time.time() + 3600
    with Receiver([410]) as gone, asking_for_a_pause(formatdate(later, usegmt=True)) as busy, Receiver() as willing:
        paths = [
            server.post("/v1/webhooks", json={"url": each.url}).headers["Location"] for each in (gone, busy, willing)
        ]

        def deliveries(path):
            return ok(server.get(f"{path}/deliveries"))["deliveries"]

        server.run("glances", json={})
        until(lambda: all(deliveries(path)[0]["error"] for path in paths[:2]))
        for count in (2, 3):
            server.run("glances", json={})
            until(lambda count=count: len(willing.received) == count)
        assert (len(gone.received), len(busy.received)) == (1, 1)
    assert [bool(ok(server.get(path))["disabled_at"]) for path in paths] == [True, False, False]
    assert [each["status"] for each in deliveries(paths[0])] == ["failed"]
    assert [each["status"] for each in deliveries(paths[1])] == ["pending"] * 3
    assert datetime.fromisoformat(deliveries(paths[1])[-1]["next_attempt_at"]).timestamp() > later - 2
