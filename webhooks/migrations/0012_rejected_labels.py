from typing import Any

from django.db import migrations, models

from webhooks.contract import event_labels


def label_existing(apps: Any, schema_editor: Any) -> None:
    rows = apps.get_model("webhooks", "RejectedPublish").objects
    for id in list(rows.values_list("id", flat=True)):
        row = rows.filter(id=id)
        row.update(**event_labels.of(row.values_list("payload", flat=True).get()))


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0011_event_ids_misses_and_holds"),
    ]

    operations = [
        migrations.AddField(
            model_name="rejectedpublish",
            name="merchant",
            field=models.CharField(db_default="", db_index=True, max_length=255),
        ),
        migrations.AddField(
            model_name="rejectedpublish",
            name="order_id",
            field=models.CharField(db_default="", db_index=True, max_length=255),
        ),
        migrations.AddField(
            model_name="rejectedpublish",
            name="payment_id",
            field=models.CharField(db_default="", db_index=True, max_length=255),
        ),
        migrations.AddField(
            model_name="rejectedpublish",
            name="subject",
            field=models.CharField(db_default="", db_index=True, max_length=255),
        ),
        migrations.AddField(
            model_name="rejectedpublish",
            name="type",
            field=models.CharField(db_default="", max_length=255),
        ),
        migrations.RunPython(label_existing, migrations.RunPython.noop),
    ]
