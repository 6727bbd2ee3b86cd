"""What the API's and the console's Flask applications have in common."""

from flask import Flask
from werkzeug.routing import BaseConverter

from cogdx_service.common.settings import settings
from cogdx_service.http import bodies, exchange
from cogdx_service.store.database import ID_PATTERN


class IdConverter(BaseConverter):
    regex = ID_PATTERN


class PersonConverter(BaseConverter):
    """A person's id may hold any character, a line break too, and may begin with a slash, as one in base64 can."""

    regex = r"[\s\S]+?"
    part_isolating = False


def set_up(app: Flask) -> None:
    """Give the application the service's limits on bodies, its ids in addresses, and its log of requests."""
    app.request_class = bodies.Request
    most = int(settings().max_body_mb * 2**20)
    app.config.update(MAX_CONTENT_LENGTH=most, MAX_FORM_MEMORY_SIZE=most, MAX_FORM_PARTS=20)
    app.url_map.converters.update(id=IdConverter, person=PersonConverter)
    app.url_map.merge_slashes = False
    app.before_request(exchange.begin)
    app.after_request(exchange.end)
