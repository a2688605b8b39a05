"""Drives the real ledger, in batches and on a real database, beside a naive model that only keeps lists."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

import time_machine
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from accounts.clock import from_ms, now_ms
from accounts.errors import LimitExceeded
from accounts.models import Account
from budgets import models
from budgets.ledger.batch import Failed, apply, apply_batch, bring_up_to_date
from budgets.ledger.check import differences
from budgets.rules import holds
from budgets.rules.book import Caller, Operation
from budgets.rules.customers import SetCustomerLimit
from budgets.rules.preflight import Preflight
from budgets.rules.records import Record
from budgets.rules.reservations import find_reservation
from budgets.rules.rows import Amounts
from budgets.rules.runs import SetCeiling
from budgets.rules.spawning import Close, Spawn
from budgets.rules.totals import Report

TTL_MS = 3_600_000
NEVER_MS = 10**12
DAY_LIMIT, MONTH_LIMIT = 150, 250
amounts = st.integers(1, 40)
customers = st.sampled_from(["ann", "bo"])
picks = st.integers(0, 1000)


@dataclass
class NaiveRun:
    ref: str
    unit: str
    lineage: list
    id: int
    # The windows that hold a spawned tree's cap.
    admitted: list = field(default_factory=list)
    closed: bool = False


@dataclass
class NaiveCall:
    run: NaiveRun
    customer: str
    budgets: list
    held: int
    charged: int = 0
    state: str = "held"
    reservation: str = ""
    expires: int = 0


class Lose(Operation, kw_only=True):
    reservation: str
    real_cost: int | None = None

    def apply(self, book):
        call = find_reservation(book, self.reservation)
        if self.real_cost is None:
            holds.lose(book, call)
        else:
            holds.settle(book, call, Amounts(self.real_cost), Report())


class Ledger(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.travel = time_machine.travel(datetime(2027, 1, 30, 22, tzinfo=UTC), tick=False)
        self.clock = self.travel.start()
        self.account = Account.objects.create(name="model").pk
        windows = {("account", "", "day"): DAY_LIMIT, ("account", "", "month"): MONTH_LIMIT}
        self.caller = Caller(account_id=self.account, is_admin=True, window_limits=windows)
        # Some rules keep their book between batches and some do not, as a writer and a page would.
        self.shelf = {}
        self.runs, self.calls, self.limits, self.keys = [], [], {}, 0

    def teardown(self):
        self.travel.stop()

    def windows(self):
        today = from_ms(now_ms()).date().isoformat()
        self.limits |= {f"account/{today}/": DAY_LIMIT, f"account/{today[:7]}/": MONTH_LIMIT}
        return [f"account/{today}/", f"account/{today[:7]}/"]

    def budgets(self, run, customer):
        own = [f"run//{ref}" for ref in run.lineage]
        if run.unit != "usd":
            return [f"customer//{customer}", *own]
        return own if run.admitted else own + self.windows()

    def counters(self, key):
        calls = [call for call in self.calls if key in call.budgets]
        settled = sum(call.charged for call in calls if call.state == "settled")
        reserved, lost = (sum(c.held for c in calls if c.state == state) for state in ("held", "unreconciled"))
        for root in (run for run in self.runs if key in run.admitted and len(run.lineage) == 1):
            own = self.counters(f"run//{root.ref}")
            share = own if root.closed else (0, max(self.limits[f"run//{root.ref}"], sum(own)), 0)
            settled, reserved, lost = settled + share[0], reserved + share[1], lost + share[2]
        return settled, reserved, lost

    def fits(self, keys, amount):
        return all(self.limits.get(key) is None or sum(self.counters(key)) + amount <= self.limits[key] for key in keys)

    def pick(self, items, index):
        return items[index % len(items)]

    def in_state(self, *states):
        return [call for call in self.calls if call.state in states and call.reservation]

    def submit(self, operations):
        results = apply_batch(operations, shelf=self.shelf)
        assert not [result.error for result in results if isinstance(result, Failed)]
        return results

    def record_of(self, run, customer, cost, **fields):
        self.keys += 1
        return Record(
            caller=self.caller,
            agent_id="agent",
            customer_id=customer,
            task_ref=run.ref,
            idempotency_key=str(self.keys),
            units=cost,
            report=Report(list_price=cost),
            **fields,
        )

    def end(self, call, run, customer, cost):
        if call and call.state == "held":
            call.state, call.charged = "settled", cost
        else:
            self.calls.append(NaiveCall(run, customer, self.budgets(run, customer), 0, cost, "settled"))

    @rule(unit=st.sampled_from(["unit", "usd"]), ceiling=st.integers(0, 120))
    def open_run(self, unit, ceiling):
        ref = f"run-{len(self.runs)}"
        run = apply(SetCeiling(caller=self.caller, task_ref=ref, ceiling=ceiling, unit=unit)).run
        self.runs.append(NaiveRun(ref, unit, [ref], run.id))
        self.limits[f"run//{ref}"] = ceiling

    @rule(cap=st.integers(1, 100), parent=st.none() | picks)
    def spawn(self, cap, parent):
        parents = [run for run in self.runs if run.admitted and not run.closed and len(run.lineage) < 4]
        parent = self.pick(parents, parent) if parents and parent is not None else None
        caller = Caller(account_id=self.account, lease_run_id=parent.id) if parent else self.caller
        ref = f"run-{len(self.runs)}"
        spawn = Spawn(caller=caller, task_ref=ref, agent_id="a", profile_id="p", limits=Amounts(cap), idle_ms=NEVER_MS)
        run = apply(spawn)
        assert isinstance(run, LimitExceeded) == (not parent and not self.fits(self.windows(), cap))
        if not isinstance(run, LimitExceeded):
            lineage, admitted = ([ref, *parent.lineage], parent.admitted) if parent else ([ref], self.windows())
            self.runs.append(NaiveRun(ref, "usd", lineage, run.id, admitted))
            self.limits[f"run//{ref}"] = cap

    @precondition(lambda self: self.runs)
    @rule(asks=st.lists(st.tuples(picks, customers, amounts), min_size=1, max_size=6))
    def preflight_in_one_batch(self, asks):
        asks = [(self.pick(self.runs, index), customer, amount) for index, customer, amount in asks]
        common = {"caller": self.caller, "agent_id": "agent", "ttl_ms": TTL_MS}
        answers = self.submit(
            [
                Preflight(**common, task_ref=run.ref, customer_id=customer, unit=run.unit, estimated_units=amount)
                for run, customer, amount in asks
            ]
        )
        for (run, customer, amount), answer in zip(asks, answers, strict=True):
            budgets = self.budgets(run, customer)
            # Both halves of the promise: nothing past a limit, and no refusal while there is room.
            assert answer["approved"] == (not run.closed and self.fits(budgets, amount))
            if answer["approved"]:
                reservation, expires = answer["reservation_id"], now_ms() + TTL_MS
                self.calls.append(NaiveCall(run, customer, budgets, amount, reservation=reservation, expires=expires))

    @precondition(lambda self: self.in_state("held", "expired", "settled"))
    @rule(index=picks, cost=st.integers(0, 60), times=st.integers(1, 3))
    def record_by_reservation(self, index, cost, times):
        call = self.pick(self.in_state("held", "expired", "settled"), index)
        record = self.record_of(call.run, call.customer, cost, reservation_id=call.reservation)
        statuses = [answer["status"] for answer in self.submit([record] * times)]
        assert statuses == ["recorded"] + ["duplicate_ignored"] * (times - 1)
        self.end(call, call.run, call.customer, cost)

    @precondition(lambda self: self.in_state("held"))
    @rule(index=picks, cost=amounts)
    def record_without_reservation(self, index, cost):
        like = self.pick(self.in_state("held"), index)
        open_holds = [call for call in self.in_state("held") if call.run is like.run]
        if len({call.customer for call in open_holds}) == 1:
            self.submit([self.record_of(like.run, like.customer, cost)])
            chosen = min(open_holds, key=lambda call: (call.held != cost, call.held))
            twins = [call for call in open_holds if call.held == chosen.held]
            ended = models.Call.objects.filter(reservation_id__in=[c.reservation for c in twins], state="settled").get()
            self.end(next(c for c in twins if c.reservation == ended.reservation_id), like.run, like.customer, cost)

    @precondition(lambda self: self.in_state("held", "released"))
    @rule(index=picks)
    def release(self, index):
        call = self.pick(self.in_state("held", "released"), index)
        self.submit([self.record_of(call.run, call.customer, 0, success=False, reservation_id=call.reservation)])
        call.state = "released"

    @precondition(lambda self: self.in_state("held", "unreconciled"))
    @rule(index=picks, cost=amounts)
    def lose_then_settle_late(self, index, cost):
        call = self.pick(self.in_state("held", "unreconciled"), index)
        is_late = call.state == "unreconciled"
        apply(Lose(caller=self.caller, reservation=call.reservation, real_cost=cost if is_late else None))
        call.state, call.charged = ("settled", cost) if is_late else ("unreconciled", 0)

    @precondition(lambda self: self.runs)
    @rule(index=picks, ceiling=st.integers(0, 120))
    def change_ceiling(self, index, ceiling):
        run = self.pick(self.runs, index)
        key = f"run//{run.ref}"
        more = ceiling - max(self.limits[key], sum(self.counters(key)))
        backed = run.admitted if len(run.lineage) == 1 and not run.closed and more > 0 else []
        (result,) = apply_batch([SetCeiling(caller=self.caller, task_ref=run.ref, ceiling=ceiling, may_undercut=True)])
        assert isinstance(result, Failed) != self.fits(backed, more)
        if not isinstance(result, Failed):
            self.limits[key] = ceiling

    @rule(customer=customers, limit=st.none() | st.integers(0, 150))
    def limit_customer(self, customer, limit):
        apply(SetCustomerLimit(caller=self.caller, customer_id=customer, limit=limit))
        self.limits[f"customer//{customer}"] = limit

    @precondition(lambda self: len(self.runs) > 1)
    @rule(index=picks)
    def close(self, index):
        ref = self.pick(self.runs, index).ref
        apply(Close(caller=self.caller, task_ref=ref))
        for run in self.runs:
            run.closed |= ref in run.lineage

    @rule(minutes=st.sampled_from([1, 30, 60, 24 * 60]))
    def wait(self, minutes):
        self.clock.shift(minutes * 60)
        for call in self.in_state("held"):
            if call.expires <= now_ms():
                call.state = "expired"

    @invariant()
    def counters_equal_the_model_and_the_entries(self):
        bring_up_to_date(self.account)
        for budget in models.Budget.of(self.account).filter(scope__in=["run", "customer", "account"]):
            if not (budget.scope == "customer" and budget.period):
                assert (budget.settled, budget.reserved, budget.unreconciled) == self.counters(budget.key), budget.key
        assert not list(differences(self.account))

    @invariant()
    def every_hold_ends_once(self):
        entries = Counter(models.Entry.of(self.account).exclude(call=None).values_list("call_id", "kind"))
        for call_id, state in models.Call.of(self.account).filter(held__gt=0).values_list("pk", "state"):
            kinds = sorted(kind for entry_call_id, kind in entries.elements() if entry_call_id == call_id)
            endings = [[]] if state == "held" else [[state], ["settled", "unreconciled"]]
            assert kinds in [sorted(["held", *ending]) for ending in endings]


def test_the_ledger_agrees_with_a_naive_model(db):
    run_state_machine_as_test(Ledger, settings=settings(max_examples=30, stateful_step_count=40))
