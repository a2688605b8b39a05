"""Refusals that services raise. Pages show the message; JSON routes answer with the status and code."""

from typing import Any


class Problem(Exception):
    status = 400
    code = "invalid_input"

    def __init__(self, message: str, *, field: str | None = None, code: str = "", **facts: Any) -> None:
        super().__init__(message)
        self.field = field
        self.code = code or self.code
        self.facts = facts

    def body(self) -> dict[str, Any]:
        return {"error": self.code, "message": str(self), **self.facts}


class InvalidInput(Problem):
    """Well formed, but against a rule of the product."""


class InvalidRequest(Problem):
    code = "invalid_request"


class Unauthorized(Problem):
    status = 401
    code = "unauthorized"


class Forbidden(Problem):
    status = 403
    code = "forbidden"


class NotFound(Problem):
    status = 404
    code = "not_found"


class Conflict(Problem):
    status = 409
    code = "conflict"


class TooLarge(Problem):
    status = 413
    code = "request_too_large"


class UnsupportedMediaType(Problem):
    status = 415
    code = "unsupported_media_type"


class Unprocessable(Problem):
    status = 422
    code = "validation_error"


class LimitExceeded(Problem):
    status = 429
    code = "limit_exceeded"


class Unavailable(Problem):
    status = 503
    code = "unavailable"
