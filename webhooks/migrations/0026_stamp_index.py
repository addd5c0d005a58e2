"""On PostgreSQL the index is on the queue's partition alone, and building it stops no writer."""

from typing import Any

from django.db import migrations, models

STAMPS = models.Index(
    fields=["stamp"],
    condition=models.Q(stamp__isnull=False, due_at__isnull=False),
    name="delivery_stamp",
)


def replace_index(apps: Any, editor: Any) -> None:
    on_postgresql = editor.connection.vendor == "postgresql"
    how = "CONCURRENTLY" if on_postgresql else ""
    table = "webhooks_delivery_queue" if on_postgresql else "webhooks_delivery"
    # A run that was interrupted may have left an unfinished index.
    for name in ("delivery_unsent", "delivery_stamp"):
        editor.execute(f"DROP INDEX {how} IF EXISTS {name}")
    editor.execute(
        f"CREATE INDEX {how} delivery_stamp ON {table} (stamp)"
        " WHERE due_at IS NOT NULL AND stamp IS NOT NULL"
    )


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("webhooks", "0025_stamps"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            database_operations=[migrations.RunPython(replace_index)],
            state_operations=[
                migrations.RemoveIndex("delivery", "delivery_unsent"),
                migrations.AddIndex("delivery", STAMPS),
            ],
        ),
    ]
