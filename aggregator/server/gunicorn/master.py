"""Starts gunicorn. The master process only supervises, so it does not import the application."""

import logging
import math
import os
import signal
import socket
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.glogging import Logger

from aggregator.server.gunicorn.settings import DRAIN_TIMEOUT_SECONDS, HttpSettings

if TYPE_CHECKING:
    from aggregator.server.gunicorn.wsgi import Application

    ApplicationLoader = Callable[[bool], Application]

_SHARED_MEMORY_DIRECTORY = "/dev/shm"
_BACKLOG = 2048


class _QuietLogger(Logger):  # type: ignore[misc]
    """Propagates gunicorn's warnings to the log, except those that repeat a failure that the worker has logged."""

    def setup(self, cfg: Any) -> None:
        self.loglevel = logging.WARNING
        self.error_log.setLevel(self.loglevel)
        self.error_log.propagate = True
        redundant_messages = ("App failed to load", "exited with code 4", "Shutting down: Master")
        self.error_log.addFilter(lambda record: not any(text in record.getMessage() for text in redundant_messages))


class _Arbiter(Arbiter):  # type: ignore[misc]
    SIGNALS = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
    """The handled signals. By default gunicorn also adds workers on SIGTTIN, and survives a terminal's SIGHUP."""


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, settings: HttpSettings, listener: socket.socket, load: ApplicationLoader) -> None:
        self.settings = settings
        self._listener = listener
        self.load_application = load
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self._listener.detach()}",
            "workers": 1,
            "worker_class": "aggregator.server.gunicorn.worker.Worker",
            "logger_class": _QuietLogger,
            "certfile": str(self.settings.tls[0]) if self.settings.tls else None,  # makes the scheme https
            "graceful_timeout": math.ceil(self.settings.shutdown_delay) + DRAIN_TIMEOUT_SECONDS + 2,
            "timeout": 60,
            "http_parser": "python",  # the default, auto, switches parsers if gunicorn_h1c is installed
            "limit_request_line": 8190,
            "limit_request_field_size": 32 * 1024,  # an OIDC token may list many groups
            "forwarded_allow_ips": "",  # no header may change a request's path or scheme
            "control_socket_disable": True,
            "worker_tmp_dir": _SHARED_MEMORY_DIRECTORY if os.access(_SHARED_MEMORY_DIRECTORY, os.W_OK) else None,
        }
        for name, value in options.items():
            self.cfg.set(name, value)


def create_listener(host: str, port: int) -> socket.socket:
    """Open the listening socket. Raises OSError."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    is_dual_stack = host == "::" and socket.has_dualstack_ipv6()
    return socket.create_server((host, port), family=family, backlog=_BACKLOG, dualstack_ipv6=is_dual_stack)


def run_master(settings: HttpSettings, listener: socket.socket, load: ApplicationLoader) -> None:
    """Serve until a signal arrives. Each new worker calls `load` after the fork, with True if it is the first."""
    _Arbiter(_Gunicorn(settings, listener, load)).run()
