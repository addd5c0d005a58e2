from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0023_notice_outcomes_and_reports"),
    ]

    operations = [
        migrations.CreateModel(
            name="UnreadSource",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("redis_list", "Redis List"), ("kafka_topic", "Kafka Topic")],
                        max_length=16,
                    ),
                ),
                ("name", models.CharField(max_length=300)),
                ("reason", models.TextField()),
                ("seen_at", models.DateTimeField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("kind", "name"), name="one_unread_source")
                ],
            },
        ),
    ]
