"""The part of a parent's erasure that lies in its children's events, which stay."""

import json
from collections import defaultdict
from datetime import datetime
from uuid import UUID

from webhooks.history import replay
from webhooks.models import Endpoint, Event
from webhooks.models.days import days_of
from webhooks.subscriptions import parents


def erase_some_filters(parent_id: str, cursor: str) -> str:
    """A child's event quotes each filter that kept it from one of the parent's endpoints.

    Returns the cursor of the next step, which is empty once they are all erased.
    """
    endpoints = Endpoint.objects.filter(merchant=parent_id, children=True)
    ours = set(map(str, endpoints.values_list("id", flat=True)))
    time, _, id = cursor.partition(" ")
    after = (datetime.fromisoformat(time), UUID(id)) if cursor else None
    excluded = Event.objects.filter(
        merchant__in=parents.children_ever(parent_id), parent=parent_id, exclusions__isnull=False
    )
    if not ours or not (step := replay.next_step(excluded, after)):
        return ""
    events = Event.objects.filter(id__in=[event.id for event in step], day__in=days_of(step))
    alike = defaultdict(list)
    for event_id, text in events.exclude(exclusions=None).values_list("id", "exclusions"):
        alike[str(text)].append(event_id)
    for text, ids in alike.items():
        kept = {to: predicate for to, predicate in json.loads(text).items() if to not in ours}
        unchanged = Event.objects.filter(id__in=ids, day__in=days_of(step), exclusions=text)
        unchanged.update(exclusions=json.dumps(kept) if kept else None)
    return f"{step[-1].accepted_at.isoformat()} {step[-1].id}"
