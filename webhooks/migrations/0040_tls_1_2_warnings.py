from django.db import migrations, models

from webhooks.migrations._operations import OnlineMigration


class Migration(OnlineMigration):
    dependencies = [("webhooks", "0039_external_id")]

    operations = [
        migrations.AlterField(
            "endpointreport",
            "kind",
            models.CharField(
                choices=[
                    ("dead_letters", "Dead Letters"),
                    ("failing", "Failing"),
                    ("backlog", "Backlog"),
                    ("tls_1_2", "TLS 1.2"),
                ],
                max_length=16,
            ),
        ),
    ]
