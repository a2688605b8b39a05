"""Makes the requests of one connection check and judges the answers. It touches no database."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from catalog import outbound
from catalog.outbound import Deadline, OutboundError
from catalog.prices import Tokens
from catalog.providers import API_MODES, BEARER, X_API_KEY, auth_headers, output_cap_field
from models_app.checks.failures import Failure, dig, http_failure, parse_json, safe_message, stream_failure
from models_app.checks.families import Answer, request_body
from models_app.models import Check, Outcome

STEPS = {
    "authentication": "Authentication",
    "model_access": "Model access",
    "protocol": "Protocol",
    "streaming_inference": "Streaming inference",
    "tool_call": "Tool call",
}
LISTING_SECONDS, INFERENCE_SECONDS, TOOL_SECONDS = 8, 20, 15
KEY_CHECK_BYTES, STREAM_BYTES, LISTING_BYTES, PUBLIC_LISTING_BYTES = 2**16, 2**18, 2**22, 2**24
INFERENCE_TOKENS, TOOL_TOKENS = 16, 128
# The most that a provider adds to a prompt unseen: Anthropic's instructions for tools.
HIDDEN_TOKENS = 1000


@dataclass(frozen=True)
class Charge:
    """One request that the provider may have billed."""

    tokens: Tokens | None
    most: Tokens
    reported_cost_micros: int | None = None


def step(name: str, outcome: str, **facts: Any) -> dict[str, Any]:
    return {"name": name, "outcome": str(outcome), "elapsed_ms": 0} | {k: v for k, v in facts.items() if v is not None}


def worst_charges(check: Check) -> list[Charge]:
    """For a check whose worker died, after which nothing is known."""
    wanted = [(check.inference, False), (check.tools, True)]
    return [Charge(None, _paid_request(check, with_tool)[1]) for asked, with_tool in wanted if asked]


def _paid_request(check: Check, with_tool: bool) -> tuple[dict[str, Any], Tokens]:
    cap = TOOL_TOKENS if with_tool else INFERENCE_TOKENS
    body = request_body(check.api_mode, check.model, with_tool=with_tool)
    body[output_cap_field(check.api_mode, check.upstream_url)] = cap
    return body, Tokens(input=len(json.dumps(body)) + (HIDDEN_TOKENS if with_tool else 0), output=cap)


@dataclass
class Probe:
    check: Check
    key: str = field(repr=False)
    auth_mode: str
    deadline: Deadline
    steps: dict[str, dict[str, Any]] = field(default_factory=dict)
    charges: list[Charge] = field(default_factory=list)
    _listed: bool = False
    _listing_is_whole: bool = False
    _listing_failure: Failure | None = None
    _lap_started: float = field(default_factory=time.monotonic)

    def run(self) -> Iterator[None]:
        """Yields after each request, when `steps` has more to show."""
        check = self.check
        if check.provider.models_url:
            self._authenticate()
            if self._outcome("authentication") == Outcome.FAILED:
                return
            yield
        inference = self._infer() if check.inference else None
        if check.model:
            self._judge_model(inference)
        yield
        if check.tools and not (inference and inference.outcome == Outcome.FAILED):
            self._call_tool()

    @property
    def credential_outcome(self) -> str:
        """What was learnt about the key itself, whatever the model."""
        paid = [self.steps.get(name, {}) for name in ("streaming_inference", "tool_call")]
        if any(one.get("error_category") == "auth" for one in paid):
            return Outcome.FAILED
        undecided = "authentication" not in self.steps or self._was_refused_for_scope
        if undecided and any(one.get("outcome") == Outcome.VERIFIED for one in paid):
            return Outcome.VERIFIED
        return self._outcome("authentication")

    @property
    def _was_refused_for_scope(self) -> bool:
        return bool(self._listing_failure and self._listing_failure.is_missing_scope)

    def _authenticate(self) -> None:
        provider = self.check.provider
        if provider.key_check_url:
            answer = self._get(provider.key_check_url, auth_headers(self.key, BEARER), KEY_CHECK_BYTES)
            failure = self._listing_failure = answer if isinstance(answer, Failure) else None
            if self.check.model and not failure:
                self._list_models(PUBLIC_LISTING_BYTES)
        else:
            self._list_models(LISTING_BYTES)
            failure = self._listing_failure
        if failure and failure.is_missing_scope:
            self._record("authentication", replace(failure, category="access"), Outcome.LIMITED)
        else:
            self._record("authentication", failure)

    def _list_models(self, max_bytes: int) -> None:
        provider = self.check.provider
        native = provider.models_auth == "anthropic"
        headers = provider.listing_headers(self.key, X_API_KEY if native else self.auth_mode)
        listing = self._get(f"{provider.models_url}{'?limit=1000' if native else ''}", headers, max_bytes)
        if isinstance(listing, Failure):
            self._listing_failure = listing
        elif not isinstance(dig(listing, "data"), list):
            self._listing_failure = Failure("invalid_response", "The answer is not a list of models.")
        else:
            ids = {str(dig(entry, "id")).removeprefix(provider.model_id_prefix) for entry in listing["data"]}
            self._listed = self.check.model.removeprefix(provider.model_id_prefix) in ids
            self._listing_is_whole = not listing.get("has_more")

    def _get(self, url: str, headers: dict[str, str], max_bytes: int) -> Any:
        """The answer's JSON, or a Failure."""
        provider, deadline = self.check.provider, self.deadline.within(LISTING_SECONDS)
        try:
            reply = outbound.request(provider, url, headers=headers, deadline=deadline, max_bytes=max_bytes)
        except OutboundError as error:
            return Failure(error.category, str(error))
        if reply.status not in range(200, 300):
            return http_failure(provider, reply.status, reply.body)
        return parse_json(reply.body) or Failure("invalid_response", "The answer is not JSON.")

    def _infer(self) -> Failure | None:
        answer, failure = self._stream(with_tool=False)
        self._record("streaming_inference", failure)
        self._record("protocol", None if self.check.api_mode in answer.families else failure)
        return failure

    def _judge_model(self, inference: Failure | None) -> None:
        answered = self._outcome("protocol") == Outcome.VERIFIED and not (
            inference and inference.category == "not_found"
        )
        if self._listed or answered:
            self._record("model_access", None)
        elif inference and inference.category == "not_found":
            self._record("model_access", inference)
        elif self._listing_is_whole and not inference:
            self._record("model_access", Failure("not_found", "The provider does not list this model for the key."))
        elif self.check.provider.models_url:
            cause = inference or self._listing_failure
            message = "The model was not seen in the provider's list, and nothing else confirmed it."
            self._record("model_access", Failure(cause.category if cause else "not_found", message), Outcome.LIMITED)

    def _call_tool(self) -> None:
        answer, failure = self._stream(with_tool=True)
        if failure and failure.is_tools_declined:
            self._record("tool_call", replace(failure, category="unsupported_protocol"), Outcome.LIMITED)
        elif failure or answer.called_tool:
            self._record("tool_call", failure)
        else:
            ignored = Failure("unsupported_protocol", "The model answered without calling the tool.")
            self._record("tool_call", ignored, Outcome.LIMITED)

    def _stream(self, *, with_tool: bool) -> tuple[Answer, Failure | None]:
        check, answer = self.check, Answer(self.check.api_mode)
        body, most = _paid_request(check, with_tool)
        deadline = self.deadline.within(TOOL_SECONDS if with_tool else INFERENCE_SECONDS)
        headers = check.provider.call_headers(self.key, self.auth_mode, check.api_mode)
        had_time, accepted, failure = deadline.at > time.monotonic(), False, None
        try:
            with outbound.stream(
                check.provider,
                check.upstream_url,
                headers=headers,
                json=body,
                deadline=deadline,
                max_bytes=STREAM_BYTES,
            ) as reply:
                if reply.status not in range(200, 300):
                    return answer, http_failure(check.provider, reply.status, reply.read())
                accepted = True
                answer.read(reply.chunks)
        except OutboundError as error:
            failure = None if answer.finished else Failure(error.category, str(error))
        refused = answer.error and not answer.families and not answer.tokens
        if (accepted and not refused) or (had_time and failure and failure.category == "timeout"):
            self.charges.append(Charge(answer.tokens, most, answer.reported_cost_micros))
        return answer, stream_failure(check.provider, answer.error) if answer.error else failure or _unusable(answer)

    def _record(self, name: str, failure: Failure | None, outcome: str = "") -> None:
        now = time.monotonic()
        self.steps[name] = step(
            name,
            outcome or (failure.outcome if failure else Outcome.VERIFIED),
            elapsed_ms=round((now - self._lap_started) * 1000),
            error_category=failure and failure.category,
            http_status=failure and failure.http_status,
            message=failure and safe_message(failure, self.key),
        )
        self._lap_started = now

    def _outcome(self, name: str) -> str:
        return str(self.steps.get(name, {}).get("outcome", Outcome.NOT_TESTED))


def _unusable(answer: Answer) -> Failure | None:
    expected = API_MODES[answer.api_mode]
    if answer.api_mode in answer.families:
        return None if answer.finished else Failure("invalid_response", "The stream ended before the answer did.")
    if answer.families:
        return Failure("unsupported_protocol", f"The URL speaks {API_MODES[min(answer.families)]}, not {expected}.")
    return Failure("invalid_response", f"The answer is not a {expected} stream.")
