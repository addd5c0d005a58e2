"""Searching everything that the database holds, as someone with a dump of it could."""

from django.db import connection

from webhooks.keys import ring
from webhooks.models import StoredAnswer, compression


def holding(text):
    """Each "table.column" in which a value holds this text, once decompressed or decrypted."""
    found = set()
    with connection.cursor() as cursor:
        # On PostgreSQL this leaves out the partitions, whose rows are read through their tables.
        for table in connection.introspection.table_names(cursor):
            cursor.execute(f'SELECT * FROM "{table}"')
            names = [column[0] for column in cursor.description]
            for row in cursor.fetchall():
                cells = zip(names, row, strict=True)
                found |= {f"{table}.{name}" for name, value in cells if text in _as_text(value)}
    for answer in StoredAnswer.objects.exclude(sealed=""):
        if text in ring.unseal(answer.sealed, str(answer)):
            found.add("webhooks_storedanswer.sealed")
    return found


def _as_text(value):
    if isinstance(value, bytes | memoryview):
        return compression.decompress_all([value])[0].decode("latin-1")
    return str(value)
