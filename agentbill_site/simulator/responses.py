"""An answer as the Responses API."""

from collections.abc import Iterator

from agentbill_site.simulator.answers import Answer
from agentbill_site.simulator.dialects import Json

STREAM_ERROR = {"type": "error", "code": "server_error", "message": "The server had an error.", "param": None}


def whole(answer: Answer) -> Json:
    return {
        **_opening(answer),
        "status": _status(answer),
        "incomplete_details": {"reason": "max_output_tokens"} if answer.hit_cap else None,
        "output": [_item(answer)],
        "usage": _usage(answer) if answer.behaviour.report_usage else None,
    }


def events(answer: Answer) -> Iterator[Json | str]:
    for number, (kind, fields) in enumerate(_steps(answer)):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}
    if answer.call.provider == "openrouter":
        yield "[DONE]"


def _steps(answer: Answer) -> Iterator[tuple[str, Json]]:
    item = _item(answer)
    at = {"item_id": item["id"], "output_index": 0}
    empty: Json = {"arguments": ""} if answer.tool else {"content": []}
    yield "created", {"response": _opening(answer)}
    yield "in_progress", {"response": _opening(answer)}
    yield "output_item.added", {"output_index": 0, "item": {**item, **empty, "status": "in_progress"}}
    if answer.tool:
        for piece in answer.pieces():
            yield "function_call_arguments.delta", {**at, "delta": piece}
        yield "function_call_arguments.done", {**at, "name": answer.tool, "arguments": answer.arguments}
    else:
        at["content_index"] = 0
        yield "content_part.added", {**at, "part": {**item["content"][0], "text": ""}}
        for piece in answer.pieces():
            yield "output_text.delta", {**at, "delta": piece, "logprobs": []}
        yield "output_text.done", {**at, "text": answer.text, "logprobs": []}
        yield "content_part.done", {**at, "part": item["content"][0]}
    yield "output_item.done", {"output_index": 0, "item": item}
    yield _status(answer), {"response": whole(answer)}


def _status(answer: Answer) -> str:
    return "incomplete" if answer.hit_cap else "completed"


def _opening(answer: Answer) -> Json:
    asked = answer.call.json
    return {
        "id": f"resp_{answer.id}",
        "object": "response",
        "created_at": answer.created,
        "status": "in_progress",
        "error": None,
        "incomplete_details": None,
        "model": answer.model,
        "max_output_tokens": asked.get("max_output_tokens"),
        "output": [],
        "parallel_tool_calls": True,
        "tool_choice": asked.get("tool_choice", "auto"),
        "tools": asked.get("tools") or [],
        "usage": None,
    }


def _item(answer: Answer) -> Json:
    if answer.tool:
        call = {"call_id": f"call_{answer.id[:24]}", "name": answer.tool, "arguments": answer.arguments}
        return {"type": "function_call", "id": f"fc_{answer.id}", "status": "completed", **call}
    content = [{"type": "output_text", "text": answer.text, "annotations": []}]
    return {
        "type": "message",
        "id": f"msg_{answer.id}",
        "status": _status(answer),
        "role": "assistant",
        "content": content,
    }


def _usage(answer: Answer) -> Json:
    usage = answer.usage
    written = usage.cache_write + usage.cache_write_1h
    report = {
        "input_tokens": usage.prompt,
        "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": written},
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning},
        "total_tokens": usage.prompt + usage.output,
    }
    return {**report, "cost": float(answer.dollars)} if answer.call.provider == "openrouter" else report
