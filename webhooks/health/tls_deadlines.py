"""What happens when an endpoint's time on TLS 1.2 is over.

The sender stops offering TLS 1.2 by itself. This job then makes a handshake. If that succeeds, the
endpoint is like any other from then on. If it lacks TLS 1.3, it is suspended with that cause, so
its deliveries are held. Its handshake is tried again until it succeeds, and then we verify it.
"""

from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from merchants import audit
from webhooks import endpoints
from webhooks.contract.refusals import Conflict, Refusal
from webhooks.endpoints import targets
from webhooks.health import pings, suspension
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.models import Endpoint, EndpointState
from webhooks.transport import diagnosis, handshakes
from webhooks.transport.exchange import Target

# One run checks this many together. The next run takes any more.
AT_ONCE = 100
# The wait between two handshakes with one endpoint.
HANDSHAKE_GAP = timedelta(minutes=1)
# The wait after a ping that failed, which is longer because the receiver's code has to answer it.
PING_GAP = timedelta(minutes=5)

Status = Endpoint.Status


def check() -> None:
    """Safe to run twice at once. While no endpoint is due, it makes one query."""
    due: dict[Endpoint, Target] = {}
    for endpoint in _take_due():
        with suppress(KeyUnavailable):
            due[endpoint] = targets.for_handshake(endpoint)
    if not due:
        return
    in_order, to_verify = list(due), []
    for index, failure in handshakes.make(list(due.values()), tries=1):
        endpoint = in_order[index]
        with suppress(Refusal):
            if failure is None and endpoint.suspended_for_tls:
                to_verify.append(endpoint)
            elif failure is None:
                _forget_date(endpoint)
            elif failure == diagnosis.TLS_1_2_IS_OVER and not endpoint.suspended_for_tls:
                _suspend(endpoint)
    if to_verify:
        _verify(to_verify)


@transaction.atomic
def _take_due() -> list[Endpoint]:
    now = timezone.now()
    active = Endpoint.objects.past_tls_1_2().filter(status=Status.ACTIVE)
    held = Endpoint.objects.filter(status=Status.SUSPENDED_UNHEALTHY, suspended_for_tls=True)
    states = EndpointState.objects.filter(
        Q(tls_check_at=None) | Q(tls_check_at__lte=now), endpoint__in=active | held
    )
    locked = states.select_for_update(no_key=True, skip_locked=True, of=["self"])
    longest_due = locked.order_by(F("tls_check_at").asc(nulls_first=True))
    ids = list(longest_due.values_list("pk", flat=True)[:AT_ONCE])
    EndpointState.objects.filter(pk__in=ids).update(tls_check_at=now + HANDSHAKE_GAP)
    return list((active | held).filter(id__in=ids))


def _forget_date(endpoint: Endpoint) -> None:
    checked = endpoint.revision
    with endpoints.changing(endpoint):
        _refuse_if_changed(endpoint, checked)
        endpoint.tls_1_2_until = None
        endpoints.log(audit.SYSTEM, "reached_over_tls_1_3", endpoint)


def _suspend(endpoint: Endpoint) -> None:
    checked = endpoint.revision
    with endpoints.changing(endpoint):
        _refuse_if_changed(endpoint, checked)
        suspension.begin(endpoint, for_tls=True)


def _refuse_if_changed(endpoint: Endpoint, checked_revision: int) -> None:
    if endpoint.revision != checked_revision:
        raise Conflict("The handshake says nothing about the endpoint as it is now.")


def _verify(reachable: list[Endpoint]) -> None:
    to_ping: dict[Endpoint, Target] = {}
    for endpoint in reachable:
        with suppress(KeyUnavailable):
            to_ping[endpoint] = targets.target_of(endpoint)
    for endpoint, attempt in pings.ping_all(to_ping).items():
        if attempt.ok:
            with suppress(Refusal):
                pings.conclude(audit.SYSTEM, endpoint, attempt)
        else:
            state = EndpointState.objects.filter(endpoint=endpoint)
            state.update(tls_check_at=timezone.now() + PING_GAP)
