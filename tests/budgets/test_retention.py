import time_machine

from accounts.clock import DAY_MS, now_ms
from budgets.ledger.batch import apply, apply_batch
from budgets.ledger.check import differences
from budgets.models import Call, Entry
from budgets.rules.book import Caller
from budgets.rules.preflight import Preflight
from budgets.rules.records import Record
from tests.support.server import Server


def test_old_calls_are_pruned_and_every_total_is_kept(operator, agent):
    account_id = operator.account.pk
    names = {"caller": Caller(account_id=account_id), "agent_id": "researcher", "task_ref": "job"}
    with time_machine.travel((now_ms() - 4000 * DAY_MS) / 1000):
        still_open = apply(Preflight(**names, task_ceiling=10**6, estimated_units=7, ttl_ms=5000 * DAY_MS))
        apply_batch([Record(**names | {"agent_id": "old"}, idempotency_key=str(n), units=2) for n in range(1200)])
    agent.record(task_ref="job", event_type="new", units=5)
    before = agent.task("job"), agent.ok("GET", "/customers")

    assert "everything is kept" in Server().command("prune_ledger").stderr
    assert "Calls pruned: 1,200" in Server(AGENTBILL_RETENTION_DAYS=3650).command("prune_ledger").stdout
    assert (Call.of(account_id).count(), Entry.of(account_id).count()) == (2, 1)
    assert (agent.task("job"), agent.ok("GET", "/customers")) == before
    assert agent.record(units=3, reservation_id=still_open["reservation_id"])["task_used_units"] == 2408
    assert not list(differences(account_id))
