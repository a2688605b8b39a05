"""Spend at chosen moments, booked through the ledger's own rules."""

import csv
import io
from datetime import UTC, datetime

import time_machine

from budgets.ledger.batch import apply
from budgets.rules import holds, runs, scopes
from budgets.rules.book import Caller, Operation
from budgets.rules.rows import USD, Amounts, Call, Run
from budgets.rules.totals import Report


class Spend(Operation, kw_only=True):
    cost: int
    run: str = "job"
    agent: str = "researcher"
    customer: str = "default"
    profile: str = "sonnet"
    model: str = "claude-sonnet-4-6"
    ceiling: int = 5_000_000

    def apply(self, book):
        names = {"agent_id": self.agent, "customer_id": self.customer, "unit": USD}
        run = book.find(Run, "task_ref", self.run)
        run = run or runs.open_run(book, self.caller, self.run, **names, ceiling=self.ceiling)
        names |= {"task_ref": self.run, "key_id": self.caller.key_id, "profile_id": self.profile}
        budgets = scopes.call_budgets(book, self.caller, run, self.customer, profile_id=self.profile)
        report = Report(provider="anthropic", model=self.model, input=self.cost // 4, output=self.cost // 60)
        call = Call(source="gateway", run_id=run.id, created_ms=book.now, **names)
        return holds.spend(book, call, budgets, Amounts(self.cost), report)


def at(moment):
    """Stops this process's clock at a UTC time, given as text or as a datetime."""
    return time_machine.travel(datetime.fromisoformat(str(moment)).replace(tzinfo=UTC), tick=False)


def spend(operator, cost, key_id="", **names):
    return apply(Spend(caller=Caller(account_id=operator.account.pk, key_id=key_id), cost=cost, **names))


def report(operator, by, first=None, last=None, **params):
    period = {"from": first, "to": last or first} if first else {}
    return operator.data("GET", "/reports", by=by, **period, **params)


def costs(found):
    return {row["value"]: row["costMicros"] for row in found["rows"]}


def download(operator, name, **params):
    response = operator.api("GET", f"/reports/{name}.csv", **params)
    assert response.status_code == 200, response.text
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline="")))
