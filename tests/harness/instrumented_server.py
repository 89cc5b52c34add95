"""`crd-openapi` with fault injection routes and configurable limits.

$LIMIT_OVERRIDES contains assignments such as `bridge.MAX_THREADS=2 connection.BODY_TIMEOUT_SECONDS=1`.
"""

import importlib
import os
import sys
import threading
import time
from dataclasses import replace

from flask import Response, request

from aggregator.catalog.body import Body
from aggregator.catalog.snapshot import Document
from aggregator.cli import main
from aggregator.server import application
from aggregator.server.responses import send_document
from aggregator.sources.files.source import FileSource

_fault_requested = threading.Event()


def _log_event(event):
    os.write(2, f"instrumented: {event}\n".encode())


def _wait_for_file(path):
    _log_event("blocking")
    while not os.path.exists(path):
        time.sleep(0.02)


def _handle_block():
    """Block until the file in the query parameter `until` exists."""
    _wait_for_file(request.args["until"])
    return "released"


def _handle_cold():
    """Serve a document whose render blocks until the file in the query parameter `until` exists."""
    release_path = request.args["until"]

    def render_body():
        _wait_for_file(release_path)
        return Body.from_bytes(b"rendered")

    _log_event("waiting")
    return send_document(Document("cold", render_body))


def _handle_watch():
    def iter_events():
        try:
            yield b"first\n"
            while True:
                time.sleep(0.1)
                yield b""
        finally:
            _log_event("watch closed")

    return Response(iter_events())


def _create_app(context, create_app=application.create_app):
    app = create_app(context)
    app.add_url_rule("/block", view_func=_handle_block)
    app.add_url_rule("/cold", view_func=_handle_cold)
    app.add_url_rule("/watch", view_func=_handle_watch)
    app.add_url_rule("/large", "large", lambda: bytes(32 << 20))
    app.add_url_rule("/upload", "upload", lambda: str(len(request.get_data())), methods=["POST"])
    app.add_url_rule("/inject-fault", "inject_fault", lambda: _fault_requested.set() or "injected")
    return app


def _watch_until_fault(source):
    yield source.read()
    _fault_requested.wait()
    raise RuntimeError("injected fault in the source's watch loop")


def _start_application(*arguments, start_application=application.start_application, **options):
    return replace(start_application(*arguments, **options), max_body_bytes=1000)


if __name__ == "__main__":
    application.create_app = _create_app
    application.start_application = _start_application
    FileSource.watch = _watch_until_fault
    for assignment in os.environ.get("LIMIT_OVERRIDES", "").split():
        target, value = assignment.split("=")
        module, name = target.split(".")
        module = importlib.import_module(f"aggregator.server.gunicorn.{module}")
        assert hasattr(module, name), target
        setattr(module, name, int(value))
    main(sys.argv[1:])
