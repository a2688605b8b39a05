import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from accounts.errors import InvalidInput
from catalog.prices import MAX_PRICE, Pricing, Tier, Tokens, UnknownPrice, check, cost, resolve
from catalog.providers import OPENROUTER, PROVIDERS

CHAT = "chat-completions"
LONG = Tier(min_prompt_tokens=200_000, input=6_000_000, output=22_500_000, cache_read=600_000, cache_write=7_500_000)
SONNET = Pricing(input=3_000_000, output=15_000_000, cache_read=300_000, cache_write=3_750_000, tiers=(LONG,))


def tier(threshold=100, **prices):
    return Tier(min_prompt_tokens=threshold, **{"input": 10, "output": 10, **prices})


@pytest.mark.parametrize(
    ("tokens", "micros"),
    [
        (Tokens(input=86, cache_read=17_817, output=100), 7104),
        (Tokens(input=10_000, cache_write=240_000, output=1000), 1_882_500),
        (Tokens(input=36, output=700, reasoning=690), 10_608),
        (Tokens(input=199_999), 599_997),
        (Tokens(input=200_000), 1_200_000),
        (Tokens(cache_read=1), 1),
        (Tokens(), 0),
    ],
)
def test_a_cost_is_exact_and_rounded_up_once(tokens, micros):
    assert cost(resolve(SONNET, OPENROUTER, CHAT), tokens) == micros


@pytest.mark.parametrize(
    ("provider", "api_mode", "write"),
    [
        ("openai", CHAT, 127),
        ("anthropic", CHAT, 101),
        ("anthropic", "messages", 202),
        ("openrouter", "responses", 202),
        ("google", CHAT, 101),
        ("deepseek", CHAT, 101),
        ("opencode-go", CHAT, 202),
        ("custom", CHAT, 202),
        (None, CHAT, 101),
        (None, "messages", 202),
    ],
)
def test_unknown_cache_prices_can_only_overcharge(provider, api_mode, write):
    level = resolve(Pricing(input=101, output=500), PROVIDERS.get(provider), api_mode).level(0)
    assert (level.cache_read, level.cache_write, level.cache_write_1h) == (101, write, write)


def test_a_pinned_five_minute_price_serves_only_that_kind_of_write():
    pricing = Pricing(input=3_000_000, output=0, cache_write=6_000_000, cache_write_5m=3_750_000)
    rates = resolve(pricing, PROVIDERS["anthropic"], "messages")
    assert (cost(rates, Tokens(cache_write=100)), cost(rates, Tokens(cache_write_1h=100))) == (375, 600)


def test_only_a_stated_zero_is_free():
    assert cost(resolve(Pricing(input=0, output=0), OPENROUTER, CHAT), Tokens(9, 9, 9, 9, 9)) == 0
    with pytest.raises(UnknownPrice):
        resolve(Pricing(input=1), OPENROUTER, CHAT)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"tiers": tuple(tier(n) for n in range(1, 6))}, "at most 4"),
        ({"tiers": (tier(0),)}, "1 to 10,000,000"),
        ({"tiers": (tier(10_000_001),)}, "1 to 10,000,000"),
        ({"tiers": (tier(5), tier(5))}, "more prompt tokens"),
        ({"tiers": (tier(output=9),)}, "for output"),
        ({"tiers": (tier(output=None),)}, "for the tier from 100"),
        ({"tiers": (tier(cache_read=9),)}, "cache read.*State the cache prices"),
        ({"cache_write": 21, "tiers": (tier(),)}, "cache write.*State the cache prices"),
        ({"cache_write": 5, "cache_write_5m": 6}, "five-minute"),
        ({"cache_read": -1}, "cache read price must be"),
        ({"cache_write": MAX_PRICE + 1}, "cache write price must be"),
    ],
)
def test_pricing_that_breaks_a_rule_is_refused_by_name(fields, message):
    with pytest.raises(InvalidInput, match=message):
        check(Pricing(input=10, output=10, **fields), OPENROUTER, CHAT)


def test_the_same_tiers_can_hold_for_one_provider_and_not_another():
    pricing = Pricing(input=10, output=10, cache_write=15, tiers=(tier(),))
    check(pricing, OPENROUTER, CHAT)
    with pytest.raises(InvalidInput):
        check(pricing, PROVIDERS["deepseek"], CHAT)


def test_pricing_survives_json_and_a_misspelt_field_does_not():
    assert Pricing.from_json(SONNET.to_json()) == SONNET
    assert SONNET.to_json()["tiers"][0]["cacheWriteMicrosPerMillionTokens"] == 7_500_000
    with pytest.raises(InvalidInput, match="inputMicros"):
        Pricing.from_json({"inputMicros": 1})


def price_levels(low, high):
    some = st.integers(low * 10**6, high * 10**6)
    return st.fixed_dictionaries({"input": some, "output": some}, optional={"cache_read": some, "cache_write": some})


counts = st.tuples(*[st.integers(0, 60)] * 5)


@given(price_levels(0, 6), price_levels(4, 20), counts, counts)
def test_under_accepted_pricing_more_tokens_never_cost_less(base, long, fewer, extra):
    pricing = Pricing(**base, tiers=(tier(**long),))
    try:
        check(pricing, OPENROUTER, CHAT)
    except InvalidInput:
        assume(False)
    rates = resolve(pricing, OPENROUTER, CHAT)
    assert cost(rates, Tokens(*fewer)) <= cost(rates, Tokens(*map(sum, zip(fewer, extra, strict=True))))
