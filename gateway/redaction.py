"""Keeps a provider's key out of what is passed on to the client."""

import re

REDACTED = b"[redacted]"
# A local server's key can be a plain word, which an answer may use for reasons of its own.
MIN_SECRET_LENGTH = 12


def redact_error(body: bytes, key: str) -> bytes:
    """Also the starred-out form that some providers echo, which still shows the key's ends."""
    if len(key) < 4:
        return body
    starred = rb"(?<![\w*-])[\w-]{0,32}\*{3,}+" + re.escape(key[-4:].encode())
    return re.sub(starred, REDACTED, body.replace(key.encode(), REDACTED))


class StreamRedactor:
    """Holds back only the end of a chunk that really is the start of the key."""

    def __init__(self, key: str) -> None:
        self.key = key.encode() if len(key) >= MIN_SECRET_LENGTH else b""
        self.held = b""

    def feed(self, chunk: bytes, *, is_last: bool) -> bytes:
        if not self.key:
            return chunk
        chunk, self.held = (self.held + chunk).replace(self.key, REDACTED), b""
        if chunk and not is_last and chunk[-1] in self.key:
            for size in range(min(len(chunk), len(self.key) - 1), 0, -1):
                if chunk.endswith(self.key[:size]):
                    chunk, self.held = chunk[:-size], chunk[-size:]
                    break
        return chunk
