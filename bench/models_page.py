"""How the Models & Budgets page and the wizard's search scale, through Django's whole request cycle.

python -m bench.models_page openrouter-models.json    # a saved answer of GET /api/v1/models
"""

import argparse
import json
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import django

from agentbill_site.simulator import Simulator
from bench.catalog_search import KEYSTROKES, PROFILES, multiplied, report

API = "/dashboard/api/v1"
CREDENTIALS = 10


def measure() -> None:
    from django.core.management import call_command
    from django.test import Client

    from accounts.members import account_create
    from catalog import fetching
    from catalog.providers import OPENROUTER
    from catalog.selectors import search
    from catalog.sources import PUBLIC
    from models_app.credentials import credential_create
    from models_app.inputs import NewProfile, wire
    from models_app.profiles import profile_create
    from models_app.routes import account_routes

    call_command("migrate", verbosity=0)
    fetching.claim_due([PUBLIC])
    fetching.fetch(PUBLIC)
    owner = account_create(actor="bench", name="Bench", email="bench@example.com")
    assert owner.account_id
    account_id, client = owner.account_id, Client(SERVER_NAME="localhost")
    client.force_login(owner)
    keys = [
        credential_create(account_id=account_id, actor=owner, label=f"Key {n}", provider="openrouter", api_key="key")
        for n in range(CREDENTIALS)
    ]
    priced = [entry for entry in search(OPENROUTER, limit=100).entries if entry.pricing.is_known]

    def add_profile(n: int) -> None:
        entry = priced[n % len(priced)]
        # Every other one differs from the catalog, which makes its row the longest kind.
        own_price = wire(input_micros_per_million_tokens=1, output_micros_per_million_tokens=1)
        fields = wire(
            profile_id=f"profile-{n}",
            display_name=entry.display_name,
            credential_id=keys[n % CREDENTIALS].pk,
            model=entry.provider_model_id,
            api_mode="chat-completions",
            pricing=own_price if n % 2 else entry.pricing.to_json(),
            limits=wire(max_input_tokens=10**8, max_output_tokens=10**6, max_cost_micros=10**7),
            max_proxy_operations=["files_read"],
        )
        profile_create(account_id=account_id, actor=owner, fields=NewProfile.model_validate(fields))

    def get(path: str, **query: str) -> None:
        if (status := client.get(path, query).status_code) != 200:
            raise SystemExit(f"{path} answered {status}")

    print(f"{'':<34}{'runs':>6}{'median ms':>12}{'slowest ms':>12}{'queries':>9}")
    for made, count in [(0, 2), (2, PROFILES)]:
        for n in range(made, count):
            add_profile(n)
        jobs: dict[str, Callable[[], object]] = {
            "The page": partial(get, "/dashboard/models"),
            "The JSON list": partial(get, f"{API}/agent-model-profiles"),
            "The gateway's routes": partial(account_routes, account_id),
        }
        for name, job in jobs.items():
            job()
            report(f"{name}, {count} profiles", [job] * 20)
    wizard = partial(get, "/dashboard/models/catalog", provider="openrouter", key=keys[0].pk)
    route = partial(get, f"{API}/model-catalog", provider="openrouter", credentialId=keys[0].pk)
    wizard()
    report("A keystroke in the wizard", [partial(wizard, search=typed) for typed in KEYSTROKES * 3])
    report("A keystroke on the JSON route", [partial(route, q=typed) for typed in KEYSTROKES * 3])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("list", type=Path)
    parser.add_argument("--times", type=int, default=10)
    arguments = parser.parse_args()
    models = multiplied(json.loads(arguments.list.read_bytes())["data"], arguments.times)
    with tempfile.TemporaryDirectory() as home, Simulator() as simulator:
        simulator.set_models("openrouter", models)
        os.environ.update(simulator.env, AGENTBILL_HOME=home, DATABASE_URL="")
        django.setup()
        print(f"{len(models):,} models and {CREDENTIALS} credentials, on SQLite")
        measure()


if __name__ == "__main__":
    main()
