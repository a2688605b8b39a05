import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import time_machine
from django.db import connection
from django.test import Client, override_settings

from accounts.errors import LimitExceeded
from catalog import download, fetching
from catalog.fetching import claim_due, claim_refresh, fetch, listing_forget
from catalog.models import ModelList
from catalog.providers import OPENROUTER, PROVIDERS
from catalog.selectors import CachedPrices, search
from catalog.sources import PUBLIC, Source, freshness
from tests.support.needs import recorded
from tests.support.postgres import free_port
from tests.support.server import eventually

OPENAI = PROVIDERS["openai"]
pytestmark = pytest.mark.usefixtures("empty_catalog")


@pytest.fixture
def clock():
    with time_machine.travel(datetime.now(UTC), tick=False) as traveller:
        yield traveller


@pytest.fixture
def listing(owner):
    return Source("openai", owner.account_id, "cred_a", 1)


def run(sources, key="sk-test", **options):
    for source in sources:
        fetch(source, key=key, **options)
    return sources


def status(source):
    [found] = freshness([source]).sources
    return found.state, found.error


def refresh(listing):
    return run(claim_refresh(account_id=listing.account_id, provider=listing.provider, listing=listing))


def test_a_listing_lasts_an_hour_and_the_public_list_six(clock, listing):
    assert run(claim_due([listing, PUBLIC])) == [listing, PUBLIC]
    clock.shift(3599)
    assert (claim_due([listing, PUBLIC]), freshness([listing, PUBLIC]).state) == ([], "fresh")
    clock.shift(1)
    assert freshness([listing, PUBLIC]).state == "stale"
    assert run(claim_due([listing, PUBLIC])) == [listing]
    assert freshness([listing, PUBLIC]).fetched_at == freshness([PUBLIC]).fetched_at
    clock.shift(5 * 3600)
    assert claim_due([PUBLIC]) == [PUBLIC]


def test_after_a_failure_the_last_good_copy_is_served_and_the_source_rests_a_minute(clock, simulator):
    run(claim_due([PUBLIC]))
    clock.shift(6 * 3600)
    simulator.next(api="models", status=500)
    run(claim_due([PUBLIC]))
    assert (status(PUBLIC), search(OPENROUTER).total) == (("stale", "upstream_error"), 8)
    clock.shift(59)
    assert claim_due([PUBLIC]) == []
    clock.shift(1)
    run(claim_due([PUBLIC]))
    assert status(PUBLIC) == ("fresh", None)


@pytest.mark.parametrize(
    ("told", "error"),
    [
        ({"reject_key": True}, "authentication"),
        ({"status": 403}, "authentication"),
        ({"status": 400}, "upstream_error"),
        ({"status": 429}, "rate_limited"),
        ({"redirect": "/v1/models"}, "upstream_error"),
        ({"body": "<html>"}, "invalid_response"),
        ({"body": {"data": {}}}, "invalid_response"),
        ({"replay": b'{"data": ["\xff"]}'}, "invalid_response"),
        ({"replay": b'{"data": ' + b"[" * 100_000}, "invalid_response"),
        ({"body": {"data": [], "padding": "x" * 4 * 2**20}}, "invalid_response"),
        ({"body": {"data": [0] * 20_001}}, "invalid_response"),
        ({"cut_after": 0}, "network"),
    ],
)
def test_a_failed_listing_has_a_category(simulator, listing, told, error):
    simulator.always(api="models", **told)
    run(claim_due([listing]))
    assert (status(listing), len(simulator.requests)) == (("unavailable", error), 1)


def test_geminis_400_is_a_bad_key(owner):
    listing = Source("google", owner.account_id, "cred_g", 1)
    run(claim_due([listing]), key="invalid")
    assert status(listing) == ("unavailable", "authentication")


def test_a_provider_that_never_answers_is_a_timeout(simulator, listing, monkeypatch):
    monkeypatch.setattr(download, "REQUEST_SECONDS", 0.1)
    simulator.always(api="models", stall=True)
    run(claim_due([listing]))
    assert status(listing) == ("unavailable", "timeout")


def test_with_no_network_the_catalog_is_unavailable():
    with override_settings(PROVIDER_ORIGINS={"openrouter": f"http://127.0.0.1:{free_port()}"}):
        run(claim_due([PUBLIC]))
    source = {"source": "openrouter", "state": "unavailable", "fetchedAt": None, "error": "network"}
    unavailable = {"state": "unavailable", "fetchedAt": None, "sources": [source]}
    assert search(OPENAI).to_json() == {"entries": [], "nextCursor": None, "freshness": unavailable}


def test_an_empty_public_list_does_not_replace_a_good_one(simulator, listing):
    run(claim_due([PUBLIC]))
    simulator.set_models("openrouter", [])
    refresh(listing)
    assert (status(PUBLIC), search(OPENROUTER).total) == (("stale", "invalid_response"), 8)


def test_the_key_goes_to_its_listing_in_its_own_header_and_nowhere_else(simulator, owner):
    listing = Source("anthropic", owner.account_id, "cred_a", 1)
    run(claim_due([listing, PUBLIC]), key="sk-marker", auth_mode="x-api-key")
    own, public = simulator.requests
    assert (own.headers["x-api-key"], own.path) == ("sk-marker", "/v1/models?limit=1000")
    assert "sk-marker" not in f"{public.headers} {own.headers.get('authorization')} {list(ModelList.objects.values())}"


@pytest.mark.parametrize(("page_size", "pages", "models"), [(3, 4, 10), (1, 5, 5)])
def test_anthropics_listing_is_followed_for_up_to_five_pages(simulator, load, page_size, pages, models):
    simulator.always(api="models", page_size=page_size)
    listing = load("anthropic", recorded("listings/anthropic-models.json"))
    assert (len(simulator.requests), search(listing.provider, listing).total) == (pages, models)


def test_an_unusable_credential_is_never_sent_and_its_listing_is_not_shown(simulator, listing):
    run(claim_due([listing, PUBLIC]))
    disabled = replace(listing, usable=False)
    assert claim_refresh(account_id=listing.account_id, provider=OPENAI, listing=listing) == [listing, PUBLIC]
    fetch(disabled, key="sk-test")
    assert (claim_due([disabled]), len(simulator.requests)) == ([], 2)
    assert status(disabled) == ("unavailable", "credential_unavailable")
    assert {entry.availability for entry in search(OPENAI, disabled).entries} == {"public_catalog"}


def test_a_worker_without_the_key_ends_the_claim(listing):
    claim_due([listing])
    fetching.fail(listing)
    assert status(listing) == ("unavailable", "credential_unavailable")
    assert not freshness([listing]).is_fetching


def test_a_refresh_skips_cache_and_backoff_but_only_once_in_thirty_seconds(clock, simulator, listing):
    simulator.next(provider="openai", api="models", status=500)
    run(claim_due([listing, PUBLIC]))
    assert refresh(listing) == [listing, PUBLIC]
    clock.shift(18)
    with pytest.raises(LimitExceeded, match="12 seconds"):
        refresh(listing)
    clock.shift(12)
    assert refresh(listing) == [listing, PUBLIC]


def test_refreshing_several_credentials_forces_the_public_list_once(listing, new_owner):
    second, foreign = replace(listing, credential_id="cred_b"), replace(listing, account_id=new_owner().account_id)
    assert [refresh(one) for one in (listing, second, foreign)] == [[listing, PUBLIC], [second], [foreign]]


def test_a_lost_message_is_sent_again_and_a_repeated_one_fetches_nothing(clock, simulator):
    assert (claim_due([PUBLIC]), claim_due([PUBLIC])) == ([PUBLIC], [])
    assert fetching.wait_for([PUBLIC], seconds=0.06).is_fetching
    clock.shift(40)
    run(claim_due([PUBLIC]) * 3)
    assert (len(simulator.requests), status(PUBLIC)) == (1, ("fresh", None))


def test_a_listing_forgotten_during_its_fetch_stays_gone(simulator, listing):
    def work():
        fetch(listing, key="sk-test")
        connection.close()

    simulator.next(api="models", stall=True)
    claim_due([listing])
    with ThreadPoolExecutor() as pool:
        fetched = pool.submit(work)
        eventually(lambda: simulator.in_flight)
        listing_forget(account_id=listing.account_id, credential_id=listing.credential_id)
        simulator.release()
        fetched.result()
    assert not ModelList.objects.exists()


def test_a_copy_in_an_older_format_is_not_used_and_is_fetched_again(load):
    load().row().update(format=0)
    assert CachedPrices().entry(OPENAI, "gpt-sim") is None
    run(claim_due([PUBLIC]))
    assert CachedPrices().entry(OPENAI, "gpt-sim").pricing.input == 2_000_000


RACER = """
import django; django.setup()
from catalog import fetching, providers, selectors, sources
print(flush=True); input()
claimed = fetching.claim_due([sources.PUBLIC])
fetching.fetch(sources.PUBLIC)
fetching.wait_for([sources.PUBLIC], seconds=30)
print(len(claimed), selectors.search(providers.OPENROUTER).total)
"""


def test_processes_that_search_at_once_share_one_fetch(simulator, monkeypatch):
    monkeypatch.setenv("AGENTBILL_PROVIDER_ORIGINS", simulator.env["AGENTBILL_PROVIDER_ORIGINS"])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    racers = [subprocess.Popen([sys.executable, "-c", RACER], **pipes) for _ in range(3)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        print(file=racer.stdin, flush=True)
    assert sorted(racer.communicate()[0] for racer in racers) == ["0 8\n", "0 8\n", "1 8\n"]
    assert len(simulator.requests) == 1


def test_support_can_read_the_sources_but_not_change_them(load, owner):
    row = load("openai").row().get()
    owner.is_staff = True
    owner.save()
    client, pages = Client(headers={"host": "localhost"}), "/admin/catalog/modellist/"
    client.force_login(owner)
    assert row.name in client.get(pages).text
    assert row.digest in client.get(f"{pages}{row.pk}/change/").text
    assert client.get(f"{pages}{row.pk}/delete/").status_code == 403
