from django.db import migrations, models

from webhooks.migrations._operations import AddColumn


class Migration(migrations.Migration):
    dependencies = (("webhooks", "0005_rejected_messages"),)

    operations = (
        AddColumn(
            "event",
            "test",
            models.BooleanField(db_default=False, help_text="Whether its body says so."),
        ),
    )
