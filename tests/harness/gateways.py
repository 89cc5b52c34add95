"""Loopback intermediaries between a client and a cluster: a gateway, a proxy and an OIDC issuer."""

import base64
import json
import select
import socket
import ssl
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import NamedTuple
from urllib.parse import parse_qsl


class _BackgroundServerMixin:
    """A context manager mixin that runs the server in a background thread."""

    daemon_threads = True

    def _use_tls(self, certificate_files):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*certificate_files)
        self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Request(NamedTuple):
    method: str
    path: str
    headers: object
    body: bytes


class Gateway(_BackgroundServerMixin, ThreadingHTTPServer):
    """An HTTP server that records each request and sends the (status, headers, content) that `respond` returns."""

    def __init__(self, certificate_files, respond):
        super().__init__(("127.0.0.1", 0), _GatewayHandler)
        if certificate_files:
            self._use_tls(certificate_files)
        self.url = f"{'https' if certificate_files else 'http'}://127.0.0.1:{self.server_port}"
        self.respond, self.requests = respond, []


class _GatewayHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        self.server.requests.append(request)
        status, headers, content = self.server.respond(request)
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json", "Content-Length": len(content)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def do_POST(self):
        self.do_GET()


def build_id_token(lifetime_seconds):
    """Return an unsigned JWT that expires in `lifetime_seconds`."""
    claims = json.dumps({"exp": int(time.time()) + lifetime_seconds}).encode()
    return f"s3cret.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.s3cret"


class OidcIssuer(Gateway):
    """An OIDC issuer for a client without a secret. It accepts each refresh token once."""

    def __init__(self, certificate_files):
        super().__init__(certificate_files, self._handle_oidc_request)
        self.refresh_count = 0
        self.id_token = build_id_token(3600)

    @property
    def refresh_token(self):
        return f"s3cret-refresh-{self.refresh_count}"

    def _handle_oidc_request(self, request):
        if request.path == "/.well-known/openid-configuration":
            return 200, {}, json.dumps({"token_endpoint": f"{self.url}/token"}).encode()
        form = dict(parse_qsl(request.body.decode()))
        if form.get("client_id") != "kubectl":
            return 401, {}, b'{"error": "invalid_client"}'
        if form["refresh_token"] != self.refresh_token:
            return 400, {}, json.dumps({"error": "invalid_grant", "error_description": form["refresh_token"]}).encode()
        self.refresh_count += 1
        tokens = {"access_token": "unused", "id_token": self.id_token, "refresh_token": self.refresh_token}
        return 200, {}, json.dumps(tokens).encode()


class Proxy(_BackgroundServerMixin, ThreadingTCPServer):
    """An HTTP and SOCKS5 proxy that connects every tunnel to `upstream_port` on loopback, ignoring its target."""

    def __init__(self, upstream_port, certificate_files=None):
        super().__init__(("127.0.0.1", 0), _ProxyHandler)
        if certificate_files:
            self._use_tls(certificate_files)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.upstream_port = upstream_port
        self.tunnels = []
        """The protocol, requested host and `user:password` of each tunnel."""


class _ProxyHandler(BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.upstream_port)) as upstream, suppress(OSError):
            first_byte = self._read_exactly(1)
            self.server.tunnels.append(
                self._negotiate_socks() if first_byte == b"\x05" else self._negotiate_http(first_byte)
            )
            peers = {self.request: upstream, upstream: self.request}
            while True:
                for readable in select.select(list(peers), [], [])[0]:
                    if not (data := readable.recv(65536)):
                        return
                    peers[readable].sendall(data)

    def _negotiate_http(self, head):
        while not head.endswith(b"\r\n\r\n"):
            head += self._read_exactly(1)
        request_line, *lines = head.decode().strip().split("\r\n")
        headers = dict(line.split(": ", 1) for line in lines)
        credentials = base64.b64decode(headers.get("Proxy-Authorization", "").removeprefix("Basic ")).decode()
        self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        return "http", request_line.split()[1].rpartition(":")[0], credentials

    def _negotiate_socks(self):
        credentials = ""
        if 2 in self._read_length_prefixed():  # the client offers username/password authentication
            self.request.sendall(b"\x05\x02")
            self._read_exactly(1)
            credentials = f"{self._read_length_prefixed().decode()}:{self._read_length_prefixed().decode()}"
            self.request.sendall(b"\x01\x00")
        else:
            self.request.sendall(b"\x05\x00")
        is_domain_name = self._read_exactly(4)[3] == 3
        host = self._read_length_prefixed().decode() if is_domain_name else socket.inet_ntoa(self._read_exactly(4))
        self._read_exactly(2)  # the port
        self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
        return "socks5", host, credentials

    def _read_exactly(self, byte_count):
        data = b""
        while len(data) < byte_count:
            if not (chunk := self.request.recv(byte_count - len(data))):
                raise ConnectionResetError
            data += chunk
        return data

    def _read_length_prefixed(self):
        return self._read_exactly(self._read_exactly(1)[0])
