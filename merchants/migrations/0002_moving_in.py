from django.db import migrations, models

import merchants.models.api_key


class Migration(migrations.Migration):
    dependencies = [
        ("merchants", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="apikey",
            name="expires_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="apikey",
            name="scopes",
            field=models.JSONField(default=merchants.models.api_key.every_scope),
        ),
        migrations.AddField(
            model_name="merchant",
            name="deleted_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="merchant",
            name="notice_addresses",
            field=models.JSONField(
                blank=True,
                db_default=[],
                default=list,
                help_text="Further ones, which the merchant sets.",
            ),
        ),
    ]
