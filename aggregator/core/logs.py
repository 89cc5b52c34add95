"""Logging to standard error. Each record is one line, even if a CRD or a file name contains control characters."""

import json
import logging
import time
from typing import TYPE_CHECKING

from aggregator.core.text import escape_unprintable

if TYPE_CHECKING:  # gunicorn's master process should import neither this module nor msgspec
    from aggregator.core.diagnostics import Diagnostic

_REPEAT_INTERVAL_SECONDS = 60


class _LineFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return f"{record.levelname.lower()}: {escape_unprintable(record.message)}"


class _JsonFormatter(logging.Formatter):
    """Formats a record as a JSON object, including the members of `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(record.created))}.{int(record.msecs):03}Z",
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


class RepeatedWarningFilter(logging.Filter):
    """Limits consecutive identical warnings to one per minute. Intended for retry loops."""

    _last_warning = "", 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        """Return whether to log `record`."""
        if record.levelno != logging.WARNING:
            return True
        message, timestamp = record.getMessage(), time.monotonic()
        last_message, last_timestamp = self._last_warning
        if message == last_message and timestamp - last_timestamp < _REPEAT_INTERVAL_SECONDS:
            return False
        self._last_warning = message, timestamp
        return True


def configure_logging(level: int = logging.INFO, *, as_json: bool = False) -> None:
    """Send the process's log to standard error, as plain lines or as JSON."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if as_json else _LineFormatter())
    # Third-party loggers stay at WARNING or above: at lower levels, HTTP clients log their requests.
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    logging.getLogger("aggregator").setLevel(level)
    logging.captureWarnings(True)


def log_diagnostic(diagnostic: Diagnostic) -> None:
    """Log a diagnostic with its hint, as an error or a warning."""
    level = logging.ERROR if diagnostic.is_error else logging.WARNING
    logging.getLogger("aggregator.diagnostics").log(level, "%s %s", diagnostic, diagnostic.hint)
