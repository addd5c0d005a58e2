from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0026_stamp_index")]

    operations = [
        migrations.CreateModel(
            name="JobLock",
            fields=[],
            options={"proxy": True, "indexes": [], "constraints": []},
            bases=("webhooks.bookmark",),
        ),
    ]
