"""A loopback proxy that adds a bearer token, which the suite has no way to send.

Every other byte passes as it is and as it comes, and a hang-up on either side reaches the other.
"""

import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

LOOPBACK = "127.0.0.1"


@contextmanager
def authorizing(port: int, token: str) -> Iterator[int]:
    """Yields a port that leads to `port`."""

    class Relay(StreamRequestHandler):
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with socket.create_connection((LOOPBACK, port)) as upstream:
                upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                replies = threading.Thread(target=copy, args=(upstream, self.connection))
                replies.start()
                with suppress(OSError):
                    while head := b"".join(iter(self.header_line, b"")):
                        # The suite always states the length of a body.
                        length = re.search(rb"(?im)^content-length: *(\d+)", head)
                        body = self.rfile.read(int(length[1])) if length else b""
                        added = f"Authorization: Bearer {token}\r\n\r\n".encode()
                        upstream.sendall(head + added + body)
                hang_up(upstream)
                replies.join()

        def header_line(self) -> bytes:
            line = self.rfile.readline()
            return b"" if line == b"\r\n" else line

    with ThreadingTCPServer((LOOPBACK, 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(65536):
            sink.sendall(chunk)
    hang_up(sink)


def hang_up(peer: socket.socket) -> None:
    with suppress(OSError):
        peer.shutdown(socket.SHUT_RDWR)
