from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from webhooks.migrations._operations import AddColumn, OnlineMigration


class Migration(OnlineMigration):
    dependencies = [("merchants", "0003_audit_time")]

    operations = [
        AddColumn(
            "merchant",
            "endpoint_limit",
            models.PositiveSmallIntegerField(
                db_default=20,
                default=20,
                help_text="How many endpoints it can have, up to 100.",
                validators=[MinValueValidator(1), MaxValueValidator(100)],
            ),
        ),
    ]
