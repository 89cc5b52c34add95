"""A loopback proxy that injects faults in front of a test API server."""

import http.client
import socket
import ssl
import struct
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.harness.certificates import Certificate
from tests.harness.http import open_connection

_FORWARDED_HEADERS = ("Authorization", "Accept", "If-None-Match")


class FaultProxy(ThreadingHTTPServer):
    def __init__(self, cluster):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.cluster = cluster
        self.ca, key = Certificate("fault-proxy", is_ca=True).write(cluster.directory / "fault-proxy")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.ca, key)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.error_statuses = []
        """Status codes to return for the next CRD requests."""
        self.event_faults = []
        """Faults to inject into the next watch events: reset, silence, cut or garble."""
        self.before_next_page = []
        """Callbacks, of which one runs before each request for a further page of a list."""
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        proxy = self.server
        if proxy.error_statuses and "customresourcedefinitions" in self.path:
            self._write_response(proxy.error_statuses.pop(0), {"Retry-After": "1"}, b"not now")
            return
        if "continue=" in self.path and proxy.before_next_page:
            proxy.before_next_page.pop(0)()
        upstream = open_connection(proxy.cluster.url, proxy.cluster.ca)
        self.close_connection = True
        with suppress(OSError, http.client.HTTPException):
            upstream.request(
                "GET",
                self.path,
                headers={name: self.headers[name] for name in _FORWARDED_HEADERS if name in self.headers},
            )
            response = upstream.getresponse()
            if "watch=true" in self.path and response.status == 200:
                self._relay_events(response)
            else:
                self._write_response(response.status, {"ETag": response.headers.get("ETag", "")}, response.read())
        upstream.close()

    def _write_response(self, status, headers, content):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content), "Connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def _relay_events(self, response):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n")
        for line in response:
            fault = self.server.event_faults.pop(0) if self.server.event_faults else None
            if fault == "reset":
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                socket.close(self.connection.detach())
                return
            if fault == "silence":
                self.server.closing.wait()
                return
            if fault:
                line = line[: len(line) // 2] + b"\n" * (fault == "garble")
            self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
            if fault == "cut":
                break
        self.wfile.write(b"0\r\n\r\n")
