"""Handing committed forwards to the broker, at least once each."""

import logging
import uuid
from datetime import datetime, timedelta

from celery import current_app
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from kombu import Connection

from merchants import audit
from merchants.models import Merchant
from webhooks.contract.refusals import Conflict
from webhooks.inbound import erasing
from webhooks.inbound.models import Forward, Receipt
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.messaging import wakeups

TASK = "webhooks.inbound.relay"
# Longer than the broker's time-outs, 2 s to connect and 5 s to answer.
CLAIM = timedelta(seconds=15)
BATCH = 100

logger = logging.getLogger(__name__)


def send_due() -> None:
    options = {**settings.CELERY_BROKER_TRANSPORT_OPTIONS, "max_retries": 0}
    started = timezone.now()
    with current_app.connection_for_write(transport_options=options) as broker:
        while batch := list(_due(started).order_by("due_at").values_list("pk", flat=True)[:BATCH]):
            for pk in batch:
                if not _due(started).filter(pk=pk).update(due_at=timezone.now() + CLAIM):
                    continue
                forward = Forward.objects.select_related("receipt__provider").get(pk=pk)
                try:
                    _send(forward, broker)
                except KeyUnavailable as error:
                    # The next one may be under another key.
                    logger.warning("Forward %d must wait (%s)", pk, error)
                    continue
                except Exception as error:
                    logger.warning("Forward %d must wait (%s)", pk, error)
                    return
                _mark_sent(forward)


@transaction.atomic
def send_again(receipt: Receipt, actor: audit.Actor) -> None:
    """For a message that the broker or the other service lost."""
    if not Forward.objects.filter(receipt=receipt).update(sent_at=None, due_at=timezone.now()):
        raise Conflict(f"{receipt} was not forwarded, or its body is no longer kept.")
    audit.record(
        actor, "inbound.forwarded_again", receipt.provider.route, None, event_id=str(receipt)
    )
    wakeups.after_commit(TASK)


@transaction.atomic
def _mark_sent(forward: Forward) -> None:
    # With the lock, either we see that its merchant is deleted, or the erasure sees it as sent.
    receipt = Receipt.objects.select_for_update().get(id=forward.pk)
    Forward.objects.filter(pk=forward.pk).update(sent_at=timezone.now())
    if Merchant.objects.filter(id=receipt.merchant or "", deleted_at__isnull=False).exists():
        erasing.erase([receipt])


def _due(time: datetime) -> QuerySet[Forward]:
    return Forward.objects.filter(due_at__lte=time, sent_at=None)


def _send(forward: Forward, broker: Connection) -> None:
    receipt = forward.receipt
    current_app.send_task(
        forward.task,
        kwargs={
            "provider": receipt.provider.name,
            "event_id": receipt.event_id,
            "event_type": receipt.event_type,
            "idempotency_key": receipt.idempotency_key,
            "body": forward.body,
        },
        # What Celery shows of the arguments in the other service's logs.
        kwargsrepr=repr({"idempotency_key": receipt.idempotency_key}),
        # A header, because a task with a fixed signature would fail on another argument.
        headers={"test": receipt.test},
        task_id=str(uuid.uuid5(uuid.NAMESPACE_URL, receipt.idempotency_key)),
        queue=forward.queue,
        connection=broker,
        retry=False,
    )
