import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from merchants import audit
from tests.captures import BOTH, TYPE, V1, V2, put, second, seen
from tests.steps import OWNER, publish_many
from webhooks import endpoints, publishing
from webhooks.catalogue import editing
from webhooks.contract.refusals import Conflict, Invalid, TooLarge
from webhooks.health import pings
from webhooks.history import replay, retention
from webhooks.models import Delivery, Event, EventBody
from webhooks.operations import alerts
from webhooks.subscriptions import pins


@pytest.fixture
def old(make_endpoint, receiver):
    return make_endpoint(receiver.url("/old"))


@pytest.fixture
def new(old, make_endpoint, receiver):
    put(2, live=True)
    return make_endpoint(receiver.url("/new"))


def send(versions=BOTH, **options):
    return publishing.publish("acme", TYPE, versions=versions, **options)


def move(endpoint, version):
    endpoints.update(OWNER, endpoint, versions={TYPE: version})


def test_one_event_reaches_each_endpoint_in_its_own_version(old, new, receiver, dispatch):
    receipt = send()
    dispatch()

    assert (seen(receiver, "/old"), seen(receiver, "/new")) == ([(1, V1)], [(2, V2)])
    assert {request.event_id for request in receiver.requests} == {str(receipt.id)}
    assert {d.body for d in Delivery.objects.all()} == {r.body for r in receiver.requests}


def test_a_draft_can_be_published_but_is_neither_pinned_nor_sent(make_endpoint, receiver, dispatch):
    put(2)
    endpoint = make_endpoint()
    with pytest.raises(Invalid, match="still a draft"):
        move(endpoint, 2)
    put(3, live=True)
    move(endpoint, 3)

    send()
    dispatch()

    assert seen(receiver) == [(1, V1)]


def test_a_type_is_pinned_when_first_subscribed_to_and_then_stays(make_endpoint):
    endpoint = make_endpoint(events=["payment.failed"])
    put(2, live=True)
    endpoints.update(OWNER, endpoint, events=["payment.*"])
    put(3, live=True)
    endpoints.update(OWNER, endpoint, events=["payment.failed"])
    endpoints.update(OWNER, endpoint, events=["*"])

    assert pins.of(endpoint) == {TYPE: 2, "payment.failed": 1}


def test_a_wildcard_gets_a_later_type_in_its_first_version(endpoint):
    for version in (1, 2):
        editing.put(audit.SYSTEM, "refund.made", version, **second(live=True))
    assert pins.of(endpoint)["refund.made"] == 1

    endpoints.update(OWNER, endpoint, events=["refund.*"])
    assert pins.of(endpoint) == {"refund.made": 1}


def test_plain_data_falls_back_and_alerts(
    new, receiver, dispatch, publish, django_capture_on_commit_callbacks
):
    [alert] = [alert for alert in alerts.ALERTS if alert.name == "WebhooksVersionNotSupplied"]
    with django_capture_on_commit_callbacks(execute=True):
        send()
    assert alert.find() == {}

    with django_capture_on_commit_callbacks(execute=True):
        publish(data=V1)
    dispatch()

    assert sorted(seen(receiver, "/new"), key=str) == [(1, V1), (2, V2)]
    assert list(alert.find()) == [f"{TYPE} v2"]


def test_a_repeat_is_a_repeat_after_an_endpoint_has_moved(old, new):
    move(old, 2)
    first = send({2: V2}, idempotency_key="k")
    move(old, 1)

    assert send({2: V2}, idempotency_key="k").id == first.id


def test_a_repeat_is_compared_in_the_versions_that_both_have(new, publish):
    first = send(idempotency_key="k")

    assert publish(data=V1, idempotency_key="k").id == first.id
    assert send(idempotency_key="k").repeat
    with pytest.raises(Conflict):
        send({1: V1, 2: V2 | {"payment_id": "other"}}, idempotency_key="k")


@pytest.mark.parametrize(
    ("versions", "field"),
    [
        ({}, "versions"),
        ([V1], "versions"),
        ({"1": V1, "v1": V1}, "versions"),
        ('{"1": {}, "1": {}}', "versions"),
        ({"one": V1}, "versions.one"),
        ({"1": V1, "9": V1}, "versions.9"),
        ({"1": V1, "2": None}, "versions.2"),
        ({"1": V1, "2": V1}, "versions.2.money"),
    ],
)
def test_bad_versions_are_refused_by_name(new, versions, field):
    with pytest.raises(Invalid) as refused:
        send(versions)

    assert refused.value.field == field


def test_the_size_limit_is_for_all_versions_together(new):
    with pytest.raises(TooLarge):
        send({number: data | {"pad": "x" * 140_000} for number, data in BOTH.items()})


def test_retries_held_deliveries_and_replays_keep_their_first_version(
    old, new, receiver, dispatch, clock
):
    endpoints.delete(OWNER, new)
    since = timezone.now()
    receiver.answer(500, 410, 200)
    event = Event.objects.get(id=send().id)
    dispatch()
    move(old, 2)
    clock.shift(20)
    dispatch()
    assert replay.recover(OWNER, old, since) == 1
    dispatch()
    endpoints.disable(OWNER, old)
    replay.redeliver(OWNER, event)
    endpoints.enable(OWNER, old)
    dispatch()

    assert seen(receiver) == [(1, V1)] * 4
    assert len({request.body for request in receiver.requests}) == 1


def test_a_recovery_gives_what_was_never_sent_in_the_pinned_version(
    merchant, make_endpoint, receiver, dispatch
):
    put(2, live=True)
    since = timezone.now()
    send()
    only_new = Event.objects.get(id=send({2: V2}).id)
    new, old = make_endpoint(receiver.url("/new")), make_endpoint(versions={TYPE: 1})

    assert (replay.recover(OWNER, new, since), replay.recover(OWNER, old, since)) == (2, 1)
    dispatch()

    assert seen(receiver, "/new") == [(2, V2)] * 2
    assert seen(receiver, "/webhooks") == [(1, V1)]
    with pytest.raises(Conflict, match="older version"):
        replay.redeliver(OWNER, only_new, old)


def test_a_sample_is_in_the_pinned_version_or_any_other(new, receiver):
    put(3)
    for version in (None, 1, 3):
        pings.send_sample(OWNER, new, TYPE, version)

    assert [version for version, _ in seen(receiver)] == [2, 1, 3]
    with pytest.raises(Invalid, match="no version 4"):
        pings.send_sample(OWNER, new, TYPE, 4)


@pytest.mark.usefixtures("undated")
def test_every_version_is_pruned_with_its_event(merchant, clock):
    put(2)
    send()
    clock.shift(32 * 86400)

    assert retention.prune_events() == 1
    assert not EventBody.objects.exists()


def test_plain_publishing_pays_for_no_further_statement(endpoint, merchant):
    publish_many(merchant, 1)  # The first event in a version also notes that it is in use.
    with CaptureQueriesContext(connection) as queries:
        publish_many(merchant, 20)

    # The catalogue, the routes, the events, their deliveries and their count. SQLite also counts
    # the deliveries' stamp, and looks for the payloads' key apart from the routes.
    assert len(queries) == 5 + 2 * (connection.vendor == "sqlite")
