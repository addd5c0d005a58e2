from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0009_overwritten_disables"),
    ]

    operations = [
        migrations.AddField(
            model_name="eventtype",
            name="checks_formats",
            field=models.BooleanField(db_default=False, default=True),
        ),
    ]
