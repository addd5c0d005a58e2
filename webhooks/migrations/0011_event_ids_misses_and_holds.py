import secrets
from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def store_salt(apps: Any, schema_editor: Any) -> None:
    apps.get_model("webhooks.IdSalt").objects.create(value=secrets.token_bytes(32))


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0010_checked_formats"),
    ]

    operations = [
        migrations.CreateModel(
            name="IdSalt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("value", models.BinaryField()),
            ],
        ),
        migrations.AddField(
            model_name="delivery",
            name="unfiltered_type",
            field=models.CharField(max_length=100, null=True),
        ),
        migrations.CreateModel(
            name="Miss",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "event",
                        "endpoint",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("type", models.CharField(max_length=100)),
                (
                    "version",
                    models.PositiveSmallIntegerField(help_text="The one that the endpoint was on."),
                ),
                ("created_at", models.DateTimeField()),
                (
                    "endpoint",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="misses",
                        to="webhooks.endpoint",
                    ),
                ),
                (
                    "event",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="misses",
                        to="webhooks.event",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "misses",
                "indexes": [
                    models.Index(fields=["endpoint", "created_at"], name="miss_by_endpoint")
                ],
            },
        ),
        migrations.RunPython(store_salt, migrations.RunPython.noop),
    ]
