"""Answering a publish whose id or idempotency key an event already has.

A repeat changes nothing, unless it supplies a version that an endpoint missed the event for.
Neither needs the key service: data is compared by its digest, and a miss keeps the envelope.
"""

import json
from uuid import UUID

from msgspec.structs import replace

from webhooks.contract import envelope
from webhooks.contract.refusals import Conflict, Erased
from webhooks.deliveries import queueing
from webhooks.history import event_locks, replay
from webhooks.keys import bodies, payload_keys
from webhooks.models import Delivery, Event, EventBody, Miss
from webhooks.publishing import fanout
from webhooks.publishing.validation import CheckedEvent


def accept(checked: CheckedEvent, original: Event, routes: fanout.Routes) -> int:
    """Return how many deliveries publishing has now made of the event, or raise a `Conflict`."""
    for field, value in (("merchant", original.merchant_id), ("type", original.type)):
        if getattr(checked, field) != value:
            raise _differs(original.id, field)
    if original.test != checked.test:
        raise _differs(original.id, "mode")
    _refuse_erased_or_withdrawn(original)
    if original.subject != checked.subject:
        raise _differs(original.id, "subject")
    # A retry may lack it, or have it, only because it straddles its publisher's upgrade.
    if len({original.external_id, checked.external_id} - {None}) > 1:
        raise _differs(original.id, "external_id")
    if checked.data.keys() == {original.version}:
        _compare(checked, original.id, {original.version: original.stored_body})
        return original.fanout

    event_locks.keep_from_erasure([original])
    # Locked first, so that the second of two such repeats reads what the first has stored.
    locked = Miss.objects.filter(event=original.id).order_by("endpoint").select_for_update()
    misses = list(locked)
    event = Event.objects.filter(id=original.id).first()
    if event is None:  # It has just been pruned.
        return original.fanout
    _refuse_erased_or_withdrawn(event)
    stored = {event.version: event.stored_body}
    stored |= {row.version: row.stored_body for row in event.later_bodies.all()}
    _compare(checked, event.id, stored)
    missed = {miss.endpoint_id for miss in misses}
    lacking = [route for route in routes.endpoints if UUID(route.endpoint_id) in missed]
    plan = fanout.plan(checked, replace(routes, endpoints=lacking))
    supplied = {miss.version for miss in misses} & checked.data.keys()
    supplied |= {version for _, version, _ in plan.recipients}
    if not checked.data.keys() & stored.keys():
        _compare_references(checked, event, supplies=bool(supplied or plan.exclusions))
    if (supplied or plan.exclusions) and event.accepted_at >= replay.window_start():
        _add_bodies(checked, event, supplied - stored.keys(), misses)
        _supply(event, plan)
    return event.fanout


def _refuse_erased_or_withdrawn(event: Event) -> None:
    """A repeat's success would let the publisher believe that its event is being sent."""
    if event.erased:
        raise Erased(
            f"was used for event {event.id}, whose payload has been erased. Nothing was sent. "
            "Use a new one for a corrected event."
        )
    if event.withdrawn_at:
        raise Conflict(
            f"was used for event {event.id}, which has been withdrawn. Nothing was sent. Use a new "
            "one for a corrected event."
        )


def _compare(checked: CheckedEvent, id: UUID, stored: dict[int, bytes | memoryview]) -> None:
    """In every version that both have, since a retry can straddle a publisher's upgrade."""
    for version in checked.data.keys() & stored.keys():
        if not bodies.has_data(id, version, bytes(stored[version]), checked.data[version].value):
            raise _differs(id, "data")


def _compare_references(checked: CheckedEvent, event: Event, *, supplies: bool) -> None:
    """With no version in common, it counts as a repeat only if it brings one that was missed."""
    for ours, theirs in (
        (checked.payment_id, event.payment_id),
        (checked.order_id, event.order_id),
    ):
        if ours and theirs and ours != theirs:
            raise _differs(event.id, "data")
    if not supplies:
        raise Conflict(
            f"was used for event {event.id}, which has none of these versions. Send version "
            f"{event.version} as well to repeat it, or use a new one."
        )


def _add_bodies(
    checked: CheckedEvent, event: Event, versions: set[int], misses: list[Miss]
) -> None:
    for version in versions:
        # A miss from before format 3 has no envelope.
        around = misses[0].envelope or bodies.unpack_without_waiting(
            event.id, event.version, event.stored_body
        )
        data = checked.data[version]
        plain = envelope.in_version(bytes(around), version, data.raw)
        body = bodies.Body(event.id, version, plain, data.value)
        [packed] = bodies.pack_all(payload_keys.for_writing(), [body])
        EventBody.objects.create(
            event=event, version=version, body=packed, size=len(plain), day=event.day
        )


def _supply(event: Event, plan: fanout.Plan) -> None:
    addressed = plan.addressed(event.id, event.day, event.type, event.subject or event.payment_id)
    queueing.enqueue(addressed, Delivery.Trigger.PUBLISH)
    reached = [UUID(route.endpoint_id) for route, _, _ in plan.recipients]
    event.misses.filter(endpoint__in=[*reached, *plan.exclusions]).delete()
    event.fanout += len(reached)
    if plan.exclusions:
        excluded = {str(id): predicate for id, predicate in plan.exclusions.items()}
        event.exclusions = json.dumps(json.loads(event.exclusions or "{}") | excluded)
    event.save(update_fields=["fanout", "exclusions"])


def _differs(id: UUID, field: str) -> Conflict:
    return Conflict(f"was used for event {id}, whose {field} differs. Use a new one.")
