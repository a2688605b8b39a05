"""An answer as Anthropic's Messages API."""

from collections.abc import Iterator

from agentbill_site.simulator.answers import Answer
from agentbill_site.simulator.dialects import Json

STREAM_ERROR = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


def whole(answer: Answer) -> Json:
    usage = answer.usage
    split = {"ephemeral_5m_input_tokens": usage.cache_write, "ephemeral_1h_input_tokens": usage.cache_write_1h}
    message = {
        "id": f"msg_{answer.id}",
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": [_block(answer)],
        "stop_reason": "tool_use" if answer.tool else "max_tokens" if answer.hit_cap else "end_turn",
        "stop_sequence": None,
    }
    report = {**_totals(answer), "cache_creation": split, "service_tier": "standard"}
    return {**message, "usage": report} if answer.behaviour.report_usage else message


def events(answer: Answer) -> Iterator[Json | str]:
    message = whole(answer)
    # The opening figures are not the bill, and only they split the cache writes by lifetime.
    opening = {"usage": {**message["usage"], "output_tokens": 1}} if "usage" in message else {}
    closing = {"usage": _totals(answer)} if "usage" in message else {}
    empty: Json = {"input": {}} if answer.tool else {"text": ""}
    kind, field = ("input_json_delta", "partial_json") if answer.tool else ("text_delta", "text")
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None, **opening}}
    yield {"type": "content_block_start", "index": 0, "content_block": {**_block(answer), **empty}}
    yield {"type": "ping"}
    for piece in answer.pieces():
        yield {"type": "content_block_delta", "index": 0, "delta": {"type": kind, field: piece}}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None}, **closing}
    yield {"type": "message_stop"}


def _block(answer: Answer) -> Json:
    if answer.tool:
        arguments = answer.behaviour.tool_arguments
        return {"type": "tool_use", "id": f"toolu_{answer.id[:24]}", "name": answer.tool, "input": arguments}
    return {"type": "text", "text": answer.text}


def _totals(answer: Answer) -> Json:
    usage = answer.usage
    return {
        "input_tokens": usage.input,
        "cache_creation_input_tokens": usage.cache_write + usage.cache_write_1h,
        "cache_read_input_tokens": usage.cache_read,
        "output_tokens": usage.output,
    }
