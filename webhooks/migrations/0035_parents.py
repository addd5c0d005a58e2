import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

from webhooks.migrations._operations import AddColumn, OnlineMigration


class Migration(OnlineMigration):
    dependencies = [
        ("merchants", "0005_parents"),
        ("webhooks", "0034_tls_1_2"),
    ]

    operations = [
        AddColumn(
            model_name="endpoint",
            name="children",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="event",
            name="parent",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="merchants.merchant",
            ),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="reason",
            field=models.CharField(
                choices=[
                    ("final_status", "Final Status"),
                    ("out_of_attempts", "Out Of Attempts"),
                    ("held_too_long", "Held Too Long"),
                    ("endpoint_deleted", "Endpoint Deleted"),
                    ("filtered", "Filtered"),
                    ("erased", "Erased"),
                    ("withdrawn", "Withdrawn"),
                    ("copied", "Copied"),
                    ("parent_changed", "Parent Changed"),
                ],
                max_length=16,
                null=True,
            ),
        ),
        migrations.CreateModel(
            name="FormerParent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("left_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "cleared_at",
                    models.DateTimeField(help_text="Set once nothing is left waiting.", null=True),
                ),
                (
                    "child",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="merchants.merchant",
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="merchants.merchant",
                    ),
                ),
            ],
        ),
    ]
