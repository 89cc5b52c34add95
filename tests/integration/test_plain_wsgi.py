"""The HTTP server runs a generic WSGI application."""

import subprocess
import sys

import pytest

from tests.harness.http import fetch

_SERVER_SCRIPT = """
import sys
from aggregator.server.gunicorn import master
from aggregator.server.gunicorn.settings import HttpSettings
from aggregator.server.gunicorn.wsgi import Application

def app(environ, start_response):
    path = environ["PATH_INFO"]
    write = start_response("404 Not Found" if path == "/missing" else "200 OK", [("X-Path", path)])
    if path == "/written":
        write(b"written")
    elif path == "/imports":
        yield " ".join(sys.modules).encode()
    else:
        yield environ["QUERY_STRING"].encode()
        yield environ["wsgi.input"].read()

listener = master.create_listener("127.0.0.1", 0)
address = listener.getsockname()
print(address[1], flush=True)
master.run_master(HttpSettings(*address), listener, lambda first: Application(app, max_body_bytes=100))
"""


@pytest.fixture(scope="module")
def url():
    with subprocess.Popen([sys.executable, "-c", _SERVER_SCRIPT], stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.terminate()


def test_server_passes_request_to_application_and_returns_response(url):
    response = fetch(f"{url}/echo?a=1", "POST", body=b" and a body")
    assert response.status == 200
    assert response.headers["X-Path"] == "/echo"
    assert response.content == b"a=1 and a body"
    assert fetch(f"{url}/missing").status == 404


def test_application_can_use_write_callable(url):
    assert fetch(f"{url}/written").content == b"written"


def test_server_does_not_import_flask_application(url):
    modules = set(fetch(f"{url}/imports").content.decode().split())
    assert "aggregator.server.gunicorn.http" in modules
    assert not modules & {"aggregator.server.context", "aggregator.catalog", "flask"}
