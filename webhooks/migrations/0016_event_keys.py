"""Copy the idempotency keys to their own table, in steps. If it is interrupted, it carries on."""

import hmac
from typing import Any
from uuid import UUID

from django.db import migrations, transaction

STEP = 10_000
# The same as `_copy_in_python`, in a fraction of the time. PostgreSQL has SHA-256, but no HMAC.
COPY_IN_POSTGRESQL = """
    INSERT INTO webhooks_eventkey (id, event_id, used_on)
    SELECT encode(set_byte(set_byte(substr(mac, 1, 16), 6, get_byte(mac, 6) & 15 | 64),
                           8, get_byte(mac, 8) & 63 | 128), 'hex')::uuid, id, used_on
    FROM (
        SELECT id, accepted_at::date AS used_on, sha256(%s || sha256(%s || convert_to(
            concat_ws(chr(10), merchant_id, type, idempotency_key), 'UTF8'))) AS mac
        FROM ({}) AS step (id, accepted_at, merchant_id, type, idempotency_key)
        OFFSET 0
    ) AS keyed
    ON CONFLICT DO NOTHING"""


def copy_keys(apps: Any, schema_editor: Any) -> None:
    events = apps.get_model("webhooks", "Event").objects.order_by("accepted_at")
    key_model = apps.get_model("webhooks", "EventKey")
    salt = bytes(apps.get_model("webhooks", "IdSalt").objects.get().value)
    bookmark, _ = apps.get_model("webhooks", "Bookmark").objects.get_or_create(job="event keys")

    while True:
        left = events.filter(accepted_at__gt=bookmark.position) if bookmark.position else events
        last = left.values_list("accepted_at", flat=True)[STEP - 1 :].first()
        step = (left.filter(accepted_at__lte=last) if last else left).exclude(idempotency_key=None)
        rows = step.values_list("id", "accepted_at", "merchant", "type", "idempotency_key")
        with transaction.atomic():
            if schema_editor.connection.vendor == "postgresql":
                _copy_in_postgresql(schema_editor, rows, salt)
            else:
                _copy_in_python(key_model, rows, salt)
            if last is None:
                bookmark.delete()
                return
            bookmark.position = last
            bookmark.save()


def _copy_in_python(key_model: Any, rows: Any, salt: bytes) -> None:
    def key_id(*parts: str) -> UUID:
        return UUID(bytes=hmac.digest(salt, "\n".join(parts).encode(), "sha256")[:16], version=4)

    keys = [
        key_model(id=key_id(*parts), event_id=id, used_on=accepted_at.date())
        for id, accepted_at, *parts in rows
    ]
    key_model.objects.bulk_create(keys, ignore_conflicts=True)


def _copy_in_postgresql(schema_editor: Any, rows: Any, salt: bytes) -> None:
    select, parameters = rows.query.sql_with_params()
    pads = [bytes(byte ^ pad for byte in salt.ljust(64, b"\0")) for pad in (0x5C, 0x36)]
    with schema_editor.connection.cursor() as cursor:
        cursor.execute(COPY_IN_POSTGRESQL.format(select), [*pads, *parameters])


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("webhooks", "0015_queue_and_history_columns"),
    ]

    operations = [
        migrations.RunPython(copy_keys),
    ]
