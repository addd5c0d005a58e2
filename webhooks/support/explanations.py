"""What happened to an event, in words for someone who does not read code."""

from dataclasses import dataclass
from datetime import timedelta

from webhooks import content_filters, routing
from webhooks.contract.outcomes import FINAL_STATUSES, Outcome
from webhooks.models import Attempt, Delivery, Endpoint, Event

MOST_DELIVERIES = 200
_SURELY_HELD = timedelta(hours=12)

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
}


@dataclass(frozen=True)
class Route:
    """One of the merchant's endpoints, with its deliveries of an event or why it has none."""

    endpoint: Endpoint
    deliveries: list[Delivery]
    passed_over: str


def of_outcome(outcome: str) -> str:
    return FAILURES.get(outcome, outcome.capitalize())


def of_delivery(delivery: Delivery, last: Attempt | None) -> str:
    if delivery.status == Status.DELIVERED:
        answer = f" with a {last.status_code} answer" if last and last.ok else ""
        return f"The server accepted it{answer}."
    if delivery.status == Status.CANCELLED:
        if delivery.unfiltered_type and not delivery.endpoint.deleted_at:
            return "It was held after a sunset, and the endpoint's new filters exclude it."
        return "The endpoint was deleted before it could be delivered."
    if delivery.status == Status.HELD and delivery.unfiltered_type:
        return (
            "It is held until the endpoint's filters are saved again, and then goes out if it "
            f"passes them. {of_endpoint(delivery.endpoint)}"
        )
    if delivery.status == Status.HELD:
        state = of_endpoint(delivery.endpoint) or "The endpoint has just become active again."
        return f"It is held, and goes out by itself once the endpoint is active. {state}"
    if delivery.status == Status.DEAD:
        if last and last.status_code in FINAL_STATUSES:
            return f"We gave up, because a {last.status_code} answer ends the retries."
        # Giving up on a failure is recorded with that failure.
        if (
            last is None
            or (delivery.settled_at or last.finished_at) - last.finished_at > _SURELY_HELD
        ):
            return "We gave up, because it was held for longer than the retention period."
        return f"We gave up after attempt {delivery.attempt_count}."
    if delivery.in_flight:
        return "It is being sent at this moment."
    if delivery.endpoint.paused_since:
        return f"It is waiting, and uses no attempts meanwhile. {of_endpoint(delivery.endpoint)}"
    if delivery.attempt_count:
        return f"Attempt {delivery.attempt_count} failed, and we will try again."
    return "It is queued for its first attempt."


def of_endpoint(endpoint: Endpoint) -> str:
    """Why its deliveries wait, and what would change that. Empty if they do not."""
    if endpoint.deleted_at:
        return "The endpoint has been deleted."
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
    if endpoint.suspended_at:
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


def routes(event: Event) -> list[Route]:
    deliveries = list(event.deliveries.order_by("-id")[:MOST_DELIVERIES])
    found = []
    owned = Endpoint.objects.filter(merchant=event.merchant_id).select_related("state")
    for endpoint in owned.order_by("created_at"):
        own = [delivery for delivery in deliveries if delivery.endpoint_id == endpoint.id]
        for delivery in own:
            delivery.endpoint = endpoint
        if own:
            found.append(Route(endpoint, own, ""))
        elif not endpoint.deleted_at:
            found.append(Route(endpoint, [], _passed_over(endpoint, event)))
    return sorted(found, key=lambda route: not route.deliveries)


def _passed_over(endpoint: Endpoint, event: Event) -> str:
    if endpoint.created_at > event.accepted_at:
        return "This endpoint was registered after the event was published."
    if miss := event.misses.filter(endpoint=endpoint).first():
        return miss.reason
    if predicate := routing.excluded_by(endpoint, event):
        return f"Filtered out: it took only events where {predicate}."
    if endpoint.wants(event.type):
        return f"Filtered out: it subscribes to {event.type} now, but did not at the time."
    return f"Filtered out: it subscribes to {', '.join(endpoint.events)}, not to {event.type}."
