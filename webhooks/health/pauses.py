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
from webhooks.deliveries import stamps
from webhooks.health import failure_rule
from webhooks.models import Delivery, EndpointState

logger = logging.getLogger(__name__)


def pause_if_due(endpoint_ids: Collection[UUID]) -> None:
    """Apply the rule to endpoints that have just failed. The caller has locked their states."""
    now = timezone.now()
    states = EndpointState.objects.filter(endpoint__in=endpoint_ids)
    if starting := failure_rule.with_enough_failed_events(states.filter(paused_since=None)):
        first_probe = Value(pacing.next_probe(now.timestamp()))
        states.filter(endpoint__in=starting).update(
            paused_since=now, next_send_at=Greatest(F("next_send_at"), first_probe)
        )
    for endpoint_id in starting:
        logger.warning(
            "The endpoint keeps failing, and is paused", extra={"endpoint_id": endpoint_id}
        )
    for state in states.exclude(paused_since=None):
        _make_retries_due(state)


def count_blocked(endpoint_ids: Collection[sql.Id]) -> None:
    """Apply the rule to ordered endpoints at which more events now wait behind earlier ones."""
    if not endpoint_ids:
        return
    with sql.indexed_transaction(durable=True):
        failing = EndpointState.objects.filter(
            endpoint__in=list(map(UUID, endpoint_ids)),
            failing_since__isnull=False,
            paused_since=None,
        )
        locked = failing.order_by("endpoint").select_for_update(no_key=True)
        if ids := list(locked.values_list("endpoint", flat=True)):
            pause_if_due(ids)


def end_those_no_longer_due() -> None:
    """Failures age out of the window, and those from an outage of ours are given back.

    If the pause went on, its few remaining deliveries would be probed for ever: they would never
    become dead letters, and the endpoint would never be suspended.
    """
    with sql.indexed_transaction(durable=True):
        paused = EndpointState.objects.paused()
        lapsed = paused.exclude(pk__in=failure_rule.with_enough_failed_events(paused))
        locked = lapsed.select_for_update(no_key=True, skip_locked=True, of=["self"])
        EndpointState.objects.filter(pk__in=list(locked.values_list("pk", flat=True))).update(
            paused_since=None, resumed_at=timezone.now(), next_send_at=0
        )


def _make_retries_due(state: EndpointState) -> None:
    """The pause now does the waiting, so its end finds these deliveries ready to go.

    One that had already failed before this run of failures keeps its schedule. Otherwise events
    that the receiver always refuses would use up their eight attempts in a few short pauses.
    """
    if state.failing_since is None:
        return
    now = timezone.now()
    retries = Delivery.objects.filter(
        status=Delivery.Status.PENDING,
        endpoint=state.endpoint_id,
        priority=Delivery.Priority.RETRY,
        due_at__gt=now,
        first_attempt_at__gte=state.failing_since - timedelta(seconds=ATTEMPT_SECONDS + 1),
    )
    stamps.make_due(retries, [state.endpoint_id], due_at=now, priority=Delivery.Priority.BACKLOG)
