"""Searching everything that the database holds, as someone with a dump and every key could."""

from django.apps import apps
from django.db import connection

from webhooks.deliveries import first_success
from webhooks.keys import payload_keys, ring
from webhooks.models import Delivery, StoredAnswer, compression, encrypted


def holding(text):
    """Each "table.column" in which a value holds this text, once decompressed or decrypted."""
    return readable(text) | {column for column, value in _decrypted() if text in _as_text(value)}


def readable(text):
    """Each "table.column" in which someone with no key finds this text."""
    found = set()
    with connection.cursor() as cursor:
        # On PostgreSQL this leaves out the partitions, whose rows are read through their tables.
        for table in connection.introspection.table_names(cursor):
            cursor.execute(f'SELECT * FROM "{table}"')
            names = [column[0] for column in cursor.description]
            for row in cursor.fetchall():
                cells = zip(names, row, strict=True)
                found |= {f"{table}.{name}" for name, value in cells if text in _as_text(value)}
    return found


def _decrypted():
    for model in apps.get_models():
        for field in encrypted.fields_of(model):
            for row in model.objects.all():
                yield f"{model._meta.db_table}.{field.name}", getattr(row, field.name)
    for id, stored in Delivery.objects.exclude(first_success=None).values_list(
        "id", "first_success"
    ):
        [packed] = payload_keys.decrypt_all([stored], [first_success.owner(id)])
        yield "webhooks_delivery.first_success", packed
    for answer in StoredAnswer.objects.exclude(sealed=""):
        yield "webhooks_storedanswer.sealed", ring.unseal(answer.sealed, str(answer))


def _as_text(value):
    if isinstance(value, bytes | memoryview):
        return compression.decompress_all([value])[0].decode("latin-1")
    return str(value)
