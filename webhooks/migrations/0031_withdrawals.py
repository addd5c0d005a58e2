import uuid

import django.db.models.deletion
from django.db import migrations, models

from webhooks.migrations._operations import AddColumn, OnlineMigration


class Migration(OnlineMigration):
    dependencies = [
        ("merchants", "0003_audit_time"),
        ("webhooks", "0030_stops"),
    ]

    operations = [
        AddColumn(
            model_name="bulkjob",
            name="withdrawn",
            field=models.BigIntegerField(
                db_default=0, default=0, help_text="How many it skipped because of a withdrawal."
            ),
        ),
        migrations.AddField(
            model_name="event",
            name="withdrawn_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AlterField(
            model_name="bulkjob",
            name="kind",
            field=models.CharField(
                choices=[
                    ("dead_letters", "Replay dead letters"),
                    ("rejected_publishes", "Replay rejected publishes"),
                    ("recovery", "Recover missed events"),
                    ("verification", "Verify endpoints"),
                    ("receipts", "Run inbound events again"),
                    ("erasure", "Erase a merchant's data"),
                    ("withdrawal", "Withdraw events"),
                ],
                max_length=24,
            ),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="reason",
            field=models.CharField(
                choices=[
                    ("final_status", "Final Status"),
                    ("out_of_attempts", "Out Of Attempts"),
                    ("held_too_long", "Held Too Long"),
                    ("endpoint_deleted", "Endpoint Deleted"),
                    ("filtered", "Filtered"),
                    ("erased", "Erased"),
                    ("withdrawn", "Withdrawn"),
                    ("copied", "Copied"),
                ],
                max_length=16,
                null=True,
            ),
        ),
        migrations.CreateModel(
            name="Withdrawal",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("reason", models.TextField(help_text="Merchants never see it.")),
                ("since", models.DateTimeField(null=True)),
                ("until", models.DateTimeField(null=True)),
                ("type", models.CharField(max_length=100, null=True)),
                ("ids", models.JSONField(null=True)),
                (
                    "cancelled",
                    models.BigIntegerField(
                        default=0, help_text="The waiting deliveries that it ended."
                    ),
                ),
                ("created_at", models.DateTimeField()),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="withdrawal",
                        to="webhooks.bulkjob",
                    ),
                ),
                (
                    "merchant",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="merchants.merchant",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="event",
            name="withdrawal",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="webhooks.withdrawal",
            ),
        ),
    ]
