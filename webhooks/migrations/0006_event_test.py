from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("webhooks", "0005_rejected_messages"),)

    operations = (
        # On SQLite, AddField would copy the table. This touches no row on either database.
        migrations.RunSQL(
            "ALTER TABLE webhooks_event ADD COLUMN test boolean DEFAULT false NOT NULL",
            "ALTER TABLE webhooks_event DROP COLUMN test",
            state_operations=[
                migrations.AddField(
                    "event",
                    "test",
                    models.BooleanField(db_default=False, help_text="Whether its body says so."),
                )
            ],
        ),
    )
