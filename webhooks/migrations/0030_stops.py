import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import merchants.models.exact_text
from webhooks.migrations._operations import OnlineMigration


class Migration(OnlineMigration):
    dependencies = [
        ("merchants", "0003_audit_time"),
        ("webhooks", "0029_heartbeat_own_time"),
    ]

    operations = [
        migrations.CreateModel(
            name="Stop",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "type",
                    merchants.models.exact_text.ExactText(
                        help_text="Null for every type.", max_length=100, null=True
                    ),
                ),
                ("reason", models.TextField(help_text="Merchants never see it.")),
                (
                    "priority",
                    models.SmallIntegerField(help_text="That of the deliveries that wait for it."),
                ),
                ("created_by", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("lifted_by", models.TextField(null=True)),
                ("lifted_at", models.DateTimeField(null=True)),
                (
                    "merchant",
                    models.ForeignKey(
                        help_text="Null for every merchant.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="merchants.merchant",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("lifted_at", None)),
                        fields=("priority",),
                        name="stop_in_force",
                    )
                ],
            },
        ),
    ]
