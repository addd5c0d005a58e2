from django.db import migrations, models

import webhooks.models.exact_json


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0020_searches_and_totals"),
    ]

    operations = [
        migrations.AlterField(
            model_name="endpoint",
            name="filters",
            field=models.JSONField(
                blank=True,
                db_default=[],
                decoder=webhooks.models.exact_json.Decoder,
                default=list,
                encoder=webhooks.models.exact_json.Encoder,
            ),
        ),
        migrations.AlterField(
            model_name="eventtype",
            name="example",
            field=models.JSONField(
                decoder=webhooks.models.exact_json.Decoder,
                encoder=webhooks.models.exact_json.Encoder,
            ),
        ),
    ]
