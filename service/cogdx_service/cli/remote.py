"""Runs a job on a service."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
import urllib3

from cogdx.common.progress import Progress
from cogdx.common.types import Json
from cogdx.io import request_fields
from cogdx.io.reading.formats.files import read_file
from cogdx.jobs.kind import Kind
from cogdx_service.cli.delivery import Maker
from cogdx_service.cli.terminal import Failure, Interrupted, Refusal, as_json

KEY_VARIABLE = "COGDX_API_KEY"
_PAGE = 10_000

# No redirect is followed, so that responses and the key go only where the user said.
_NO_RETRIES = urllib3.Retry(False)
_WITH_RETRIES = urllib3.Retry(
    12,
    redirect=False,
    backoff_factor=0.25,
    backoff_max=10,
    status_forcelist=(429, 502, 503, 504),
    raise_on_status=False,
)
"""Retries for about a minute, which outlasts a restart of the service. Only a GET is safe to repeat."""


class Service:
    """An HTTP client of a cogdx service. Whatever goes wrong is raised as a `Failure` that says what to check."""

    def __init__(self, url: str) -> None:
        if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url):
            raise Refusal("--server must be an address such as http://127.0.0.1:8000, with no user name or query.")
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not re.fullmatch(r"[!-~]*", key):
            raise Refusal(f"{KEY_VARIABLE} holds characters that no key has. Copy the key again.")
        self.url = url.rstrip("/")
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._pool = urllib3.PoolManager(timeout=urllib3.Timeout(connect=10, read=600))

    def fetch(self, path: str, method: str = "GET", headers: dict[str, str] | None = None, **more: Any) -> bytes:
        headers = self._headers | (headers or {})
        retries = _WITH_RETRIES if method == "GET" else _NO_RETRIES
        try:
            reply = self._pool.request(method, self.url + path, headers=headers, retries=retries, **more)
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", error)
            raise Failure(f"No answer from {self.url}: {cause.__cause__ or cause}. Check that it is running.") from None
        if reply.status in (200, 201, 202, 204):
            return reply.data
        if reply.headers.get("Content-Type", "").startswith("application/problem+json"):
            raise _failure(self._decode(reply.data, "detail"))
        raise Failure(f"{self.url} answered {reply.status} {reply.reason}, not as a cogdx service. Check the address.")

    def json(self, path: str, method: str = "GET", needed: str = "id", **more: Any) -> Json:
        """The reply's JSON object, which must have the key `needed` to be taken for a cogdx service's."""
        return self._decode(self.fetch(path, method, **more), needed)

    @contextmanager
    def model(self, document: bytes) -> Iterator[str]:
        """Import a model document, give its id, and delete it afterwards. An accepted job holds its own copy."""
        id = self.json("/v1/models", "POST", body=document, headers={"Content-Type": "application/json"})["id"]
        try:
            yield id
        finally:
            with suppress(Failure):
                self.fetch(f"/v1/models/{quote(id)}", "DELETE")

    def _decode(self, data: bytes, needed: str) -> Json:
        with suppress(msgspec.DecodeError):
            if isinstance(body := msgspec.json.decode(data), dict) and needed in body:
                return body
        raise Failure(f"{self.url} did not answer as a cogdx service. Check the address.")


def _failure(problem: Json) -> Failure:
    if problem.get("status") in (400, 413, 422):
        return Refusal(problem["detail"])
    return Failure(problem["detail"] + (f" Put the key in {KEY_VARIABLE}." if problem.get("status") == 401 else ""))


class RemoteJob:
    """Making one sends the job to the service and waits for it to succeed."""

    def __init__(
        self, url: str, kind: Kind, request: Json, model_files: list[tuple[Json, str]], progress: Progress
    ) -> None:
        request_fields.load(kind.request, request)
        self._service = service = Service(url)
        progress({"stage": "sending"})
        with ExitStack() as imported:
            for holder, key in model_files:
                holder[key] = imported.enter_context(service.model(read_file(holder[key])))
            job = service.json(f"/v1/{kind.route}", "POST", fields=_form(kind, request))
        self.id = job["id"]
        job = self._follow(job, progress)
        if job["status"] != "succeeded":
            raise _failure(job["error"] or {"detail": f"Job {self.id} was {job['status']}."})
        self.result_json: Json = job["result"]
        if more := job.get("more_items"):
            pages = self._pages(f"/v1/jobs/{quote(self.id)}/items", "items", more["total"])
            self.result_json["items"] = [item for page in pages for item in page]
        self.result = kind.load_result(self.result_json)
        self.note = f"Job {self.id} is kept on the server. Its report: {service.url}/v1/jobs/{quote(self.id)}/report"
        self.files: dict[str, Maker] = {
            # Addresses are taken as relative to the service, which may stand behind a prefix.
            Path(name).name: partial(service.fetch, "/v1/" + address.partition("/v1/")[2])
            for name, address in job["downloads"].items()
        }
        if "model.json" in self.files:
            self.files["model.json"] = lambda: as_json(
                service.json(f"/v1/fits/{quote(self.id)}/model", needed="version")
            )

    def _follow(self, job: Json, progress: Progress) -> Json:
        path = f"/v1/jobs/{quote(self.id)}"
        try:
            while job["status"] in ("queued", "running"):
                progress({"stage": job["status"], **job["progress"]})
                job = self._service.json(path, headers={"Prefer": "wait=1"})
        except KeyboardInterrupt:
            try:
                status = self._service.json(f"{path}/cancel", "POST", timeout=5)["status"]
            except Failure as error:
                raise Interrupted(f"Interrupted. Job {self.id} could not be cancelled. {error.message}") from None
            raise Interrupted(f"Interrupted. Job {self.id}: {status}.") from None
        except Failure as error:
            raise Failure(f"{error.message} The job was accepted, as {self._service.url}{path}") from None
        return job

    def listed(self, name: str, most: int) -> Iterator[list[Any]]:
        return self._pages(f"/v1/{'fits' if name == 'profiles' else 'jobs'}/{quote(self.id)}/{name}", name, most)

    def _pages(self, path: str, name: str, most: int) -> Iterator[list[Any]]:
        """The first entries of a list. The service may give a page fewer than were asked for."""
        offset = 0
        while offset < most:
            reply = self._service.json(f"{path}?offset={offset}&limit={min(most - offset, _PAGE)}", needed=name)
            yield reply[name]
            offset = offset + len(reply[name]) if reply["next"] else most

    def person_page(self, person: str) -> bytes:
        return self._service.fetch(f"/v1/fits/{quote(self.id)}/persons/{quote(person, safe='')}/report")


def _form(kind: Kind, request: Json) -> Json:
    files = {name: (name, read_file(request[name])) for name in kind.inputs if isinstance(request.get(name), str)}
    spec = {name: value for name, value in request.items() if name not in files}
    return {**files, "spec": ("spec", msgspec.json.encode(spec))}
