"""An answer as Chat Completions."""

from collections.abc import Iterator

from agentbill_site.simulator.answers import Answer
from agentbill_site.simulator.dialects import DIALECTS, Json

STREAM_ERROR = {"error": {"message": "The server had an error.", "type": "server_error", "param": None, "code": None}}


def whole(answer: Answer) -> Json:
    choices = [
        {"index": index, "message": _message(answer, index), "logprobs": None, "finish_reason": _finish(answer)}
        for index in range(answer.choices)
    ]
    usage = {"usage": _usage(answer)} if answer.behaviour.report_usage else {}
    return {**_envelope(answer, "chat.completion"), "choices": choices, **usage}


def events(answer: Answer) -> Iterator[Json | str]:
    style = DIALECTS[answer.call.provider].stream_usage if answer.behaviour.report_usage else None
    if style and style.endswith("if_asked") and not (answer.call.json.get("stream_options") or {}).get("include_usage"):
        style = None
    envelope, pieces = _envelope(answer, "chat.completion.chunk"), answer.pieces()

    def chunk(index: int, delta: Json, sent: int, finish: str | None = None) -> Json:
        body = {**envelope, "choices": [{"index": index, "delta": delta, "logprobs": None, "finish_reason": finish}]}
        last = finish and index == answer.choices - 1
        if style == "every_chunk_if_asked" or (style == "finishing_chunk" and last):
            share = (index * (len(pieces) + 1) + sent) / (answer.choices * (len(pieces) + 1))
            return {**body, "usage": _usage(answer, share)}
        return {**body, "usage": None} if style == "if_asked" else body

    for index in range(answer.choices):
        opening: Json = (
            {"tool_calls": [{"index": 0, **_tool_call(answer, index, "")}]} if answer.tool else {"content": ""}
        )
        yield chunk(index, {"role": "assistant", **opening}, 0)
        for sent, piece in enumerate(pieces, 1):
            arguments: Json = {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}
            yield chunk(index, arguments if answer.tool else {"content": piece}, sent)
        yield chunk(index, {}, len(pieces) + 1, _finish(answer))
    if style == "if_asked":
        yield {**envelope, "choices": [], "usage": _usage(answer)}
    if style == "extra_chunk":
        yield {**chunk(0, {"content": ""}, 0, _finish(answer)), "usage": _usage(answer)}
    yield "[DONE]"


def _envelope(answer: Answer, kind: str) -> Json:
    return {"id": f"chatcmpl-{answer.id}", "object": kind, "created": answer.created, "model": answer.model}


def _finish(answer: Answer) -> str:
    return "tool_calls" if answer.tool else "length" if answer.hit_cap else "stop"


def _message(answer: Answer, index: int) -> Json:
    if answer.tool:
        return {"role": "assistant", "content": None, "tool_calls": [_tool_call(answer, index, answer.arguments)]}
    return {"role": "assistant", "content": answer.text}


def _tool_call(answer: Answer, index: int, arguments: str) -> Json:
    function = {"name": answer.tool, "arguments": arguments}
    return {"id": f"call_{answer.id[:20]}{index}", "type": "function", "function": function}


def _usage(answer: Answer, share: float = 1) -> Json:
    """`share` is how much of the visible output has been sent, for a running total."""
    usage, provider = answer.usage, answer.call.provider
    visible = round((usage.output - usage.reasoning) * share)
    output = visible + usage.reasoning
    totals = {"prompt_tokens": usage.prompt, "completion_tokens": output, "total_tokens": usage.prompt + output}
    if provider == "anthropic":
        return totals
    cached = {"cached_tokens": usage.cache_read}
    if provider == "google":
        # Thinking shows only in the total.
        return {**totals, "completion_tokens": visible, "prompt_tokens_details": cached}
    report: Json = {**totals, "completion_tokens_details": {"reasoning_tokens": usage.reasoning}}
    if provider == "deepseek":
        split = {
            "prompt_cache_hit_tokens": usage.cache_read,
            "prompt_cache_miss_tokens": usage.prompt - usage.cache_read,
        }
        return {**report, "prompt_tokens_details": cached, **split}
    report["prompt_tokens_details"] = {**cached, "cache_write_tokens": usage.cache_write + usage.cache_write_1h}
    return {**report, "cost": float(answer.dollars), "is_byok": False} if provider == "openrouter" else report
