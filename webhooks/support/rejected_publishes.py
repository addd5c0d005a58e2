"""Publishing a rejected event again, once its merchant or its type exists."""

import json
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from merchants import audit
from webhooks import publishing
from webhooks.contract.refusals import Conflict, Refusal
from webhooks.models import RejectedPublish
from webhooks.support.selections import Selection, Step
from webhooks.support.wording import masked

STEP = 50
# No index covers a payload, so a search reads this many.
SEARCHED = 1000
_LONGEST_NAME = 255


@dataclass(frozen=True)
class Names:
    """What an accepted event shows even to a viewer. Any may be empty."""

    merchant: str
    type: str
    references: tuple[str, ...]


def names_of(rejected: RejectedPublish) -> Names:
    try:
        event = json.loads(rejected.payload)
    except (ValueError, RecursionError):
        event = None
    data = _member(event, "data")
    references = (_name(data, "order_id"), _name(data, "payment_id"), _name(event, "subject"))
    return Names(_name(event, "merchant"), _name(event, "type"), tuple(filter(None, references)))


def about(references: set[str]) -> list[RejectedPublish]:
    """The newest that wait for a replay, and have one of these orders, payments or subjects."""
    newest = matching(Selection()).order_by("-created_at")[:SEARCHED]
    return [row for row in newest.iterator(STEP) if references & set(names_of(row).references)]


def _member(parent: object, key: str) -> object:
    """It was refused, so it can have any shape."""
    return parent.get(key) if isinstance(parent, dict) else None


def _name(parent: object, key: str) -> str:
    value = _member(parent, key)
    text = str(value) if isinstance(value, str | int) else ""
    return masked(text[:_LONGEST_NAME]) if text.isprintable() else ""


def matching(selection: Selection, *, replayed_too: bool = False) -> QuerySet[RejectedPublish]:
    rows = RejectedPublish.objects.filter(selection.within("created_at"))
    rows = rows if replayed_too else rows.filter(replayed_at=None)
    return rows.filter(reason__icontains=selection.reason) if selection.reason else rows


@transaction.atomic
def replay_one(actor: audit.Actor, rejected: RejectedPublish) -> UUID:
    event_id = _publish(rejected.id)
    audit.record(actor, "rejected_publish.replayed", rejected, None, event=event_id)
    return event_id


def replay_step(selection: Selection, cursor: str) -> Step:
    rest = matching(selection).filter(id__gt=int(cursor or 0))
    ids = list(rest.order_by("id").values_list("id", flat=True)[:STEP])
    sent = 0
    for id in ids:
        with suppress(Refusal):
            _publish(id)
            sent += 1
    return Step(len(ids), sent, str(ids[-1]) if ids else "")


def _publish(id: int) -> UUID:
    waiting = RejectedPublish.objects.filter(id=id, replayed_at=None)
    rejected = waiting.select_for_update().first()
    if rejected is None:
        raise Conflict("It has been replayed already.")
    try:
        receipt = publishing.publish_event(json.loads(rejected.payload))
    except Refusal as refusal:
        raise type(refusal)(f"It was refused again. {refusal}") from None
    waiting.update(replayed_at=timezone.now(), replayed_as=receipt.id)
    return receipt.id
