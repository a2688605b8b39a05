"""Price arithmetic, with no I/O and no Django. A price is integer micro-USD per million tokens.

`Pricing` is what is published or saved, where None means unknown. `resolve` turns it into `Rates`, which has a figure
for everything, and `cost` applies those to `Tokens`.
"""

from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import msgspec

from accounts.errors import InvalidInput
from accounts.money import format_dollars

if TYPE_CHECKING:
    from catalog.providers import Provider

MILLION = 1_000_000
# A dollar a token.
MAX_PRICE = 10**12
MAX_TIERS = 4
MAX_TIER_THRESHOLD = 10_000_000
# Anthropic's one-hour cache write.
MESSAGES_CACHE_WRITE_PERCENT = 200

JSON_NAMES = {
    "input": "inputMicrosPerMillionTokens",
    "output": "outputMicrosPerMillionTokens",
    "cache_read": "cacheReadMicrosPerMillionTokens",
    "cache_write": "cacheWriteMicrosPerMillionTokens",
    "cache_write_5m": "cacheWrite5mMicrosPerMillionTokens",
    "min_prompt_tokens": "minPromptTokens",
}
PRICE_LABELS = {
    "input": "input",
    "output": "output",
    "cache_read": "cache read",
    "cache_write": "cache write",
    "cache_write_5m": "five-minute cache write",
}
RATE_LABELS = {
    "input": "input",
    "output": "output",
    "cache_read": "cache read",
    "cache_write_1h": "cache write",
    "cache_write": "five-minute cache write",
}


class UnknownPrice(InvalidInput):
    """There is no input or output price, and an unknown price is never taken for zero."""


class Prices(msgspec.Struct, frozen=True, kw_only=True, rename=JSON_NAMES, forbid_unknown_fields=True):
    """The prices of one level."""

    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    # The dearest kind of write. `cache_write_5m` is the cheaper kind, where a provider has two.
    cache_write: int | None = None
    cache_write_5m: int | None = None

    @property
    def is_known(self) -> bool:
        return self.input is not None and self.output is not None

    def to_json(self) -> dict[str, Any]:
        found = {JSON_NAMES[name]: getattr(self, name) for name in PRICE_LABELS}
        if self.cache_write_5m is None:
            del found[JSON_NAMES["cache_write_5m"]]
        return found


class Tier(Prices, frozen=True, kw_only=True):
    """The prices of every token of a call whose prompt reaches `min_prompt_tokens`."""

    min_prompt_tokens: int

    def to_json(self) -> dict[str, Any]:
        return {"minPromptTokens": self.min_prompt_tokens, **super().to_json()}


class Pricing(Prices, frozen=True, kw_only=True):
    tiers: tuple[Tier, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "tiers": [tier.to_json() for tier in self.tiers]}

    @classmethod
    def from_json(cls, value: Any) -> Self:
        try:
            return msgspec.convert(value, cls)
        except msgspec.ValidationError as error:
            raise InvalidInput(f"pricing: {error}.", field="pricing") from None


class Tokens(msgspec.Struct, frozen=True):
    """What a call used. The first five do not overlap; `reasoning` is a part of `output`."""

    input: int = 0
    cache_read: int = 0
    # Charged at the five-minute price where one is pinned, so a write of unknown kind belongs in `cache_write_1h`.
    cache_write: int = 0
    cache_write_1h: int = 0
    output: int = 0
    reasoning: int = 0

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_1h


class Level(msgspec.Struct, frozen=True):
    """A rate for each kind of `Tokens`, under the same name."""

    min_prompt_tokens: int
    input: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    output: int


class Rates(msgspec.Struct, frozen=True):
    # The base level, then the tiers in ascending order.
    levels: tuple[Level, ...]

    def level(self, prompt_tokens: int) -> Level:
        for level in reversed(self.levels):
            if prompt_tokens >= level.min_prompt_tokens:
                return level
        return self.levels[0]


def cost(rates: Rates, tokens: Tokens) -> int:
    """Micro-USD: summed exactly, then rounded up once. Cached tokens count toward the tier."""
    level = rates.level(tokens.prompt)
    exact = (
        tokens.input * level.input
        + tokens.cache_read * level.cache_read
        + tokens.cache_write * level.cache_write
        + tokens.cache_write_1h * level.cache_write_1h
        + tokens.output * level.output
    )
    return -(-exact // MILLION)


def resolve(pricing: Pricing, provider: "Provider | None", api_mode: str) -> Rates:
    """Fills unknown cache prices with defaults that can only over-charge. A static profile has no provider."""
    percent = provider.cache_write_percent if provider else 100
    if api_mode == "messages":
        percent = max(percent, MESSAGES_CACHE_WRITE_PERCENT)
    tiers = (_level(tier, tier.min_prompt_tokens, percent) for tier in pricing.tiers)
    return Rates((_level(pricing, 0, percent), *tiers))


def _level(prices: Prices, min_prompt_tokens: int, cache_write_percent: int) -> Level:
    if prices.input is None or prices.output is None:
        where = f" for the tier from {min_prompt_tokens:,} prompt tokens" if min_prompt_tokens else ""
        message = f"Enter an input and an output price{where}. Enter 0 only for a model that is really free."
        raise UnknownPrice(message, field="pricing")
    write = prices.cache_write
    if write is None:
        write = max(-(-prices.input * cache_write_percent // 100), prices.cache_write_5m or 0)
    return Level(
        min_prompt_tokens=min_prompt_tokens,
        input=prices.input,
        cache_read=prices.input if prices.cache_read is None else prices.cache_read,
        cache_write=write if prices.cache_write_5m is None else prices.cache_write_5m,
        cache_write_1h=write,
        output=prices.output,
    )


def check(pricing: Pricing, provider: "Provider | None", api_mode: str) -> None:
    """Raises InvalidInput unless a revision may hold `pricing`."""
    if problem := _shape_problem(pricing) or _falling_tier(resolve(pricing, provider, api_mode)):
        raise InvalidInput(problem, field="pricing")


def _shape_problem(pricing: Pricing) -> str | None:
    thresholds = [tier.min_prompt_tokens for tier in pricing.tiers]
    if len(thresholds) > MAX_TIERS:
        return f"Pricing can have at most {MAX_TIERS} tiers."
    if not all(1 <= threshold <= MAX_TIER_THRESHOLD for threshold in thresholds):
        return f"A tier must start at 1 to {MAX_TIER_THRESHOLD:,} prompt tokens."
    if any(lower >= higher for lower, higher in pairwise(thresholds)):
        return "Each tier must start at more prompt tokens than the one before it."
    for prices in (pricing, *pricing.tiers):
        for name, label in PRICE_LABELS.items():
            if not 0 <= (getattr(prices, name) or 0) <= MAX_PRICE:
                return f"The {label} price must be from $0 to {format_dollars(MAX_PRICE)} per million tokens."
        if prices.cache_write is not None and (prices.cache_write_5m or 0) > prices.cache_write:
            return "The five-minute cache write price cannot be above the cache write price."
    return None


def _falling_tier(rates: Rates) -> str | None:
    # Holds are sized for the longest prompt that a call can have, so a shorter one must never cost more.
    for below, tier in pairwise(rates.levels):
        for name, label in RATE_LABELS.items():
            rate, rate_below = getattr(tier, name), getattr(below, name)
            if rate < rate_below:
                hint = " State the cache prices on every level." if name.startswith("cache") else ""
                return (
                    f"The tier from {tier.min_prompt_tokens:,} prompt tokens would charge {format_dollars(rate)} "
                    f"for {label}, less than the {format_dollars(rate_below)} of the level below it.{hint}"
                )
    return None
