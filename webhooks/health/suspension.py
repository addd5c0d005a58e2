"""Suspending an endpoint that stays broken. Only a person can end a suspension."""

from django.db.models import QuerySet
from django.utils import timezone

from merchants import audit
from webhooks import endpoints, sql
from webhooks.contract.refusals import Conflict, Refusal
from webhooks.health import endpoint_notices, failure_rule, outages, pauses
from webhooks.models import Endpoint, EndpointState, Tally
from webhooks.reporting.tallies import Tallies


def suspend_unhealthy() -> None:
    """Safe to run twice at once: the rule is applied again under the endpoint's lock."""
    # An outage of ours that no dispatcher has noticed yet must not suspend anyone.
    outages.review()
    pauses.end_those_no_longer_due()
    with sql.indexed_read():
        due = failure_rule.with_enough_failed_events(EndpointState.objects.all())
        candidates = list(failing().filter(id__in=due))
    for endpoint in candidates:
        if failure_rule.failed_for_long_enough(endpoint):
            try:
                _suspend(endpoint)
            except Refusal:
                continue


def failing() -> QuerySet[Endpoint]:
    """Endpoints that are not suspended and have failed since their last success."""
    endpoints = Endpoint.objects.existing().select_related("state")
    return endpoints.filter(suspended_at=None, state__failing_since__isnull=False)


def _suspend(endpoint: Endpoint) -> None:
    state = EndpointState.objects.filter(endpoint=endpoint)
    with endpoints.changing(endpoint):
        if (
            endpoint.suspended_at
            or not failure_rule.with_enough_failed_events(state)
            or not failure_rule.failed_for_long_enough(endpoint)
        ):
            raise Conflict("It has been suspended, or has recovered, in the meantime.")
        endpoint.suspended_at = timezone.now()
        state.update(paused_since=None)
        endpoints.log(audit.SYSTEM, "suspended", endpoint)
        endpoint_notices.report_suspension(endpoint)
        tallies = Tallies()
        tallies.add(Tally.Metric.SUSPENSIONS)
        tallies.save()
