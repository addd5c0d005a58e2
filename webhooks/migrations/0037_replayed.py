from django.db import models

from webhooks.migrations._operations import AddColumn, OnlineMigration


class Migration(OnlineMigration):
    dependencies = [("webhooks", "0036_outboxes")]

    operations = [
        AddColumn(
            model_name="delivery", name="replayed", field=models.BooleanField(db_default=False)
        ),
    ]
