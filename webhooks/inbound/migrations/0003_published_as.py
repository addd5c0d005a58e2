from typing import Any

from django.db import migrations, models
from django.db.models.functions import Cast, Left, Replace, Right


def link_published_events(apps: Any, schema_editor: Any) -> None:
    """The `publish` handler used to name its event only in the words "Published TYPE ID."."""
    published = apps.get_model("inbound", "Receipt").objects.filter(
        outcome="handled",
        detail__regex=r"^Published \S+ [0-9a-f]{8}(-[0-9a-f]{4}){4}[0-9a-f]{8}\.$",
    )
    digits = Replace(Left(Right("detail", 37), 36), models.Value("-"), models.Value(""))
    published.update(published_as=Cast(digits, models.UUIDField()))


class Migration(migrations.Migration):
    dependencies = [
        ("inbound", "0002_kept_bodies_and_tests"),
    ]

    operations = [
        migrations.AddField(
            model_name="receipt",
            name="published_as",
            field=models.UUIDField(help_text="The id of the event that it became.", null=True),
        ),
        migrations.RunPython(link_published_events, migrations.RunPython.noop),
    ]
