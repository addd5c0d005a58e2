"""Pausing an endpoint that keeps failing, so that a short outage costs it no attempts.

A paused endpoint stays active and its deliveries stay pending. The dispatcher sends it one of them
at a time as a probe, and the first 2xx ends the pause.
"""

import logging
from collections.abc import Collection
from datetime import timedelta
from uuid import UUID

from django.db.models import F, Value
from django.db.models.functions import Greatest
from django.utils import timezone

from webhooks import sql
from webhooks.contract import pacing
from webhooks.contract.outcomes import ATTEMPT_SECONDS
from webhooks.health import failure_rule
from webhooks.models import Delivery, EndpointState, delivery

logger = logging.getLogger(__name__)


def pause_if_due(endpoint_ids: Collection[UUID]) -> None:
    """Apply the rule to endpoints that have just failed. The caller has locked their states."""
    now = timezone.now()
    states = EndpointState.objects.filter(endpoint__in=endpoint_ids)
    due = states.filter(failure_rule.enough_failed_events(), paused_since=None)
    if starting := list(due.values_list("endpoint", flat=True)):
        first_probe = Value(pacing.next_probe(now.timestamp()))
        states.filter(endpoint__in=starting).update(
            paused_since=now, next_slot=Greatest(F("next_slot"), first_probe)
        )
    for endpoint_id in starting:
        logger.warning(
            "The endpoint keeps failing, and is paused", extra={"endpoint_id": endpoint_id}
        )
    for state in states.exclude(paused_since=None):
        _make_retries_due(state)


def end_those_no_longer_due() -> None:
    """Failures age out of the window, and those from an outage of ours are given back.

    If the pause went on, its few remaining deliveries would be probed for ever: they would never
    become dead letters, and the endpoint would never be suspended.
    """
    with sql.indexed_transaction(durable=True):
        lapsed = EndpointState.objects.paused().exclude(failure_rule.enough_failed_events())
        locked = lapsed.select_for_update(no_key=True, skip_locked=True, of=["self"])
        EndpointState.objects.filter(pk__in=list(locked.values_list("pk", flat=True))).update(
            paused_since=None, resumed_at=timezone.now(), next_slot=0
        )


def _make_retries_due(state: EndpointState) -> None:
    """The pause now does the waiting, so its end finds these deliveries ready to go.

    One that had already failed before this run of failures keeps its schedule. Otherwise events
    that the receiver always refuses would use up their eight attempts in a few short pauses.
    """
    if state.failing_since is None:
        return
    now = timezone.now()
    Delivery.objects.filter(
        endpoint=state.endpoint_id,
        due_at__gt=now,
        first_attempt_at__gte=state.failing_since - timedelta(seconds=ATTEMPT_SECONDS + 1),
    ).update(due_at=delivery.behind_fresh_events(now))
