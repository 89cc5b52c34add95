"""Git repositories and a web server that act as remote sources."""

import os
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.builders.files import to_bytes, write_files


def run_git(directory, *arguments):
    command = ["git", "-C", directory, "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment["GIT_CONFIG_GLOBAL"] = os.devnull
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout.strip()


def commit_files(directory, files):
    """Commit `files` to the repository in `directory`, creating it if necessary, and return the commit hash."""
    write_files(directory, files)
    run_git(directory, "init", "--initial-branch=main")
    run_git(directory, "add", "--all")
    run_git(directory, "commit", "--message=Change")
    return run_git(directory, "rev-parse", "HEAD")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        response = self.server.responses.get(self.path) or self.server.responses.get(self.path.partition("?")[0], 404)
        if callable(response):
            response = response()
        if not isinstance(response, tuple):
            response = (response, {}, "") if isinstance(response, int) else (200, {}, response)
        status, headers, body = response
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in ({"Content-Length": len(to_bytes(body))} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(to_bytes(body))

    def log_message(self, *_):
        pass


@contextmanager
def run_web_server(responses, tls=None):
    """Serve `responses` by path on loopback.

    Each response is a body, a status, a (status, headers, body) tuple, or a function that returns one of these.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.responses, server.requests = responses, []
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"{'https' if tls else 'http'}://{server.host}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
