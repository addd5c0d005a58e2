import json
from typing import Any

from django.db import migrations, models


def mark_tests_in_review(apps: Any, schema_editor: Any) -> None:
    """These are the only stored receipts whose rule can still run."""
    receipts = apps.get_model("inbound", "Receipt").objects
    for id in list(receipts.filter(outcome="in_review").values_list("id", flat=True)):
        event = json.loads(bytes(receipts.get(id=id).body))
        if event.get("test") is True or event.get("livemode") is False:
            receipts.filter(id=id).update(test=True)


class Migration(migrations.Migration):
    dependencies = [
        ("inbound", "0001_initial"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="receipt",
            name="inbound_reservation",
        ),
        migrations.AddField(
            model_name="receipt",
            name="test",
            field=models.BooleanField(db_default=False, default=False, verbose_name="test event"),
        ),
        migrations.AlterField(
            model_name="receipt",
            name="body",
            field=models.BinaryField(help_text="Kept only while it can still be run.", null=True),
        ),
        migrations.AlterField(
            model_name="receipt",
            name="outcome",
            field=models.CharField(
                choices=[
                    ("handled", "Handled"),
                    ("already_done", "Already done"),
                    ("ignored", "Ignored"),
                    ("in_review", "In review"),
                    ("declined", "Rejected in review"),
                    ("unfit", "Did not fit"),
                    ("dismissed", "Dismissed"),
                ],
                max_length=16,
            ),
        ),
        migrations.AddIndex(
            model_name="receipt",
            index=models.Index(
                condition=models.Q(("body__isnull", False)),
                fields=["received_at"],
                name="inbound_receipt_kept",
            ),
        ),
        migrations.AddConstraint(
            model_name="receipt",
            constraint=models.UniqueConstraint(
                fields=("event_id", "provider", "test"), name="inbound_reservation"
            ),
        ),
        migrations.RunPython(mark_tests_in_review, migrations.RunPython.noop),
    ]
