"""gunicorn's worker: a gevent loop without monkey-patching, so that sources and views use real threads.

The master imports this module too, so gevent and the application are imported only after the fork.
"""

import logging
import os
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from gunicorn.workers import base

from aggregator.core.errors import Error
from aggregator.server.gunicorn.settings import DRAIN_TIMEOUT_SECONDS
from aggregator.server.gunicorn.shutdown import abort_server

log = logging.getLogger(__name__)


class Worker(base.Worker):  # type: ignore[misc]
    """The single process that handles requests."""

    SIGNALS = (signal.SIGCHLD,)
    """The signals to reset. SIGHUP keeps its inherited disposition, so that nohup works."""

    def load_wsgi(self) -> None:
        """Build the application and start accepting connections."""
        from aggregator.server.gunicorn.http import MAX_CONNECTIONS, HttpServer
        from aggregator.server.gunicorn.tls import ServingCertificate

        # After each system call, the event loop waits this long for a rendering thread to release the GIL.
        sys.setswitchinterval(0.001)
        _raise_open_file_limit(2 * MAX_CONNECTIONS)
        settings = self.app.settings
        try:
            certificate = ServingCertificate(*settings.tls) if settings.tls else None
            application = self.app.load_application(self.age == 1)
        except Error as error:
            abort_server(error)
        listener_fd = self.sockets[0].sock.detach()
        self._server = HttpServer(listener_fd, self.cfg, application, certificate, log_requests=settings.access_log)

    def run(self) -> None:
        """Serve until SIGTERM. Then fail readiness, wait for the shutdown delay, and drain the connections."""
        self._serve_while(lambda: self.alive and os.getppid() == self.ppid, 1)
        log.info("Shutting down")
        self._server.fail_readiness()
        # Load balancers keep sending requests for a short time.
        accept_deadline = monotonic() + self.app.settings.shutdown_delay
        self._serve_while(lambda: monotonic() < accept_deadline, 0.05)
        self._server.drain()
        drain_deadline = accept_deadline + DRAIN_TIMEOUT_SECONDS
        self._serve_while(lambda: self._server.connection_count > 0 and monotonic() < drain_deadline, 0.05)
        if self._server.connection_count:
            log.warning("Aborting unfinished responses: %d", self._server.connection_count)
        os._exit(0)  # without waiting for the sources' threads

    def handle_quit(self, *_: object) -> None:
        """Exit immediately on SIGINT or SIGQUIT."""
        os._exit(0)

    def _serve_while(self, condition: Callable[[], bool], poll_interval: float) -> None:
        from gevent.socket import wait_read

        while condition():
            self.notify()
            with suppress(TimeoutError):
                wait_read(self.PIPE[0], poll_interval)  # a signal writes to it
                os.read(self.PIPE[0], 64)
            self._server.enforce_deadlines()


def _raise_open_file_limit(min_limit: int) -> None:
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft_limit < min_limit:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (min_limit if hard_limit < 0 else min(min_limit, hard_limit), hard_limit)
        )
