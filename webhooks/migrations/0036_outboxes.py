from django.db import migrations, models

from webhooks.migrations._operations import AddColumn, OnlineMigration


class Migration(OnlineMigration):
    dependencies = [
        ("webhooks", "0035_parents"),
    ]

    operations = [
        migrations.CreateModel(
            name="Outbox",
            fields=[
                (
                    "name",
                    models.TextField(
                        help_text="Its server and database.", primary_key=True, serialize=False
                    ),
                ),
                (
                    "reader",
                    models.CharField(
                        blank=True, help_text="The process with the lease.", max_length=300
                    ),
                ),
                (
                    "renewed_at",
                    models.DateTimeField(help_text="When the lease was last taken or renewed."),
                ),
                (
                    "read_until",
                    models.DateTimeField(
                        help_text="No row was seen to be waiting since before this."
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "outboxes",
            },
        ),
        AddColumn(
            model_name="installation",
            name="copied",
            field=models.BooleanField(
                db_default=False, help_text="Whether it was adopted as a copy."
            ),
        ),
        migrations.AlterField(
            model_name="unreadsource",
            name="kind",
            field=models.CharField(
                choices=[
                    ("redis_list", "Redis List"),
                    ("kafka_topic", "Kafka Topic"),
                    ("outbox", "Outbox"),
                ],
                max_length=16,
            ),
        ),
    ]
