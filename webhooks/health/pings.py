"""Pings and samples: signed test events, sent while the caller waits.

They go to an endpoint in any state, are not stored, and count neither for nor against it.
"""

import os
import uuid
from collections.abc import Mapping
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial

from django.conf import settings
from django.utils import timezone

from merchants import audit
from webhooks import endpoints
from webhooks.catalogue import Catalogue
from webhooks.contract import envelope, merchantid, payloads, typed_input
from webhooks.contract.message import Message
from webhooks.contract.outcomes import Outcome
from webhooks.contract.refusals import Busy, Conflict, Invalid, NotFound
from webhooks.deliveries import stop_watch
from webhooks.deliveries.stop_watch import StopWatch
from webhooks.endpoints.targets import target_of
from webhooks.health import held_trials
from webhooks.history import replay
from webhooks.http import slow_calls
from webhooks.models import Attempt, Delivery, Endpoint, EndpointState
from webhooks.reporting import statistics
from webhooks.subscriptions import pins, samples
from webhooks.transport.authorizing import AuthorizingSender
from webhooks.transport.exchange import Exchange, Request, Target

# The held delivery that each endpoint is sent in place of a ping.
Trials = Mapping[Endpoint, Delivery]


@dataclass(frozen=True)
class Verification:
    attempt: Attempt
    status: str
    released: int
    missed: replay.Missed


def send_sample(
    actor: audit.Actor, endpoint: Endpoint, event_type: str, version: object = None
) -> Attempt:
    """In any version, a draft too. By default, in the one that the endpoint is on."""
    if endpoint.profile_id and not endpoint.for_tests:
        raise Conflict(
            "A live endpoint on a compatibility profile gets no samples, because its code could "
            "take one for a real payment."
        )
    catalogue = Catalogue.of(endpoint)
    catalogued = catalogue.type(event_type, "event_type")
    if version is None:
        version = pins.version(endpoint, catalogued)
    schema = catalogued.schema(typed_input.version(version, "version"), "version")
    kind = catalogue.version(event_type, schema.version)
    data = samples.data_for(endpoint, kind, schema)
    message = _message(endpoint, event_type, kind.version, data, kind.deprecation_headers)
    attempt = _attempt(endpoint, _send(endpoint, message))
    endpoints.log(
        actor,
        "tested",
        endpoint,
        event_type=event_type,
        version=kind.version,
        error=attempt.readable_error,
    )
    return attempt


def verify(actor: audit.Actor, endpoint: Endpoint) -> Verification:
    """Ping it, and end its pause or suspension if it answers 2xx. This never enables it."""
    attempt = _attempt(endpoint, _send(endpoint, _ping(endpoint)))
    with held_trials.trying({endpoint: attempt}) as trials:
        for held in trials.values():
            attempt = held_trials.record(
                held, _send(endpoint, held_trials.message_of(held), trials)
            )
    released = conclude(actor, endpoint, attempt)
    return Verification(attempt, endpoint.status, released, replay.missed(endpoint))


def ping_all(targets: Mapping[Endpoint, Target]) -> dict[Endpoint, Attempt]:
    """Ping these endpoints all at once, so that together they take as long as the slowest."""
    answers = _send_all(targets, {endpoint: _ping(endpoint) for endpoint in targets})
    attempts = {endpoint: _attempt(endpoint, answer) for endpoint, answer in answers.items()}
    with held_trials.trying(attempts) as held:
        messages = {to: held_trials.message_of(each) for to, each in held.items()}
        answers = _send_all(targets, messages, held)
        return attempts | {to: held_trials.record(held[to], each) for to, each in answers.items()}


def conclude(actor: audit.Actor, endpoint: Endpoint, attempt: Attempt) -> int:
    """Act on the answer to a ping, and return how many held deliveries that releases."""
    released = 0
    with endpoints.changing(endpoint):
        # An answer from a URL that has been replaced since says nothing about the new one.
        working = attempt.ok and attempt.url == endpoint.url
        paused = EndpointState.objects.paused().filter(endpoint=endpoint)
        if working and endpoint.suspended_at is not None:
            endpoint.suspended_at, endpoint.suspended_for_tls = None, False
            released = statistics.backlog(endpoint).held if endpoint.enabled else 0
            endpoints.log(actor, "resumed", endpoint, released=released)
        elif working and paused.exists():
            paused.start_afresh()
            endpoints.log(actor, "resumed", endpoint, released=released)
        else:
            endpoints.log(actor, "pinged", endpoint, error=attempt.readable_error)
    return released


def endpoint_to_verify(merchant_id: str) -> Endpoint:
    """The merchant's only endpoint, or else its only suspended one, or else its only paused one."""
    existing = Endpoint.objects.existing().filter(merchant_id=merchant_id, copied=False)
    candidates = (
        existing.exclude(suspended_at=None)
        or existing.filter(state__in=EndpointState.objects.paused())
        or existing
    )
    if not candidates:
        raise NotFound("There is no endpoint to verify. Register one first.")
    if len(candidates) > 1:
        ids = ", ".join(str(endpoint.id) for endpoint in candidates)
        raise Invalid(f"is required, since it could be any of {ids}.", "endpoint_id")
    return candidates[0]


def _ping(endpoint: Endpoint) -> Message:
    return _message(endpoint, envelope.PING, 1, {"endpoint_id": endpoint.id})


def _message(
    to: Endpoint, event_type: str, version: int, data: object, deprecation: tuple[str, ...] = ()
) -> Message:
    id = uuid.uuid4()
    raw = payloads.spell(data).encode()
    source = settings.WEBHOOKS_EVENT_SOURCE
    body = envelope.build(id, event_type, timezone.now(), version, raw, test=True, source=source)
    if to.children:
        body = merchantid.added_to(body, to.merchant_id)
    return Message(str(id), event_type, version, body, deprecation)


def _send(endpoint: Endpoint, message: Message, trials: Trials | None = None) -> Exchange:
    targets = {endpoint: target_of(endpoint)}
    with slow_calls.admit(endpoint.merchant_id):
        exchange = _send_with(_sender(os.getpid()), targets, {endpoint: message}, trials)[endpoint]
    if exchange.outcome is Outcome.INTERRUPTED:
        raise Busy("A fault on our side interrupted the request. Try again.")
    return exchange


def _send_all(
    targets: Mapping[Endpoint, Target],
    messages: Mapping[Endpoint, Message],
    trials: Trials | None = None,
) -> dict[Endpoint, Exchange]:
    with closing(AuthorizingSender(connections=len(messages) + 1)) as sender:
        return _send_with(sender, targets, messages, trials)


def _send_with(
    sender: AuthorizingSender,
    targets: Mapping[Endpoint, Target],
    messages: Mapping[Endpoint, Message],
    trials: Trials | None,
) -> dict[Endpoint, Exchange]:
    """Real deliveries are given as `trials`, so that a stop catches them while they wait."""
    watch = StopWatch()
    answers = {endpoint: Future[Exchange]() for endpoint in messages}
    if trials:
        watch.read()
    for to, message in messages.items():
        whose = trials[to].event.merchant_id if trials else None
        may_start = partial(watch.allows, message.type, whose) if whose else lambda: True
        sender.send([Request(targets[to], message, answers[to].set_result, may_start)])
    while trials and wait(answers.values(), stop_watch.READ_SECONDS).not_done:
        watch.read()
    return {endpoint: answer.result() for endpoint, answer in answers.items()}


def _attempt(endpoint: Endpoint, exchange: Exchange) -> Attempt:
    return Attempt(endpoint=endpoint, number=1, probe=False, **exchange.stored())


@cache
def _sender(process_id: int) -> AuthorizingSender:
    return AuthorizingSender(connections=16)
