"""Suspending an endpoint that stays broken. Only a verify can end a suspension."""

import time
from contextlib import suppress
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from merchants import audit
from webhooks import endpoints, sql
from webhooks.contract.clocks import deadline_check
from webhooks.contract.refusals import Conflict, Refusal
from webhooks.health import attempt_refunds, endpoint_notices, failure_rule, outages, pauses
from webhooks.models import Endpoint, EndpointState, Tally
from webhooks.reporting.tallies import Tallies

# When a large host fails, hundreds of endpoints are due at once. They are paused and can wait, so
# after each suspension the job rests for this many times as long as it took. That leaves the CPU
# and the database to the endpoints that work.
REST_FACTOR = 2
LONGEST_REST_SECONDS = 0.5


def suspend_unhealthy() -> None:
    """Safe to run twice at once: the rule is applied again under the endpoint's lock."""
    time_is_up = deadline_check()
    # An outage of ours that no dispatcher has noticed yet must not suspend anyone.
    outages.review()
    attempt_refunds.give_back()
    pauses.end_those_no_longer_due()
    with sql.indexed_read():
        due = list(failing().filter(id__in=_due(EndpointState.objects.all())))
    for endpoint in due:
        began = time.monotonic()
        with suppress(Refusal):
            _suspend(endpoint)
        if endpoint is due[-1] or time_is_up():
            return
        time.sleep(min((time.monotonic() - began) * REST_FACTOR, LONGEST_REST_SECONDS))


def failing() -> QuerySet[Endpoint]:
    """Endpoints that are not suspended and have failed since their last success."""
    endpoints = Endpoint.objects.existing().select_related("state")
    return endpoints.filter(suspended_at=None, state__failing_since__isnull=False)


def begin(endpoint: Endpoint, *, for_tls: bool = False) -> None:
    """Call it inside `endpoints.changing`."""
    endpoint.suspended_at, endpoint.suspended_for_tls = timezone.now(), for_tls
    EndpointState.objects.filter(endpoint=endpoint).update(paused_since=None)
    cause = {"cause": endpoint.suspended_for} if for_tls else {}
    endpoints.log(audit.SYSTEM, "suspended", endpoint, **cause)
    endpoint_notices.report_suspension(endpoint)
    tallies = Tallies()
    tallies.add(Tally.Metric.SUSPENSIONS)
    tallies.save()


def _due(states: QuerySet[EndpointState]) -> set[UUID]:
    enough = failure_rule.with_enough_failed_events(states)
    return failure_rule.failed_for_long_enough(states.filter(endpoint__in=enough))


def _suspend(endpoint: Endpoint) -> None:
    state = EndpointState.objects.filter(endpoint=endpoint)
    with endpoints.changing(endpoint):
        if endpoint.suspended_at or not _due(state):
            raise Conflict("It has been suspended, or has recovered, in the meantime.")
        begin(endpoint)
