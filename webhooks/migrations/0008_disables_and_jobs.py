import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("merchants", "0001_initial"),
        ("webhooks", "0007_stored_answers"),
    ]

    operations = [
        migrations.AddField(
            model_name="bulkjob",
            name="leased_until",
            field=models.DateTimeField(help_text="Set while a worker takes a step.", null=True),
        ),
        migrations.AddField(
            model_name="bulkjob",
            name="merchant",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="merchants.merchant",
            ),
        ),
        migrations.AddField(
            model_name="bulkjob",
            name="public_id",
            field=models.UUIDField(null=True, unique=True),
        ),
        migrations.AddField(
            model_name="bulkjob",
            name="turn",
            field=models.BigIntegerField(
                db_default=0, default=0, help_text="The lowest goes next."
            ),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="merchant_disabled_too",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AlterField(
            model_name="bulkjob",
            name="kind",
            field=models.CharField(
                choices=[
                    ("dead_letters", "Replay dead letters"),
                    ("rejected_publishes", "Replay rejected publishes"),
                    ("recovery", "Recover missed events"),
                    ("verification", "Verify endpoints"),
                    ("receipts", "Run inbound events again"),
                ],
                max_length=24,
            ),
        ),
        migrations.CreateModel(
            name="JobPing",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "result",
                    models.CharField(
                        choices=[
                            ("WAITING", "Not pinged"),
                            ("ANSWERED", "Answered"),
                            ("FAILED", "Failed"),
                            ("SKIPPED", "Skipped"),
                        ],
                        default="WAITING",
                        max_length=12,
                    ),
                ),
                ("error", models.TextField(blank=True)),
                (
                    "released",
                    models.BigIntegerField(
                        default=0, help_text="How many held deliveries it let go."
                    ),
                ),
                (
                    "endpoint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="webhooks.endpoint",
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pings",
                        to="webhooks.bulkjob",
                    ),
                ),
            ],
        ),
    ]
