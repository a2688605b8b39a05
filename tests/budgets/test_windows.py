"""Days and months follow the clock. These call the ledger in this process, where the clock can be set."""

import pytest
import time_machine

from accounts.errors import InvalidInput
from budgets.ledger.batch import Failed, apply, apply_batch
from budgets.ledger.check import differences
from budgets.models import Budget, Run
from budgets.rules.book import Caller, Operation
from budgets.rules.preflight import Preflight
from budgets.rules.records import Record
from budgets.rules.runs import SetCeiling


def ask(account_id, limits, micros, task_ref="job"):
    caller = Caller(account_id=account_id, window_limits={("account", "", kind): n for kind, n in limits.items()})
    fields = {"agent_id": "a", "task_ceiling": 10**9, "unit": "usd", "estimated_micros": micros, "ttl_ms": 60_000}
    return Preflight(caller=caller, task_ref=task_ref, **fields)


def spend(account_id, limits, micros):
    answer = apply(ask(account_id, limits, micros))
    if answer["approved"]:
        key = answer["reservation_id"]
        apply(Record(caller=Caller(account_id=account_id), agent_id="a", idempotency_key=key, reservation_id=key))
    return answer


def test_a_day_spent_at_its_last_second_admits_at_midnight(owner):
    with time_machine.travel("2027-01-14 23:59:59.999Z", tick=False) as clock:
        assert spend(owner.account_id, {"day": 100}, 100)["approved"]
        assert spend(owner.account_id, {"day": 100}, 1)["resets_at"] == "2027-01-15T00:00:00.000Z"
        clock.move_to("2027-01-15 00:00:00Z")
        assert spend(owner.account_id, {"day": 100}, 100)["approved"]


def test_a_limit_made_on_31_january_counts_earlier_spend_and_resets_on_1_february(owner):
    with time_machine.travel("2027-01-05 12:00Z", tick=False) as clock:
        assert spend(owner.account_id, {}, 90)["approved"]
        clock.move_to("2027-01-31 12:00Z")
        refusal = spend(owner.account_id, {"month": 100}, 20)
        assert (refusal["refused_by"], refusal["settled"]) == ("account_month", 90)
        assert refusal["resets_at"] == "2027-02-01T00:00:00.000Z"
        assert spend(owner.account_id, {"month": 110}, 20)["approved"]
        assert not spend(owner.account_id, {"month": 110}, 1)["approved"]
        clock.move_to("2027-02-01 00:00Z")
        assert spend(owner.account_id, {"month": 110}, 110)["approved"]


class FailsHalfway(Operation, kw_only=True):
    def apply(self, book):
        SetCeiling(caller=self.caller, task_ref="half-made", ceiling=1).apply(book)
        raise InvalidInput("No.")


@pytest.mark.parametrize(
    "bad",
    [FailsHalfway, lambda caller: SetCeiling(caller=caller, task_ref="negative", ceiling=-1)],
    ids=["refused by its rule", "refused by the database"],
)
def test_one_bad_operation_never_fails_its_neighbours(owner, bad):
    good = [ask(owner.account_id, {}, 1, ref) for ref in "abcd"]
    results = apply_batch([*good[:3], bad(caller=good[0].caller), good[3]])
    assert [isinstance(result, Failed) for result in results] == [False, False, False, True, False]
    assert list(Run.of(owner.account_id).order_by("pk").values_list("task_ref", flat=True)) == list("abcd")
    assert not list(differences(owner.account_id))


def test_check_ledger_names_a_counter_that_differs(server, owner):
    spend(owner.account_id, {}, 5)
    run_budget = Budget.of(owner.account_id).filter(scope="run")
    run_budget.update(settled=4)
    result = server.command("check_ledger")
    run_budget.update(settled=5)
    assert result.returncode == 1
    assert "budget run//job: settled is 4, but its entries add up to 5" in result.stderr
    assert server.command("check_ledger").returncode == 0
