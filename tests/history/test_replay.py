from datetime import timedelta
from functools import partial

import pytest
from django.db.models.signals import post_init
from django.utils import timezone

from tests import races
from tests.steps import OWNER, publish_many, statuses
from webhooks import endpoints
from webhooks.contract.refusals import Invalid, NotFound
from webhooks.history import replay
from webhooks.models import Endpoint, Event

pytestmark = pytest.mark.django_db

DAY = timedelta(days=1)


def recover(endpoint, **options):
    return replay.recover(OWNER, endpoint, **{"since": timezone.now() - DAY} | options)


def recovered(endpoint):
    made = endpoint.deliveries.filter(trigger="recovery").order_by("due_at", "id")
    return list(made.values_list("event_id", flat=True))


def test_redelivering_sends_the_same_body_again_with_eight_attempts(
    endpoint, receiver, publish, dispatch, settings
):
    settings.WEBHOOKS_RETRY_DELAYS = [0] * 7
    receiver.answer(200, 500)
    publish()
    dispatch()

    [delivery_id] = replay.redeliver(OWNER, Event.objects.get())
    dispatch()

    assert endpoint.deliveries.get(id=delivery_id).attempt_count == 8
    assert statuses() == {"DELIVERED": 1, "DEAD": 1}
    assert len({(request.event_id, request.body) for request in receiver.requests}) == 1


def test_redelivering_goes_to_every_matching_endpoint_or_the_one_named(make_endpoint, publish):
    publish()
    event = Event.objects.get()
    active, disabled = make_endpoint(), make_endpoint(enabled=False)
    unsubscribed = make_endpoint(events=["payment.failed"])

    assert len(replay.redeliver(OWNER, event)) == 2
    assert (statuses(endpoint=active), statuses(endpoint=disabled)) == ({"PENDING": 1}, {"HELD": 1})

    replay.redeliver(OWNER, event, unsubscribed)
    assert statuses(endpoint=unsubscribed) == {"PENDING": 1}


def test_replay_never_crosses_to_another_merchant(publish, receiver, make_merchant, loopback):
    publish()
    outsider = make_merchant("outsider")
    theirs, _ = endpoints.register(OWNER, outsider.id, url=receiver.url())

    with pytest.raises(NotFound):
        replay.redeliver(OWNER, Event.objects.get(), theirs)
    assert replay.redeliver(OWNER, Event.objects.get()) == []
    assert recover(theirs) == 0


def test_replay_covers_30_days_from_acceptance(make_endpoint, publish, clock):
    publish(time="2020-01-01")
    event, endpoint = Event.objects.get(), make_endpoint()

    clock.shift(30 * DAY - timedelta(minutes=5))
    assert recover(endpoint, since=timezone.now() - 30 * DAY) == 1
    assert replay.redeliver(OWNER, event)

    clock.shift(timedelta(minutes=10))
    with pytest.raises(Invalid, match="older than 30 days"):
        replay.redeliver(OWNER, event)
    with pytest.raises(Invalid, match="since: is more than 30 days ago"):
        recover(endpoint, since=event.accepted_at)


def test_recovering_takes_what_was_missed_and_repeating_it_adds_nothing(
    merchant, make_endpoint, receiver, publish, dispatch
):
    make_endpoint(url=receiver.url("/other"))
    receiver.answer(200, path="/other")
    before_it_existed = publish().id
    endpoint = make_endpoint(events=["payment.captured"])
    sent = {}
    for answer in (200, 404, 500):
        receiver.answer(answer)
        sent[answer] = publish().id
        dispatch()
    publish(type="payment.failed")

    assert recover(endpoint) == 2
    assert recovered(endpoint) == [before_it_existed, sent[404]]
    assert recover(endpoint) == 0
    assert replay.missed(endpoint).count == 0
    endpoints.disable(OWNER, endpoint)
    assert recover(endpoint) == 0


def test_a_range_includes_its_start_but_not_its_end_and_can_name_a_type(merchant, make_endpoint):
    captured = publish_many(merchant, 4)
    failed = publish_many(merchant, 1, type="payment.failed")
    times = dict(Event.objects.values_list("id", "accepted_at"))
    endpoint = make_endpoint()

    recover(endpoint, since=times[captured[1]], until=times[captured[3]])
    recover(endpoint, type="payment.failed")

    assert recovered(endpoint) == captured[1:3] + failed


def test_a_range_or_type_that_can_match_nothing_is_refused(endpoint):
    now = timezone.now()
    for options, message in [
        ({"since": now, "until": now - DAY}, "since: must be before the end of the range"),
        ({"since": now + DAY}, "since: must be before now"),
        ({"type": "payment"}, "type: 'payment' is not in the catalogue"),
    ]:
        with pytest.raises(Invalid, match=message):
            recover(endpoint, **options)


@races.committing
def test_two_recoveries_at_once_queue_each_event_once(merchant, make_endpoint, monkeypatch):
    monkeypatch.setattr(replay, "STEP", 10)
    publish_many(merchant, 100)
    make_endpoint()

    made = races.at_once(*[partial(recover, Endpoint.objects.get()) for _ in range(2)])

    assert sum(made) == 100
    assert statuses() == {"PENDING": 100}


def after_each_step(patch, callback):
    queue_missing = replay.queue_missing

    def queue_and_call(*arguments):
        made = queue_missing(*arguments)
        callback(made)
        return made

    patch.setattr(replay, "queue_missing", queue_and_call)


def test_a_large_recovery_reads_one_step_at_a_time_and_no_bodies(
    merchant, make_endpoint, monkeypatch
):
    monkeypatch.setattr(replay, "STEP", 10)
    events = publish_many(merchant, 35)
    # Even a step that ends among events of one instant must skip none.
    Event.objects.update(accepted_at=timezone.now() - timedelta(hours=1))
    endpoint, loaded, progress = make_endpoint(), [], []

    def on_load(instance, **signal):
        loaded.append(instance.get_deferred_fields())

    post_init.connect(on_load, Event)
    after_each_step(monkeypatch, lambda made: progress.append((made, len(loaded))))
    recover(endpoint)
    post_init.disconnect(on_load, Event)

    assert progress == [(10, 10), (10, 20), (10, 30), (5, 35)]
    assert all("stored_body" in deferred for deferred in loaded)
    assert sorted(recovered(endpoint)) == sorted(events)


def test_a_recovery_that_was_cut_short_can_be_repeated(merchant, make_endpoint, monkeypatch):
    monkeypatch.setattr(replay, "STEP", 10)
    events = publish_many(merchant, 25)
    endpoint = make_endpoint()

    with monkeypatch.context() as patch:
        after_each_step(patch, lambda made: made / 0)
        with pytest.raises(ZeroDivisionError):
            recover(endpoint)

    assert recover(endpoint) == 15
    assert recovered(endpoint) == events
