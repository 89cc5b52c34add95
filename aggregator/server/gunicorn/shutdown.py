"""Terminates the worker process."""

import logging
import os
from typing import NoReturn

from gunicorn.arbiter import Arbiter

from aggregator.core.errors import to_option_names

log = logging.getLogger(__name__)


def abort_server(error: Exception) -> NoReturn:
    """Log `error` and stop the server. After this exit code, the master does not start another worker."""
    log.error("%s", to_option_names(str(error)))
    os._exit(Arbiter.APP_LOAD_ERROR)
