"""Keeping a task, Kafka record or outbox row that we refused, since its sender cannot be told."""

import hashlib
import json
import logging
import reprlib
from collections.abc import Mapping
from contextlib import suppress

from django.db import transaction

from webhooks import formats
from webhooks.contract import event_labels, payloads
from webhooks.contract.refusals import Refusal
from webhooks.keys import data_digests
from webhooks.models import RejectedPublish
from webhooks.publishing import rejected_erasure
from webhooks.sql import database_errors

logger = logging.getLogger(__name__)


def reason_for(error: Exception) -> str:
    """Every member of staff sees a reason, and only a refusal is sure not to quote the payment."""
    if isinstance(error, Refusal):
        return str(error)
    logger.error("An event cannot be stored", exc_info=error)
    code = database_errors.sqlstate(error)
    cause = f"{type(error).__name__}, SQLSTATE {code}" if code else type(error).__name__
    return f"Storing it failed twice ({cause}). The log has more."


@transaction.atomic
def keep(
    task_id: str,
    position: int,
    payload: str,
    reason: str,
    raw: bytes | None = None,
    *,
    has_event: bool = True,
) -> None:
    """Keeping the same one again does nothing, so a message can be delivered twice."""
    payload = _storable(payload)
    row = RejectedPublish(
        task_id=_storable(task_id)[:255],
        position=position,
        digest=digest_of(payload),
        payload=payload,
        has_event=has_event,
        message=raw,
        reason=_storable(reason),
        **event_labels.of(payload),
    )
    rejected_erasure.insert_without_erased_data(row)
    logger.warning("Rejected event %d of %r", position, row.task_id)


def digest_of(payload: str) -> str:
    if formats.in_force() < formats.NEWEST:
        # The last release's workers may be given the same message, and this is their digest.
        return hashlib.sha256(payload.encode()).hexdigest()
    return data_digests.of(payload.encode(), b"rejected publish").hex()


def as_json(event: object) -> str:
    """Written as publishing would write it, so that a replay sends the same numbers and times."""
    with suppress(Refusal):
        if isinstance(event, Mapping) and isinstance(data := event.get("data"), bytes):
            event = {**event, "data": data.decode(errors="surrogateescape")}
        return payloads.write(event).decode()
    # It holds what no event may, such as NaN or half a surrogate pair, and is kept only to be read.
    try:
        return json.dumps(event, default=str)
    except RecursionError:
        return json.dumps(reprlib.repr(event))


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\0")
