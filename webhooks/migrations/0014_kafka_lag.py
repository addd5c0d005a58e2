from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0013_end_reasons"),
    ]

    operations = [
        migrations.AddField(
            model_name="heartbeat",
            name="lag",
            field=models.BigIntegerField(
                db_default=0, help_text="Kafka records that it has yet to accept."
            ),
        ),
    ]
