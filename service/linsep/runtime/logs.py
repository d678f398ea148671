"""Logs: one JSON object a line, on standard error, with none of the users' data."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

log = logging.getLogger("linsep")
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
_ENCODER = json.JSONEncoder(separators=(",", ":"))


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    # DBOS adds a handler of its own to a logger that has none.
    logging.getLogger("dbos").addHandler(logging.NullHandler())


def format_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {"message": record.getMessage()}
        if request_id.get():
            entry["request_id"] = request_id.get()
        if record.exc_info and (error := record.exc_info[1]):
            # The exception's own message is left out, because it may quote the data.
            frames = traceback.extract_tb(error.__traceback__)
            entry["error"] = type(error).__name__
            entry["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return _ENCODER.encode(
            {"time": format_timestamp(), "level": record.levelname.lower(), "logger": record.name} | entry
        )
