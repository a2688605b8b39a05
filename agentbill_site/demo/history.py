"""Invented work for the last weeks, booked by the ledger's own operations with the clock set back."""

import random
from typing import NamedTuple
from unittest.mock import patch

from django.db import transaction
from msgspec.structs import asdict, replace

from accounts import clock
from accounts.keys import key_create
from accounts.models import Account, ApiKey, Member
from budgets import services
from budgets.callers import key_identity
from budgets.ledger.batch import apply
from budgets.rules.book import Caller
from budgets.rules.preflight import Preflight
from budgets.rules.records import Record
from budgets.rules.rows import SETTLED, UNRECONCILED, Amounts, Run
from budgets.rules.spawning import Close, Spawn
from budgets.rules.totals import Report
from catalog.prices import Tokens, cost
from gateway.admission import Admit, Admitted, Ask, Settle
from models_app.routes import Route, account_routes

DAYS = 29
HOUR_MS = 3_600_000
OUTPUT_CAP = 8192


class Worker(NamedTuple):
    agent_id: str
    profile_id: str
    customer_id: str
    job: str
    ceiling: int
    most_turns: int
    # The agent that it hands part of each job to, as a child run.
    delegate: str = ""


WORKERS = [
    Worker("claude-code", "sonnet", "", "fix", 3_000_000, 16),
    Worker("code-review", "reviewer", "", "review", 1_000_000, 5),
    Worker("researcher", "sonnet", "customer-a", "report", 1_200_000, 7, delegate="summariser"),
    Worker("support-bot", "quick", "customer-b", "ticket", 250_000, 4),
]


class History:
    def __init__(self, account: Account, owner: Member) -> None:
        self.account, self.owner = account, owner
        self.random = random.Random(7)
        self.routes = account_routes(account.pk)
        self.now = clock.now_ms()

    @transaction.atomic
    def write(self) -> None:
        today = self.now
        callers = {worker: self._caller(worker.agent_id, worker.customer_id) for worker in WORKERS}
        crawler = self._caller("crawler", "customer-c")
        operator = services.operator(self.account)
        services.customer_limit_set(actor=self.owner, caller=operator, customer_id="customer-c", limit=15_000)
        with patch.object(clock, "now_ms", lambda: self.now):
            for day in range(DAYS + 1):
                # The last day's work ends shortly before now.
                self.now = today - (DAYS - day) * clock.DAY_MS - 2 * HOUR_MS
                self._crawl(crawler, f"crawl-{100 + day}")
                is_weekend = clock.from_ms(self.now).weekday() >= 5 and day < DAYS
                for worker in WORKERS[-2:] if is_weekend else WORKERS:
                    self._job(callers[worker], worker, f"{worker.job}-{100 + day}")

    def _caller(self, label: str, customer_id: str) -> Caller:
        key, _ = key_create(account=self.account, actor=self.owner, label=label, customer_id=customer_id)
        caller = key_identity(ApiKey.objects.select_related("account").get(pk=key.pk)).caller
        # Each later key raises the account's generation, and changes nothing for this one.
        return replace(caller, generation=None)

    def _crawl(self, caller: Caller, task_ref: str) -> None:
        """An agent that counts pages through the ceiling API."""
        for batch in range(self.random.randint(2, 4)):
            self.now += 20_000
            ask = Preflight(caller=caller, agent_id="crawler", task_ref=task_ref, ttl_ms=HOUR_MS)
            if apply(replace(ask, task_ceiling=500, estimated_units=150))["approved"]:
                used = Record(caller=caller, agent_id="crawler", idempotency_key=f"{task_ref}/{batch}")
                apply(replace(used, task_ref=task_ref, units=self.random.randint(90, 150)))
        apply(Close(caller=caller, task_ref=task_ref))

    def _job(self, caller: Caller, worker: Worker, task_ref: str) -> None:
        route = self.routes[worker.profile_id]
        limits = Amounts(worker.ceiling, route.max_input_tokens, route.max_output_tokens)
        spawn = Spawn(
            caller=caller,
            task_ref=task_ref,
            agent_id=worker.agent_id,
            profile_id=route.profile_id,
            limits=limits,
            idle_ms=HOUR_MS,
        )
        run: Run = apply(spawn)
        lease = replace(caller, lease_run_id=run.id)
        if worker.delegate:
            names = {"task_ref": f"{task_ref}-sources", "agent_id": worker.delegate, "profile_id": "quick"}
            child: Run = apply(replace(spawn, caller=lease, **names))
            self._converse(replace(caller, lease_run_id=child.id), child, self.routes["quick"], turns=3)
        self._converse(lease, run, route, turns=self.random.randint(2, worker.most_turns))
        apply(Close(caller=caller, task_ref=task_ref))

    def _converse(self, caller: Caller, run: Run, route: Route, turns: int) -> None:
        """A conversation that grows until it is done or refused."""
        cached, prices = 0, route.rates.level(0)
        described = Report(provider=route.provider.id if route.provider else "", model=route.model)
        for _ in range(turns):
            self.now += self.random.randint(5_000, 60_000)
            tokens = Tokens(self.random.randint(8_000, 45_000), cached, output=self.random.randint(300, 4_000))
            bound = cached + 3 * tokens.input
            ask = Ask(
                input_tokens=bound,
                input_price=prices.input,
                output_price=prices.output,
                choices=1,
                wanted=OUTPUT_CAP,
                fees=0,
            )
            admitted = apply(
                Admit(
                    caller=caller,
                    task_ref=run.task_ref,
                    agent_id=run.agent_id,
                    ceiling=0,
                    profile_id=route.profile_id,
                    limits=Amounts(route.max_cost_micros, route.max_input_tokens, route.max_output_tokens),
                    ask=ask,
                    process_id="demo",
                    report=described,
                )
            )
            if not isinstance(admitted, Admitted):
                return
            tokens = replace(tokens, output=min(tokens.output, admitted.cap))
            spent, cached = cost(route.rates, tokens), tokens.prompt
            marks = {
                "status": 200,
                "latency_ms": 900 + 12 * tokens.output,
                "cap": admitted.cap,
                "asked_cap": ask.wanted,
            }
            report = replace(described, list_price=spent, price_version=route.revision_id, details=marks)
            ending = Settle(caller=Caller(account_id=caller.account_id), call_id=admitted.call_id, state=UNRECONCILED)
            if self.random.random() > 0.005:
                amounts = Amounts(spent, tokens.prompt, tokens.output)
                ending = replace(ending, state=SETTLED, spent=amounts, report=replace(report, **asdict(tokens)))
            apply(ending)
