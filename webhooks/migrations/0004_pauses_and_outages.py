from django.db import migrations, models

from webhooks.migrations._operations import AddColumn


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0003_unchecked_bodies"),
    ]

    operations = [
        migrations.CreateModel(
            name="Outage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "started_at",
                    models.DateTimeField(
                        help_text="Unanswered requests count from here on as ours."
                    ),
                ),
                ("detected_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "merchants",
                    models.PositiveIntegerField(
                        help_text="How many were silent when it was detected."
                    ),
                ),
            ],
        ),
        migrations.RemoveIndex(
            model_name="endpointstate",
            name="state_failing",
        ),
        AddColumn(
            model_name="attempt",
            name="probe",
            field=models.BooleanField(
                db_default=False,
                help_text="Sent during a pause, so it used up none of the attempts.",
            ),
        ),
        migrations.AddField(
            model_name="attemptcount",
            name="last_at",
            field=models.DateTimeField(help_text="When the latest of them ended.", null=True),
        ),
        migrations.AddField(
            model_name="endpointstate",
            name="last_unanswered_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="endpointstate",
            name="paused_since",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="endpointstate",
            name="resumed_at",
            field=models.DateTimeField(help_text="When its last pause or hold ended.", null=True),
        ),
        migrations.AddField(
            model_name="endpointstate",
            name="unanswered_since",
            field=models.DateTimeField(
                help_text="The first request that got no answer since the last one that did.",
                null=True,
            ),
        ),
        migrations.AddIndex(
            model_name="endpointstate",
            index=models.Index(
                condition=models.Q(
                    ("failing_since__isnull", False),
                    ("unanswered_since__isnull", False),
                    _connector="OR",
                ),
                fields=["endpoint"],
                name="state_failing",
            ),
        ),
        migrations.AddConstraint(
            model_name="outage",
            constraint=models.UniqueConstraint(
                models.ExpressionWrapper(models.Q(("ended_at", None)), models.BooleanField()),
                condition=models.Q(("ended_at", None)),
                name="one_outage_at_a_time",
            ),
        ),
    ]
