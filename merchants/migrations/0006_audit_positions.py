from django.db import models

from webhooks.migrations._operations import AddColumn, OnlineMigration


class Migration(OnlineMigration):
    dependencies = [("merchants", "0005_parents")]

    operations = [
        AddColumn(
            "auditentry",
            "position",
            models.BigIntegerField(
                db_default=0,
                default=0,
                help_text="Its place in the API's order, or 0 until it has one.",
            ),
        ),
    ]
