from datetime import date
from typing import Any

from django.db import migrations, models

from merchants.models.exact_text import ExactText
from webhooks.migrations._operations import AddColumn
from webhooks.models.compression import CompressedBytes

UNDATED = date(1970, 1, 1)
NEW, RETRY, BACKLOG, BLOCKED = range(4)
SIZE = "Of its body. Null if that is not compressed."


def set_priorities(apps: Any, schema_editor: Any) -> None:
    pending = apps.get_model("webhooks", "Delivery").objects.filter(due_at__isnull=False)
    pending.filter(trigger__in=["release", "recovery"], failures=0).update(priority=BACKLOG)
    pending.filter(failures__gt=0).update(priority=RETRY)


def name_failed_events(apps: Any, schema_editor: Any) -> None:
    """Only the failures that still count against an endpoint need their event."""
    deliveries = apps.get_model("webhooks", "Delivery").objects
    failures = apps.get_model("webhooks", "Attempt").objects.exclude(outcome="delivered")
    event = deliveries.filter(id=models.OuterRef("delivery")).values("event")
    for state in apps.get_model("webhooks", "EndpointState").objects.exclude(failing_since=None):
        counting = failures.filter(endpoint=state.endpoint_id, finished_at__gte=state.failing_since)
        counting.update(event_id=models.Subquery(event))


def _reference(to: str, on_delete: Any) -> Any:
    return models.ForeignKey(
        to, on_delete, related_name="lookups", db_constraint=False, db_index=False
    )


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0014_kafka_lag"),
    ]

    operations = [
        migrations.CreateModel(
            name="EventKey",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        help_text="Derived from the merchant, type and key.",
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "event_id",
                    models.UUIDField(help_text="Null if it is the same as `id`.", null=True),
                ),
                ("used_on", models.DateField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Lookup",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "event",
                        "field",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("event", _reference("webhooks.event", models.CASCADE)),
                ("merchant", _reference("merchants.merchant", models.PROTECT)),
                ("field", ExactText(max_length=255)),
                ("value", ExactText(max_length=255)),
                ("day", models.DateField(db_default=UNDATED)),
            ],
        ),
        migrations.AddIndex(
            "lookup", models.Index(fields=["value", "merchant"], name="lookup_value")
        ),
        migrations.CreateModel(
            name="Lease",
            fields=[
                ("token", models.UUIDField(primary_key=True, serialize=False)),
                ("shards", models.JSONField(default=list)),
                ("expires_at", models.DateTimeField()),
            ],
        ),
        migrations.AddField(
            "endpoint", "ordered", models.BooleanField(db_default=False, default=False)
        ),
        migrations.RenameField("endpointstate", "next_slot", "next_send_at"),
        migrations.AlterField(
            "endpointstate",
            "next_send_at",
            models.FloatField(
                default=0,
                help_text="When its next probe or its `Retry-After` is due, in Unix seconds.",
            ),
        ),
        *(
            AddColumn(model, "day", models.DateField(db_default=UNDATED))
            for model in ("event", "eventbody", "miss", "delivery", "attempt")
        ),
        migrations.AddField("event", "size", models.IntegerField(help_text=SIZE, null=True)),
        migrations.AddField("eventbody", "size", models.IntegerField(help_text=SIZE, null=True)),
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField("event", "body", CompressedBytes()),
                migrations.AlterField("eventbody", "body", CompressedBytes()),
            ]
        ),
        migrations.AddField(
            "attempt",
            "event_id",
            models.UUIDField(help_text="Lets failed events be counted with no join.", null=True),
        ),
        AddColumn(
            "delivery",
            "priority",
            models.SmallIntegerField(
                choices=[
                    (NEW, "New"),
                    (RETRY, "Retry"),
                    (BACKLOG, "Backlog"),
                    (BLOCKED, "Blocked"),
                ],
                db_default=NEW,
            ),
        ),
        migrations.AddField("delivery", "order_key", ExactText(max_length=255, null=True)),
        migrations.AddField("delivery", "position", models.BigIntegerField(null=True)),
        migrations.AddField("delivery", "first_success", CompressedBytes(null=True)),  # type: ignore[misc]
        migrations.RunPython(set_priorities),
        migrations.RunPython(name_failed_events),
    ]
