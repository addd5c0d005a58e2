"""What the contract says should be true of one endpoint, worked out apart from the service."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.utils import timezone

from testbed import Answer
from tests.steps import attempts, signed_with
from webhooks.models import Endpoint, EndpointState


@dataclass
class Ledger:
    endpoint: Endpoint
    secret: str
    answer: Answer
    old_secret: tuple[str, datetime] | None = None
    disabled: bool = False
    suspended: bool = False
    deleted: bool = False
    counting_from: datetime = field(default_factory=timezone.now)
    slowed_at: float | None = None
    owed: set[str] = field(default_factory=set)
    accepted: Counter[str] = field(default_factory=Counter)
    # For each delivery that has been released, how many attempts it had had by then.
    released_after: dict = field(default_factory=dict)
    bodies: dict[str, bytes] = field(default_factory=dict)
    # Each subject's events in the order of publishing, and those that have been sent so far.
    published: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    sent: set[str] = field(default_factory=set)
    replayed: set[str] = field(default_factory=set)

    @property
    def status(self):
        if self.deleted:
            return "DELETED"
        if self.disabled:
            return "DISABLED"
        return "SUSPENDED_UNHEALTHY" if self.suspended else "ACTIVE"

    def overlapping(self, at):
        return self.old_secret is not None and at < self.old_secret[1].timestamp()

    def check_request(self, request):
        old = [self.old_secret[0]] if self.overlapping(request.arrived_at) else []
        assert signed_with(request, self.secret, *old), "signed always, by the valid secrets"
        if request.json().get("test"):
            return
        id = request.event_id
        assert self.status == "ACTIVE", "only pings and samples go to an inactive endpoint"
        assert id in self.owed, "only what was published for it"
        assert self.bodies.setdefault(id, request.body) == request.body, "one body per event"
        if self.endpoint.ordered and id not in self.replayed:
            line = self.published[request.json()["subject"]]
            assert not self.sent & set(line[line.index(id) + 1 :]), "never after a later event"
            assert not self._ahead_of(id), "only once the earlier events are delivered or dead"
            self.sent.add(id)
        if self.answer.status == 429:
            self.slowed_at = request.arrived_at
        self.accepted[id] += self.answer.status == 200

    def check_deliveries(self, deliveries, attempts, dispatched_at):
        """`dispatched_at` is given when the jobs and a dispatcher have just had their turn."""
        assert {str(delivery.event_id) for delivery in deliveries} == self.owed, "nothing is lost"
        for delivery in deliveries:
            earlier = self.released_after.get(delivery.id, 0)
            failures = [
                a for a in attempts[delivery.id] if a.number > earlier and _uses_an_attempt(a)
            ]
            assert len(failures) <= 8, "at most eight counted attempts per schedule"
            if delivery.status == "DELIVERED":
                assert self.accepted[str(delivery.event_id)], "delivered only after a 2xx"
            elif delivery.status == "CANCELLED":
                assert self.deleted, "cancelled only by deleting"
            else:
                assert (delivery.status == "DEAD") == _exhausted(failures), "dead for a reason"
            if dispatched_at and delivery.status in ("PENDING", "HELD"):
                assert self._has_reason_to_wait(delivery, dispatched_at), "waiting for a reason"

    def failed_events(self):
        """Distinct events that failed within 2 hours, since the last success or reactivation.

        Also returns their number together with the events that wait behind them.
        """
        since = max(self.counting_from, timezone.now() - timedelta(hours=2))
        events = set()
        for attempt in attempts(endpoint=self.endpoint):
            if attempt.finished_at >= since:
                events = set() if attempt.ok else events | {str(attempt.event_id)}
        return len(events), len(
            events | {id for id in self._queued() if self._ahead_of(id) & events}
        )

    def _queued(self):
        queued = self.endpoint.deliveries.queued().exclude(order_key=None)
        return {str(id) for id in queued.values_list("event", flat=True)}

    def _ahead_of(self, id):
        [line] = (line for line in self.published.values() if id in line)
        return self._queued() & set(line[: line.index(id)])

    def _has_reason_to_wait(self, delivery, at):
        if self.status != "ACTIVE":
            return delivery.status == "HELD" and not self.deleted
        return delivery.status == "PENDING" and (
            delivery.due_at > at
            or self._paused(at)
            or (delivery.order_key and self._ahead_of(str(delivery.event_id)))
        )

    def _paused(self, at):
        if EndpointState.objects.paused().filter(endpoint=self.endpoint).exists():
            return True
        return self.slowed_at is not None and at.timestamp() < self.slowed_at + 65


def _uses_an_attempt(attempt):
    return attempt.status_code == 410 or (attempt.status_code != 200 and not attempt.probe)


def _exhausted(failures):
    return bool(failures) and (
        len(failures) == 8
        or failures[-1].status_code == 410
        or failures[-1].finished_at - failures[0].started_at >= timedelta(hours=24)
    )
