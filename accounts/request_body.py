from starlette.requests import ClientDisconnect
from starlette.types import Receive


async def read_body(receive: Receive, limit: int) -> bytes | None:
    """The whole body of an ASGI request, or None as soon as it passes `limit` bytes."""
    chunks, size = [], 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        if size > limit:
            return None
        if not message.get("more_body"):
            return b"".join(chunks)
