"""One signed POST to a webhook's address, as Standard Webhooks has it, and the guard on where it may go."""

import base64
import hmac
import http.client
import ipaddress
import re
import secrets
import socket
import ssl
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cache
from typing import NamedTuple
from urllib.parse import urlsplit

from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from cogdx.common.errors import InputError

TIMEOUT_SECONDS = 15
LONGEST_PAUSE = 6 * 3600
Networks = Sequence[ipaddress.IPv4Network | ipaddress.IPv6Network]

_PREFIX = "whsec_"
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_UNICAST = ipaddress.ip_network("2000::/3")
_TUNNELS = ipaddress.ip_network("2001::/32"), ipaddress.ip_network("2002::/16")
_PROTOCOLS = ipaddress.ip_network("192.0.0.0/24")


class Target(NamedTuple):
    secure: bool
    host: str
    port: int
    path: str


class Reply(NamedTuple):
    status: int
    retry_after: float
    """The seconds for which the receiver asks to be left alone."""


def new_secret() -> str:
    return _PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def signature(secret: str, id: str, timestamp: int, body: bytes) -> str:
    key = base64.b64decode(secret.removeprefix(_PREFIX))
    return "v1," + base64.b64encode(hmac.digest(key, f"{id}.{timestamp}.".encode() + body, "sha256")).decode()


def is_allowed(address: str, allowed: Networks) -> bool:
    """Whether an IP address is public, or in a network that the operator allows."""
    found = ipaddress.ip_address(address)
    if isinstance(found, ipaddress.IPv6Address) and (found.ipv4_mapped or found in _NAT64):
        found = ipaddress.IPv4Address(int(found) & 0xFFFFFFFF)
    if any(found in network for network in allowed):
        return True
    # Some of these count as global in some releases of Python.
    if any(found in network for network in (*_TUNNELS, _PROTOCOLS)) or (found.version == 6 and found not in _UNICAST):
        return False
    return found.is_global and not found.is_multicast


def target_of(url: str) -> Target:
    with suppress(ValueError):
        parts = urlsplit(url)
        plain = re.fullmatch(r"[!-~]+", url) and "@" not in parts.netloc and parts.port != 0
        if plain and parts.scheme in ("http", "https") and parts.hostname and parts.hostname.encode("idna"):
            secure, path = parts.scheme == "https", (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
            return Target(secure, parts.hostname, parts.port or (443 if secure else 80), path)
    raise InputError("url must be like https://example.org/hook: in ASCII, with no spaces and no user name.", "url")


def check_url(url: str, allowed: Networks) -> None:
    """Refuse what can be seen to be private without asking DNS. A name is checked at every delivery."""
    target = target_of(url)
    if f".{target.host.rstrip('.')}".endswith(".localhost"):
        target = target._replace(host="127.0.0.1")
    with suppress(socket.gaierror):
        addresses_of(target, allowed, socket.AI_NUMERICHOST)


def addresses_of(target: Target, allowed: Networks, flags: int = 0) -> list[str]:
    """Look up the host, and return those of its addresses that may be called."""
    found = socket.getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM, flags=flags)
    if addresses := [str(entry[4][0]) for entry in found if is_allowed(str(entry[4][0]), allowed)]:
        return addresses
    raise InputError(
        "url leads to a private address. Use a public one, or have the operator list its network in "
        "COGDX_WEBHOOK_NETWORKS.",
        "url",
    )


def send(url: str, secret: str, id: str, body: bytes, allowed: Networks) -> Reply:
    """POST a signed event. It connects to the very address that was checked, uses no proxy and follows no redirect."""
    target, timestamp = target_of(url), int(time.time())
    headers = {
        "Host": urlsplit(url).netloc,
        "Content-Type": "application/json",
        "User-Agent": "cogdx",
        "webhook-id": id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": signature(secret, id, timestamp, body),
    }
    with _connect(addresses_of(target, allowed), target.port) as plain, plain.dup() as handle:
        # A socket's timeout is for each read, so a receiver that trickles would otherwise hold the thread.
        deadline = threading.Timer(TIMEOUT_SECONDS, _hang_up, [handle])
        deadline.start()
        try:
            with closing(http.client.HTTPConnection(target.host, target.port)) as connection:
                connection.sock = _tls().wrap_socket(plain, server_hostname=target.host) if target.secure else plain
                connection.request("POST", target.path, body, headers)
                with connection.getresponse() as reply:
                    return Reply(reply.status, _seconds_of(reply.getheader("Retry-After", "0")))
        finally:
            deadline.cancel()


_tls = cache(ssl.create_default_context)


def _seconds_of(retry_after: str) -> float:
    try:
        return min(Retry().parse_retry_after(retry_after), LONGEST_PAUSE)
    except (InvalidHeader, ValueError, OverflowError):
        return 0


def _connect(addresses: list[str], port: int) -> socket.socket:
    *first, last = addresses[:3]
    for address in first:
        with suppress(OSError):
            return socket.create_connection((address, port), TIMEOUT_SECONDS)
    return socket.create_connection((last, port), TIMEOUT_SECONDS)


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
