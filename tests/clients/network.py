"""Stands between a client and the real server, and goes wrong when told to."""

import json
import select
import socket
import threading
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.clients import http_client

# The server gets the request and commits it. Its answer is lost, or is kept back until `release` is set.
LOSE_ANSWER, STALL = "lose the answer", "stall"


class Network(ThreadingHTTPServer):
    """Each request takes the next of `faults`: one of the above, None, or (status, body, headers) to answer itself."""

    def __init__(self, upstream, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.upstream = http_client(upstream)
        self.faults, self.is_down, self.release = deque(), False, threading.Event()
        self.paths, self.client_ports = [], []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.release.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        network = self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        network.paths.append(self.path)
        network.client_ports.append(self.client_address[1])
        fault = network.faults.popleft() if network.faults else None
        if isinstance(fault, tuple):
            self.answer(*fault)
            return
        if not network.is_down:
            real = network.upstream.request(self.command, self.path, content=body, headers=dict(self.headers))
            if fault is None:
                self.answer(real.status_code, real.content)
                return
        if fault == STALL:
            network.release.wait(60)
        self.close_connection = True

    do_GET = do_POST

    def do_CONNECT(self):
        """As a proxy, to loopback only."""
        self.server.paths.append(f"{self.path} {self.headers['proxy-authorization']}")
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far, suppress(OSError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def answer(self, status, body, headers=None):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content-length": len(content), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass
