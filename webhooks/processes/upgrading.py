"""A dispatcher's start ends an upgrade, since dispatchers are started last.

From then on payloads are encrypted, which takes a key pair. Making that needs the key service, and
publishing must not. So the format is raised only together with the pair.
"""

import logging
import threading
import time

from django import db
from django.db import transaction

from webhooks import formats
from webhooks.endpoints import profiles
from webhooks.keys import key_pairs, ring
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.operations import beat_jobs

# How long to wait for the database or the key service, or for `release` to migrate.
RETRY_SECONDS = 1

logger = logging.getLogger(__name__)


def finish_in_background() -> None:
    threading.Thread(target=_finish, name="upgrade", daemon=True).start()


def finish() -> bool:
    """Returns whether this call raised the format."""
    if key_pairs.current() is None:
        # This may wait for Vault, which must not happen while SQLite is locked.
        ring.sealing_label()
    with transaction.atomic():
        raised = formats.raise_to_newest()
        key_pairs.ensure()
        if raised:
            profiles.install()
            beat_jobs.install()
    return raised


def _finish() -> None:
    while True:
        try:
            if finish():
                logger.info("The upgrade is finished: format %d is in force", formats.NEWEST)
            return
        except (db.Error, KeyUnavailable):
            time.sleep(RETRY_SECONDS)  # The dispatch loop logs the same fault.
        finally:
            db.connection.close()
