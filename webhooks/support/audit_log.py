"""Reading the audit log: its filters and its wording, for admin and the API alike."""

import json
import re
from datetime import datetime
from functools import reduce
from operator import or_
from typing import Any
from uuid import UUID

from django.db.models import Q, Value
from django.db.models.functions import Replace
from django.db.models.lookups import In

from merchants import access_log, audit
from merchants.models import ApiKey, AuditEntry
from webhooks.history.selections import Selection
from webhooks.models import BulkJob
from webhooks.support import wording

# A bulk job's actions are named for its kind, as in `dead_letters.started`. Its label says what it
# does, and starts with the verb.
_JOB_STEPS = ("started", "stopped")
# The kinds whose names do not say what the job does, so that pages give the label instead.
_NAMED_FOR_ROWS = (
    BulkJob.Kind.DEAD_LETTERS,
    BulkJob.Kind.REJECTED_PUBLISHES,
    BulkJob.Kind.RECEIPTS,
)
_JOB_WORDING = {
    f"{kind}.{step}": f"{kind.label}: {step}" for kind in _NAMED_FOR_ROWS for step in _JOB_STEPS
}


def matching(
    *,
    action: str = "",
    actor: str = "",
    actor_kind: str = "",
    target: str = "",
    merchant_id: str = "",
    event_id: UUID | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Q:
    """Every filter takes a whole value, in either case, and never a part of one."""
    wanted = Selection(since=since, until=until).within("created_at")
    if action:
        wanted &= reduce(or_, map(_action, action.split(",")))
    if actor:
        wanted &= _actor(actor)
    if actor_kind:
        wanted &= Q(actor_kind=actor_kind)
    if target:
        wanted &= _target(target)
    if merchant_id:
        wanted &= Q(merchant=merchant_id)
    if event_id:
        shown = Q(action=access_log.PAYLOAD_READ, detail__events__icontains=str(event_id))
        wanted &= Q(target=str(event_id)) | shown
    return wanted


def action_of(entry: AuditEntry) -> str:
    return _JOB_WORDING.get(entry.action) or " ".join(_words(entry.action)).capitalize()


def shown_detail(entry: AuditEntry) -> dict[str, Any]:
    """The error of a ping or a sample can quote the receiver's redirect, and its query with it."""
    detail: dict[str, Any] = json.loads(wording.masked(json.dumps(entry.detail)))
    if error := detail.get("error"):
        detail["error"] = wording.answered(error)
    return detail


def _action(typed: str) -> Q:
    """A whole action as it is stored or as pages word it, or all of its noun, or its verb.

    The verb can be in the present, so `replay` finds `delivery.replayed` and bulk replays too.
    """
    name = "_".join(_words(typed))
    forms = _with_past_tenses(name)
    found = Q(In(Replace("action", Value("."), Value("_")), forms))
    found |= Q(action__startswith=f"{name}.")
    for form in forms:
        found |= Q(action__endswith=f".{form}")
    for kind in BulkJob.Kind:
        label = _words(kind.label)
        for step in _JOB_STEPS:
            if name in (*_with_past_tenses(label[0]), "_".join(label), "_".join([*label, step])):
                found |= Q(action=f"{kind}.{step}")
    return found


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s._:]+", text.lower())


def _with_past_tenses(phrase: str) -> list[str]:
    """Its first word is the verb, as in `sign_in`. A form that is no word finds nothing."""
    verb, joiner, rest = phrase.partition("_")
    forms = verb, f"{verb}d", f"{verb}ed", f"{verb.removesuffix('y')}ied"
    return [form + joiner + rest for form in forms]


def _actor(typed: str) -> Q:
    """A name as the log gives it, a portal's user whatever the visit, or a key's name or id."""
    id = _uuid(typed)
    keys = ApiKey.objects.filter(Q(id=id) if id else Q(name__iexact=typed))
    found = Q(actor__iexact=typed) | Q(actor__istartswith=f"{typed} (portal visit ")
    kinds = audit.Kind.PLATFORM, audit.Kind.MERCHANT
    return found | Q(actor_kind__in=kinds, actor__in=[str(key) for key in keys])


def _target(typed: str) -> Q:
    """Only the exact spelling has an index, and two merchants' ids can differ by case alone."""
    if id := _uuid(typed):
        return Q(target__in=[typed, str(id)])
    exact = Q(target=typed)
    return exact if AuditEntry.objects.filter(exact).exists() else Q(target__iexact=typed)


def _uuid(text: str) -> UUID | None:
    try:
        return UUID(text)
    except ValueError:
        return None
