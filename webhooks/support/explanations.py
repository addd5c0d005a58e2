"""What happened to an event, in words for someone who does not read code."""

from dataclasses import dataclass

from webhooks.contract.outcomes import Outcome
from webhooks.contract.refusals import Refusal
from webhooks.history import replay
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.models import Attempt, Delivery, Endpoint, Event, Stop
from webhooks.models.event import MOST_DELIVERIES_SHOWN
from webhooks.subscriptions import content_filters, parents, stored_events

Status = Delivery.Status
FAILURES: dict[str, str] = {
    Outcome.REDIRECT: "Redirected",
    Outcome.CLIENT_ERROR: "Refused by the server",
    Outcome.SERVER_ERROR: "Error on the server",
    Outcome.TIMEOUT: "No answer in time",
    Outcome.DNS: "Host name not found",
    Outcome.CONNECTION: "Could not connect",
    Outcome.TLS: "Certificate or TLS problem",
    Outcome.BLOCKED_ADDRESS: "Address not public",
    Outcome.NO_TOKEN: "No OAuth2 token",
}
_REASONS: dict[str, str] = {
    Delivery.Reason.FINAL_STATUS: "{ended}, because a {status} answer ends the retries.",
    Delivery.Reason.OUT_OF_ATTEMPTS: "{ended} after attempt {attempts}.",
    Delivery.Reason.HELD_TOO_LONG: (
        "{ended}, because it was held, or waited behind earlier events, for longer than the "
        "retention period."
    ),
    Delivery.Reason.ENDPOINT_DELETED: "The endpoint was deleted before it could be delivered.",
    Delivery.Reason.FILTERED: "It was held after a sunset, and the new filters exclude it.",
    Delivery.Reason.COPIED: "It was waiting when the database was copied from elsewhere.",
    Delivery.Reason.ERASED: "The platform had its payload erased before it could be delivered.",
    Delivery.Reason.WITHDRAWN: "The platform withdrew the event, so we make no further attempt.",
    Delivery.Reason.PARENT_CHANGED: (
        "The merchant whose event it is left this parent before it could be delivered."
    ),
}
# What has become of a dead letter's event, by the status of the delivery that took its place.
_SINCE_THEN: dict[str, str] = {
    Status.DELIVERED: "The event was sent again, and has been delivered.",
    Status.PENDING: "The event is being sent again.",
    Status.HELD: "The event has been queued again, and is held.",
    Status.DEAD: "The event was sent again, and that failed too.",
    Status.CANCELLED: "The event was queued again, and that was cancelled.",
}


@dataclass(frozen=True)
class Route:
    """An endpoint, with its deliveries of an event or why it has none."""

    event: Event
    endpoint: Endpoint
    deliveries: list[Delivery]
    why_not_sent: str

    @property
    def can_redeliver(self) -> bool:
        return can_redeliver(self.event, self.endpoint)


def can_redeliver(event: Event, endpoint: Endpoint | None = None) -> bool:
    """Whether to offer it. A copied endpoint would take the delivery, and hold it for good."""
    try:
        replay.redelivery(event, endpoint)
    except (Refusal, KeyUnavailable):
        return False
    return not (endpoint and endpoint.copied)


def of_outcome(outcome: str) -> str:
    return FAILURES.get(outcome, outcome.capitalize())


def of_delivery(delivery: Delivery, last: Attempt | None) -> str:
    if delivery.status == Status.DELIVERED:
        answer = f" with a {last.status_code} answer" if last and last.ok else ""
        return f"The server accepted it{answer}."
    if delivery.status in (Status.DEAD, Status.CANCELLED):
        # One that was made just as its endpoint was deleted has no stored reason.
        reason = delivery.reason or Delivery.Reason.ENDPOINT_DELETED
        status = last.status_code if last and last.status_code else "401, 404 or 410"
        later = delivery.successor
        ended = "This delivery ended" if later else "We gave up"
        why = _REASONS[reason].format(ended=ended, status=status, attempts=delivery.attempt_count)
        return f"{_SINCE_THEN[later.status]} {why}" if later else why
    if delivery.status == Status.HELD and delivery.unfiltered_type:
        return (
            "It is held until the endpoint's filters are saved again, and then goes out if it "
            f"passes them. {of_endpoint(delivery.endpoint)}"
        )
    if delivery.status == Status.HELD:
        state = of_endpoint(delivery.endpoint) or "The endpoint has just become active again."
        return f"It is held, and goes out by itself once the endpoint is active. {state}"
    if delivery.held_by_platform:
        return (
            "The platform is holding it for now. It uses no attempts meanwhile, and nothing needs "
            "to change at the endpoint."
        )
    if delivery.waiting_for:
        subject = delivery.event.subject or delivery.event.payment_id
        return (
            f"The endpoint is ordered, so it waits until an earlier event about "
            f"“{subject}” is delivered or dead. It uses no attempts meanwhile."
        )
    if delivery.endpoint.paused_since:
        return f"It is waiting, and uses no attempts meanwhile. {of_endpoint(delivery.endpoint)}"
    if delivery.attempt_count:
        return f"Attempt {delivery.attempt_count} failed, and we will try again."
    return "Its first attempt is queued, or being sent."


def of_endpoint(endpoint: Endpoint) -> str:
    """Why its deliveries wait, and what would change that. Empty if they do not."""
    if endpoint.deleted_at:
        return "The endpoint has been deleted."
    if endpoint.copied:
        return "The endpoint was copied from another installation, and is disabled for good."
    if endpoint.paused_since:
        return (
            "The endpoint is paused because it keeps failing. We send it one delivery at a time as "
            "a probe, and the rest go out by themselves once it answers 2xx."
        )
    reasons = []
    if endpoint.disabled_by:
        who = "Staff" if endpoint.disabled_by == Endpoint.DisabledBy.STAFF else "The merchant"
        why = f" (“{endpoint.disabled_reason}”)" if endpoint.disabled_reason else ""
        reasons.append(f"{who} disabled the endpoint{why}, so it has to be enabled.")
    if endpoint.suspended_for_tls:
        reasons.append(
            "The endpoint was suspended because its time on TLS 1.2 ended, and it lacked TLS 1.3. "
            "That ends by itself once it has TLS 1.3 and answers our ping with 2xx."
        )
    elif endpoint.suspended_at:
        reasons.append(
            "The endpoint was suspended because it kept failing. Once the merchant has mended it, "
            "“Ping and verify” ends the suspension."
        )
    for event_type, predicates in content_filters.lapsed(endpoint).items():
        reasons.append(
            f"Since a sunset, the filter “{predicates[0]}” no longer fits {event_type}, so those "
            "events are held until the merchant saves its filters."
        )
    return " ".join(reasons)


def of_hold(endpoint: Endpoint, *, stopped: bool | None = None) -> str:
    """Why whatever is queued for it now is held. Empty if it is not.

    Pass `stopped` if it is known whether a stop covers the events in question.
    """
    if endpoint.status == Endpoint.Status.ACTIVE:
        if stopped is None:
            stops = Stop.objects.in_force().at(endpoint.merchant_id).filter(type=None)
            # A stop on a parent does not cover its children's events.
            stopped = (stops.filter(merchant=None) if endpoint.children else stops).exists()
        return "held by the platform for now" if stopped else ""
    states = ["disabled"] * bool(endpoint.disabled_by) + ["suspended"] * bool(endpoint.suspended_at)
    return f"held, because the endpoint is {' and '.join(states)}"


def routes(event: Event, reader: str | None = None) -> list[Route]:
    """With a `reader`, only that merchant's endpoints. Staff see those of the parents too."""
    candidates = parents.endpoints_for(event).select_related("state").order_by("created_at")
    endpoints = list(candidates.filter(merchant=reader) if reader else candidates)
    newest = event.deliveries.filter(endpoint__in=endpoints).order_by("-id")
    deliveries = list(newest[:MOST_DELIVERIES_SHOWN])
    found = []
    for endpoint in endpoints:
        own = [delivery for delivery in deliveries if delivery.endpoint_id == endpoint.id]
        for delivery in own:
            delivery.endpoint = endpoint
        if own:
            found.append(Route(event, endpoint, own, ""))
        elif not endpoint.deleted_at:
            found.append(Route(event, endpoint, [], _why_not_sent(endpoint, event)))
    return sorted(found, key=lambda route: not route.deliveries)


def _why_not_sent(endpoint: Endpoint, event: Event) -> str:
    if endpoint.for_tests != event.test:
        return f"It is a {endpoint.mode} endpoint, and gets only {endpoint.mode} events."
    if endpoint.created_at > event.accepted_at:
        return "This endpoint was registered after the event was published."
    if event.withdrawn_at:
        return "The platform has withdrawn the event."
    if miss := event.misses.filter(endpoint=endpoint).first():
        return miss.reason
    if predicate := stored_events.excluded_by(endpoint, event):
        return f"Filtered out: it took only events where {predicate}."
    if endpoint.wants(event.type):
        return f"Filtered out: it subscribes to {event.type} now, but did not at the time."
    return f"Filtered out: it subscribes to {', '.join(endpoint.events)}, not to {event.type}."
