"""The rules alone: nothing here resolves a name or opens a socket."""

import pytest
from django.test import override_settings

from accounts.errors import InvalidInput
from catalog.outbound import OutboundError, allowed_addresses, check_custom_url, destination
from catalog.providers import PROVIDERS

PRIVATE = [
    *("0.0.0.0", "10.0.0.1", "100.64.0.1", "127.0.0.1", "169.254.0.1", "172.31.0.1", "192.0.0.9", "192.0.2.1"),
    *("192.168.0.1", "198.19.0.1", "198.51.100.1", "203.0.113.1", "224.0.0.1", "240.0.0.1", "255.255.255.255"),
    *("::", "::1", "fd00::1", "fe80::1", "ff02::1", "2001:db8::1", "2001:2::1", "100::1", "64:ff9b::a00:1"),
    *("2002:a00:1::", "::ffff:10.0.0.1", "::10.0.0.1", "2001::1", "fec0::1"),
]
PUBLIC = ["192.0.78.9", "198.51.1.1", "172.32.0.1", "2606:4700::1", "::ffff:192.0.78.9"]


def url_at(address):
    return f"https://[{address}]/v1/x" if ":" in address else f"https://{address}/v1/x"


@pytest.mark.parametrize("address", PRIVATE)
def test_a_private_address_is_refused_at_save_and_at_connect(address):
    with pytest.raises(InvalidInput, match="not a public host"):
        check_custom_url(url_at(address))
    with pytest.raises(OutboundError, match="not a public host"):
        destination(None, url_at(address))
    with pytest.raises(OutboundError, match="private address"):
        allowed_addresses("llm.example.com", 443, [address])


def test_public_addresses_pass_and_private_ones_among_them_are_dropped():
    assert allowed_addresses("llm.example.com", 443, PRIVATE + PUBLIC) == PUBLIC
    assert [check_custom_url(url_at(address)) for address in PUBLIC] == [url_at(address) for address in PUBLIC]


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST.", "vllm", "a.localhost", "a.Internal.", "a.lan", "127.1", "0x7f.1", "2130706433"]
)
def test_a_private_name_is_refused(host):
    with pytest.raises(InvalidInput, match="not a public host"):
        check_custom_url(f"https://{host}/v1/x")


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("", "https://"),
        ("llm.example.com/v1/x", "https://"),
        ("http://llm.example.com/v1/x", "https://"),
        ("https://llm.example.com:8443/v1/x", "port 443"),
        ("https://llm.example.com:0/v1/x", "port 443"),
        ("https://llm.example.com:port/v1/x", "Enter a URL"),
        ("https://xn--/v1/x", "Enter a URL|not a public host"),
        ("https://me:secret@llm.example.com/v1/x", "user name"),
        ("https://llm.example.com/v1/x?api-version=1", "query string"),
        ("https://llm.example.com/v1/x#", "fragment"),
        ("https://llm.example.com/v1/a b", "spaces"),
        ("https://llm.example.com/v1/\tx", "control"),
        ("https://llm.example.com\\v1", "backslash"),
        ("https://llm.example.com/v1/%2E%2e/x", "encoded"),
        ("https://llm.example.com", "whole request path"),
        ("https://llm.example.com/v1/", "final slash"),
        ("https://llm.example.com/" + "a" * 1024, "1,024"),
        ("https://llm.example.com/" + "é" * 500, "1,024"),
    ],
)
def test_a_bad_custom_url_is_refused_with_its_cause(url, message):
    with pytest.raises(InvalidInput, match=message):
        check_custom_url(url)


def test_a_url_as_people_paste_it_is_stored_clean():
    assert check_custom_url(" HTTPS://LLM.Example.com:443/v1/Chat\n") == "https://llm.example.com/v1/Chat"
    assert check_custom_url("https://bücher.example.com/v1/x") == "https://xn--bcher-kva.example.com/v1/x"


@override_settings(PRIVATE_UPSTREAMS=["http://vllm:8000", "http://[::1]:8000"])
def test_only_the_exact_origin_is_exempt():
    assert check_custom_url("http://VLLM:8000/v1/x") == "http://vllm:8000/v1/x"
    assert check_custom_url("http://[::1]:8000/v1/x") == "http://[::1]:8000/v1/x"
    assert allowed_addresses("vllm", 8000, ["10.0.0.1"]) == ["10.0.0.1"]
    for other in ("http://vllm:8001/v1/x", "https://vllm:8000/v1/x"):
        with pytest.raises(InvalidInput):
            check_custom_url(other)
    with pytest.raises(OutboundError):
        allowed_addresses("vllm", 443, ["10.0.0.1"])


@pytest.mark.parametrize("url", ["https://api.deepseek.com/models", "https://api.openai.com.example.com/v1/models"])
def test_a_registry_key_goes_only_to_its_own_provider(url):
    with pytest.raises(OutboundError, match="only goes to") as refused:
        destination(PROVIDERS["openai"], url)
    assert refused.value.category == "forbidden_host"
