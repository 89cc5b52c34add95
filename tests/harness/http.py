"""A minimal HTTP client for loopback servers, and a polling helper."""

import http.client
import json
import socket
import ssl
import time
from typing import NamedTuple
from urllib.parse import urlsplit


class HttpResponse(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)


def open_connection(url, ca=None, timeout=300):
    parsed_url = urlsplit(url)
    if parsed_url.scheme == "https":
        context = ssl.create_default_context(cafile=ca)
        return http.client.HTTPSConnection(parsed_url.netloc, timeout=timeout, context=context)
    return http.client.HTTPConnection(parsed_url.netloc, timeout=timeout)


def fetch(url, method="GET", headers=None, body=None, ca=None, timeout=300):
    """Send one request, without following redirects or decoding gzip."""
    parsed_url = urlsplit(url)
    connection = open_connection(url, ca, timeout)
    try:
        connection.request(
            method, parsed_url.path + f"?{parsed_url.query}" * bool(parsed_url.query), body, headers or {}
        )
        response = connection.getresponse()
        return HttpResponse(response.status, response.headers, response.read())
    finally:
        connection.close()


def find_free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


def wait_until(condition, timeout=60, poll_interval=0.05):
    """Poll until `condition` returns a truthy value without raising, and return that value."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := condition():
                return result
            last_error = AssertionError(f"condition still returned {result!r} after {timeout} s")
        except (AssertionError, LookupError, OSError, http.client.HTTPException) as error:
            last_error = error
        if time.monotonic() > deadline:
            raise last_error
        time.sleep(poll_interval)
