from django.db import migrations, models

from webhooks.migrations._operations import OnlineMigration


class Migration(OnlineMigration):
    dependencies = [
        ("inbound", "0003_published_as"),
    ]

    operations = [
        migrations.AddField(
            model_name="receipt",
            name="merchant",
            field=models.CharField(
                help_text="Whose data it holds, if we could tell.", max_length=255, null=True
            ),
        ),
        migrations.AlterField(
            model_name="receipt",
            name="outcome",
            field=models.CharField(
                choices=[
                    ("handled", "Handled"),
                    ("already_done", "Already done"),
                    ("ignored", "Ignored"),
                    ("in_review", "In review"),
                    ("declined", "Rejected in review"),
                    ("unfit", "Did not fit"),
                    ("dismissed", "Dismissed"),
                    ("dropped", "Dropped"),
                ],
                max_length=16,
            ),
        ),
    ]
