"""Celery entry points. The names are public: platform services enqueue the first two.

The worker reads those two from their queue itself: see `task_messages` for why. Celery runs them
only if a sender puts them on the queue of the other jobs.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery import shared_task
from celery.exceptions import Reject
from django import db

from webhooks.deliveries import former_parents, holding
from webhooks.dispatch import process
from webhooks.endpoints import request_options, rotation, sunsets
from webhooks.health import (
    attempt_refunds,
    endpoint_notices,
    suspension,
    tls_deadlines,
    tls_warnings,
)
from webhooks.history import retention
from webhooks.keys import token_rotation
from webhooks.messaging import notices, wakeups
from webhooks.operations import announcements, clock_repair, housekeeping
from webhooks.publishing import task_intake, task_messages
from webhooks.reporting import counters
from webhooks.sql import database_errors
from webhooks.support import jobs

# The options of both publish tasks. Celery logs no traceback for an exception in `throws`.
_PUBLISHING: dict[str, Any] = {
    "bind": True,
    "acks_late": True,
    "typing": False,
    "throws": (task_intake.Rejected,),
}

logger = logging.getLogger(__name__)


@contextmanager
def _requeued_on_failure() -> Iterator[None]:
    """Until its event is committed, the message is the only copy, so it must not be dropped."""
    try:
        yield
    except Exception as error:
        away = database_errors.is_temporary(error)
        logger.warning("Publishing failed, and will be tried again", exc_info=not away)
        db.connection.close()
        time.sleep(1)
        # Not `retry`, which drops the message if the broker is away at that moment too.
        raise Reject(type(error).__name__, requeue=True) from None


@shared_task(name=task_messages.PUBLISH, **_PUBLISHING)
def publish(task: Any, /, *args: object, **event: object) -> None:
    with _requeued_on_failure():
        accepted = task_intake.accept_one(task.request.id, args, event)
    if not accepted:
        raise task_intake.Rejected


@shared_task(name=task_messages.PUBLISH_BATCH, **_PUBLISHING)
def publish_batch(task: Any, /, *args: object, **keywords: object) -> None:
    with _requeued_on_failure():
        accepted = task_intake.accept_batch(task.request.id, args, keywords)
    if not accepted:
        raise task_intake.Rejected


@shared_task(name=wakeups.DISPATCH)
def dispatch() -> None:
    process.dispatcher().dispatch()


@shared_task(name=wakeups.RECONCILE)
def reconcile() -> None:
    holding.reconcile()
    former_parents.reconcile()


@shared_task(name=wakeups.REFUND)
def refund_attempts() -> None:
    attempt_refunds.give_back()


@shared_task(name="webhooks.repair_times")
def repair_times() -> None:
    clock_repair.repair()


@shared_task(name="webhooks.suspend_unhealthy")
def suspend_unhealthy() -> None:
    suspension.suspend_unhealthy()


@shared_task(name=wakeups.CHECK_TLS)
def check_tls_deadlines() -> None:
    tls_deadlines.check()
    tls_warnings.warn()


@shared_task(name="webhooks.send_notices")
def send_notices() -> None:
    endpoint_notices.report_dead_letters()
    notices.send_due()


@shared_task(name="webhooks.announce")
def announce() -> None:
    announcements.announce()


@shared_task(name="webhooks.erase_retired_secrets")
def erase_retired_secrets() -> None:
    rotation.erase_retired()
    token_rotation.erase_retired()


@shared_task(name="webhooks.warn_of_expiring_certificates")
def warn_of_expiring_certificates() -> None:
    request_options.warn_of_expiring_certificates()


@shared_task(name="webhooks.tally_acceptances")
def tally_acceptances() -> None:
    counters.tally_acceptances()


@shared_task(name="webhooks.prune_events")
def prune_events() -> None:
    retention.prune_events()


@shared_task(name="webhooks.run_sunsets")
def run_sunsets() -> None:
    sunsets.run()


@shared_task(name="webhooks.tidy")
def tidy() -> None:
    housekeeping.tidy()


@shared_task(name=jobs.TASK)
def run_bulk_jobs() -> None:
    jobs.run()
