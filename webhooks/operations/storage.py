"""Whether the database can store an event, found without storing anything.

Writing a row would not tell. On a full disk a small row still fits into a half-empty page, and a
large one into the pages that the previous test left free. So the test writes a temporary file
beside the database's own files, which always takes new room and gives it back at once.
"""

import errno
import tempfile
from pathlib import Path

from django import db
from django.db import transaction

from webhooks import sql
from webhooks.contract import payloads
from webhooks.sql import database_errors

ROOM_BYTES = 2 * payloads.MAX_BYTES

FULL = "The database's disk is full."
READ_ONLY = "The database is read-only."
SILENT = "The database does not answer."

# PostgreSQL's SQLSTATE codes.
_DISK_FULL, _OVER_A_CONFIGURED_LIMIT = "53100", "53400"


def fault() -> str | None:
    try:
        return _sqlite_fault() if db.connection.vendor == "sqlite" else _postgresql_fault()
    except db.Error:
        return SILENT


def _postgresql_fault() -> str | None:
    try:
        with transaction.atomic(), db.connection.cursor() as cursor:
            cursor.execute("SHOW transaction_read_only")
            if cursor.fetchone() == ("on",):
                return READ_ONLY
            sql.execute("operations/write_temporary_file", bytes=ROOM_BYTES)
    except db.OperationalError as error:
        code = database_errors.sqlstate(error)
        if code == _DISK_FULL:
            return FULL
        # A low `temp_file_limit` forbids the test, and says nothing against the database.
        if code != _OVER_A_CONFIGURED_LIMIT:
            raise
    return None


def _sqlite_fault() -> str | None:
    try:
        with tempfile.TemporaryFile(dir=Path(db.connection.settings_dict["NAME"]).parent) as file:
            file.write(bytes(ROOM_BYTES))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return FULL
        return f"The database's folder cannot be written to: {error.strerror}."
    db.connection.ensure_connection()
    return None
