"""Small JSON requests for scores, answered in front of Flask, whose work on a request takes longer than a score does.

Both ways call the same functions to admit, score and log. Whatever is at all unusual is left to Flask.
"""

import io
import re
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from cogdx.io import schemas
from cogdx.jobs.live_scores import ScoringSchema
from cogdx_service.assessments import scoring
from cogdx_service.common import logs
from cogdx_service.common.encoding import encode
from cogdx_service.common.problems import problem_of
from cogdx_service.common.settings import settings
from cogdx_service.http import access, bodies, rate
from cogdx_service.http.exchange import Exchange
from cogdx_service.store import freshness
from cogdx_service.store.database import ID_PATTERN

SCOPES = ("full", "score")
MOST_BYTES = 2**16

_PATH = re.compile(rf"/v1/(?:fits/({ID_PATTERN})|assessments/([ -.0-~]+))/scores")
_LENGTH = re.compile("[0-9]{1,9}")


class Express:
    def __init__(self, app: WSGIApplication) -> None:
        self._app, self._most = app, min(MOST_BYTES, settings().max_body_mb * 2**20)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = _PATH.fullmatch(environ["PATH_INFO"])
        if path and (length := self._length(environ)) and (caller := _admitted(environ)):
            exchange = Exchange(environ)
            body = environ["wsgi.input"].read(length)
            if len(body) == length and b'"dataset"' not in body:
                return _answer(exchange, caller, path, body, start_response)
            environ["wsgi.input"] = io.BytesIO(body)
        reply = self._app(environ, start_response)
        if not path and environ["PATH_INFO"].startswith("/v1/"):
            freshness.renew()
        return reply

    def _length(self, environ: WSGIEnvironment) -> int:
        """Of a small, plain JSON body. 0 for any other."""
        is_json = environ["REQUEST_METHOD"] == "POST" and environ.get("CONTENT_TYPE", "").startswith("application/json")
        length = environ.get("CONTENT_LENGTH", "")
        plain = is_json and "HTTP_CONTENT_ENCODING" not in environ and _LENGTH.fullmatch(length)
        return int(length) if plain and int(length) <= self._most else 0


def _admitted(environ: WSGIEnvironment) -> access.Caller | None:
    """Flask refuses the others, and says why."""
    with suppress(Exception):
        if (caller := access.caller_of(environ)).scope in (None, *SCOPES):
            return caller
    return None


def _answer(
    exchange: Exchange, caller: access.Caller, path: re.Match[str], body: bytes, start_response: StartResponse
) -> list[bytes]:
    id, name = path.groups()
    logs.note(tenant=caller.tenant, key_id=caller.key_id)
    try:
        rate.spend(caller.tenant_number)
        request = schemas.load(ScoringSchema if id else scoring.AssessmentScoringSchema, bodies.decode(body))
        reply = encode((scoring.by_fit if id else scoring.by_assessment)(caller.tenant, id or name, request))
        status, headers = 200, {"Content-Type": "application/json"}
    except Exception as error:
        problem = problem_of(error)
        reply = encode(problem.to_dict())
        status, headers = problem.status, {"Content-Type": "application/problem+json", **problem.headers}
    headers |= exchange.end("/v1/fits/<id:id>/scores" if id else "/v1/assessments/<name>/scores", id, status)
    start_response(f"{status} {HTTPStatus(status).phrase}", [*headers.items(), ("Content-Length", str(len(reply)))])
    return [reply]
