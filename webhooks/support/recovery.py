"""An endpoint's recovery, cut into the steps of a job."""

from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from webhooks.history import replay
from webhooks.history.selections import Selection, Step
from webhooks.models import Endpoint, Event
from webhooks.models.days import days_of


def matching(selection: Selection) -> QuerySet[Event]:
    since, until = selection.since or replay.window_start(), selection.until or timezone.now()
    endpoint = Endpoint.objects.get(id=str(selection.endpoint))
    return replay.events_in(endpoint, since, until, selection.type)


def run_step(selection: Selection, cursor: str) -> Step:
    time, _, id = cursor.partition(" ")
    after = (datetime.fromisoformat(time), UUID(id)) if cursor else None
    events = replay.next_step(matching(selection), after)
    if not events:
        return Step()
    endpoint, last = Endpoint.objects.get(id=str(selection.endpoint)), events[-1]
    sent = replay.queue_missing(endpoint, events, selection.counted_at)
    examined = Event.objects.filter(id__in=[event.id for event in events], day__in=days_of(events))
    withdrawn = replay.count_withdrawn(endpoint, examined)
    return Step(len(events), sent, f"{last.accepted_at.isoformat()} {last.id}", withdrawn)
