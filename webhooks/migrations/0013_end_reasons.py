from datetime import timedelta
from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def find_reasons(apps: Any, schema_editor: Any) -> None:
    """A delivery that died of a failure was settled with that attempt. Any other one aged out."""
    deliveries = apps.get_model("webhooks", "Delivery").objects
    fatal = apps.get_model("webhooks", "Attempt").objects.filter(
        delivery=models.OuterRef("id"),
        number=models.OuterRef("attempt_count"),
        finished_at__gte=models.OuterRef("settled_at") - timedelta(seconds=1),
    )
    final = fatal.filter(status_code__in=[401, 404, 410])
    deliveries.filter(status="DEAD").update(
        reason=models.Case(
            models.When(models.Exists(final), then=models.Value("final_status")),
            models.When(models.Exists(fatal), then=models.Value("out_of_attempts")),
            default=models.Value("held_too_long"),
        )
    )
    deleted = apps.get_model("webhooks", "Endpoint").objects.exclude(deleted_at=None)
    deliveries.filter(endpoint__in=deleted, status="CANCELLED").update(reason="endpoint_deleted")


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0012_rejected_labels"),
    ]

    operations = [
        migrations.AddField(
            model_name="delivery",
            name="reason",
            field=models.CharField(
                choices=[
                    ("final_status", "Final Status"),
                    ("out_of_attempts", "Out Of Attempts"),
                    ("held_too_long", "Held Too Long"),
                    ("endpoint_deleted", "Endpoint Deleted"),
                    ("filtered", "Filtered"),
                ],
                max_length=16,
                null=True,
            ),
        ),
        # On SQLite, AlterField would copy the table.
        migrations.RunSQL(
            "DROP INDEX webhooks_delivery_event_id_b6f5af91",
            state_operations=[
                migrations.AlterField(
                    model_name="delivery",
                    name="event",
                    field=models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="webhooks.event",
                    ),
                )
            ],
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["event", "endpoint"], name="delivery_of_event"),
        ),
        migrations.RunPython(find_reasons, migrations.RunPython.noop),
    ]
