"""The most that a call's input can be billed: never too low, and as tight as its run's history allows."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from catalog.prices import Level
from catalog.providers import provider_at
from gateway import parts
from gateway.history import Earlier, History
from gateway.parts import Part
from gateway.prompts import Prompt
from models_app.routes import Route

# The most that one image counts for, by a word in the model's name. OpenAI refuses one above 30,000 patches.
IMAGE_TOKENS = {"claude": 4784, "gemini": 4784, "gpt-4o-mini": 48_169, "": 36_001}


class Bound(NamedTuple):
    # None if the prompt has input that the body does not show and that nothing has counted.
    tokens: int | None
    # How much of that a provider counted; the rest assumes one token for every byte.
    counted: int = 0


def provider_id(route: Route) -> str:
    """A Custom or static profile can point at a known provider too."""
    provider = route.provider if route.provider and route.provider.origin else provider_at(route.upstream_url)
    return provider.id if provider else ""


@lru_cache(maxsize=1024)
def _image_tokens(model: str) -> int:
    return next(tokens for word, tokens in IMAGE_TOKENS.items() if word in model.lower())


def input_bound(prompt: Prompt, route: Route, history: History) -> Bound:
    if prompt.flags & parts.CHANGING:
        return Bound(None)
    per_image = _image_tokens(route.model)
    # Only OpenAI fills in an earlier item from its id.
    hidden = parts.HIDDEN | (parts.STORED if prompt.flags & parts.STORED and provider_id(route) == "openai" else 0)
    best = Bound(None)
    for counted, new in _readings(prompt, history):
        if prompt.flags & hidden and any(part.flags & hidden for part in new):
            continue
        tokens = counted + prompt.overhead + sum([part.size + part.images * per_image for part in new])
        if counted and prompt.flags & parts.LINKED_IMAGE:
            tokens += per_image * sum(part.images for part in prompt.parts if part.flags & parts.LINKED_IMAGE)
        if best.tokens is None or tokens < best.tokens:
            best = Bound(tokens, counted)
    return best


def _readings(prompt: Prompt, history: History) -> Iterator[tuple[int, list[Part]]]:
    """Each way to see the prompt as something already counted plus new parts."""
    if not prompt.previous_response:
        yield 0, prompt.parts
    elif prompt.previous_response in history.responses:
        yield history.responses[prompt.previous_response], prompt.parts
    for earlier in history.prompts:
        if earlier.previous_response != prompt.previous_response:
            continue
        if prompt.digests[: len(earlier.digests)] == earlier.digests:
            yield earlier.prompt_tokens, _with_loaded_tools(prompt, prompt.parts[len(earlier.digests) :])
            # A conversation continues at most one other, and nothing else can be closer.
            return
        # What a compaction hid from the earlier count may be back in view.
        if not earlier.flags & parts.COMPACTION and not set(earlier.digests).isdisjoint(prompt.digests):
            yield earlier.prompt_tokens, _with_loaded_tools(prompt, _not_in(prompt, earlier))


def _not_in(prompt: Prompt, earlier: Earlier) -> list[Part]:
    """For a conversation that was edited, not just continued. Thoughts that were left out before may count now."""
    unused, new = Counter(earlier.digests), []
    for part in prompt.parts:
        if unused[part.digest] and not part.flags & parts.THOUGHT:
            unused[part.digest] -= 1
        else:
            new.append(part)
    return new


def _with_loaded_tools(prompt: Prompt, new: list[Part]) -> list[Part]:
    """A deferred tool is billed from the moment that something refers to it."""
    if prompt.flags & parts.DEFERRED_TOOL and any(part.flags & parts.NAMES_TOOLS for part in new):
        return new + [part for part in prompt.parts if part.flags & parts.DEFERRED_TOOL]
    return new


def dearest_input_price(level: Level, route: Route, flags: int) -> int:
    """Per million tokens, among the prices that this request can incur."""
    model = route.model.lower()
    price = max(level.input, level.cache_read)
    # Claude writes to its cache only when asked. Other models may do so unasked.
    if flags & parts.ASKS_CACHE or "claude" not in model:
        price = max(price, level.cache_write)
    if flags & parts.ASKS_HOUR_CACHE:
        price = max(price, level.cache_write_1h)
    if flags & parts.ASKS_CACHE and "gemini" in model:
        # OpenRouter bills the same Gemini tokens as written and as read.
        price = max(price, level.cache_read + level.cache_write)
    return price
