"""Turns a provider's refusal into a category, an outcome and a line that is safe to show."""

import json
import re
from dataclasses import dataclass
from typing import Any

from accounts.json_input import storable
from catalog.providers import OPENROUTER, Provider
from models_app.models import Outcome

# These prove the settings wrong. Every other category only leaves them unproven.
PROOFS = {"auth", "access", "not_found", "unsupported_protocol", "invalid_response", "forbidden_host"}
KEY_REJECTED = "The provider rejected the API key."
MAX_MESSAGE = 300
MAX_TEXT = 2000


def _pattern(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.IGNORECASE)


BAD_KEY = _pattern(
    r"(invalid|incorrect|valid|missing)[ _-](x-)?api[ _-]?key",
    r"\b(api[ _-]?)?key\b.{0,30}(invalid|not valid|incorrect|expired|leaked)",
    r"api_key_invalid|unauthenticated|authentication[ _](error|fail)",
)
NO_CREDIT = _pattern(
    r"insufficient[ _](quota|balance|credit|funds)", r"balance is too low|billing_error|api usage limits"
)
MONEY = _pattern("credit|balance|billing|quota|payment")
# Gemini and OpenAI mention quota and billing in their per-minute limits too.
THROTTLED = _pattern(r"per[ _]?min|rate[ _-]?limit(ed|_e| reached| exceeded)|too many requests")
NO_MODEL = _pattern(
    r"model_not_found|not_found_error|no endpoints found|supported api model names",
    r"(unknown|unsupported|invalid|nonexistent|no such|not a valid)[ _]model",
    r"\bmodel\b[^\n]{0,120}?(not found|not exist|unavailable|not available)",
    r"\bmodel( ['\"`]?\S+)? is (not supported|unsupported|unknown|invalid)",
)
NO_ACCESS = _pattern("permission|forbidden|not allowed|access")
NO_SCOPE = _pattern(r"(missing|insufficient)[ _]\w* ?(permission|scope)|restricted (api )?key")
ABOUT_TOOLS = _pattern("tool|function")
KEY_SHAPED = re.compile(r"\b(?:[srp]k-|AIza)[\w*.-]{4,}|[\w-]*\*{3,}[\w*-]*")


@dataclass(frozen=True)
class Failure:
    category: str
    message: str
    http_status: int | None = None
    # What the provider said, unredacted: for matching, never for showing.
    text: str = ""

    @property
    def outcome(self) -> str:
        return Outcome.FAILED if self.category in PROOFS else Outcome.LIMITED

    @property
    def is_missing_scope(self) -> bool:
        return self.http_status in (401, 403) and bool(NO_SCOPE.search(self.text))

    @property
    def is_tools_declined(self) -> bool:
        return self.category in ("unsupported_protocol", "not_found") and bool(ABOUT_TOOLS.search(self.text))


def parse_json(text: str | bytes) -> Any:
    """None for anything that is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def dig(value: Any, *path: str | int) -> Any:
    """What lies at `path` in JSON of any shape, or None."""
    for step in path:
        if not isinstance(value, dict | list):
            return None
        try:
            value = value[step]  # type: ignore[index]
        except (LookupError, TypeError):
            return None
    return value


def http_failure(provider: Provider, status: int, body: bytes) -> Failure:
    document, raw = parse_json(body), body.decode(errors="replace")
    # Gemini wraps its error in an array.
    error = dig(document, "error") or dig(document, 0, "error") or document
    said = _said(error)
    text = f"{said[:MAX_TEXT]}\n{raw[:MAX_TEXT]}"
    category = _by_status(provider, status, text)
    fallback = "The server answered with a redirect, which is never followed." if status in range(300, 400) else None
    return Failure(category, fallback or said or f"The provider answered HTTP {status}.", status, text)


def stream_failure(provider: Provider, error: Any) -> Failure:
    """For an error inside an answer that began with 200."""
    text = json.dumps(error)[:MAX_TEXT]
    codes = [dig(error, name) for name in ("code", "status")]
    if status := next((code for code in codes if type(code) is int and 400 <= code < 600), None):
        category = _by_status(provider, status, text)
    else:
        by_text = [
            ("auth", BAD_KEY),
            ("quota", NO_CREDIT),
            ("rate_limited", THROTTLED),
            ("quota", MONEY),
            ("not_found", NO_MODEL),
            ("access", NO_ACCESS),
        ]
        category = next((name for name, pattern in by_text if pattern.search(text)), "upstream")
    return Failure(category, _said(error) or "The provider reported an error inside its answer.", None, text)


def _said(error: Any) -> str:
    candidates = (error, dig(error, "message"), dig(error, "detail"))
    return next((candidate for candidate in candidates if isinstance(candidate, str)), "")


def _by_status(provider: Provider, status: int, text: str) -> str:
    # A provider that answers 400 to a bad key may answer 403 to one as well.
    if status == 401 or (
        (status == 400 or (status == 403 and 400 in provider.bad_key_statuses)) and BAD_KEY.search(text)
    ):
        return "auth"
    match status:
        case 400 if NO_CREDIT.search(text):
            return "quota"
        case 400 if NO_MODEL.search(text):
            return "not_found"
        case 400 | 405 | 415 | 422:
            return "unsupported_protocol"
        case 403:
            return "quota" if provider is OPENROUTER and MONEY.search(text) else "access"
        case 429:
            spent = NO_CREDIT.search(text) or (MONEY.search(text) and not THROTTLED.search(text))
            return "quota" if spent else "rate_limited"
    return {402: "quota", 404: "not_found", 408: "timeout"}.get(status, "upstream")


def safe_message(failure: Failure, key: str) -> str:
    # Providers quote parts of a rejected key in ways that no pattern is sure to find.
    if failure.category == "auth":
        return KEY_REJECTED
    redacted = KEY_SHAPED.sub("[redacted]", failure.message.replace(key, "[redacted]")[:MAX_TEXT])
    line = " ".join(storable(redacted).split())
    return line if len(line) <= MAX_MESSAGE else f"{line[: MAX_MESSAGE - 1]}…"
