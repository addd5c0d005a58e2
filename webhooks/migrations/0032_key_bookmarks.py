from typing import Any

from django.db import migrations, models

from webhooks.migrations._operations import OnlineMigration


def note_unmarked_ids(apps: Any, editor: Any) -> None:
    """Only a database that has been upgraded has a format's row. See `history.own_ids`."""
    if apps.get_model("webhooks", "DataFormat").objects.exists():
        apps.get_model("webhooks", "Bookmark").objects.get_or_create(job="unmarked ids")


class Migration(OnlineMigration):
    dependencies = [("webhooks", "0031_withdrawals")]

    operations = [
        migrations.AddField(
            "bookmark",
            "page",
            models.BigIntegerField(null=True, help_text="For a job that reads a whole table."),
        ),
        migrations.RunPython(note_unmarked_ids, migrations.RunPython.noop),
    ]
