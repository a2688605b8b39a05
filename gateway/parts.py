"""What one piece of a prompt (a message, a tool, a setting) can cost, and how to know it again.

Agents resend their whole conversation, so each piece is parsed once and then recognised by its bytes.
"""

import re
from hashlib import sha256
from typing import Any

import msgspec

# What a part asks for or contains.
ASKS_CACHE = 1
ASKS_HOUR_CACHE = 2
# Providers leave these out of the count in some conversations and not in others.
THOUGHT = 4
COMPACTION = 8
DEFERRED_TOOL = 16
NAMES_TOOLS = 32
# Input that the body does not show: always the same (a PDF), free to change (a URL), or kept by the provider.
HIDDEN = 64
CHANGING = 128
STORED = 256
# Audio and video have prices of their own, which no profile holds.
UNPRICED = 512
# An image at a URL, which can be a larger one the next time.
LINKED_IMAGE = 1024

TEXT_FIELDS = ("role", "content", "text", "output", "function", "description")
IMAGES = frozenset({"image", "image_url", "input_image", "computer_screenshot"})
FILES = frozenset({"document", "file", "input_file", "container_upload", "item_reference"})
FLAGS_BY_TYPE = {
    **dict.fromkeys(("thinking", "redacted_thinking", "reasoning"), THOUGHT),
    "compaction": COMPACTION,
    **dict.fromkeys(("tool_reference", "tool_addition", "tool_removal", "tool_search_output"), NAMES_TOOLS),
    **dict.fromkeys(("additional_tools", "namespace"), NAMES_TOOLS),
    **dict.fromkeys(("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call"), STORED),
    **dict.fromkeys(("input_audio", "audio", "audio_url", "video", "video_url", "input_video"), UNPRICED),
}
TOOL_CALL, TOOL_RESULT = b"c", b"r"
# Codex starts every command's output with these, which differ even when nothing else does.
RUN_STAMP = re.compile(rb"Chunk ID: \w+|Wall time:? [0-9.]+ seconds")
MAX_BLOCK_DEPTH = 6
MAX_REMEMBERED = 50_000

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode


class Part(msgspec.Struct, frozen=True, gc=False):
    # Of its content alone: spacing, escapes and cache marks make no difference.
    digest: bytes
    # Bytes, without those of images and files.
    size: int
    images: int
    flags: int
    # Its type and name, which matter when it is a tool.
    kind: str
    name: str
    # A digest of the tool calls that it makes or of the results that it brings, without their ids.
    tool_event: bytes


_recent: dict[int, Part] = {}
_older: dict[int, Part] = {}


def part_of(raw: msgspec.Raw | bytes) -> Part:
    global _recent, _older
    # Python's own hash has a secret key, so a caller cannot make two parts collide.
    key = hash(bytes(raw))
    part = _recent.get(key)
    if part is None:
        if len(_recent) >= MAX_REMEMBERED:
            _recent, _older = {}, _recent
        part = _recent[key] = _older.get(key) or _inspect(_decode(raw))
    return part


def parts_of(items: list[msgspec.Raw]) -> list[Part]:
    known = _recent.get
    return [known(key) or part_of(raw) for raw, key in zip(items, map(hash, map(bytes, items)), strict=True)]


def kind_and_name(item: dict[str, Any]) -> tuple[str, str]:
    kind = item.get("type")
    kind = kind[:100] if type(kind) is str else ""
    # Chat Completions nests a tool's name under its type.
    nested = item.get(kind or "function")
    name = nested.get("name") if type(nested) is dict else item.get("name")
    return kind, name[:200] if type(name) is str else ""


def _inspect(item: Any) -> Part:
    images = flags = media_bytes = 0
    kind = name = ""
    tool_event = b""
    # The commonest part by far is a message of plain text, which has nothing to look for.
    if type(item) is dict and not (len(item) == 2 and "role" in item and type(item.get("content")) is str):
        kind, name = kind_and_name(item)
        scan = _Scan()
        scan.block(item, 0)
        images, flags, media_bytes = scan.images, scan.flags, scan.media_bytes
        tool_event = _tool_event(item, kind)
    content = _encode(item)
    return Part(sha256(content).digest()[:16], len(content) - media_bytes, images, flags, kind, name, tool_event)


def _tool_event(item: dict[str, Any], kind: str) -> bytes:
    blocks = [block for block in item["content"] if type(block) is dict] if type(item.get("content")) is list else []
    calls: list[Any] = [[block.get("name"), block.get("input")] for block in blocks if block.get("type") == "tool_use"]
    results = [block.get("content") for block in blocks if block.get("type") == "tool_result"]
    if type(item.get("tool_calls")) is list:
        calls += [call.get("function") or call.get("custom") for call in item["tool_calls"] if type(call) is dict]
    elif kind.endswith("_call"):
        calls.append([item.get(field) for field in ("name", "arguments", "input", "action")])
    elif kind.endswith("_call_output") or item.get("role") == "tool":
        results.append(item.get("output") or item.get("content"))
    if calls:
        return TOOL_CALL + sha256(_encode(calls)).digest()[:12]
    text = _encode(results)
    return TOOL_RESULT + sha256(RUN_STAMP.sub(b"", text[:200]) + text[200:]).digest()[:12] if results else b""


class _Scan:
    """Walks the places where an API takes content blocks, and never a tool's own arguments or schema."""

    def __init__(self) -> None:
        self.images = self.flags = self.media_bytes = 0

    def block(self, block: dict[str, Any], depth: int) -> None:
        self._take_cache_marks(block)
        kind = block.get("type")
        kind = kind if type(kind) is str else ""
        source = block["source"] if type(block.get("source")) is dict else {}
        self.flags |= FLAGS_BY_TYPE.get(kind, 0)
        # A message cannot pass its text off as an image or a file by giving itself such a type.
        is_media = block.keys().isdisjoint(TEXT_FIELDS)
        if kind in IMAGES and is_media:
            self.images += 1
            self.flags |= LINKED_IMAGE if _is_by_url(block, source) else 0
            self.media_bytes += len(_encode(block))
            return
        if kind in FILES and source.get("type") not in ("text", "content"):
            self.flags |= HIDDEN | (CHANGING if _is_by_url(block, source) else 0)
            if is_media:
                self.media_bytes += len(_encode(block))
                return
        if depth == 0:
            self._item(block, kind)
        for holder, field in ((block, "content"), (block, "output"), (source, "content")):
            if type(holder.get(field)) in (list, dict):
                self._children(holder, field, depth + 1)

    def _item(self, item: dict[str, Any], kind: str) -> None:
        if item.get("defer_loading"):
            self.flags |= DEFERRED_TOOL
        if item.get("audio"):
            self.flags |= UNPRICED
        if any(item.get(field) for field in ("reasoning", "reasoning_content", "reasoning_details")):
            self.flags |= THOUGHT
        if kind == "reasoning" and item.get("id") and not item.get("encrypted_content"):
            self.flags |= STORED
        if not kind and "id" in item and "role" not in item:
            self.flags |= HIDDEN

    def _children(self, holder: dict[str, Any], field: str, depth: int) -> None:
        if depth > MAX_BLOCK_DEPTH:
            self.flags |= HIDDEN
            return
        blocks = holder[field] if type(holder[field]) is list else [holder[field]]
        for child in blocks:
            if type(child) is dict:
                self.block(child, depth)
        # Clients turn text into a block to put a cache mark on it, and back when the mark moves on.
        only = blocks[0] if len(blocks) == 1 and type(blocks[0]) is dict else {}
        if len(only) == 2 and only.get("type") in ("text", "input_text") and type(only.get("text")) is str:
            holder[field] = only["text"]

    def _take_cache_marks(self, block: dict[str, Any]) -> None:
        for field in ("cache_control", "prompt_cache_breakpoint"):
            mark = block.get(field)
            if mark:
                self.flags |= cache_flags(mark)
                if len(_encode(mark)) <= 100:
                    del block[field]


def cache_flags(mark: Any) -> int:
    lifetime = mark.get("ttl") if type(mark) is dict else None
    return ASKS_CACHE | (0 if lifetime in (None, "5m") else ASKS_HOUR_CACHE)


def _is_by_url(block: dict[str, Any], source: dict[str, Any]) -> bool:
    held = block.get("file") or block.get("image_url")
    address = held.get("file_data") or held.get("url") if type(held) is dict else held
    is_link = type(address) is str and not address.startswith("data:") and "://" in address[:20]
    return is_link or source.get("type") == "url" or "file_url" in block
