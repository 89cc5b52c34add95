"""A client socket that tracks how long the server has waited for the client, and the deadline for that wait."""

import math
import select
from time import monotonic

import gevent
from gevent import socket, ssl
from gevent.lock import Semaphore
from gunicorn.http.errors import LimitRequestHeaders

from aggregator.core.limits import MIB

FIRST_REQUEST_TIMEOUT_SECONDS = 10
IDLE_TIMEOUT_SECONDS = 75
"""Longer than the 60-second idle timeout of most load balancers."""
BODY_TIMEOUT_SECONDS = 30
SEND_TIMEOUT_SECONDS = 30
"""Applies to each block of `_SEND_BLOCK_BYTES`."""
MAX_HEADER_BYTES = 64 * 1024
_SEND_BLOCK_BYTES = MIB
_MAX_BUFFER_BYTES = 4096
_MAX_COPY_BYTES = 128 * 1024
_LINGER_TIMEOUT_SECONDS = 1
_TIME_SLICE_SECONDS = 0.01
_TLS_HANDSHAKE_RECORD = b"\x16"


class Connection:
    """The socket wrapper that gunicorn's parser and response use.

    The server polls `deadline` once a second, which is much cheaper than a timer for each wait.
    """

    def __init__(self, client: socket.socket) -> None:
        self._socket = client
        self._buffer = b""
        self._time_slice_start = monotonic()
        self._remaining_read_bytes: float = MAX_HEADER_BYTES
        self.deadline = self._time_slice_start + FIRST_REQUEST_TIMEOUT_SECONDS
        self.waiting_since: float | None = None
        """When the server began to wait for the client, or None if it is not waiting."""
        self.is_idle = True
        """Whether no request is in progress."""

    def start_tls(self, context: ssl.SSLContext) -> bool:
        """Perform the TLS handshake. Return False if the client's first byte does not start one."""
        self._begin_wait()
        if self._socket.recv(1, socket.MSG_PEEK) != _TLS_HANDSHAKE_RECORD:
            return False
        self._socket = context.wrap_socket(self._socket, server_side=True, do_handshake_on_connect=False)
        self._socket.do_handshake()
        return True

    def begin_request(self) -> None:
        """Record that the request headers have arrived, and set the deadline for the body."""
        self.is_idle = False
        self._remaining_read_bytes = math.inf
        self.deadline = monotonic() + BODY_TIMEOUT_SECONDS

    def end_request(self) -> None:
        """Record that the response is complete, and set the deadline for the next request."""
        self.is_idle = True
        self._remaining_read_bytes = MAX_HEADER_BYTES
        self.deadline = monotonic() + IDLE_TIMEOUT_SECONDS

    def recv(self, size: int) -> bytes:
        """Read up to `size` bytes. Raises LimitRequestHeaders once the headers exceed MAX_HEADER_BYTES."""
        if self._remaining_read_bytes <= 0:
            raise LimitRequestHeaders("too large")
        self._begin_wait()
        data: bytes = self._socket.recv(size)
        self.waiting_since = None
        self._remaining_read_bytes -= len(data)
        return data

    def sendall(self, data: bytes) -> None:
        """Send `data`. Small writes are buffered, so that the headers and the body are sent together."""
        if len(data) > _MAX_COPY_BYTES:
            self.flush()  # a copy costs more than the system call, and each stalled client would retain one
        self._buffer += data
        if len(self._buffer) > _MAX_BUFFER_BYTES:
            self.flush()

    def send(self, data: bytes) -> None:
        """Send `data` immediately."""
        self._buffer += data
        self.flush()

    def flush(self) -> None:
        """Send the buffered data."""
        data, self._buffer = self._buffer, b""
        for start in range(0, len(data), _SEND_BLOCK_BYTES):
            self.deadline = self._begin_wait() + SEND_TIMEOUT_SECONDS
            self._socket.sendall(data[start : start + _SEND_BLOCK_BYTES])
        self.waiting_since = None

    def send_final_response(self, response: bytes) -> None:
        """Send `response`, then linger: closing with unread input resets the connection, which can discard it."""
        self.send(response)
        self.deadline = monotonic() + _LINGER_TIMEOUT_SECONDS
        self._remaining_read_bytes = _SEND_BLOCK_BYTES
        while self._remaining_read_bytes > 0 and self.recv(MAX_HEADER_BYTES):
            pass

    def acquire_slot(self, slots: Semaphore) -> None:
        """Acquire one of `slots`, or raise TimeoutError. The connection can be dropped while it waits."""
        self.deadline = self._begin_wait() + SEND_TIMEOUT_SECONDS
        if not slots.acquire(timeout=SEND_TIMEOUT_SECONDS):
            raise TimeoutError

    def is_client_disconnected(self) -> bool:
        """Return whether the client of a stream has disconnected. It sends no data, so any input means EOF."""
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        return bool(poll.poll(0))

    def close(self) -> None:
        """Close the socket. Pending operations on it raise OSError."""
        self.waiting_since = None
        self._socket.close()

    def _begin_wait(self) -> float:
        current_time = monotonic()
        # I/O with a fast client never blocks, so yield periodically to avoid starving other connections.
        if current_time - self._time_slice_start > _TIME_SLICE_SECONDS:
            gevent.sleep(0)
            self._time_slice_start = current_time = monotonic()
        self.waiting_since = current_time
        return current_time
