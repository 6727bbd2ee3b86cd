"""A Redis, a PostgreSQL and a PgBouncer of one's own, on free loopback ports, to use, stop and start again."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

OWNER = "postgres" if os.geteuid() == 0 else None
"""PostgreSQL and PgBouncer refuse to run as root."""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def postgres_program(name):
    """Debian keeps the server's programs off the path."""
    installed = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[-3]))
    return str(installed[-1]) if installed else name


def certificate_for_localhost(folder):
    """The files of a new self-signed certificate and of its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return certificate, key


class Backend:
    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="cogdx-"))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def _run(self, command, is_ready, **options):
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
        while subprocess.run(is_ready, capture_output=True).returncode:
            assert self.process.poll() is None, f"{command[0]} did not start"
            time.sleep(0.05)


class Redis(Backend):
    """It keeps nothing on disk, so each start is empty. With a certificate, it also speaks TLS on `tls_port`."""

    def __init__(self, password="", certificate=None, key=None):
        super().__init__()
        self.password, self.certificate, self.key, self.tls_port = password, certificate, key, free_port()

    @property
    def url(self):
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--dir", self.folder]
        if self.certificate:
            command += ["--tls-port", str(self.tls_port), "--tls-auth-clients", "no"]
            command += ["--tls-cert-file", self.certificate, "--tls-key-file", self.key]
        self._run([*command, "--requirepass", self.password], ["redis-cli", "-p", str(self.port), "ping"])


class Postgres(Backend):
    @property
    def url(self):
        return f"postgresql://cogdx@127.0.0.1:{self.port}/postgres"

    def start(self):
        owner = {"cwd": self.folder, "user": OWNER}
        if not (self.folder / "PG_VERSION").exists():
            shutil.chown(self.folder, OWNER or os.geteuid())
            create = [postgres_program("initdb"), "-D", self.folder, "-U", "cogdx", "-A", "trust", "-E", "UTF8", "-N"]
            subprocess.run(create, check=True, capture_output=True, **owner)
        address = ["-h", "127.0.0.1", "-p", str(self.port)]
        command = [postgres_program("postgres"), "-D", self.folder, *address, "-k", ""]
        self._run(command, [postgres_program("pg_isready"), *address], **owner)

    def stop(self):
        """As in a crash: with no checkpoint, so that the next start recovers from the log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def copy_as_standby(self, primary):
        """Before its start, make this a read-only replica of another."""
        shutil.chown(self.folder, OWNER or os.geteuid())
        copy = [postgres_program("pg_basebackup"), "-d", primary.url, "-D", self.folder, "-R", "-N", "-c", "fast"]
        subprocess.run(copy, check=True, capture_output=True, cwd=self.folder, user=OWNER)
        return self


class PgBouncer(Backend):
    """In transaction mode, with so few sessions that every client meets every one."""

    def __init__(self, postgres_url):
        super().__init__()
        self.upstream = urlsplit(postgres_url)

    def url_for(self, url):
        return f"postgresql://{self.upstream.username}@127.0.0.1:{self.port}{urlsplit(url).path}"

    def start(self):
        shutil.chown(self.folder, OWNER or os.geteuid())
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={self.upstream.hostname} port={self.upstream.port} user={self.upstream.username}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        command = [shutil.which("pgbouncer") or "/usr/sbin/pgbouncer", "pgbouncer.ini"]
        is_ready = [postgres_program("pg_isready"), "-h", "127.0.0.1", "-p", str(self.port), "-d", "postgres"]
        self._run(command, is_ready, cwd=self.folder, user=OWNER)
