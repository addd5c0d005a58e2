"""Publishing a rejected event again, once its merchant or its type exists."""

import json
from contextlib import suppress
from decimal import Decimal
from functools import reduce
from operator import or_
from uuid import UUID

import msgspec
from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from merchants import audit
from webhooks import publishing
from webhooks.contract.refusals import Conflict, Refusal
from webhooks.history.references import in_any_case
from webhooks.history.selections import Selection, Step
from webhooks.models import RejectedPublish
from webhooks.models.event import REFERENCES

STEP = 50


def about(references: set[str]) -> QuerySet[RejectedPublish]:
    """Those that wait for a person and have one of these orders, payments or subjects."""
    named = reduce(or_, (Q(in_any_case(name, references)) for name in REFERENCES))
    return RejectedPublish.objects.waiting().filter(named).order_by("-created_at")


def listed(selection: Selection) -> QuerySet[RejectedPublish]:
    rows = RejectedPublish.objects.filter(selection.within("created_at"))
    return rows.filter(reason__icontains=selection.reason) if selection.reason else rows


def waiting(selection: Selection) -> QuerySet[RejectedPublish]:
    return listed(selection) & RejectedPublish.objects.waiting()


def matching(selection: Selection) -> QuerySet[RejectedPublish]:
    """Those that a replay of this selection would take."""
    return waiting(selection).filter(has_event=True)


@transaction.atomic
def dismiss_one(actor: audit.Actor, rejected: RejectedPublish) -> None:
    if not RejectedPublish.objects.waiting().filter(id=rejected.id).update(dismissed_at=Now()):
        raise Conflict("It has been replayed or dismissed already.")
    audit.record(actor, "rejected_publish.dismissed", rejected, None)


@transaction.atomic
def dismiss_all(actor: audit.Actor, selection: Selection) -> int:
    count = waiting(selection).update(dismissed_at=Now())
    detail = msgspec.to_builtins(selection) | {"count": count}
    audit.record(actor, "rejected_publishes.dismissed", "Rejected publishes", None, **detail)
    return count


@transaction.atomic
def replay_one(actor: audit.Actor, rejected: RejectedPublish) -> UUID:
    event_id = _publish(rejected.id)
    audit.record(actor, "rejected_publish.replayed", rejected, None, event=event_id)
    return event_id


def run_step(selection: Selection, cursor: str) -> Step:
    rest = matching(selection).filter(id__gt=int(cursor or 0))
    ids = list(rest.order_by("id").values_list("id", flat=True)[:STEP])
    sent = 0
    for id in ids:
        with suppress(Refusal):
            _publish(id)
            sent += 1
    return Step(len(ids), sent, str(ids[-1]) if ids else "")


def _publish(id: int) -> UUID:
    unreplayed = RejectedPublish.objects.filter(id=id, replayed_at=None)
    rejected = unreplayed.select_for_update().first()
    if rejected is None:
        raise Conflict("It has been replayed already.")
    if not rejected.has_event:
        raise Conflict("This message holds no event. Its publisher must send it again.")
    try:
        receipt = publishing.publish_event(json.loads(rejected.payload, parse_float=Decimal))
    except Refusal as refusal:
        raise type(refusal)(f"It was refused again. {refusal}") from None
    unreplayed.update(replayed_at=timezone.now(), replayed_as=receipt.id)
    return receipt.id
