import merchants.models.exact_text
from webhooks.migrations._operations import AddColumn, OnlineMigration


class Migration(OnlineMigration):
    dependencies = [
        ("webhooks", "0038_payload_keys"),
    ]

    operations = [
        AddColumn(
            model_name="event",
            name="external_id",
            field=merchants.models.exact_text.ExactText(max_length=255, null=True),
        ),
    ]
