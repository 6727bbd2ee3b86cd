"""The Flask application."""

from typing import Any, NoReturn

import flask_smorest
from flask import Flask, Response
from flask_swagger_ui import get_swaggerui_blueprint
from gunicorn.http.errors import ParseException
from marshmallow import ValidationError
from werkzeug.exceptions import BadRequest, HTTPException, MethodNotAllowed
from werkzeug.routing import BaseConverter

from cogdx.common.errors import InputError
from cogdx_service import routes
from cogdx_service.common.problems import Problem, problem_of
from cogdx_service.common.settings import settings
from cogdx_service.http import access, bodies, exchange, replies
from cogdx_service.http.openapi import Api
from cogdx_service.store.database import ID_PATTERN


class IdConverter(BaseConverter):
    regex = ID_PATTERN


class PersonConverter(BaseConverter):
    """A person's id may hold any character, a line break too, and may begin with a slash, as one in base64 can."""

    regex = r"[\s\S]+?"
    part_isolating = False


def create_app() -> Flask:
    """Build the application. This opens no connection, so it may be done before a fork."""
    app = Flask("cogdx", static_folder=None)
    app.request_class = bodies.Request
    most = int(settings().max_body_mb * 2**20)
    app.config.update(MAX_CONTENT_LENGTH=most, MAX_FORM_MEMORY_SIZE=most, MAX_FORM_PARTS=20)
    app.url_map.converters.update(id=IdConverter, person=PersonConverter)
    app.url_map.merge_slashes = False
    app.before_request(exchange.begin)
    app.before_request(access.admit)
    app.after_request(exchange.end)
    app.register_error_handler(Exception, _explain)

    api = app.extensions["api"] = Api(app)
    api.register_converter(IdConverter, lambda _: {"type": "string", "pattern": f"^{ID_PATTERN}$"})
    for blueprint in routes.blueprints():
        api.register_blueprint(blueprint)
    # By default the page would send its address to an outside validator.
    viewer = {"app_name": "cogdx", "validatorUrl": None, "layout": "BaseLayout"}
    app.register_blueprint(get_swaggerui_blueprint("/docs", "/openapi.json", viewer))
    return app


@flask_smorest.Blueprint.ARGUMENTS_PARSER.error_handler
def _refuse_query(error: ValidationError, *_: Any, **__: Any) -> NoReturn:
    name, messages = next(iter(error.normalized_messages()["query"].items()))
    raise InputError(f"The query's {name}: {' '.join(messages)}", name)


def _explain(error: Exception) -> Response:
    if isinstance(error, ParseException):
        error = BadRequest("The chunked body is malformed, or stopped before its end. Send it again.")
    return replies.problem(_of_http(error) if isinstance(error, HTTPException) else problem_of(error))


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
