"""Whatever address is dialled here, the connection goes to this file's own server on loopback."""

import gzip
import socket
import socketserver
import ssl
import threading
import time
import traceback
import tracemalloc
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from catalog import outbound
from catalog.outbound import Deadline, OutboundError

NAME, ADDRESS, OTHER_ADDRESS = "llm.example.com", "192.0.78.9", "192.0.78.10"
OK = b"HTTP/1.1 200 OK\r\n"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=t"), datetime.now(UTC)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(NAME)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path_factory.mktemp("tls") / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + signed.public_bytes(pem))
    return path


class Upstream(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, certificate):
        super().__init__(("127.0.0.1", 0), None)
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.tls.load_cert_chain(certificate)
        self.answer, self.dialled, self.received, self.unreachable = [OK + b"content-length: 2\r\n\r\nhi"], [], [], []

    def finish_request(self, request, client_address):
        with suppress(OSError), self.tls.wrap_socket(request, server_side=True) as connection:
            self.received.append(connection.recv(65536).lower())
            # The body comes in a record of its own, and closing with it unread would reset the connection.
            if self.received[-1].startswith(b"post"):
                connection.recv(65536)
            for piece in self.answer:
                connection.sendall(piece)

    def dial(self, address, *args, **kwargs):
        self.dialled.append(address)
        if address[0] in self.unreachable:
            raise ConnectionRefusedError
        connection = socket.socket()
        connection.connect(self.server_address)
        return connection


@pytest.fixture
def upstream(certificate, monkeypatch):
    with Upstream(certificate) as server:
        monkeypatch.setattr(socket, "create_connection", server.dial)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        outbound.tls_context.cache_clear()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
        outbound.tls_context.cache_clear()


def get(host=NAME, seconds=20, resolver=lambda host, port: [ADDRESS], **options):
    url, deadline = f"https://{host}/v1/x", Deadline.after(seconds)
    return outbound.request(None, url, deadline=deadline, max_bytes=100_000, resolver=resolver, **options)


def failure(**options):
    with pytest.raises(OutboundError) as raised:
        get(**options)
    return raised.value


def test_the_vetted_address_is_dialled_and_the_name_is_kept(upstream):
    assert get(resolver=lambda host, port: ["127.0.0.1", ADDRESS]).body == b"hi"
    assert upstream.dialled == [(ADDRESS, 443)]
    assert b"host: llm.example.com\r\n" in upstream.received[0]


def test_a_name_that_turns_private_is_refused_on_the_next_request(upstream):
    answers = iter([[ADDRESS], ["127.0.0.1"]])
    get(resolver=lambda host, port: next(answers))
    assert failure(resolver=lambda host, port: next(answers)).category == "forbidden_host"
    assert len(upstream.dialled) == 1


def test_the_next_address_is_tried_when_one_is_unreachable(upstream):
    upstream.unreachable = [ADDRESS]
    assert get(resolver=lambda host, port: [ADDRESS, OTHER_ADDRESS]).status == 200
    assert failure().category == "network"


def test_a_certificate_for_another_name_gets_no_request(upstream):
    assert "certificate" in str(failure(host="other.example.com"))
    assert upstream.received == []


def test_neither_a_redirect_nor_a_proxy_setting_moves_the_request(upstream, monkeypatch):
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{upstream.server_address[1]}")
    upstream.answer = [b"HTTP/1.1 307 Moved\r\nlocation: /elsewhere\r\ncontent-length: 0\r\n\r\n"]
    assert get(json={}).status == 307
    assert upstream.dialled == [(ADDRESS, 443)]


@pytest.mark.parametrize("opening", [OK + b"x-slow: ", OK + b"\r\n", OK + b"content-length: 99999\r\n\r\n"])
def test_a_server_that_drips_bytes_cannot_outlast_the_deadline(upstream, opening):
    def drip():
        yield opening
        while True:
            time.sleep(0.02)
            yield b"a"

    upstream.answer = drip()
    assert failure(seconds=0.3).category == "timeout"


def test_the_deadline_covers_name_resolution(upstream):
    finished = threading.Event()
    assert failure(seconds=0.05, resolver=lambda host, port: finished.wait()).category == "timeout"
    finished.set()


def test_a_name_that_does_not_resolve_is_a_network_failure(upstream):
    def unknown(host, port):
        raise socket.gaierror

    assert failure(resolver=unknown).category == "network"


def test_the_size_cap_is_exact(upstream):
    upstream.answer = [OK + b"\r\n" + b"a" * 100_000]
    assert len(get().body) == 100_000
    upstream.answer.append(b"a")
    assert failure().category == "invalid_response"


def test_a_compressed_answer_is_capped_as_it_is_inflated(upstream):
    head = OK + b"content-encoding: gzip\r\n\r\n"
    upstream.answer = [head + gzip.compress(b"hi")]
    assert get().body == b"hi"
    upstream.answer = [head + gzip.compress(bytes(20_000_000))]
    tracemalloc.start()
    error, peak = failure(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (error.category, peak < 2_000_000) == ("invalid_response", True)


@pytest.mark.parametrize(
    ("answer", "category"),
    [
        (OK + b"content-encoding: gzip\r\n\r\nplain text", "invalid_response"),
        (OK + b"content-encoding: br\r\n\r\n", "invalid_response"),
        (OK + b"content-length: 9\r\n\r\nhalf", "network"),
        (b"not http\r\n\r\n", "network"),
    ],
)
def test_a_broken_answer_has_a_category(upstream, answer, category):
    upstream.answer = [answer]
    assert failure().category == category


@pytest.mark.parametrize("key", ["sk-marker\n", "sk-marker\N{ZERO WIDTH SPACE}"])
def test_a_key_that_cannot_be_sent_stays_out_of_the_error(upstream, key):
    assert "sk-marker" not in "".join(traceback.format_exception(failure(headers={"x-api-key": key})))
