"""The catalog through its JSON routes and the worker."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.conf import settings
from django.db.models import F

from catalog.models import ModelList
from models_app import catalogs, tasks
from tests.models_app.conftest import beside_the_tests
from tests.models_app.helpers import act, refusal, rotate
from tests.support.fixtures import signed_in
from tests.support.models import make_credential
from tests.support.needs import recorded

CATALOG = "/model-catalog"


def search(operator, credential, **query):
    return operator.data("GET", CATALOG, provider=credential["provider"], credentialId=credential["id"], **query)


def refresh(operator, credential):
    return operator.api(
        "POST", f"{CATALOG}/refresh", {"provider": credential["provider"], "credentialId": credential["id"]}
    )


def fetches(simulator, provider):
    return [request for request in simulator.requests if (request.provider, request.api) == (provider, "models")]


def test_first_searches_wait_for_one_shared_fetch_with_the_credentials_own_header(operator, simulator):
    credential = make_credential(operator, "anthropic", authMode="x-api-key", apiKey="sk-ant-mine")
    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(lambda _: search(operator, credential, q="claude sonnet 4.6"), range(4)))
    assert [page["freshness"]["state"] for page in pages] == ["fresh"] * 4
    (entry,) = pages[0]["entries"]
    assert (entry["providerModelId"], entry["availability"]) == ("claude-sonnet-4-6", "listed_for_credential")
    assert entry["pricing"]["provenance"]["confidence"] == "estimate"
    assert "tiers" not in entry["pricing"]
    assert [request.headers["x-api-key"] for request in fetches(simulator, "anthropic")] == ["sk-ant-mine"]
    assert [request.key or None for request in fetches(simulator, "openrouter")] == [None]


def test_the_real_list_pages_through_the_route_whole(operator, publish):
    publish(recorded("openrouter-models.json"))
    ids, query = [], {"provider": "openrouter", "limit": 100}
    while True:
        page = operator.data("GET", CATALOG, **query)
        ids += [entry["providerModelId"] for entry in page["entries"]]
        if not (cursor := page["nextCursor"]):
            break
        query["cursor"] = cursor
    assert len(set(ids)) == len(ids) == 414


@pytest.mark.parametrize(
    "query",
    [{"provider": "nobody"}, {"cursor": "x"}, {"limit": 0}, {"capability": "x"}, {"q": "x" * 201}, {"query": "x"}],
)
def test_a_bad_query_is_refused(operator, query):
    assert operator.api("GET", CATALOG, **{"provider": "openai", **query}).status_code == 400


def test_a_listing_is_for_its_owner_and_its_key_version_only(operator, stranger, simulator):
    credential = make_credential(operator, apiKey="sk-first")
    search(operator, credential)
    assert stranger.api("GET", CATALOG, provider="openai", credentialId=credential["id"]).status_code == 404
    page = search(operator, rotate(operator, credential, "sk-invalid"))
    assert [request.key for request in fetches(simulator, "openai")] == ["sk-first", "sk-invalid"]
    assert {entry["availability"] for entry in page["entries"]} == {"public_catalog"}
    assert (page["freshness"]["state"], page["freshness"]["sources"][0]["error"]) == ("stale", "authentication")


def test_a_disabled_key_is_never_sent_and_custom_has_no_catalog(operator, simulator):
    page = search(operator, act(operator, make_credential(operator), "disable"))
    assert page["freshness"]["sources"][0]["error"] == "credential_unavailable"
    assert not fetches(simulator, "openai")
    assert search(operator, make_credential(operator, "custom"))["entries"] == []


def test_a_refresh_is_limited_per_credential_and_forces_the_public_list_once(operator, simulator):
    first, second = make_credential(operator), make_credential(operator)
    assert refresh(operator, first).json()["data"]["entryCount"] == 2
    again = refresh(operator, first)
    assert refusal(again) == (429, "limit_exceeded")
    assert re.search(r"in \d+ second", again.json()["message"])
    assert refresh(operator, second).json()["data"]["freshness"]["state"] == "fresh"
    assert (len(fetches(simulator, "openai")), len(fetches(simulator, "openrouter"))) == (2, 1)


def test_the_schedule_renews_expired_lists_and_leaves_alone_what_nobody_looked_at(operator, monkeypatch):
    seen, refused, _unseen = (make_credential(operator, apiKey=key) for key in ("sk-a", "sk-invalid", "sk-c"))
    search(operator, seen), search(operator, refused)
    woken = []
    monkeypatch.setattr(catalogs.jobs, "wake", lambda task, row_id: woken.append(row_id))
    catalogs.catalog_keep_fresh()
    assert woken == []
    ModelList.objects.update(
        fetched_at=F("fetched_at") - timedelta(hours=7), failed_at=F("failed_at") - timedelta(minutes=5)
    )
    catalogs.catalog_keep_fresh()
    assert woken == ["", seen["id"]]


def test_with_no_worker_the_page_answers_at_once_and_a_refresh_says_why(start_server, tmp_path, owner):
    operator = signed_in(start_server("--no-jobs", **beside_the_tests(tmp_path)).url, owner)
    results = {"url": "/dashboard/models/catalog", "params": {"provider": "openai"}}
    assert "Loading the catalog" in operator.http.get(**results).text
    ModelList.objects.update(claimed_at=F("claimed_at") - catalogs.PICKUP)
    assert "Catalog unavailable" in operator.http.get(**results).text
    assert operator.data("GET", CATALOG, provider="openai")["freshness"]["state"] == "unavailable"
    response = operator.api("POST", f"{CATALOG}/refresh", {"provider": "openai"})
    assert (response.status_code, response.json()["message"]) == (503, catalogs.NO_WORKER)


def test_beat_schedules_the_catalog_and_the_sweep_of_checks():
    assert {tasks.keep_catalog_fresh.name, tasks.sweep_checks.name} <= set(settings.CELERY_BEAT_SCHEDULE)
