"""One line for each record, whatever users have put into names and messages."""

import logging

import msgspec

from muster.api.duration import format_instant
from muster.api.text import printable


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": format_instant(record.created),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        fields |= {name: str(getattr(record, name)) for name in ("group", "reason") if hasattr(record, name)}
        return msgspec.json.encode(
            fields | ({"error": self.formatException(record.exc_info)} if record.exc_info else {})
        ).decode()


def _without_kopfs_traceback(record: logging.LogRecord) -> bool:
    """For kopf, a watch that fails is a crash. What one of our handlers raises keeps its traceback."""
    if record.name.startswith("kopf._"):
        record.exc_info = None
    return True


def set_up(style: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if style == "json" else _Text("%(asctime)s %(levelname)s %(message)s"))
    handler.addFilter(_without_kopfs_traceback)
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("muster").setLevel(logging.INFO)
