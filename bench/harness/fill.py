"""Fills the first account with a month of traffic, through the ledger's own operations. It runs inside Django."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import time_machine

from accounts.models import ApiKey
from bench.harness.tables import progress
from budgets.ledger.batch import Failed, apply_batch
from budgets.rules.book import Caller, Operation
from budgets.rules.preflight import Preflight
from budgets.rules.records import Record
from budgets.rules.totals import Report

CALLS_PER_RUN = 20
AGENTS, CUSTOMERS, MODELS, STEPS = 40, 2000, 6, ("plan", "search", "write", "review")
DAYS = 30
BATCH = 1000
# Every so many calls, one goes to the longest run, one is released, and one comes with an attempt that is refused.
LONGEST_EVERY, RELEASED_EVERY, REFUSED_EVERY = 50, 97, 61
CEILING = 2_000_000_000


@dataclass(frozen=True)
class Job:
    task_ref: str
    agent_id: str
    customer_id: str
    unit: str

    @classmethod
    def numbered(cls, number: int) -> "Job":
        # A few agents and customers have most of the traffic.
        chance = random.Random(number)
        agent, customer = int(AGENTS * chance.random() ** 2), int(CUSTOMERS * chance.random() ** 3)
        unit = chance.choice(["usd", "usd", "token", "unit"])
        return cls(f"job-{number}", f"agent-{agent}", f"customer-{customer}", unit)

    def preflight(self, caller: Caller, amount: int) -> Preflight:
        return Preflight(caller=caller, **vars(self), task_ceiling=CEILING, estimated_units=amount, ttl_ms=3_600_000)

    def record(self, caller: Caller, number: int, reservation_id: str) -> Record:
        tokens = {"input": 200 + number % 3000, "output": 20 + number % 700}
        labels = {"provider": "openai", "model": f"model-{number % MODELS}", "step": STEPS[number % len(STEPS)]}
        details: dict[str, Any] = labels | tokens
        price = 3 * tokens["input"] + 15 * tokens["output"]
        return Record(
            caller=caller,
            agent_id=self.agent_id,
            customer_id=self.customer_id,
            task_ref=self.task_ref,
            idempotency_key=f"call-{number}",
            reservation_id=reservation_id,
            units=sum(tokens.values()),
            success=number % RELEASED_EVERY > 0,
            report=Report(**details, list_price=price, price_version="bench", details=labels | {"tokens": tokens}),
        )


LONGEST = Job("longest", "agent-0", "customer-0", "usd")


def apply_all(operations: Sequence[Operation]) -> list[Any]:
    results = apply_batch(operations)
    for result in results:
        if isinstance(result, Failed):
            raise result.error
    return results


def fill(calls: int) -> None:
    key = ApiKey.objects.get()
    caller = Caller(account_id=key.account_id, key_id=key.pk)
    ended = time.time()
    for first in range(0, calls, BATCH):
        numbers = range(first, min(first + BATCH, calls))
        jobs = [Job.numbered(number // CALLS_PER_RUN) if number % LONGEST_EVERY else LONGEST for number in numbers]
        with time_machine.travel(ended - DAYS * 86_400 * (1 - numbers.stop / calls)):
            holds = apply_all([job.preflight(caller, 25_000) for job in jobs])
            apply_all([job.preflight(caller, CEILING) for job in jobs[::REFUSED_EVERY]])
            held = zip(jobs, numbers, holds, strict=True)
            apply_all([job.record(caller, number, hold["reservation_id"]) for job, number, hold in held])
        if numbers.stop % (50 * BATCH) == 0:
            progress(f"  {numbers.stop:,} calls after {time.time() - ended:.0f} s")
