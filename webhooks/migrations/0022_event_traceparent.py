from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0021_exact_fractions"),
    ]

    operations = [
        migrations.AddField(
            model_name="event",
            name="traceparent",
            field=models.TextField(help_text="Of its span, if tracing was on.", null=True),
        ),
    ]
