from typing import Any

from django.db import migrations, models


def keep_format_2_in_an_upgrade(apps: Any, editor: Any) -> None:
    """A new database has neither of these yet: event types are installed after the migrations."""
    if any(
        apps.get_model("webhooks", name).objects.exists() for name in ("EventType", "Heartbeat")
    ):
        apps.get_model("webhooks", "DataFormat").objects.create(number=2)


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0027_job_lock")]

    operations = [
        migrations.CreateModel(
            name="DataFormat",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveSmallIntegerField()),
            ],
        ),
        migrations.RunPython(keep_format_2_in_an_upgrade, migrations.RunPython.noop),
    ]
