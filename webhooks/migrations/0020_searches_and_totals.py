import django.db.models.functions.text
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("merchants", "0003_audit_time"),
        ("webhooks", "0019_publications"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="event",
            name="event_payment_id",
        ),
        migrations.RemoveIndex(
            model_name="event",
            name="event_order_id",
        ),
        migrations.RemoveIndex(
            model_name="event",
            name="event_subject",
        ),
        migrations.RemoveIndex(
            model_name="lookup",
            name="lookup_value",
        ),
        migrations.AddField(
            model_name="heartbeat",
            name="stopped",
            field=models.BooleanField(
                db_default=False, help_text="Whether it has ended in good order."
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("outcome", "delivered"), _negated=True),
                fields=["finished_at"],
                name="attempt_failed_at",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("status", "DELIVERED")),
                fields=["settled_at"],
                name="delivery_delivered_at",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                django.db.models.functions.text.Lower("order_id"),
                models.F("accepted_at"),
                condition=models.Q(("order_id__isnull", False)),
                name="event_order_id",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                django.db.models.functions.text.Lower("payment_id"),
                models.F("accepted_at"),
                condition=models.Q(("payment_id__isnull", False)),
                name="event_payment_id",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                django.db.models.functions.text.Lower("subject"),
                models.F("accepted_at"),
                condition=models.Q(("subject__isnull", False)),
                name="event_subject",
            ),
        ),
        migrations.AddIndex(
            model_name="lookup",
            index=models.Index(
                django.db.models.functions.text.Lower("value"),
                models.F("merchant"),
                name="lookup_value",
            ),
        ),
    ]
