from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("portal", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="visit",
            name="read_only",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
