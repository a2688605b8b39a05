"""Receivers of alerts on loopback. Give a server `**receiver.env`, and a channel `receiver.url`."""

import email
import email.policy
import json
import socketserver
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler


class Loopback(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]
        self.origin = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class WebhookReceiver(Loopback):
    """Keeps every POST in `received`. It answers with the statuses put in `statuses`, and then with 200."""

    def __init__(self):
        super().__init__(WebhookHandler)
        self.received, self.statuses = [], []
        self.url, self.env = f"{self.origin}/hook", {"AGENTBILL_PRIVATE_UPSTREAMS": self.origin}


class WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.server.received.append(Received(self.path, dict(self.headers), body))
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        # As many servers do in an error page.
        self.wfile.write(self.path.encode())

    def log_message(self, *arguments):
        pass


class MailReceiver(Loopback):
    """Keeps every message in `received`, and every envelope's recipient in `recipients`."""

    def __init__(self):
        super().__init__(MailHandler)
        self.received, self.recipients = [], []
        self.env = {"EMAIL_URL": f"smtp://127.0.0.1:{self.port}"}


class MailHandler(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            verb = line[:4].upper()
            if verb == b"RCPT":
                self.server.recipients.append(line[8:].strip(b"<>\r\n").decode())
            elif verb == b"DATA":
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append(email.message_from_bytes(text, policy=email.policy.default))
            self.wfile.write(b"221 bye\r\n" if verb == b"QUIT" else b"250 ok\r\n")
