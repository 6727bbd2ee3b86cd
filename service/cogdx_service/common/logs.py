"""Logs, as one JSON object a line on standard error. They hold no responses, persons' ids or keys."""

import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

import msgspec

from cogdx_service.common.settings import settings

log = logging.getLogger("cogdx")
context: ContextVar[dict[str, object]] = ContextVar("context")
"""Added to every line that this thread writes: the ids of its request or job."""


def note(**fields: object) -> None:
    """Add fields to every later line of this request or job."""
    context.set({**context.get({}), **fields})


def event(message: str, level: int = logging.INFO, **fields: object) -> None:
    log.log(level, message, extra={"fields": fields})


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "process": record.process,
            "message": record.getMessage(),
            **context.get({}),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[0]:
            # An exception's own text may quote the data, so only its type and place are kept.
            line["exception"] = record.exc_info[0].__name__
            frames = traceback.extract_tb(record.exc_info[2])
            line["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return msgspec.json.encode(line, enc_hook=str).decode()


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    log.setLevel(settings().log_level.upper())
