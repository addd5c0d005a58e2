from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

from webhooks.migrations._operations import OnlineMigration


def lift_the_limit_on_urls(apps: Any, editor: Any) -> None:
    """An encrypted query is longer. This rewrites no row, and SQLite never enforced the limit."""
    if editor.connection.vendor == "postgresql":
        editor.execute("ALTER TABLE webhooks_endpoint ALTER url TYPE text")


class Migration(OnlineMigration):
    dependencies = [
        ("webhooks", "0037_replayed"),
    ]

    also_alters = ["webhooks_endpoint"]

    operations = [
        migrations.SeparateDatabaseAndState(
            database_operations=[
                migrations.RunPython(lift_the_limit_on_urls, migrations.RunPython.noop)
            ],
            state_operations=[
                migrations.AlterField("endpoint", "url", models.TextField(verbose_name="URL")),
                migrations.AlterField(
                    model_name="rejectedpublish",
                    name="digest",
                    field=models.CharField(
                        db_default="",
                        default="",
                        help_text="Of its content, since a publisher may give two tasks the same id.",
                        max_length=64,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="KeyPair",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("public_key", models.BinaryField()),
                (
                    "sealed",
                    models.TextField(help_text="The private key, kept as every other secret is."),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "retired_at",
                    models.DateTimeField(help_text="Set once it takes no new keys.", null=True),
                ),
                (
                    "copied",
                    models.BooleanField(
                        default=False,
                        help_text="It is another installation's, so we may have no key to it.",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="miss",
            name="envelope",
            field=models.BinaryField(
                help_text="The event's body without its data, so that no key is needed to add one.",
                null=True,
            ),
        ),
        migrations.CreateModel(
            name="PayloadKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key_id", models.CharField(db_index=True, max_length=32)),
                ("wrapped", models.BinaryField(help_text="The key, encrypted by HPKE.")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "pair",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="webhooks.keypair",
                    ),
                ),
            ],
        ),
    ]
