from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0004_pauses_and_outages"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="rejectedpublish",
            name="rejected_once",
        ),
        migrations.AddField(
            model_name="rejectedpublish",
            name="digest",
            field=models.CharField(
                db_default="",
                help_text="Of its content, since a publisher may give two tasks the same id.",
                max_length=64,
            ),
        ),
        migrations.AddField(
            model_name="rejectedpublish",
            name="dismissed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="rejectedpublish",
            name="has_event",
            field=models.BooleanField(
                db_default=True,
                help_text="False if no event could be read, so none can be replayed.",
            ),
        ),
        migrations.AddField(
            model_name="rejectedpublish",
            name="message",
            field=models.BinaryField(
                help_text="The bytes from the queue, if the message itself was at fault. Of a batch, only the first event holds them.",
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="rejectedpublish",
            name="payload",
            field=models.TextField(
                help_text="The event's arguments as JSON or, if there is no event, the message's body."
            ),
        ),
        migrations.AddConstraint(
            model_name="rejectedpublish",
            constraint=models.UniqueConstraint(
                fields=("task_id", "position", "digest"), name="rejected_once"
            ),
        ),
    ]
