import django.db.models.deletion
from django.db import migrations, models

from webhooks.migrations._operations import OnlineMigration


class Migration(OnlineMigration):
    dependencies = [
        ("merchants", "0004_endpoint_limit"),
    ]

    operations = [
        migrations.AddField(
            model_name="merchant",
            name="parent",
            field=models.ForeignKey(
                blank=True,
                help_text="The marketplace that can have its events too.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="children",
                to="merchants.merchant",
            ),
        ),
    ]
