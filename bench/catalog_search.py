"""How fast catalog search and price look-ups are on a multiple of OpenRouter's list.

python -m bench.catalog_search openrouter-models.json    # a saved answer of GET /api/v1/models
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import django

from agentbill_site.simulator import Simulator

PHRASES = ["claude sonnet 4.5", "gpt-5 mini", "gemini 2.5 flash", "deepseek r1", "qwen coder free", "a e i o t"]
KEYSTROKES = [phrase[:typed] for phrase in PHRASES for typed in range(len(phrase) + 1)]
PROFILES = 200


def multiplied(models: list[dict[str, Any]], times: int) -> list[dict[str, Any]]:
    return models + [{**model, "id": f"{model['id']}-copy{copy}"} for copy in range(1, times) for model in models]


def report(name: str, jobs: Sequence[Callable[[], object]]) -> None:
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    milliseconds, queries = [], set()
    for job in jobs:
        with CaptureQueriesContext(connection) as captured:
            started = time.perf_counter()
            job()
            milliseconds.append((time.perf_counter() - started) * 1000)
        queries.add(len(captured))
    median, slowest, counts = statistics.median(milliseconds), max(milliseconds), ", ".join(map(str, sorted(queries)))
    print(f"{name:<34}{len(jobs):>6}{median:>12.1f}{slowest:>12.1f}{counts:>9}")


def measure(model_ids: list[str]) -> None:
    from django.core.management import call_command

    from catalog import fetching
    from catalog.providers import OPENROUTER
    from catalog.selectors import CachedPrices, search
    from catalog.sources import PUBLIC

    def answer(query: str) -> str:
        return json.dumps(search(OPENROUTER, query=query).to_json())

    def price_profiles() -> object:
        cached = CachedPrices()
        return [cached.entry(OPENROUTER, model_id) for model_id in model_ids[:PROFILES]]

    call_command("migrate", verbosity=0)
    fetching.claim_due([PUBLIC])
    print(f"{'':<34}{'runs':>6}{'median ms':>12}{'slowest ms':>12}{'queries':>9}")
    report("Fetch, parse and store", [partial(fetching.fetch, PUBLIC)])
    report("First search (builds the index)", [partial(answer, "")])
    if (page := search(OPENROUTER)).total != len(model_ids):
        raise SystemExit(f"Only {page.total} of {len(model_ids)} models loaded: {page.freshness.to_json()}")
    report("Search on each keystroke, as JSON", [partial(answer, typed) for typed in KEYSTROKES * 5])
    report(f"Catalog prices of {PROFILES} profiles", [price_profiles] * 50)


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
        print(f"{len(models):,} models, on SQLite")
        measure([model["id"] for model in models])


if __name__ == "__main__":
    main()
