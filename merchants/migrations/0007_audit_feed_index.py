from django.db import migrations, models

from webhooks.migrations._operations import AddIndexConcurrently


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("merchants", "0006_audit_positions")]

    operations = [
        AddIndexConcurrently(
            "auditentry", models.Index(fields=["position", "id"], name="audit_feed")
        ),
    ]
