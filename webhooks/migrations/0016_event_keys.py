"""Copy the idempotency keys to their own table, in steps. If it is interrupted, it carries on."""

import hmac
from typing import Any
from uuid import UUID

from django.db import migrations, transaction

STEP = 10_000


def copy_keys(apps: Any, schema_editor: Any) -> None:
    events = apps.get_model("webhooks", "Event").objects.order_by("accepted_at")
    key_model = apps.get_model("webhooks", "EventKey")
    salt = bytes(apps.get_model("webhooks", "IdSalt").objects.get().value)
    bookmark, _ = apps.get_model("webhooks", "Bookmark").objects.get_or_create(job="event keys")

    def key_id(*parts: str) -> UUID:
        return UUID(bytes=hmac.digest(salt, "\n".join(parts).encode(), "sha256")[:16], version=4)

    while True:
        left = events.filter(accepted_at__gt=bookmark.position) if bookmark.position else events
        last = left.values_list("accepted_at", flat=True)[STEP - 1 :].first()
        step = (left.filter(accepted_at__lte=last) if last else left).exclude(idempotency_key=None)
        rows = step.values_list("id", "accepted_at", "merchant", "type", "idempotency_key")
        keys = [
            key_model(id=key_id(*parts), event_id=id, used_on=accepted_at.date())
            for id, accepted_at, *parts in rows
        ]
        with transaction.atomic():
            key_model.objects.bulk_create(keys, ignore_conflicts=True)
            if last is None:
                bookmark.delete()
                return
            bookmark.position = last
            bookmark.save()


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("webhooks", "0015_queue_and_history_columns"),
    ]

    operations = [
        migrations.RunPython(copy_keys),
    ]
