"""Note which versions have been published, so that they can never be replaced or deleted."""

from typing import Any

from django.db import migrations
from django.db.models import Min


def note_publications(apps: Any, schema_editor: Any) -> None:
    events, further, publications = (
        apps.get_model("webhooks", name).objects for name in ("Event", "EventBody", "Publication")
    )
    stored = {
        *events.values_list("type", "version").distinct(),
        *further.values_list("event__type", "version").distinct(),
    }
    # A version that is older than every stored event may have had events that were pruned.
    pruned = apps.get_model("webhooks", "Bookmark").objects.filter(job="retention").exists()
    oldest = events.aggregate(at=Min("accepted_at"))["at"]
    created = apps.get_model("merchants", "AuditEntry").objects.filter(action="event_type.created")
    younger = set(
        created.filter(created_at__gt=oldest).values_list("target", flat=True) if oldest else ()
    )
    for version in apps.get_model("webhooks", "EventType").objects.all():
        unknown = pruned and f"{version.name} v{version.version}" not in younger
        if unknown or (version.name, version.version) in stored:
            publications.create(version=version)


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0018_moving_in"),
    ]

    operations = [
        migrations.RunPython(note_publications),
    ]
