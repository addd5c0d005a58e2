from django.db import models

from webhooks.migrations._operations import AddColumn, OnlineMigration


class Migration(OnlineMigration):
    dependencies = [("inbound", "0004_receipt_merchant")]

    operations = [
        AddColumn(
            "provider",
            "copied",
            models.BooleanField(db_default=False, default=False, editable=False),
        ),
    ]
