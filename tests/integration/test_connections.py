"""Slow and stalled clients, connection limits, and shutdown with open connections."""

import http.client
import os
import signal
import socket
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.builders.crds import REPOSITORY_ROOT
from tests.harness.access import write_self_signed_certificate
from tests.harness.http import open_connection, wait_until
from tests.harness.metrics import scrape_metrics
from tests.harness.product import Server

VERSION_AND_HOST = b" HTTP/1.1\r\nHost: localhost\r\n"
DROPPED_METRIC = "crd_openapi_http_dropped_connections_total"


@pytest.fixture
def exit_stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return write_self_signed_certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def start_server(exit_stack, tmp_path, certificate):
    command = tmp_path / "instrumented-server"
    script = REPOSITORY_ROOT / "tests/harness/instrumented_server.py"
    command.write_text(f'#!/bin/sh\nexec "{sys.executable}" -P "{script}" "$@"\n')
    command.chmod(0o755)

    def start_instrumented_server(limit_overrides="", *arguments, tls=False):
        tls_options = ["--tls-cert", certificate[0], "--tls-key", certificate[1]] if tls else []
        server = Server(
            "--demo",
            *arguments,
            *tls_options,
            command=command,
            env={"LIMIT_OVERRIDES": limit_overrides},
            ca=certificate[0],
        )
        return exit_stack.enter_context(server)

    return start_instrumented_server


@pytest.fixture
def open_socket(exit_stack):
    """Return a function that connects to `server`, sends `request_bytes` and returns the socket."""

    def connect_and_send(server, request_bytes=b""):
        connection = open_connection(server.url, server.ca, 60)
        exit_stack.callback(connection.close)
        connection.connect()
        connection.sock.sendall(request_bytes)
        return connection.sock

    return connect_and_send


def read_response(sock):
    response = http.client.HTTPResponse(sock)
    response.begin()
    return response


def is_closed(sock):
    with suppress(ConnectionResetError):
        return sock.recv(1) == b""
    return True


def assert_stops_cleanly(server):
    assert server.process.wait(60) == 0
    assert "Traceback" not in server.log
    assert "warning" not in server.log


def test_probes_respond_while_all_threads_are_busy(start_server, open_socket, tmp_path):
    server = start_server("bridge.MAX_THREADS=2 bridge.MAX_REQUESTS=2")
    blocked_sockets = [
        open_socket(server, f"GET /block?until={tmp_path}/go".encode() + VERSION_AND_HOST + b"\r\n") for _ in range(2)
    ]
    wait_until(lambda: server.log.count("instrumented: blocking") == 2)
    assert [server.get(path).status for path in ("/livez", "/readyz")] == [200, 200]
    rejected_response = server.get("/version")
    assert rejected_response.json["reason"] == "TooManyRequests"
    assert rejected_response.headers["Retry-After"] == "1"
    (tmp_path / "go").touch()
    assert [read_response(sock).read() for sock in blocked_sockets] == [b"released"] * 2
    assert server.get("/version").status == 200


def test_cached_documents_are_served_while_requests_wait_for_render(start_server, open_socket, tmp_path):
    server = start_server()
    assert server.get("/apis").status == 200
    waiting_sockets = [
        open_socket(server, f"GET /cold?until={tmp_path}/go".encode() + VERSION_AND_HOST + b"\r\n") for _ in range(600)
    ]
    wait_until(lambda: server.log.count("instrumented: waiting") == 600)
    assert server.get("/apis?not-a-replay").status == 200
    (tmp_path / "go").touch()
    statuses = Counter(read_response(sock).status for sock in waiting_sockets)
    assert statuses[200] >= 512
    assert statuses[200] + statuses[429] == 600


def test_sigint_during_import_prints_nothing():
    audit_hook = (
        "sys.addaudithook(lambda event, args: event == 'import' and args[0] == 'click' and signal.raise_signal(2))"
    )
    # Restore the default handler, because a shell starts background jobs with SIGINT ignored.
    setup = "import signal, sys; signal.signal(2, signal.default_int_handler)"
    script = f"{setup}; from aggregator.__main__ import main; {audit_hook}; main()"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert process.returncode == 130
    assert process.stderr == b""


def test_livez_fails_after_source_loop_crashes(start_server):
    server = start_server()
    assert server.get("/livez").status == 200
    server.get("/inject-fault")
    wait_until(lambda: server.get("/livez").status == 500)
    assert scrape_metrics(server)["crd_openapi_source_up", "files"] == 0


@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
def test_stalled_clients_use_no_thread_and_are_dropped(start_server, open_socket, exit_stack, tls):
    timeout_overrides = " ".join(
        f"connection.{name}_TIMEOUT_SECONDS=2" for name in ("FIRST_REQUEST", "IDLE", "BODY", "SEND")
    )
    server = start_server(f"bridge.MAX_THREADS=1 {timeout_overrides}", tls=tls)
    silent_socket = exit_stack.enter_context(
        socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), 60)
    )
    partial_header_socket = open_socket(server, b"GET /version" + VERSION_AND_HOST)
    partial_body_socket = open_socket(server, b"POST /upload" + VERSION_AND_HOST + b"Content-Length: 10\r\n\r\n12345")
    non_reading_socket = open_socket(server, b"GET /large" + VERSION_AND_HOST + b"\r\n")
    keepalive_socket = open_socket(server, b"GET /version" + VERSION_AND_HOST + b"\r\n")
    assert read_response(keepalive_socket).read()
    assert all(map(is_closed, (silent_socket, partial_header_socket, partial_body_socket, keepalive_socket)))
    wait_until(lambda: scrape_metrics(server)["crd_openapi_http_connections"] == 1)
    metrics = scrape_metrics(server)
    assert metrics[DROPPED_METRIC, "idle"] == 3
    assert metrics[DROPPED_METRIC, "stalled"] == 2
    with pytest.raises((http.client.IncompleteRead, OSError)):
        read_response(non_reading_socket).read()
    assert "Traceback" not in server.log


def test_queued_download_evicts_stalled_download(start_server, open_socket):
    server = start_server(
        "http.MAX_DOWNLOADS=1 http.CONTENDED_STALL_TIMEOUT_SECONDS=1 connection.SEND_TIMEOUT_SECONDS=600"
    )
    stalled_response = read_response(open_socket(server, b"GET /large" + VERSION_AND_HOST + b"\r\n"))
    queued_socket = open_socket(server, b"GET /large" + VERSION_AND_HOST + b"\r\n")
    assert server.get("/version").status == 200
    assert read_response(queued_socket).status == 200
    with pytest.raises((http.client.IncompleteRead, OSError)):
        stalled_response.read()


def test_unread_request_body_does_not_corrupt_responses(start_server):
    server = start_server()
    connection = open_connection(server.url)
    embedded_request = b"GET /nowhere" + VERSION_AND_HOST + b"\r\n"
    for method, path, body in [
        ("POST", "/version", embedded_request * 100_000),
        ("GET", "/version", embedded_request),
    ] * 2:
        connection.request(method, path, body)
        response = connection.getresponse()
        assert response.status == (200 if method == "GET" else 405)
        assert response.will_close is False
        response.read()
    connection.close()
    assert server.get("/upload", {"Connection": "close"}, "POST", bytes(8 << 20)).content == b"1001"
    assert server.get("/upload", method="POST", body=iter([b"in ", b"chunks"])).content == b"9"


def test_concurrent_uploads_share_body_size_limit(start_server, open_socket):
    server = start_server("bridge.MAX_BODY_BYTES=1500")
    slow_socket = open_socket(server, b"POST /upload" + VERSION_AND_HOST + b"Content-Length: 1000\r\n\r\n")
    wait_until(lambda: server.get("/upload", method="POST", body=bytes(1000)).status == 429)
    assert server.get("/version").status == 200
    slow_socket.sendall(bytes(1000))
    assert read_response(slow_socket).read() == b"1000"
    assert server.get("/upload", method="POST", body=bytes(1000)).status == 200


def test_malformed_requests_return_status_object(start_server, open_socket):
    server = start_server()
    requests = {
        b"nonsense\r\n\r\n": 400,
        b"GET /" + b"x" * 9000 + VERSION_AND_HOST + b"\r\n": 414,
        b"GET /version" + VERSION_AND_HOST + (b"Padding: " + b"x" * 8000 + b"\r\n") * 20 + b"\r\n": 431,
        b"POST /upload" + VERSION_AND_HOST + b"Transfer-Encoding: chunked\r\n\r\nxyz\r\n": 400,
        b"POST /upload" + VERSION_AND_HOST + b"Content-Length: -1\r\n\r\n": 400,
    }
    for request_bytes, expected_status in requests.items():
        response = read_response(open_socket(server, request_bytes))
        assert response.status == expected_status
        assert b'"kind":"Status"' in response.read()
    assert "Traceback" not in server.log


def test_idle_connections_are_evicted_at_connection_limit(start_server, open_socket):
    server = start_server("http.MAX_CONNECTIONS=5 connection.FIRST_REQUEST_TIMEOUT_SECONDS=600")
    watch_response = read_response(open_socket(server, b"GET /watch" + VERSION_AND_HOST + b"\r\n"))
    idle_sockets = [open_socket(server) for _ in range(20)]
    assert server.get("/livez").status == 200
    assert all(map(is_closed, idle_sockets[:16]))
    assert watch_response.readline() == b"first\n"
    assert "watch closed" not in server.log


@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
def test_watches_use_no_request_thread_and_close_on_disconnect(start_server, open_socket, tls):
    server = start_server("bridge.MAX_THREADS=1 bridge.MAX_STREAMS=3", tls=tls)
    watch_sockets = [open_socket(server, b"GET /watch" + VERSION_AND_HOST + b"\r\n") for _ in range(3)]
    responses = [read_response(sock) for sock in watch_sockets]
    assert [response.readline() for response in responses] == [b"first\n"] * 3
    assert server.get("/version").status == 200
    assert server.get("/watch").status == 429
    for closeable in responses + watch_sockets:
        closeable.close()
    wait_until(lambda: server.log.count("watch closed") == 3)
    wait_until(lambda: read_response(open_socket(server, b"GET /watch" + VERSION_AND_HOST + b"\r\n")).status == 200)


@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
def test_sigterm_drains_active_responses_and_closes_other_connections(start_server, open_socket, tmp_path, tls):
    server = start_server("connection.FIRST_REQUEST_TIMEOUT_SECONDS=600", tls=tls)
    unused_socket, keepalive_socket = (
        open_socket(server),
        open_socket(server, b"GET /version" + VERSION_AND_HOST + b"\r\n"),
    )
    read_response(keepalive_socket).read()
    watch_response = read_response(open_socket(server, b"GET /watch" + VERSION_AND_HOST + b"\r\n"))
    download_response = read_response(open_socket(server, b"GET /large" + VERSION_AND_HOST + b"\r\n"))
    blocked_socket = open_socket(server, f"GET /block?until={tmp_path}/go".encode() + VERSION_AND_HOST + b"\r\n")
    wait_until(lambda: "instrumented: blocking" in server.log)
    server.process.terminate()
    assert watch_response.read() == b"first\n"
    assert is_closed(unused_socket)
    assert is_closed(keepalive_socket)
    with pytest.raises(ConnectionError):
        server.get("/livez")
    (tmp_path / "go").touch()
    final_response = read_response(blocked_socket)
    assert final_response.read() == b"released"
    assert final_response.headers["Connection"] == "close"
    assert len(download_response.read()) == 32 << 20
    assert_stops_cleanly(server)


def test_drain_timeout_aborts_unfinished_responses(start_server, open_socket, tmp_path):
    server = start_server("settings.DRAIN_TIMEOUT_SECONDS=1")
    open_socket(server, f"GET /block?until={tmp_path}/never".encode() + VERSION_AND_HOST + b"\r\n")
    wait_until(lambda: "instrumented: blocking" in server.log)
    server.process.terminate()
    assert server.process.wait(60) == 0
    assert "Aborting unfinished responses: 1" in server.log


def test_shutdown_delay_fails_readyz_but_serves_requests():
    with Server("--demo", "--shutdown-delay=600") as server, ThreadPoolExecutor(4) as pool:

        def request_until_connection_close():
            connection = open_connection(server.url)
            while True:
                connection.request("GET", "/openapi/v3")
                response = connection.getresponse()
                assert response.status == 200
                assert response.read()
                if response.will_close:
                    return

        futures = [pool.submit(request_until_connection_close) for _ in range(4)]
        server.process.terminate()
        wait_until(lambda: server.get("/readyz").status == 503)
        for future in futures:
            future.result()
        assert server.get("/livez").status == 200
        assert server.get("/openapi/v2").status == 200
        server.process.send_signal(signal.SIGINT)
        assert_stops_cleanly(server)


def test_sigint_does_not_wait_for_open_requests(start_server, open_socket, tmp_path):
    server = start_server("settings.DRAIN_TIMEOUT_SECONDS=600")
    open_socket(server, f"GET /block?until={tmp_path}/never".encode() + VERSION_AND_HOST + b"\r\n")
    wait_until(lambda: "instrumented: blocking" in server.log)
    os.killpg(server.process.pid, signal.SIGINT)
    assert_stops_cleanly(server)


def test_worker_is_restarted_and_exits_with_master():
    with Server("--demo") as server:
        master = psutil.Process(server.process.pid)
        master.children()[0].kill()
        wait_until(lambda: server.get("/readyz").status == 200)
        (worker,) = master.children()
        server.process.kill()
        wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
        assert server.log.count("Serving on") == 1
