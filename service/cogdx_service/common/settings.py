"""Settings. Each comes from the environment as COGDX_<NAME>, and docs/settings.md lists them all."""

import ipaddress
import os
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import platformdirs

from cogdx.common.threads import CORES

Count = Annotated[int, msgspec.Meta(ge=1)]
Amount = Annotated[float, msgspec.Meta(gt=0)]

ROLES = ("api", "workers", "scheduler")


class SetupError(Exception):
    """The operator must change something before the service can run."""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Settings(msgspec.Struct, frozen=True, rename=lambda name: f"COGDX_{name.upper()}"):
    home: str = platformdirs.user_data_dir("cogdx")
    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65_535)] = 8000
    workers: Count = CORES
    api_processes: Count = min(CORES, 4)
    database_url: str = ""
    broker_url: str = ""
    queue: str = "cogdx"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    lease_seconds: Amount = 20
    max_attempts: Count = 5
    keep_days: Annotated[float, msgspec.Meta(ge=0)] = 90

    max_body_mb: Amount = 256
    max_memory_mb: Amount = 8192
    max_job_seconds: Amount = 6 * 3600
    max_queued_jobs: Count = 1000
    max_requests_per_second: Amount = 2000
    max_wait_seconds: Amount = 300
    max_batch_persons: Count = 100_000

    webhook_networks: str = ""

    def __post_init__(self) -> None:
        try:
            _ = self.private_networks
        except ValueError as error:
            raise ValueError(f"COGDX_WEBHOOK_NETWORKS: {error}") from None

    @property
    def private_networks(self) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
        """The private networks that webhooks may be sent to."""
        return [ipaddress.ip_network(network) for network in self.webhook_networks.replace(",", " ").split()]

    def path(self, name: str) -> Path:
        """A file in the home directory, which only its owner may enter."""
        return _make_home(self.home) / name


@cache
def _make_home(name: str) -> Path:
    home = Path(name).expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


@cache
def settings() -> Settings:
    try:
        return msgspec.convert({name: value for name, value in os.environ.items() if value}, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise SetupError(f"A setting is wrong: {str(error).replace('$.', '')}. Correct it or unset it.") from None
