import uuid

from django.db import migrations, models

from webhooks.migrations._operations import AddColumn, OnlineMigration


class Migration(OnlineMigration):
    dependencies = [("webhooks", "0032_key_bookmarks")]

    operations = [
        migrations.CreateModel(
            name="Installation",
            fields=[
                (
                    "id",
                    models.PositiveSmallIntegerField(default=1, primary_key=True, serialize=False),
                ),
                (
                    "public_url",
                    models.TextField(blank=True, help_text="Blank until it is released under one."),
                ),
                (
                    "identity",
                    models.UUIDField(
                        default=uuid.uuid4,
                        help_text="It outlasts a move or a restore. A copy gets a new one.",
                    ),
                ),
            ],
        ),
        AddColumn("endpoint", "copied", models.BooleanField(db_default=False, default=False)),
    ]
