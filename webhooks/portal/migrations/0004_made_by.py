from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models
from django.utils import timezone

from webhooks.migrations._operations import AddColumn, OnlineMigration


def end_those_that_staff_made(apps: Any, schema_editor: Any) -> None:
    """They do not say who made them, so deactivating that person could not end them."""
    now = timezone.now()
    visits = apps.get_model("portal", "Visit").objects.using(schema_editor.connection.alias)
    visits.filter(key=None, expires_at__gt=now).update(expires_at=now)


class Migration(OnlineMigration):
    dependencies = [
        ("portal", "0003_return_url"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        AddColumn(
            model_name="visit",
            name="made_by",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                help_text="The member of staff who made the link in admin.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.RunPython(end_those_that_staff_made, migrations.RunPython.noop),
    ]
