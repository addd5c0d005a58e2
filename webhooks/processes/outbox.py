"""The process that `start outbox` runs: a thread for each outbox, and reports of their faults."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from django import db
from django.conf import settings
from django.core.management import CommandError

from webhooks.processes import stop_on_signals, tune_interpreter
from webhooks.publishing.outbox import leases
from webhooks.publishing.outbox.reader import Reader
from webhooks.reporting import unread_sources

# How long the readers have to finish a commit. One that has not leaves its rows for the next.
FINISH_SECONDS = 5

logger = logging.getLogger(__name__)


def run() -> None:
    if not settings.WEBHOOKS_OUTBOXES:
        raise CommandError("Set WEBHOOKS_OUTBOX_URLS.")
    stopping = stop_on_signals()
    readers = [Reader(*outbox) for outbox in settings.WEBHOOKS_OUTBOXES.items()]
    threads = [
        threading.Thread(target=reader.run, args=[stopping], name=reader.name, daemon=True)
        for reader in readers
    ]
    tune_interpreter()
    for thread in threads:
        thread.start()
    logger.info("The outbox reader is ready.")
    while not stopping.wait(unread_sources.REPORT_SECONDS):
        _report(readers)
    deadline = time.monotonic() + FINISH_SECONDS
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))


def _report(readers: Sequence[Reader]) -> None:
    """A reader that waits for a frozen database cannot say so itself."""
    faults = {
        reader.name: f"The outbox {reader.name} cannot be read: {fault}"
        for reader in readers
        if (fault := reader.fault())
    }
    unread_sources.report(unread_sources.Kind.OUTBOX, faults)
    with suppress(db.Error):  # The readers log the same fault.
        db.close_old_connections()
        leases.forget_all_but([reader.name for reader in readers])
