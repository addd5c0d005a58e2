from typing import Any

import django.db.models.deletion
from django.db import migrations, models

from webhooks.migrations._operations import OnlineMigration


def keep_what_was_reported(apps: Any, editor: object) -> None:
    """Dead letters that a merchant has been emailed about must not cause another email."""
    report = apps.get_model("webhooks", "EndpointReport")
    reported = apps.get_model("webhooks", "EndpointState").objects.filter(
        last_dead_at__lte=models.F("dead_reported_at")
    )
    report.objects.bulk_create(
        report(
            endpoint_id=state.endpoint_id,
            kind="dead_letters",
            trouble_at=state.last_dead_at,
            emailed_at=state.dead_reported_at,
            emails=1,
        )
        for state in reported
    )


class Migration(OnlineMigration):
    dependencies = [
        ("webhooks", "0022_event_traceparent"),
    ]

    operations = [
        migrations.AddField(
            model_name="notice",
            name="outcome",
            field=models.CharField(
                blank=True,
                choices=[
                    ("sent", "Sent"),
                    ("partly_sent", "Sent to some"),
                    ("no_address", "Went to nobody"),
                    ("no_mail_server", "Not emailed"),
                ],
                db_default="",
                default="",
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="notice",
            name="sent_to",
            field=models.JSONField(
                db_default=[],
                default=list,
                help_text="The addresses for which a mail server took it.",
            ),
        ),
        migrations.AlterField(
            model_name="notice",
            name="sent_at",
            field=models.DateTimeField(
                help_text="When we were done with it. `outcome` says whether anyone got it.",
                null=True,
            ),
        ),
        migrations.CreateModel(
            name="EndpointReport",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("dead_letters", "Dead Letters"),
                            ("failing", "Failing"),
                            ("backlog", "Backlog"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "trouble_at",
                    models.DateTimeField(
                        help_text="The time of the latest trouble that was reported or passed over.",
                        null=True,
                    ),
                ),
                ("emailed_at", models.DateTimeField(null=True)),
                (
                    "emails",
                    models.PositiveIntegerField(
                        default=0, help_text="How many in a row, with no long gap."
                    ),
                ),
                (
                    "endpoint",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="reports",
                        to="webhooks.endpoint",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("endpoint", "kind"), name="one_report")
                ],
            },
        ),
        migrations.RunPython(keep_what_was_reported, migrations.RunPython.noop),
    ]
