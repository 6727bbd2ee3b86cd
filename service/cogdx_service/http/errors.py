"""Whatever a request raised, as the problem to tell its sender of."""

from gunicorn.http.errors import ParseException
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from cogdx_service.common.problems import Problem, problem_of
from cogdx_service.common.settings import settings


def explain(error: Exception) -> Problem:
    if isinstance(error, ParseException):
        return Problem("bad-request", "The chunked body is malformed, or stopped before its end. Send it again.")
    return _of_http(error) if isinstance(error, HTTPException) else problem_of(error)


def _of_http(error: HTTPException) -> Problem:
    if isinstance(error, MethodNotAllowed):
        allowed = ", ".join(sorted(error.valid_methods or ()))
        return Problem("method-not-allowed", f"This address takes only {allowed}.", headers={"Allow": allowed})
    if error.code == 404:
        return Problem("not-found", "There is nothing at this address. Check it, and any id in it, against /docs.")
    if error.code == 413:
        return Problem(
            "body-too-large",
            f"The limit on a body is {settings().max_body_mb:g} MB (COGDX_MAX_BODY_MB), in at most 20 parts. "
            "Send the file gzipped, in a form.",
        )
    return Problem("bad-request", error.description or error.name)
