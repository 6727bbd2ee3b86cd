"""The Flask application."""

from typing import Any, NoReturn

import flask_smorest
from flask import Flask, Response
from flask_swagger_ui import get_swaggerui_blueprint
from marshmallow import ValidationError

from cogdx.common.errors import InputError
from cogdx_service import routes
from cogdx_service.http import access, application, errors, replies
from cogdx_service.http.openapi import Api
from cogdx_service.store.database import ID_PATTERN


def create_app() -> Flask:
    """Build the application. This opens no connection, so it may be done before a fork."""
    app = Flask("cogdx", static_folder=None)
    application.set_up(app)
    app.before_request(access.admit)
    app.register_error_handler(Exception, _explain)

    api = app.extensions["api"] = Api(app)
    api.register_converter(application.IdConverter, lambda _: {"type": "string", "pattern": f"^{ID_PATTERN}$"})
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
    return replies.problem(errors.explain(error))
