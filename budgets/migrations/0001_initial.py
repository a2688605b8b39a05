import django.db.models.deletion
from django.db import migrations, models

import budgets.models
import budgets.rules.rows


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Budget",
            fields=[
                ("id", budgets.models.RowIdField(primary_key=True, serialize=False)),
                ("key", models.TextField()),
                ("scope", models.TextField()),
                ("subject", models.TextField()),
                ("period", models.TextField()),
                ("unit", models.TextField()),
                ("limit", models.PositiveBigIntegerField(null=True)),
                ("settled", models.PositiveBigIntegerField()),
                ("reserved", models.PositiveBigIntegerField()),
                ("unreconciled", models.PositiveBigIntegerField()),
                ("backer_ids", models.JSONField()),
                ("is_open", models.BooleanField()),
                ("granted", models.BigIntegerField()),
                ("warn_percent", models.SmallIntegerField()),
                ("alert_level", models.SmallIntegerField()),
                ("created_ms", models.BigIntegerField()),
                ("updated_ms", models.BigIntegerField()),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
            ],
            bases=(models.Model, budgets.rules.rows.Counters),
        ),
        migrations.CreateModel(
            name="Call",
            fields=[
                ("id", budgets.models.RowIdField(primary_key=True, serialize=False)),
                ("input", models.BigIntegerField()),
                ("cache_read", models.BigIntegerField()),
                ("cache_write", models.BigIntegerField()),
                ("cache_write_1h", models.BigIntegerField()),
                ("output", models.BigIntegerField()),
                ("reasoning", models.BigIntegerField()),
                ("source", models.TextField()),
                ("state", models.TextField()),
                ("task_ref", models.TextField()),
                ("agent_id", models.TextField()),
                ("customer_id", models.TextField()),
                ("key_id", models.TextField()),
                ("profile_id", models.TextField()),
                ("unit", models.TextField()),
                ("held", models.PositiveBigIntegerField()),
                ("charged", models.PositiveBigIntegerField()),
                ("overrun", models.BigIntegerField()),
                ("draws", models.JSONField()),
                ("holder_id", models.BigIntegerField(null=True)),
                ("expires_ms", models.BigIntegerField(null=True)),
                ("preflight_key", models.TextField(null=True)),
                ("replay", models.JSONField(null=True)),
                ("process_id", models.TextField(null=True)),
                ("reservation_id", models.TextField()),
                ("event_key", models.TextField(null=True)),
                ("provider", models.TextField()),
                ("model", models.TextField()),
                ("step", models.TextField()),
                ("list_price", models.BigIntegerField(null=True)),
                ("price_version", models.TextField()),
                ("unpriced_reason", models.TextField()),
                ("usage_missing", models.BooleanField()),
                ("details", models.JSONField(null=True)),
                ("created_ms", models.BigIntegerField()),
                ("ended_ms", models.BigIntegerField(null=True)),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Carried",
            fields=[
                ("id", budgets.models.RowIdField(primary_key=True, serialize=False)),
                ("settled", models.BigIntegerField(default=0)),
                ("reserved", models.BigIntegerField(default=0)),
                ("unreconciled", models.BigIntegerField(default=0)),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", budgets.models.RowIdField(primary_key=True, serialize=False)),
                ("kind", models.TextField()),
                ("moves", models.JSONField()),
                ("created_ms", models.BigIntegerField()),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
                (
                    "call",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="budgets.call",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "entries",
            },
        ),
        migrations.CreateModel(
            name="Head",
            fields=[
                ("id", budgets.models.RowIdField(primary_key=True, serialize=False)),
                ("serial", models.BigIntegerField(default=0)),
                ("version", models.BigIntegerField(default=0)),
                ("next_expiry_ms", models.BigIntegerField(null=True)),
                ("blocked_total", models.BigIntegerField(default=0)),
                ("overrun_total", models.BigIntegerField(default=0)),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", budgets.models.RowIdField(primary_key=True, serialize=False)),
                ("task_ref", models.TextField()),
                ("agent_id", models.TextField()),
                ("customer_id", models.TextField()),
                ("unit", models.TextField()),
                ("budget_ids", models.JSONField()),
                ("opened_by", models.TextField()),
                ("admitted_profile_id", models.TextField()),
                ("idle_ms", models.BigIntegerField(null=True)),
                ("expires_ms", models.BigIntegerField(null=True)),
                ("closed_ms", models.BigIntegerField(null=True)),
                ("stop_reason", models.TextField()),
                ("halted_by", models.TextField()),
                ("loops", models.JSONField()),
                ("profile_budget_ids", models.JSONField()),
                ("is_refusing", models.BooleanField()),
                ("refused_budget_id", models.BigIntegerField(null=True)),
                ("calls", models.BigIntegerField()),
                ("refusals", models.BigIntegerField()),
                ("usage_missing_calls", models.BigIntegerField()),
                ("unpriced_calls", models.BigIntegerField()),
                ("list_price", models.BigIntegerField()),
                ("recent_costs", models.JSONField()),
                ("by_model", models.JSONField()),
                ("by_step", models.JSONField()),
                ("trail", models.JSONField(default=list)),
                ("created_ms", models.BigIntegerField()),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
                (
                    "budget",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="budgets.budget",
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="children",
                        to="budgets.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                ("id", budgets.models.RowIdField(primary_key=True, serialize=False)),
                ("key", models.TextField()),
                ("position", models.BigIntegerField()),
                ("task_ref", models.TextField()),
                ("agent_id", models.TextField()),
                ("customer_id", models.TextField()),
                ("source", models.TextField()),
                ("reason", models.TextField()),
                ("blocked", models.BooleanField()),
                ("refused_by", models.TextField()),
                ("subject", models.TextField()),
                ("unit", models.TextField()),
                ("limit", models.BigIntegerField()),
                ("asked", models.BigIntegerField()),
                ("settled", models.BigIntegerField()),
                ("reserved", models.BigIntegerField()),
                ("unreconciled", models.BigIntegerField()),
                ("response", models.JSONField()),
                ("count", models.BigIntegerField()),
                ("first_ms", models.BigIntegerField()),
                ("last_ms", models.BigIntegerField()),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="decisions",
                        to="budgets.run",
                    ),
                ),
            ],
            options={
                "verbose_name": "refusal",
            },
        ),
        migrations.AddField(
            model_name="call",
            name="run",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="call_set",
                to="budgets.run",
            ),
        ),
        migrations.CreateModel(
            name="SpendPolicy",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=budgets.models.new_policy_id, max_length=36, primary_key=True, serialize=False
                    ),
                ),
                ("scope", models.CharField(max_length=16)),
                ("subject", models.CharField(blank=True, max_length=128)),
                ("period", models.CharField(max_length=8)),
                ("limit_micros", models.PositiveBigIntegerField()),
                ("warn_percent", models.PositiveSmallIntegerField()),
                ("generation", models.PositiveIntegerField(default=1)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "account",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="policies",
                        to="accounts.account",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "spend policies",
            },
        ),
        migrations.CreateModel(
            name="StepBaseline",
            fields=[
                ("id", budgets.models.RowIdField(primary_key=True, serialize=False)),
                ("key", models.TextField()),
                ("samples", models.JSONField()),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TopUp",
            fields=[
                ("id", budgets.models.RowIdField(primary_key=True, serialize=False)),
                ("key", models.TextField(null=True)),
                ("agent_id", models.TextField()),
                ("refused_by", models.TextField()),
                ("subject", models.TextField()),
                ("unit", models.TextField()),
                ("limit", models.BigIntegerField()),
                ("amount", models.BigIntegerField()),
                ("reason", models.TextField()),
                ("status", models.TextField()),
                ("granted", models.BigIntegerField()),
                ("created_ms", models.BigIntegerField()),
                ("decided_ms", models.BigIntegerField(null=True)),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
                (
                    "budget",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="budgets.budget",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="budgets.run",
                    ),
                ),
            ],
            options={
                "verbose_name": "request for more",
                "verbose_name_plural": "requests for more",
            },
        ),
        migrations.CreateModel(
            name="Total",
            fields=[
                ("id", budgets.models.RowIdField(primary_key=True, serialize=False)),
                ("input", models.BigIntegerField()),
                ("cache_read", models.BigIntegerField()),
                ("cache_write", models.BigIntegerField()),
                ("cache_write_1h", models.BigIntegerField()),
                ("output", models.BigIntegerField()),
                ("reasoning", models.BigIntegerField()),
                ("dimension", models.TextField()),
                ("span", models.TextField()),
                ("day", models.IntegerField()),
                ("value", models.TextField()),
                ("first_serial", models.BigIntegerField()),
                ("last_serial", models.BigIntegerField()),
                ("calls", models.BigIntegerField()),
                ("units", models.BigIntegerField()),
                ("micros", models.BigIntegerField()),
                ("priced_calls", models.BigIntegerField()),
                ("list_price", models.BigIntegerField()),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="budget",
            index=models.Index(fields=["account", "scope", "period", "id"], name="budget_by_scope"),
        ),
        migrations.AddConstraint(
            model_name="budget",
            constraint=models.UniqueConstraint(fields=("account", "key"), name="budget_key"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["account", "agent_id", "id"], name="run_by_agent"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("parent__isnull", False)), fields=["parent", "id"], name="run_by_parent"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("expires_ms__isnull", False)),
                fields=["account", "expires_ms"],
                name="run_by_expiry",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("account", "task_ref"), name="run_task_ref"),
        ),
        migrations.AddIndex(
            model_name="decision",
            index=models.Index(fields=["account", "position"], name="decision_by_time"),
        ),
        migrations.AddIndex(
            model_name="decision",
            index=models.Index(fields=["account", "task_ref", "position"], name="decision_by_run"),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.UniqueConstraint(fields=("account", "key"), name="decision_key"),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(fields=["run", "id"], name="call_by_run"),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("run", None)), fields=["account", "customer_id", "id"], name="call_without_run"
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("holder_id__isnull", False)),
                fields=["holder_id", "agent_id", "held"],
                name="call_by_holder",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("expires_ms__isnull", False)),
                fields=["account", "expires_ms"],
                name="call_by_expiry",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("process_id__isnull", False)), fields=["process_id"], name="call_by_process"
            ),
        ),
        migrations.AddConstraint(
            model_name="call",
            constraint=models.UniqueConstraint(
                condition=models.Q(("preflight_key__isnull", False)),
                fields=("account", "preflight_key"),
                name="call_preflight_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="call",
            constraint=models.UniqueConstraint(
                condition=models.Q(("event_key__isnull", False)), fields=("account", "event_key"), name="call_event_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="spendpolicy",
            constraint=models.UniqueConstraint(fields=("account", "scope", "subject", "period"), name="one_policy"),
        ),
        migrations.AddConstraint(
            model_name="stepbaseline",
            constraint=models.UniqueConstraint(fields=("account", "key"), name="step_key"),
        ),
        migrations.AddIndex(
            model_name="topup",
            index=models.Index(fields=["account", "decided_ms", "id"], name="top_up_by_answer"),
        ),
        migrations.AddIndex(
            model_name="topup",
            index=models.Index(fields=["run", "id"], name="top_up_by_run"),
        ),
        migrations.AddConstraint(
            model_name="topup",
            constraint=models.UniqueConstraint(
                condition=models.Q(("key__isnull", False)), fields=("account", "key"), name="top_up_key"
            ),
        ),
        migrations.AddIndex(
            model_name="total",
            index=models.Index(
                condition=models.Q(("dimension", "customer")),
                fields=["account", "dimension", "span", "value", "day", "micros"],
                name="total_by_customer",
            ),
        ),
        migrations.AddIndex(
            model_name="total",
            index=models.Index(
                condition=models.Q(("dimension", "run")),
                fields=["account", "day", "micros", "id"],
                name="total_by_cost",
            ),
        ),
        migrations.AddConstraint(
            model_name="total",
            constraint=models.UniqueConstraint(
                fields=("account", "dimension", "span", "day", "value"), name="one_total"
            ),
        ),
    ]
