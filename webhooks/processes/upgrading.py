"""A dispatcher's start ends an upgrade, since dispatchers are started last."""

import logging
import threading
import time

from django import db

from webhooks import formats

# How long to wait for a database that is away, or that `release` has yet to migrate.
RETRY_SECONDS = 1

logger = logging.getLogger(__name__)


def finish_in_background() -> None:
    threading.Thread(target=_finish, name="upgrade", daemon=True).start()


def _finish() -> None:
    while True:
        try:
            if formats.raise_to_newest():
                logger.info("The upgrade is finished: format %d is in force", formats.NEWEST)
            return
        except db.Error:
            time.sleep(RETRY_SECONDS)  # The dispatch loop logs the same fault.
        finally:
            db.connection.close()
