from django.db import migrations, models

from webhooks.migrations._operations import AddColumn, OnlineMigration


class Migration(OnlineMigration):
    dependencies = [("webhooks", "0033_copies")]

    operations = [
        migrations.AddField(
            "endpoint",
            "tls_1_2_until",
            models.DateField(blank=True, null=True, verbose_name="TLS 1.2 until"),
        ),
        AddColumn(
            "endpoint", "suspended_for_tls", models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddField(
            "endpointstate",
            "tls_check_at",
            models.DateTimeField(
                help_text="When we next look whether it has left TLS 1.2, after its time on it.",
                null=True,
            ),
        ),
    ]
