"""The Flask application: the API, which hands every other address to the console."""

from collections.abc import Iterable
from typing import Any, NoReturn
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import flask_smorest
from flask import Flask, current_app, redirect, request
from flask.typing import ResponseReturnValue
from flask_swagger_ui import get_swaggerui_blueprint
from marshmallow import ValidationError

from cogdx.common.errors import InputError
from cogdx.io.reading import names
from cogdx_service import routes
from cogdx_service.console import api_links
from cogdx_service.console.app import create_console
from cogdx_service.http import access, application, errors, openapi, replies
from cogdx_service.store.database import ID_PATTERN


def create_app() -> Flask:
    """Build the application. This opens no connection, so it may be done before a fork."""
    app = Flask("cogdx", static_folder=None)
    application.set_up(app)
    app.before_request(access.admit)
    app.before_request(_refuse_unknown_query)
    app.register_error_handler(Exception, _explain)

    api = app.extensions["api"] = openapi.Api(app)
    api.register_converter(application.IdConverter, lambda _: {"type": "string", "pattern": f"^{ID_PATTERN}$"})
    for blueprint in routes.blueprints():
        api.register_blueprint(blueprint)
    # By default the page would send its address to an outside validator.
    viewer = {"app_name": "cogdx", "validatorUrl": None, "layout": "BaseLayout"}
    app.register_blueprint(get_swaggerui_blueprint("/docs", "/openapi.json", viewer))
    app.wsgi_app = _beside_console(app)  # type: ignore[method-assign, assignment]
    return app


def _beside_console(app: Flask) -> WSGIApplication:
    api, console = app.wsgi_app, create_console()
    own = {rule.rule.split("/")[1] for rule in app.url_map.iter_rules()}

    def dispatch(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        first_segment = environ["PATH_INFO"].lstrip("/").partition("/")[0]
        return (api if first_segment in own else console)(environ, start_response)

    return dispatch


def _refuse_unknown_query() -> None:
    """A route takes the query parameters that the OpenAPI document gives it, and no others."""
    if request.query_string and request.url_rule and request.url_rule.rule.startswith("/v1/"):
        known = openapi.query_parameters(current_app, request.url_rule.rule, request.method)
        if unknown := [name for name in request.args if name not in known]:
            takes = f"This route takes {names.listed(known)}." if known else "This route takes no query."
            raise InputError(f"The query's {names.listed(unknown)} is unknown. {takes}", unknown[0])


@flask_smorest.Blueprint.ARGUMENTS_PARSER.error_handler
def _refuse_query(error: ValidationError, *_: Any, **__: Any) -> NoReturn:
    name, messages = next(iter(error.normalized_messages()["query"].items()))
    raise InputError(f"The query's {name}: {' '.join(messages)}", name)


def _explain(error: Exception) -> ResponseReturnValue:
    problem = errors.explain(error)
    if problem.type == "unauthorized" and (page := api_links.page_for(request)):
        return redirect(page, 303)
    return replies.problem(problem)
