import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0002_postgresql_storage"),
    ]

    operations = [
        migrations.AlterField(
            model_name="eventbody",
            name="event",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="later_bodies",
                to="webhooks.event",
            ),
        ),
    ]
