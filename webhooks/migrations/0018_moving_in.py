import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("merchants", "0002_moving_in"),
        ("webhooks", "0017_partitions"),
    ]

    operations = [
        migrations.CreateModel(
            name="Profile",
            fields=[
                ("name", models.CharField(max_length=40, primary_key=True, serialize=False)),
                ("settings", models.JSONField()),
            ],
            options={
                "verbose_name": "compatibility profile",
                "ordering": ("name",),
            },
        ),
        migrations.CreateModel(
            name="Publication",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="endpoint",
            name="ed25519",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="mode",
            field=models.CharField(
                choices=[("live", "Live"), ("test", "Test")],
                db_default="live",
                default="live",
                max_length=4,
            ),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="oauth",
            field=models.JSONField(blank=True, null=True, verbose_name="OAuth2"),
        ),
        migrations.AddField(
            model_name="endpointstate",
            name="announced",
            field=models.CharField(db_default="ACTIVE", default="ACTIVE", max_length=24),
        ),
        migrations.AddField(
            model_name="endpointstate",
            name="unannounced_deaths",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="eventtype",
            name="lookup_fields",
            field=models.JSONField(blank=True, db_default=[], default=list),
        ),
        migrations.AddField(
            model_name="rejectedpublish",
            name="announced",
            field=models.BooleanField(db_default=False, help_text="To the platform's endpoints."),
        ),
        migrations.AddField(
            model_name="secret",
            name="public_key",
            field=models.CharField(blank=True, db_default="", default="", max_length=64),
        ),
        migrations.AddField(
            model_name="storedanswer",
            name="merchant",
            field=models.CharField(db_default="", help_text="Whose data it holds.", max_length=255),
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
                    ("erasure", "Erase a merchant's data"),
                ],
                max_length=24,
            ),
        ),
        migrations.AlterField(
            model_name="credential",
            name="kind",
            field=models.CharField(
                choices=[
                    ("headers", "Headers"),
                    ("client_key", "Client Key"),
                    ("client_secret", "Client Secret"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="reason",
            field=models.CharField(
                choices=[
                    ("final_status", "Final Status"),
                    ("out_of_attempts", "Out Of Attempts"),
                    ("held_too_long", "Held Too Long"),
                    ("endpoint_deleted", "Endpoint Deleted"),
                    ("filtered", "Filtered"),
                    ("erased", "Erased"),
                ],
                max_length=16,
                null=True,
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(("test", True)),
                fields=["merchant", "accepted_at"],
                name="event_tests",
            ),
        ),
        migrations.AddIndex(
            model_name="rejectedpublish",
            index=models.Index(
                condition=models.Q(("announced", False)), fields=["id"], name="rejected_new"
            ),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="profile",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="endpoints",
                to="webhooks.profile",
            ),
        ),
        migrations.AddField(
            model_name="publication",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="publications",
                to="webhooks.eventtype",
            ),
        ),
    ]
