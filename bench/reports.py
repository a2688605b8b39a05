"""Times the overview, reports and a run's page on a long history: `python -m bench.reports 1000000`.

Give each size an empty AGENTBILL_HOME of its own. The history is made once, through the ledger's own rules.
"""

# ruff: noqa: E402
import random
import statistics
import sys
import time
from datetime import timedelta
from typing import Any
from unittest.mock import patch

import django

import agentbill_site  # noqa: F401

django.setup()

from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from accounts import clock, keys
from accounts.members import account_create
from accounts.models import Member
from budgets.ledger.batch import Failed, apply_batch
from budgets.models import Run
from budgets.rules import holds, runs, scopes
from budgets.rules.book import Book, Caller, Operation
from budgets.rules.rows import USD, Amounts, Call
from budgets.rules.rows import Run as RunRow
from budgets.rules.totals import Report

DAYS, CUSTOMERS, BATCH = 90, 3000, 500
AGENTS = ["claude-code", "support-triage", "researcher", "codex", "release-notes", "pr-review", "translator", "evals"]
MODELS = {"sonnet": "claude-sonnet-4-6", "opus": "claude-opus-4-6", "gpt": "gpt-5", "haiku": "claude-haiku-4-5"}


class Spend(Operation, kw_only=True):
    task_ref: str
    agent_id: str
    customer_id: str
    profile_id: str
    cost: int

    def wants(self, book: Book) -> Any:
        windows = [scopes.budget_key(scopes.CUSTOMER, self.customer_id, name) for _, name in scopes.periods(book.now)]
        wants = scopes.call_wants(self.caller, self.task_ref, self.customer_id)
        return [*wants, *((*wants[0][:2], key) for key in windows)]

    def apply(self, book: Book) -> None:
        names: Any = {"agent_id": self.agent_id, "customer_id": self.customer_id, "unit": USD}
        run = book.find(RunRow, "task_ref", self.task_ref)
        run = run or runs.open_run(book, self.caller, self.task_ref, **names, ceiling=10**7)
        names |= {"task_ref": self.task_ref, "key_id": self.caller.key_id, "profile_id": self.profile_id}
        budgets = scopes.call_budgets(book, self.caller, run, self.customer_id, profile_id=self.profile_id)
        report = Report(model=MODELS[self.profile_id], input=self.cost // 4, output=self.cost // 60)
        call = Call(source="gateway", run_id=run.id, created_ms=book.now, **names)
        holds.spend(book, call, budgets, Amounts(self.cost), report)


def fill(calls: int) -> Member:
    """Twenty calls a run, each for any customer, so that customers have as many daily totals as they can."""
    owner = account_create(actor="bench", name="Bench", email="bench@example.com", password="correct horse battery")
    assert owner.account
    made = [keys.key_create(account=owner.account, actor=owner, label=f"Key {number}")[0] for number in range(6)]
    callers = [Caller(account_id=owner.account.pk, key_id=key.pk) for key in made]
    rng, now, size = random.Random(1), clock.now_ms(), min(BATCH, calls // (2 * DAYS))
    for first in range(0, calls, size):
        batch = [
            Spend(
                caller=rng.choice(callers),
                task_ref=f"run-{number // 20}",
                agent_id=AGENTS[number // 20 % len(AGENTS)],
                customer_id=f"customer-{rng.randrange(CUSTOMERS)}",
                profile_id=rng.choice(list(MODELS)),
                cost=int(rng.lognormvariate(10, 1)),
            )
            for number in range(first, min(first + size, calls))
        ]
        with patch.object(
            clock, "now_ms", return_value=now - DAYS * clock.DAY_MS * max(calls - first - size, 0) // calls
        ):
            assert not any(isinstance(result, Failed) for result in apply_batch(batch))
    return owner


def main(calls: int) -> None:
    call_command("migrate", verbosity=0)
    client = Client(headers={"host": "localhost"})
    client.force_login(Member.objects.first() or fill(calls))
    today = clock.from_ms(clock.now_ms()).date()
    paths = [f"overview?by={by}" for by in ("profile", "agent", "customer", "key")]
    for days in (30, 60):
        period = f"from={today - timedelta(days - 1)}&to={today}"
        paths += [f"reports?{period}&by={by}" for by in ("day", "agent", "customer", "member")]
        paths += [f"api/v1/reports?{period}&by={by}" for by in ("day", "customer")]
    paths += ["reports?period=last-month&by=run", "api/v1/overview", "runs?group=agent", "customers"]
    paths += [f"runs/{Run.objects.latest('pk').task_ref}", "api/v1/suggested-ceiling?agentId=codex"]
    # SQLite works in this process, so its CPU time is the whole cost, whatever else the machine is doing.
    timer = time.process_time if connection.vendor == "sqlite" else time.perf_counter
    for path in paths:
        times = []
        for _ in range(7):
            with CaptureQueriesContext(connection) as queries:
                started = timer()
                assert client.get(f"/dashboard/{path}").status_code == 200, path
                times.append(timer() - started)
        print(f"{statistics.median(times) * 1000:6.1f} ms {len(queries):3} queries  {path}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
