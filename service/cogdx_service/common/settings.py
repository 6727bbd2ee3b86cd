"""Settings. Each comes from the environment as COGDX_<NAME>, and docs/reference/settings.md is written from them."""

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
Days = Annotated[float, msgspec.Meta(ge=0)]
Port = Annotated[int, msgspec.Meta(ge=0, le=65_535)]
Level = Literal["debug", "info", "warning", "error"]

ROLES = ("api", "workers", "scheduler")


class SetupError(Exception):
    """The operator must change something before the service can run."""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _about(description: str, default: str = "") -> msgspec.Meta:
    """A setting's row in the manual. `default` puts in words one that is empty or depends on the machine."""
    return msgspec.Meta(description=description, extra={"default": default})


class Settings(msgspec.Struct, frozen=True, rename=lambda name: f"COGDX_{name.upper()}"):
    home: Annotated[
        str, _about("The folder of the embedded database and queue, on a local disk.", "the user's data directory")
    ] = platformdirs.user_data_dir("cogdx")
    host: Annotated[str, _about("The address to listen on. Any but loopback needs a key.")] = "127.0.0.1"
    port: Annotated[Port, _about("The port to listen on. 0 takes a free one, and prints it.")] = 8000
    workers: Annotated[Count, _about("How many jobs run at once.", "one for each core")] = CORES
    api_processes: Annotated[Count, _about("How many processes answer HTTP.", "one a core, up to 4")] = min(CORES, 4)
    database_url: Annotated[str, _about("PostgreSQL, as `postgresql://user:password@host/name`.", "SQLite")] = ""
    broker_url: Annotated[str, _about("Redis, as `redis://:password@host:6379/0` or `rediss://...`.", "SQLite")] = ""
    queue: Annotated[str, _about("The queue's name. Services that share a Redis need different ones.")] = "cogdx"
    log_level: Annotated[Level, _about("`debug`, which adds health checks, `info`, `warning` or `error`.")] = "info"

    lease_seconds: Annotated[Amount, _about("How long a silent worker keeps its job. It renews four times in it.")] = 20
    max_attempts: Annotated[Count, _about("A job or part fails once this many workers have died running it.")] = 5
    keep_days: Annotated[Days, _about("When finished jobs and unused datasets expire. 0 keeps them for ever.")] = 90

    max_body_mb: Annotated[Amount, _about("The largest body of a request. Past it the answer is 413.")] = 256
    max_memory_mb: Annotated[Amount, _about("The most memory that a job is estimated to need in one worker.")] = 8192
    max_job_seconds: Annotated[Amount, _about("A job or part that runs longer fails. Waiting is not counted.")] = 21_600
    max_queued_jobs: Annotated[Count, _about("A tenant's most unfinished jobs. Past it the answer is 429.")] = 1000
    max_requests_per_second: Annotated[
        Amount, _about("A tenant's most requests to one `cogdx serve`, in bursts of a second's worth. Then 429.")
    ] = 2000
    max_wait_seconds: Annotated[Amount, _about("The longest that `Prefer: wait` holds a reply.")] = 300
    max_batch_persons: Annotated[Count, _about("The most persons in one live score or append.")] = 100_000

    webhook_networks: Annotated[
        str, _about("Private networks that webhooks may be sent to, such as `10.2.0.0/16,127.0.0.1`.", "none")
    ] = ""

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
