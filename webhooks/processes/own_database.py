"""Keeping a process off a database that belongs to another installation.

A process may start while its database is away, and a backup may be restored under a running one.
So the database is checked at the start, and again on each new connection.
"""

import logging
from contextlib import suppress
from functools import cache
from typing import Any
from uuid import UUID

from django import db
from django.core.management import CommandError
from django.db.backends.signals import connection_created

from webhooks.adoption import public_url
from webhooks.contract.refusals import Conflict

# That of the database which this process last accepted.
_identity: UUID | None = None

logger = logging.getLogger(__name__)


def require() -> None:
    try:
        with suppress(db.Error):
            _check()
    except Conflict as refusal:
        raise CommandError(refusal) from None
    finally:
        db.connection.close()  # The web process is about to fork.
    connection_created.connect(_check_connection)


def _check_connection(connection: Any, **signal: Any) -> None:
    """A refused database counts as one that is away, which every process waits out."""
    try:
        _check()
    except Conflict as refusal:
        connection.close()
        _log_once(str(refusal))
        raise db.OperationalError(str(refusal)) from None
    except db.Error:
        connection.close()  # Otherwise the next query would use it unchecked.
        raise


@cache
def _log_once(refusal: str) -> None:
    """The outage log gives only an outage's first cause, which may be a failed connection."""
    logger.error("%s", refusal)


def _check() -> None:
    global _identity  # noqa: PLW0603 - it lasts as long as the process
    found = public_url.installation()
    if found is None:
        if _identity:
            raise Conflict("The database has been replaced by one that has not been released.")
    # After a move, the processes with the old URL carry on until they are replaced.
    elif found.identity != _identity:
        public_url.check(found.public_url)
        _identity = found.identity
