"""The server's own log, as text or as JSON lines, on standard error."""

import json
import logging
from datetime import UTC, datetime

from tidewheel.cli.output import printable
from tidewheel.settings import Settings


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = super().format(record)
        if not self._as_json:
            return f"[{at}] {record.levelname} - {printable(message)}"
        level = record.levelname.lower()
        return json.dumps(
            {"timestamp": at, "level": level, "logger": record.name, "message": message}
        )


def start_logging(settings: Settings, level: str = "INFO") -> None:
    """Libraries are heard only from warnings up."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(settings.log_format == "json"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("tidewheel").setLevel(level)
    logging.captureWarnings(True)
