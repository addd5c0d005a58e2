"""Verifying a suspended endpoint with its oldest held delivery.

Code that was written for another system refuses our ping however well it works. So for an endpoint
on a compatibility profile, a real delivery decides. It uses up none of that delivery's attempts.

While such a trial runs, the endpoint's state says so. That keeps a second verify from sending the
same delivery, and keeps it from being released to a dispatcher.
A delivery that a stop covers is never tried.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from webhooks import sql
from webhooks.contract.message import Message
from webhooks.contract.outcomes import Outcome
from webhooks.deliveries import settling
from webhooks.models import Attempt, Delivery, Endpoint, EndpointState, Stop
from webhooks.reporting.tallies import Tallies
from webhooks.subscriptions import parents
from webhooks.transport.exchange import Exchange

# Added to a refused ping's error, since mending the endpoint would not help.
STOPPED = "The platform is holding deliveries for now, so none could be tried in the ping's place."


@contextmanager
def trying(pings: Mapping[Endpoint, Attempt]) -> Iterator[dict[Endpoint, Delivery]]:
    """The delivery to send to each such endpoint that refused its ping and has one."""
    refused = [
        to for to, ping in pings.items() if to.profile_id and ping.status_code and not ping.ok
    ]
    trials = {to: held for to in refused if (held := _begin(to, pings[to]))}
    try:
        yield trials
    finally:
        EndpointState.objects.filter(endpoint__in=trials).update(trial_started_at=None)


def message_of(delivery: Delivery) -> Message:
    event = delivery.event
    return Message(
        str(event.id), event.type, delivery.version, delivery.body, (), event.external_id
    )


def record(delivery: Delivery, exchange: Exchange) -> Attempt:
    id, count = sql.id_of(delivery.id), delivery.attempt_count
    if exchange.outcome is not Outcome.INTERRUPTED:
        ok = exchange.outcome is Outcome.DELIVERED
        change = settling.delivered(id, count, exchange) if ok else settling.Change(id, count)
        to, tallies = sql.id_of(delivery.endpoint_id), Tallies()
        verdict = settling.Verdict(change, exchange, to, str(delivery.event_id), probe=True)
        with sql.indexed_transaction(durable=True):
            settling.store([verdict], tallies)
            tallies.save()
        # Callers keep this attempt too, so it must lack whatever the stored one lacks.
        exchange = replace(verdict.exchange, url=exchange.url)
    return Attempt(
        delivery=delivery,
        endpoint=delivery.endpoint,
        number=count + 1,
        probe=True,
        **exchange.stored(),
    )


@transaction.atomic
def _begin(endpoint: Endpoint, ping: Attempt) -> Delivery | None:
    # A disabled endpoint is never sent a real payment, even if it is suspended too.
    suspended = Endpoint.objects.filter(id=endpoint.id, status=Endpoint.Status.SUSPENDED_UNHEALTHY)
    current = suspended.select_for_update(no_key=True).first()
    if current is None or current.state.trial_is_running:
        return None
    held = endpoint.deliveries.filter(status=Delivery.Status.HELD, unfiltered_type=None)
    if endpoint.children:
        held = held.filter(parents.sendable_to(endpoint, "event__"))
    oldest = held.not_stopped().order_by("created_at", "id").first()
    if oldest and oldest.waiting_for:
        oldest = held.not_stopped().filter(id=oldest.waiting_for).first()
    if oldest is None and Stop.objects.in_force().at_endpoint(endpoint).exists():
        ping.error = f"{ping.error} {STOPPED}"
    if oldest is None or oldest.event.erased:
        return None
    EndpointState.objects.filter(endpoint=endpoint).update(trial_started_at=timezone.now())
    return oldest
