from typing import Any

from django.db import migrations, models

from webhooks.migrations._operations import AddColumn, OnlineMigration


def fill_the_queues_pages(apps: Any, editor: Any) -> None:
    if editor.connection.vendor == "postgresql":
        editor.execute("ALTER TABLE webhooks_delivery_queue RESET (fillfactor)")


class Migration(OnlineMigration):
    dependencies = [
        ("webhooks", "0024_unread_sources"),
    ]

    operations = [
        migrations.CreateModel(
            name="StampCounter",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("value", models.BigIntegerField()),
            ],
        ),
        migrations.AddField("delivery", "stamp", models.BigIntegerField(null=True)),
        AddColumn(
            "attempt",
            "refunded",
            models.BooleanField(
                db_default=False,
                default=False,
                help_text="It failed in an outage of ours, so it counts toward nothing.",
            ),
        ),
        AddColumn(
            "outage",
            "refunded",
            models.BooleanField(
                db_default=False,
                help_text="It has ended, and all of its attempts have been given back.",
            ),
        ),
        migrations.AddField(
            "endpointstate",
            "trial_started_at",
            models.DateTimeField(
                help_text="Set while a verify is sending one of its held deliveries.", null=True
            ),
        ),
        migrations.AddField(
            "lease",
            "hosts",
            models.JSONField(help_text="Those at which it is catching up.", null=True),
        ),
        migrations.RunPython(fill_the_queues_pages),
        # Format 2's web and worker still use these columns, so a later release drops them.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveField("delivery", "claim"),
                migrations.RemoveField("delivery", "claimed_until"),
                migrations.RemoveField("endpointstate", "dead_reported_at"),
            ]
        ),
    ]
