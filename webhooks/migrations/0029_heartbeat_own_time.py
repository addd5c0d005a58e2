from django.db import migrations, models

from webhooks.migrations._operations import OnlineMigration


class Migration(OnlineMigration):
    dependencies = [("webhooks", "0028_data_format")]

    operations = [
        migrations.AddField(
            model_name="heartbeat",
            name="own_time",
            field=models.DateTimeField(
                help_text="What its own clock said at `seen_at`.", null=True
            ),
        ),
    ]
