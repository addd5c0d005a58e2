"""An endpoint is on a version that the publisher left out."""

import json
from functools import partial

import pytest
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from merchants import api_keys
from tests import races
from tests.captures import BOTH, TYPE, V1, V2, predicate, put, seen
from tests.steps import OWNER, event_for
from webhooks import endpoints, publishing
from webhooks.contract import predicates
from webhooks.contract.refusals import Conflict, Invalid
from webhooks.history import replay, retention
from webhooks.models import Delivery, Event, Tally
from webhooks.support import explanations


@pytest.fixture
def old(make_endpoint, receiver):
    endpoint = make_endpoint(receiver.url("/old"))
    put(2, live=True)
    make_endpoint(receiver.url("/new"))
    return endpoint


def event(versions):
    return {"merchant": "acme", "type": TYPE, "versions": versions, "idempotency_key": "k"}


def send(versions, **fields):
    return publishing.publish_event(event(versions) | fields)


def why_not(endpoint):
    routes = explanations.routes(Event.objects.get(merchant="acme"))
    return next(route.why_not_sent for route in routes if route.endpoint == endpoint)


def test_the_batch_is_accepted_and_the_miss_is_explained_and_counted(
    old, make_merchant, receiver, dispatch, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        receipts = publishing.publish_each([event({2: V2}), event_for(make_merchant("other"))])
    dispatch()

    assert receipts[0].deliveries == 1
    assert Event.objects.count() == 2
    assert (seen(receiver, "/old"), seen(receiver, "/new")) == ([], [(2, V2)])
    assert "did not supply version 1" in why_not(old)
    tally = Tally.objects.get(metric=Tally.Metric.VERSION_MISSED)
    assert (tally.label, tally.count) == (f"{TYPE} v1", 1)


def test_a_repeat_with_the_version_sends_it_there_once(old, receiver, dispatch, clock):
    first = send({2: V2}, subject="order")
    clock.shift(60)

    repeats = [send(BOTH, subject="order") for _ in range(2)]
    dispatch()

    assert repeats == [publishing.Receipt(first.id, deliveries=2, repeat=True)] * 2
    [late], [prompt] = receiver.received("/old"), receiver.received("/new")
    assert late.json() == prompt.json() | {"version": 1, "data": V1}
    assert late.body.startswith(f'{{"id":"{first.id}"'.encode())
    assert list(Event.objects.get().bodies) == [1, 2]
    assert not Event.objects.get().misses.exists()


def test_the_missing_version_can_come_alone(old, receiver, dispatch):
    first = send({2: V2})

    assert send(None, data=V1) == send({1: V1}) == publishing.Receipt(first.id, 2, repeat=True)
    dispatch()

    assert seen(receiver, "/old") == [(1, V1)]


def test_a_lower_version_that_its_filters_cannot_judge_is_a_miss(old, receiver, dispatch):
    endpoints.update(OWNER, old, versions={TYPE: 2}, filters=[predicate("money.minor", "gt", 10)])

    send({1: V1})
    assert not old.deliveries.exists()
    assert "did not supply version 2" in why_not(old)

    send(BOTH)
    dispatch()
    assert (seen(receiver, "/old"), seen(receiver, "/new")) == ([(2, V2)], [(1, V1)])


def test_the_repeat_can_be_in_the_same_batch(old):
    receipts = publishing.publish_each([event({2: V2}), event(BOTH), event(BOTH)])

    assert [receipt.deliveries for receipt in receipts] == [1, 2, 2]
    assert old.deliveries.count() == 1


@races.committing
def test_repeats_at_once_send_it_once(old):
    send({2: V2})

    receipts = races.at_once(*[partial(send, BOTH)] * 4)

    assert {receipt.deliveries for receipt in receipts} == {2}
    assert old.deliveries.count() == 1


@pytest.mark.postgresql
@races.committing
def test_the_second_of_two_repeats_that_disagree_is_a_conflict(old):
    send({2: V2})

    with races.uncommitted(partial(send, BOTH)):
        second = races.elsewhere(partial(send, {1: V1 | {"amount": 1}, 2: V2}))
        races.wait_for_a_blocked_connection()

    with pytest.raises(Conflict):
        second.result(30)
    assert json.loads(old.deliveries.get().body)["data"] == V1


@pytest.mark.parametrize(
    ("versions", "reason"),
    [
        ({3: V2}, "Send version 2 as well"),
        ({1: V1 | {"payment_id": "another"}}, "data differs"),
        ({1: V1, 2: V2 | {"n": 1}}, "data differs"),
    ],
)
def test_what_is_not_shown_to_be_the_same_event_supplies_nothing(old, versions, reason):
    put(3)
    send({2: V2})

    with pytest.raises(Conflict, match=reason):
        send(versions)

    assert not old.deliveries.exists()


def test_a_late_version_must_pass_the_filters(old):
    endpoints.update(OWNER, old, filters=[predicate("amount", "lt", 10)])
    send({2: V2})

    assert send(BOTH).deliveries == 1
    assert "amount is below 10" in why_not(old)


def test_a_repeat_that_is_still_too_new_leaves_the_miss(old):
    put(3, live=True)
    send({3: V2})

    assert send({2: V2, 3: V2}).deliveries == 1
    assert "did not supply version 1" in why_not(old)
    assert send({1: V1, 3: V2}).deliveries == 2


def test_what_was_recovered_meanwhile_is_not_sent_again(old):
    since = timezone.now()
    send({2: V2})
    endpoints.update(OWNER, old, versions={TYPE: 2})
    assert replay.recover(OWNER, old, since) == 1
    assert old.last_miss is None

    send(BOTH)

    assert old.deliveries.count() == 1


@pytest.mark.usefixtures("undated")
def test_a_miss_is_pruned_with_its_event(old, dispatch, clock):
    send({2: V2})
    dispatch()
    clock.shift(32 * 86400)

    assert send(BOTH).deliveries == 1
    assert retention.prune_events() == 1
    assert not old.misses.exists()


def test_a_draft_alone_is_accepted_and_sent_nowhere(endpoint):
    put(2)

    assert send({2: V2}).deliveries == 0
    assert not Delivery.objects.exists()


SCALARS = st.text(max_size=5) | st.integers() | st.booleans() | st.floats()
ODD_JSON = st.sampled_from(
    ["1e999999999999", "-1e-999999999999", "9" * 4000, "[1]", "{}", "null", '"NaN"', '"\\u0000"']
)


@settings(max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(list(predicates.OPERATORS)), SCALARS, ODD_JSON)
def test_no_filter_that_can_be_saved_fails_a_publish(endpoint, op, value, found):
    value = [value] if op in predicates.WITH_A_LIST else value
    value = None if op in predicates.WITHOUT_A_VALUE else value
    try:
        endpoints.update(OWNER, endpoint, filters=[predicate("metadata.x", op, value)])
    except Invalid:
        return
    data = f'{json.dumps(V1)[:-1]}, "metadata": {{"x": {found}}}}}'

    assert Event.objects.filter(id=publishing.publish("acme", TYPE, data).id).exists()


def test_the_merchant_sees_the_miss_in_the_api(old, client):
    id = send({2: V2}).id
    key = {"Authorization": f"Bearer {api_keys.issue(OWNER, old.merchant)[1]}"}

    endpoint = client.get(f"/v1/merchants/webhooks/endpoints/{old.id}", headers=key).json()
    [event] = client.get("/v1/merchants/webhooks/events", headers=key).json()["results"]

    assert event["misses"] == [endpoint["last_miss"]]
    assert (event["misses"][0]["event_id"], event["misses"][0]["version"]) == (str(id), 1)
