from django.db import models

from webhooks.migrations._operations import AddColumn, OnlineMigration


class Migration(OnlineMigration):
    dependencies = [
        ("portal", "0002_moving_in"),
    ]

    operations = [
        AddColumn(
            model_name="visit",
            name="return_url",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
    ]
