import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import gateway.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("budgets", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Process",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("beat_ms", models.BigIntegerField()),
                ("snapshots", models.JSONField(default=dict)),
            ],
            options={
                "verbose_name_plural": "processes",
            },
        ),
        migrations.CreateModel(
            name="Lease",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=gateway.models.new_lease_id, max_length=40, primary_key=True, serialize=False
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("profile_id", models.CharField(max_length=80)),
                ("revision_id", models.CharField(max_length=100)),
                ("permissions", models.JSONField()),
                ("spawn_key", models.TextField(null=True, unique=True)),
                ("spawn_request", models.JSONField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "account",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.account"
                    ),
                ),
                (
                    "key",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="leases", to="accounts.apikey"
                    ),
                ),
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, related_name="lease", to="budgets.run"
                    ),
                ),
            ],
        ),
    ]
