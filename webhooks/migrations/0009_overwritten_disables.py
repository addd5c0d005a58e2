"""A disable by staff used to replace the merchant's own. The audit log still has both."""

from django.apps.registry import Apps
from django.db import migrations


def restore(apps: Apps, editor: object) -> None:
    entries = apps.get_model("merchants", "AuditEntry").objects
    for endpoint in apps.get_model("webhooks", "Endpoint").objects.filter(disabled_by="staff"):
        history = entries.filter(target=str(endpoint.id)).order_by("id")
        if enabled := history.filter(action="endpoint.enabled").last():
            history = history.filter(id__gt=enabled.id)
        if history.filter(action="endpoint.disabled").exclude(actor_kind="staff").exists():
            endpoint.merchant_disabled_too = True
            endpoint.save(update_fields=["merchant_disabled_too"])


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0008_disables_and_jobs"),
    ]

    operations = [migrations.RunPython(restore, migrations.RunPython.noop)]
