"""Any order of publishing, answers, time, changes and crashes keeps the contract's invariants.

Each history runs the real use cases and dispatcher against a TLS receiver, on a moved clock.
"""

from collections import defaultdict
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from unittest import mock

import hypothesis
import pytest
from django.db import transaction
from django.db.models import Min
from django.utils import timezone
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from testbed import Answer
from tests.dispatching import Dispatch
from tests.properties.ledger import Ledger
from tests.steps import OWNER, publish_many
from webhooks import endpoints
from webhooks.contract.refusals import Conflict
from webhooks.deliveries import holding
from webhooks.dispatch import recording
from webhooks.endpoints import rotation
from webhooks.health import pings, suspension
from webhooks.history import replay
from webhooks.models import Attempt, Delivery, Endpoint, EndpointState, Tally

SUSPEND_AFTER = 3

PLACES = st.integers(0, 1)
ANSWERS = st.sampled_from(
    [Answer(200), Answer(500), Answer(410), Answer(429, {"Retry-After": "36000"})]
)


class History(RuleBasedStateMachine):
    def __init__(self, merchant, receiver, clock):
        super().__init__()
        self.merchant, self.receiver, self.clock = merchant, receiver, clock
        self.cleanup = ExitStack()
        self.cleanup.enter_context(transaction.atomic())
        self.cleanup.callback(transaction.set_rollback, True)
        self.dispatch = Dispatch()
        self.ledgers, self.crashed, self.dispatched_at = {}, False, None
        receiver.requests.clear()
        receiver.answer(lambda request: self.ledgers[request.path].answer)
        self.live = [self.register(0), self.register(1)]

    def teardown(self):
        self.dispatch.close()
        self.cleanup.close()

    def register(self, index):
        """The second of the two live endpoints is ordered."""
        path = f"/{len(self.ledgers)}"
        endpoint, key = endpoints.register(
            OWNER, self.merchant.id, url=self.receiver.url(path), ordered=bool(index)
        )
        self.ledgers[path] = Ledger(endpoint, key.secret, Answer(500))
        return self.ledgers[path]

    @initialize(answer=ANSWERS, count=st.integers(1, 3))
    def begin_with_a_failing_endpoint(self, answer, count):
        self.answer(1, answer)
        self.publish(count, at_once=True)

    @rule(count=st.integers(1, 3), at_once=st.booleans(), subject=st.sampled_from("ab"))
    def publish(self, count, at_once, subject="a"):
        ids = publish_many(self.merchant, count, subject=subject)
        for ledger in self.live:
            ledger.owed.update(map(str, ids))
            ledger.published[subject] += map(str, ids)
        if at_once:
            self.wait(0, beat=False)

    @rule(index=PLACES, answer=ANSWERS)
    def answer(self, index, answer):
        self.live[index].answer = answer

    @rule(seconds=st.sampled_from([0, 31, 1000, 7300, 90_000]), beat=st.booleans())
    def wait(self, seconds, beat=True):
        self.clock.shift(seconds)
        self.dispatched_at = timezone.now() if beat else None
        if beat:
            rotation.erase_retired()
            holding.reconcile()
        self.dispatch()
        self.check_requests()

    @rule(count=st.sampled_from([1, 3, 8]))
    def wait_for_retries(self, count):
        for _ in range(count):
            unblocked = Delivery.objects.exclude(priority=Delivery.Priority.BLOCKED)
            if due_at := unblocked.aggregate(at=Min("due_at"))["at"]:
                self.wait(max((due_at - timezone.now()).total_seconds(), 0) + 2)

    @rule()
    def run_the_suspension_job(self):
        suspension.suspend_unhealthy()
        for ledger in self.live:
            ledger.endpoint.refresh_from_db()
            if not ledger.suspended:
                ledger.suspended = ledger.endpoint.suspended_at is not None
                earned, with_waiting = (count >= SUSPEND_AFTER for count in ledger.failed_events())
                # A waiting event counts from when a dispatcher has seen it.
                earned = earned or (with_waiting and ledger.suspended)
                # A success that is recorded late also forgives the failures just after it.
                assert ledger.suspended == earned or (earned and self.crashed), "suspended by rule"
                assert earned or not self.paused(ledger), "paused by rule"

    @rule(index=PLACES, answer=ANSWERS)
    def verify(self, index, answer):
        with self.changing(index) as ledger:
            ledger.answer = answer
            paused = self.paused(ledger)
            pings.verify(OWNER, ledger.endpoint)
            if (ledger.suspended or paused) and answer.status == 200:
                ledger.suspended, ledger.counting_from = False, timezone.now()

    @rule(index=PLACES)
    def send_a_sample(self, index):
        pings.send_sample(OWNER, self.live[index].endpoint, "payment.failed")

    @rule(index=PLACES, enabled=st.booleans())
    def switch(self, index, enabled):
        with self.changing(index) as ledger:
            endpoints.update(OWNER, ledger.endpoint, enabled=enabled)
            ledger.disabled = not enabled

    @rule(index=PLACES, seconds=st.sampled_from([31, 90_000]))
    def pause(self, index, seconds):
        self.switch(index, enabled=False)
        self.wait(seconds, beat=False)
        self.switch(index, enabled=True)
        self.wait(0)

    @rule(index=PLACES, overlap=st.sampled_from([0, 5000, 200_000]))
    def rotate(self, index, overlap):
        ledger, now = self.live[index], timezone.now()
        if overlap and ledger.overlapping(now.timestamp()):
            with pytest.raises(Conflict):
                rotation.rotate(OWNER, ledger.endpoint, overlap)
        else:
            ledger.old_secret = ledger.secret, now + timedelta(seconds=overlap)
            ledger.secret = rotation.rotate(OWNER, ledger.endpoint, overlap).key.secret

    @rule(index=PLACES)
    def delete_and_register_another(self, index):
        endpoints.delete(OWNER, self.live[index].endpoint)
        self.live[index].deleted = True
        self.live[index] = self.register(index)

    @rule(answer=ANSWERS, wakes=st.booleans())
    def crash(self, answer, wakes):
        """A dispatcher sends, then dies or freezes before it has recorded the answers."""
        self.publish(1, at_once=False)
        unrecorded = []
        with mock.patch.object(recording, "record", unrecorded.extend):
            self.dispatch()
        self.check_requests()
        self.dispatch.close()
        self.dispatch, self.crashed = Dispatch(), True
        if wakes:
            self.answer(0, answer)
            self.wait(31)
            recording.record(unrecorded)

    @rule()
    def put_everything_right(self):
        """Whatever has happened, a merchant can get every event by its own means."""
        for index in range(len(self.live)):
            self.verify(index, Answer(200))
            self.switch(index, enabled=True)
        self.wait(90_000)
        for ledger in self.live:
            if since := replay.missed(ledger.endpoint).since:
                dead = ledger.endpoint.deliveries.filter(status="DEAD")
                ledger.replayed |= {str(delivery.event_id) for delivery in dead}
                replay.recover(OWNER, ledger.endpoint, since)
        self.wait(0)
        for ledger in self.live:
            assert set(+ledger.accepted) == ledger.owed, "every event arrives in the end"

    @invariant()
    def the_contract_holds(self):
        self.check_requests()
        statuses = dict(Endpoint.objects.values_list("id", "status"))
        deliveries = _by(
            "endpoint_id",
            Delivery.objects,
            "id event_id status due_at order_key",
        )
        attempts = _by(
            "delivery_id",
            Attempt.objects.order_by("number"),
            "number probe status_code started_at finished_at",
        )
        for ledger in self.ledgers.values():
            assert statuses[ledger.endpoint.id] == ledger.status
            ledger.check_deliveries(deliveries[ledger.endpoint.id], attempts, self.dispatched_at)
            assert self.crashed or set(ledger.accepted.values()) <= {0, 1}, "once, absent a fault"
        assert not Tally.objects.filter(metric=Tally.Metric.UNANNOUNCED), "every change is stamped"
        self.dispatched_at = None

    def paused(self, ledger):
        return EndpointState.objects.paused().filter(endpoint=ledger.endpoint).exists()

    def check_requests(self):
        while self.receiver.requests:
            request = self.receiver.requests.pop(0)
            self.ledgers[request.path].check_request(request)

    @contextmanager
    def changing(self, index):
        """Becoming active starts the count of failures again, and each held schedule."""
        ledger = self.live[index]
        before = ledger.status
        held = ledger.endpoint.deliveries.filter(status="HELD")
        attempts = {delivery.id: delivery.attempts.count() for delivery in held}
        yield ledger
        if ledger.status == "ACTIVE" != before:
            ledger.released_after |= attempts
            ledger.counting_from = timezone.now()


def _by(key, rows, fields):
    groups = defaultdict(list)
    for row in rows.values_list(key, *fields.split(), named=True):
        groups[row[0]].append(row)
    return groups


def test_any_history_keeps_the_invariants(merchant, receiver, dispatching, clock, settings):
    settings.WEBHOOKS_SUSPEND_AFTER_EVENTS = SUSPEND_AFTER
    settings.WEBHOOKS_SUSPEND_MIN_SECONDS = 0
    # Some histories last longer than events are kept by default.
    settings.WEBHOOKS_RETENTION_DAYS = 365
    run_state_machine_as_test(
        hypothesis.seed(1)(lambda: History(merchant, receiver, clock)),
        settings=hypothesis.settings(
            max_examples=15,
            stateful_step_count=25,
            database=None,
            # Shrinking a history takes longer than a test may.
            phases=[hypothesis.Phase.generate],
            deadline=None,
            suppress_health_check=list(hypothesis.HealthCheck),
            report_multiple_bugs=False,
        ),
    )
