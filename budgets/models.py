"""The ledger's tables, for pages and reports to read. Only `budgets.ledger` writes them.

`budgets.rules.rows` has the same rows as plain structs, and explains the columns. Foreign keys here have no
constraint or index, so that they cost the writer nothing: it alone makes these rows, under the account's lock.
"""

import secrets
from typing import Any, Self

from django.db import models
from django.db.models import Q

from accounts.models import Account
from budgets.rules import rows
from budgets.rules.wording import limit_name, run_path


def index_while_set(*fields: str, column: str, name: str) -> models.Index:
    return models.Index(fields=fields, name=name, condition=Q(**{f"{column}__isnull": False}))


def unique_in_account(field: str, *, name: str, optional: bool = False) -> models.UniqueConstraint:
    condition = Q(**{f"{field}__isnull": False}) if optional else None
    return models.UniqueConstraint(fields=["account", field], name=name, condition=condition)


class RowIdField(models.BigIntegerField):  # type: ignore[type-arg]
    def db_type(self, connection: Any) -> str:
        # Under this name alone SQLite keeps the rows in id order, with no index beside them.
        return "integer" if connection.vendor == "sqlite" else "bigint"


class Row(models.Model):
    id = RowIdField(primary_key=True)
    account = models.ForeignKey(Account, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False)

    class Meta:
        abstract = True

    @classmethod
    def of(cls, account_id: int) -> models.QuerySet[Self]:
        """One account's rows. They share a range of ids, so listing them needs no index of its own."""
        first = account_id << rows.SERIAL_BITS
        return cls._default_manager.filter(pk__gte=first, pk__lt=first + (1 << rows.SERIAL_BITS))


class Head(Row):
    serial = models.BigIntegerField(default=0)
    version = models.BigIntegerField(default=0)
    next_expiry_ms = models.BigIntegerField(null=True)
    blocked_total = models.BigIntegerField(default=0)
    overrun_total = models.BigIntegerField(default=0)


class Budget(Row, rows.Counters):
    key = models.TextField()
    scope = models.TextField()
    subject = models.TextField()
    period = models.TextField()
    unit = models.TextField()
    limit = models.PositiveBigIntegerField(null=True)
    settled = models.PositiveBigIntegerField()
    reserved = models.PositiveBigIntegerField()
    unreconciled = models.PositiveBigIntegerField()
    backer_ids = models.JSONField()
    is_open = models.BooleanField()
    granted = models.BigIntegerField()
    warn_percent = models.SmallIntegerField()
    alert_level = models.SmallIntegerField()
    created_ms = models.BigIntegerField()
    updated_ms = models.BigIntegerField()

    class Meta:
        constraints = [unique_in_account("key", name="budget_key")]
        indexes = [models.Index(fields=["account", "scope", "period", "id"], name="budget_by_scope")]

    def __str__(self) -> str:
        return self.key


class Run(Row):
    task_ref = models.TextField()
    agent_id = models.TextField()
    customer_id = models.TextField()
    unit = models.TextField()
    budget = models.ForeignKey(Budget, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False)
    budget_ids = models.JSONField()
    parent = models.ForeignKey(
        "self", models.DO_NOTHING, null=True, related_name="children", db_constraint=False, db_index=False
    )
    opened_by = models.TextField()
    admitted_profile_id = models.TextField()
    idle_ms = models.BigIntegerField(null=True)
    expires_ms = models.BigIntegerField(null=True)
    closed_ms = models.BigIntegerField(null=True)
    stop_reason = models.TextField()
    halted_by = models.TextField()
    loops = models.JSONField()
    profile_budget_ids = models.JSONField()
    is_refusing = models.BooleanField()
    refused_budget_id = models.BigIntegerField(null=True)
    calls = models.BigIntegerField()
    refusals = models.BigIntegerField()
    usage_missing_calls = models.BigIntegerField()
    unpriced_calls = models.BigIntegerField()
    list_price = models.BigIntegerField()
    recent_costs = models.JSONField()
    by_model = models.JSONField()
    by_step = models.JSONField()
    trail = models.JSONField(default=list)
    created_ms = models.BigIntegerField()

    class Meta:
        constraints = [unique_in_account("task_ref", name="run_task_ref")]
        indexes = [
            models.Index(fields=["account", "agent_id", "id"], name="run_by_agent"),
            index_while_set("parent", "id", column="parent", name="run_by_parent"),
            index_while_set("account", "expires_ms", column="expires_ms", name="run_by_expiry"),
        ]

    def __str__(self) -> str:
        return self.task_ref

    def get_absolute_url(self) -> str:
        return run_path(self.task_ref)


class TokenCounts(models.Model):
    input = models.BigIntegerField()
    cache_read = models.BigIntegerField()
    cache_write = models.BigIntegerField()
    cache_write_1h = models.BigIntegerField()
    output = models.BigIntegerField()
    reasoning = models.BigIntegerField()

    class Meta:
        abstract = True


class Call(Row, TokenCounts):
    source = models.TextField()
    state = models.TextField()
    run = models.ForeignKey(
        Run, models.DO_NOTHING, null=True, related_name="call_set", db_constraint=False, db_index=False
    )
    task_ref = models.TextField()
    agent_id = models.TextField()
    customer_id = models.TextField()
    key_id = models.TextField()
    profile_id = models.TextField()
    unit = models.TextField()
    held = models.PositiveBigIntegerField()
    charged = models.PositiveBigIntegerField()
    overrun = models.BigIntegerField()
    draws = models.JSONField()
    holder_id = models.BigIntegerField(null=True)
    expires_ms = models.BigIntegerField(null=True)
    preflight_key = models.TextField(null=True)
    replay = models.JSONField(null=True)
    process_id = models.TextField(null=True)
    reservation_id = models.TextField()
    event_key = models.TextField(null=True)
    provider = models.TextField()
    model = models.TextField()
    step = models.TextField()
    list_price = models.BigIntegerField(null=True)
    price_version = models.TextField()
    unpriced_reason = models.TextField()
    usage_missing = models.BooleanField()
    details = models.JSONField(null=True)
    created_ms = models.BigIntegerField()
    ended_ms = models.BigIntegerField(null=True)

    class Meta:
        constraints = [
            unique_in_account("preflight_key", name="call_preflight_key", optional=True),
            unique_in_account("event_key", name="call_event_key", optional=True),
        ]
        indexes = [
            models.Index(fields=["run", "id"], name="call_by_run"),
            models.Index(fields=["account", "customer_id", "id"], condition=Q(run=None), name="call_without_run"),
            index_while_set("holder_id", "agent_id", "held", column="holder_id", name="call_by_holder"),
            index_while_set("account", "expires_ms", column="expires_ms", name="call_by_expiry"),
            index_while_set("process_id", column="process_id", name="call_by_process"),
        ]


class Entry(Row):
    kind = models.TextField()
    call = models.ForeignKey(Call, models.DO_NOTHING, null=True, related_name="+", db_constraint=False, db_index=False)
    moves = models.JSONField()
    created_ms = models.BigIntegerField()

    class Meta:
        verbose_name_plural = "entries"


class Carried(Row):
    """What a budget's pruned entries added up to. Its id is the budget's."""

    settled = models.BigIntegerField(default=0)
    reserved = models.BigIntegerField(default=0)
    unreconciled = models.BigIntegerField(default=0)


class Decision(Row):
    key = models.TextField()
    position = models.BigIntegerField()
    run = models.ForeignKey(
        Run, models.DO_NOTHING, null=True, related_name="decisions", db_constraint=False, db_index=False
    )
    task_ref = models.TextField()
    agent_id = models.TextField()
    customer_id = models.TextField()
    source = models.TextField()
    reason = models.TextField()
    blocked = models.BooleanField()
    refused_by = models.TextField()
    subject = models.TextField()
    unit = models.TextField()
    limit = models.BigIntegerField()
    asked = models.BigIntegerField()
    settled = models.BigIntegerField()
    reserved = models.BigIntegerField()
    unreconciled = models.BigIntegerField()
    response = models.JSONField()
    count = models.BigIntegerField()
    first_ms = models.BigIntegerField()
    last_ms = models.BigIntegerField()

    class Meta:
        verbose_name = "refusal"
        constraints = [unique_in_account("key", name="decision_key")]
        indexes = [
            models.Index(fields=["account", "position"], name="decision_by_time"),
            models.Index(fields=["account", "task_ref", "position"], name="decision_by_run"),
        ]

    @property
    def limit_name(self) -> str:
        return limit_name(self.refused_by, self.subject)


class Total(Row, TokenCounts):
    dimension = models.TextField()
    span = models.TextField()
    day = models.IntegerField()
    value = models.TextField()
    first_serial = models.BigIntegerField()
    last_serial = models.BigIntegerField()
    calls = models.BigIntegerField()
    units = models.BigIntegerField()
    micros = models.BigIntegerField()
    priced_calls = models.BigIntegerField()
    list_price = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", *rows.Total.identity], name="one_total")]
        indexes = [
            models.Index(
                fields=["account", "dimension", "span", "value", "day", "micros"],
                condition=Q(dimension="customer"),
                name="total_by_customer",
            ),
            models.Index(fields=["account", "day", "micros", "id"], condition=Q(dimension="run"), name="total_by_cost"),
        ]


class TopUp(Row):
    key = models.TextField(null=True)
    run = models.ForeignKey(Run, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False)
    budget = models.ForeignKey(Budget, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False)
    agent_id = models.TextField()
    refused_by = models.TextField()
    subject = models.TextField()
    unit = models.TextField()
    limit = models.BigIntegerField()
    amount = models.BigIntegerField()
    reason = models.TextField()
    status = models.TextField()
    granted = models.BigIntegerField()
    created_ms = models.BigIntegerField()
    decided_ms = models.BigIntegerField(null=True)

    class Meta:
        verbose_name = "request for more"
        verbose_name_plural = "requests for more"
        constraints = [unique_in_account("key", name="top_up_key", optional=True)]
        indexes = [
            models.Index(fields=["account", "decided_ms", "id"], name="top_up_by_answer"),
            models.Index(fields=["run", "id"], name="top_up_by_run"),
        ]

    @property
    def limit_name(self) -> str:
        return limit_name(self.refused_by, self.subject)

    @property
    def outcome(self) -> str:
        """Nobody can approve it once its run is closed."""
        return "denied" if self.status == "pending" and self.run.closed_ms else self.status


class StepBaseline(Row):
    key = models.TextField()
    samples = models.JSONField()

    class Meta:
        constraints = [unique_in_account("key", name="step_key")]


def new_policy_id() -> str:
    return f"msp_{secrets.token_hex(16)}"


class SpendPolicy(models.Model):
    """A limit on the windows of one scope and period. It is configuration, not part of the ledger."""

    id = models.CharField(primary_key=True, max_length=36, default=new_policy_id)
    account = models.ForeignKey(Account, models.PROTECT, related_name="policies", db_index=False)
    scope = models.CharField(max_length=16)
    # A profile's id, not a link to it: the policy outlives the profile.
    subject = models.CharField(max_length=128, blank=True)
    period = models.CharField(max_length=8)
    limit_micros = models.PositiveBigIntegerField()
    warn_percent = models.PositiveSmallIntegerField()
    generation = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        verbose_name_plural = "spend policies"
        constraints = [models.UniqueConstraint(fields=["account", "scope", "subject", "period"], name="one_policy")]
