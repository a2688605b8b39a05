import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import models_app.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Credential",
            fields=[
                ("keyring_version", models.PositiveIntegerField(editable=False, null=True)),
                ("nonce", models.BinaryField(default=b"")),
                ("ciphertext", models.BinaryField(default=b"")),
                (
                    "verification",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("not_tested", "Not tested"),
                            ("verified", "Verified"),
                            ("limited", "Limited"),
                            ("failed", "Failed"),
                        ],
                        max_length=10,
                    ),
                ),
                ("checked_at", models.DateTimeField(null=True)),
                (
                    "id",
                    models.CharField(
                        default=models_app.models.new_credential_id, max_length=40, primary_key=True, serialize=False
                    ),
                ),
                ("label", models.CharField(max_length=100)),
                ("provider_id", models.CharField(max_length=32, verbose_name="provider")),
                ("auth_mode", models.CharField(max_length=16)),
                (
                    "status",
                    models.CharField(
                        choices=[("ACTIVE", "Active"), ("DISABLED", "Disabled"), ("REVOKED", "Revoked")],
                        default="ACTIVE",
                        max_length=8,
                    ),
                ),
                ("key_version", models.PositiveIntegerField(default=1)),
                ("rejected_key_version", models.PositiveIntegerField(default=0)),
                ("generation", models.PositiveIntegerField(default=1)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("account", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="accounts.account")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Profile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "verification",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("not_tested", "Not tested"),
                            ("verified", "Verified"),
                            ("limited", "Limited"),
                            ("failed", "Failed"),
                        ],
                        max_length=10,
                    ),
                ),
                ("checked_at", models.DateTimeField(null=True)),
                ("slug", models.CharField(max_length=80, verbose_name="profile ID")),
                (
                    "status",
                    models.CharField(
                        choices=[("ACTIVE", "Active"), ("DISABLED", "Disabled")], default="ACTIVE", max_length=8
                    ),
                ),
                ("generation", models.PositiveIntegerField(default=1)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "account",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, to="accounts.account"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=models_app.models.new_revision_id, max_length=40, primary_key=True, serialize=False
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("display_name", models.CharField(max_length=100)),
                ("provider_id", models.CharField(max_length=32, verbose_name="provider")),
                ("model", models.CharField(max_length=100)),
                ("api_mode", models.CharField(max_length=20)),
                ("custom_upstream_url", models.CharField(blank=True, max_length=1024)),
                ("prices", models.JSONField()),
                ("provenance", models.JSONField()),
                ("max_input_tokens", models.PositiveBigIntegerField()),
                ("max_output_tokens", models.PositiveBigIntegerField()),
                ("max_cost_micros", models.PositiveBigIntegerField()),
                ("operations", models.JSONField()),
                ("allow_shell", models.BooleanField(default=False)),
                ("context_window", models.PositiveBigIntegerField(null=True)),
                ("model_max_output_tokens", models.PositiveBigIntegerField(null=True)),
                ("hosted_tool_allowance_micros", models.PositiveBigIntegerField(null=True)),
                ("loop_alert_repeats", models.PositiveIntegerField(null=True)),
                ("loop_pause_repeats", models.PositiveIntegerField(null=True)),
                ("created_by", models.CharField(max_length=300)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "credential",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="models_app.credential",
                    ),
                ),
                (
                    "profile",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="revisions",
                        to="models_app.profile",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="profile",
            name="active_revision",
            field=models.OneToOneField(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="models_app.revision"
            ),
        ),
        migrations.CreateModel(
            name="AgentChange",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=models_app.models.new_change_id, max_length=40, primary_key=True, serialize=False
                    ),
                ),
                ("idempotency_key", models.CharField(max_length=128)),
                ("profile_slug", models.CharField(max_length=80, verbose_name="profile ID")),
                ("sent", models.JSONField()),
                ("base_revision_id", models.CharField(blank=True, max_length=40)),
                (
                    "status",
                    models.CharField(
                        choices=[("saved", "Saved"), ("waiting", "Waiting"), ("denied", "Denied")], max_length=8
                    ),
                ),
                ("escalations", models.JSONField(default=list)),
                ("differences", models.JSONField(default=list)),
                ("result", models.JSONField(null=True)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "account",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, to="accounts.account"
                    ),
                ),
                (
                    "key",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.apikey",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["account", "status", "updated_at"], name="changes_by_account")],
                "constraints": [models.UniqueConstraint(fields=("key", "idempotency_key"), name="one_change_per_key")],
            },
        ),
        migrations.CreateModel(
            name="Check",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=models_app.models.new_check_id, max_length=40, primary_key=True, serialize=False
                    ),
                ),
                ("actor", models.CharField(max_length=300)),
                ("credential_id", models.CharField(max_length=40)),
                ("key_version", models.PositiveIntegerField()),
                ("profile_slug", models.CharField(blank=True, max_length=80, verbose_name="profile ID")),
                ("revision_id", models.CharField(blank=True, max_length=40)),
                ("provider_id", models.CharField(max_length=32, verbose_name="provider")),
                ("model", models.CharField(blank=True, max_length=100)),
                ("api_mode", models.CharField(max_length=20)),
                ("upstream_url", models.CharField(blank=True, max_length=1024)),
                ("prices", models.JSONField(null=True)),
                ("inference", models.BooleanField()),
                ("tools", models.BooleanField()),
                (
                    "state",
                    models.CharField(
                        choices=[("queued", "Queued"), ("running", "Running"), ("done", "Done")],
                        default="queued",
                        max_length=8,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("woken_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("steps", models.JSONField(default=list)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("not_tested", "Not tested"),
                            ("verified", "Verified"),
                            ("limited", "Limited"),
                            ("failed", "Failed"),
                        ],
                        default="not_tested",
                        max_length=10,
                    ),
                ),
                ("elapsed_ms", models.PositiveIntegerField(default=0)),
                ("input_tokens", models.PositiveBigIntegerField(null=True)),
                ("output_tokens", models.PositiveBigIntegerField(null=True)),
                ("estimated_cost_micros", models.PositiveBigIntegerField(null=True)),
                ("verification_ref", models.CharField(blank=True, max_length=40)),
                (
                    "account",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, to="accounts.account"
                    ),
                ),
            ],
            options={
                "verbose_name": "connection check",
                "indexes": [models.Index(fields=["account", "created_at"], name="checks_by_account")],
            },
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.UniqueConstraint(fields=("profile", "number"), name="one_revision_per_number"),
        ),
        migrations.AddConstraint(
            model_name="profile",
            constraint=models.UniqueConstraint(fields=("account", "slug"), name="one_profile_per_id"),
        ),
    ]
