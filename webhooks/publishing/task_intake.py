"""Events that arrive as Celery tasks, whose publishers cannot be told of a refusal.

Each one ends as an event or as a rejected publish. If an error escapes from here, the message
must stay on the queue. Accepting it again doubles nothing.
"""

import hashlib
import json
import logging
import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress

from django.db import transaction

from webhooks.contract import event_labels, payloads
from webhooks.contract.refusals import Refusal
from webhooks.models import RejectedPublish
from webhooks.publishing import accepting, task_messages
from webhooks.publishing.task_messages import Message
from webhooks.sql import database_errors

logger = logging.getLogger(__name__)


def accept_one(task_id: str, arguments: Sequence[object], event: Mapping[str, object]) -> None:
    accept(task_messages.of_call(task_messages.PUBLISH, task_id, arguments, event))


def accept_batch(task_id: str, arguments: Sequence[object], keywords: Mapping[str, object]) -> None:
    accept(task_messages.of_call(task_messages.PUBLISH_BATCH, task_id, arguments, keywords))


def accept(message: Message) -> None:
    if message.fault:
        _reject_whole(message)
        return
    events = list(enumerate(message.events))
    for start in range(0, len(events), accepting.MAX_BATCH_EVENTS):
        part = dict(events[start : start + accepting.MAX_BATCH_EVENTS])
        if _try_to_publish(message.task_id, part):
            _publish_singly(message.task_id, part)


def _publish_singly(task_id: str, events: dict[int, object]) -> None:
    """Find the events that made their batch fail. One is rejected only after failing again."""
    for index, event in events.items():
        if error := _try_to_publish(task_id, {index: event}):
            logger.error("Event %d of task %r cannot be stored", index, task_id, exc_info=error)
            _keep(task_id, index, _as_json(event), _describe(error))


def _try_to_publish(task_id: str, events: dict[int, object]) -> Exception | None:
    """Return an error that waiting would not cure, and raise one that it would."""
    try:
        with transaction.atomic():
            results = accepting.publish_each(list(events.values()))
            for (index, event), result in zip(events.items(), results, strict=True):
                if isinstance(result, Refusal):
                    _keep(task_id, index, _as_json(event), str(result))
    except Exception as error:
        if database_errors.is_temporary(error):
            raise
        return error
    return None


def _describe(error: Exception) -> str:
    """Every member of staff sees a reason, and an error's own text may quote the payment."""
    code = getattr(error.__cause__, "pgcode", None)
    cause = f"{type(error).__name__}, SQLSTATE {code}" if code else type(error).__name__
    return f"Storing it failed twice ({cause}). The worker's log has more."


@transaction.atomic
def _reject_whole(message: Message) -> None:
    for index, event in enumerate(message.events):
        raw = None if index else message.raw
        _keep(message.task_id, index, _as_json(event), message.fault, raw)
    if not message.events:
        body = message.body
        text = body.decode(errors="backslashreplace") if isinstance(body, bytes) else _as_json(body)
        _keep(message.task_id, 0, text, message.fault, message.raw, has_event=False)


def _keep(
    task_id: str,
    position: int,
    payload: str,
    reason: str,
    raw: bytes | None = None,
    *,
    has_event: bool = True,
) -> None:
    payload = _storable(payload)
    RejectedPublish.objects.get_or_create(
        task_id=_storable(task_id)[:255],
        position=position,
        digest=hashlib.sha256(payload.encode()).hexdigest(),
        defaults={
            "payload": payload,
            "has_event": has_event,
            "message": raw,
            "reason": _storable(reason),
            **event_labels.of(payload),
        },
    )
    logger.warning("Rejected event %d of task %r", position, task_id[:255])


def _as_json(event: object) -> str:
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
