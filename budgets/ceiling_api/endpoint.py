"""What every bearer-token route shares: the token, the body, validation, and the shape of errors."""

import logging
from collections.abc import Awaitable, Callable
from difflib import get_close_matches
from typing import Any, NamedTuple, TypeVar, get_args
from urllib.parse import parse_qsl

import msgspec
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from accounts.errors import Forbidden, InvalidRequest, Problem, Unauthorized, Unprocessable, UnsupportedMediaType
from accounts.json_input import MAX_BODY_BYTES, parse_object, storable, too_large
from accounts.request_body import read_body
from budgets.callers import Identity, as_caller
from budgets.ledger.background import in_thread
from budgets.ledger.batch import bring_up_to_date

logger = logging.getLogger(__name__)

S = TypeVar("S", bound=msgspec.Struct)
T = TypeVar("T")

JSON_HEADERS = [(b"content-type", b"application/json"), (b"cache-control", b"no-store")]
UNREAD = b"not read yet"
_encode = msgspec.json.Encoder().encode


class Reply(NamedTuple):
    body: Any
    status: int = 200
    headers: tuple[tuple[bytes, bytes], ...] = ()

    async def send_to(self, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status, "headers": [*JSON_HEADERS, *self.headers]})
        await send({"type": "http.response.body", "body": _encode(self.body)})


class Request:
    def __init__(self, scope: Scope, receive: Receive) -> None:
        self.scope = scope
        self.receive = receive
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self._read: bytes | None = UNREAD

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode(errors="replace").strip()

    @property
    def token(self) -> str:
        scheme, _, token = self.header(b"authorization").partition(" ")
        return token.strip() if scheme.lower() == "bearer" else self.header(b"x-api-key")

    def as_caller(self, work: Callable[[Identity], Awaitable[T]]) -> Awaitable[T]:
        if not (token := self.token):
            raise Unauthorized("Send an API key as Authorization: Bearer agb_….")
        return as_caller(token, (self.scope.get("client") or [""])[0], work)

    async def read(self, limit: int) -> bytes | None:
        """The body, or None if it is larger than `limit`. A request that is tried again reads the same bytes."""
        if self._read is UNREAD:
            declared = int(self.headers.get(b"content-length", 0))
            self._read = None if declared > limit else await read_body(self.receive, limit)
        return self._read

    def forget_body(self) -> None:
        self._read = b""

    async def body(self, shape: type[S]) -> S:
        if not self.headers.get(b"content-type", b"application/json").lower().startswith(b"application/json"):
            raise UnsupportedMediaType("Send the header Content-Type: application/json.")
        body = await self.read(MAX_BODY_BYTES)
        if body is None:
            raise too_large()
        return validate(parse_object(body), shape)

    def query(self, shape: type[S]) -> S:
        pairs = parse_qsl(self.scope["query_string"].decode(errors="replace"), keep_blank_values=True)
        return validate(dict(pairs), shape, strict=False)


def validate(fields: dict[str, Any], shape: type[S], *, strict: bool = True) -> S:
    try:
        return msgspec.convert(fields, shape, strict=strict)
    except (msgspec.ValidationError, UnicodeError, OverflowError):
        details = _explain(fields, shape, strict)
    raise Unprocessable(" ".join(f"{found['field']}: {found['message']}." for found in details), details=details)


def _explain(fields: dict[str, Any], shape: type[msgspec.Struct], strict: bool) -> list[dict[str, str]]:
    """Tries each field alone, to name every bad one in the words of its own description."""
    known = {field.name: field for field in msgspec.structs.fields(shape)}
    found = {name: "is required" for name, field in known.items() if field.required and name not in fields}
    for name, value in fields.items():
        if name in known:
            try:
                msgspec.convert(value, known[name].type, strict=strict)
            except (msgspec.ValidationError, UnicodeError, OverflowError):
                found[name] = f"must be {get_args(known[name].type)[-1].description}"
        elif len(found) < 10 and (shape.__struct_config__.forbid_unknown_fields or storable(name) != name):
            name = storable(name[:100])
            found[name] = "is not a field" + "".join(f" (did you mean {m}?)" for m in get_close_matches(name, known, 1))
    return [{"field": name, "message": message} for name, message in found.items()]


async def read_ledger(identity: Identity, read: Callable[[int], T]) -> T:
    """Runs `read(account_id)` on a thread, with the caller confirmed and the ledger up to date."""

    def confirmed() -> T:
        bring_up_to_date(identity.caller.account_id, identity.caller.generation)
        return read(identity.caller.account_id)

    return await in_thread(confirmed)


def problem_reply(error: Exception) -> Reply:
    if not isinstance(error, Problem):
        logger.error("A request failed.", exc_info=error)
        return Reply({"error": "internal_error", "message": "Something went wrong on the server."}, 500)
    return Reply(error.body() | ({"error": "bad_request"} if type(error) is InvalidRequest else {}), error.status)


class Endpoint:
    """An ASGI app around `handler(request, identity)`. A lease is let in only where the route says so."""

    def __init__(self, handler: Callable[[Request, Identity], Awaitable[Any]], *, for_leases: bool = False) -> None:
        self.handler = handler
        self.for_leases = for_leases

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)

        def handle(identity: Identity) -> Awaitable[Any]:
            if identity.lease and not self.for_leases:
                raise Forbidden("A lease reaches only its own run. This route takes an API key.")
            return self.handler(request, identity)

        try:
            answer = await request.as_caller(handle)
        except ClientDisconnect:
            return
        except Exception as error:
            answer = problem_reply(error)
        await (answer if isinstance(answer, Reply) else Reply(answer)).send_to(send)
