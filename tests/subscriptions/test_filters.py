import pytest
from django.utils import timezone

from tests.captures import BOTH, TYPE, V1, V2, predicate, put, seen
from tests.steps import OWNER, statuses
from webhooks import endpoints, publishing
from webhooks.contract.refusals import Conflict, Invalid
from webhooks.health import pings
from webhooks.history import replay
from webhooks.models import Endpoint, Event
from webhooks.subscriptions import stored_events

DOLLARS = [predicate("currency", "in", ["USD", "CAD"]), predicate("amount", "gt", 10_000)]
LARGE = V1 | {"currency": "usd", "amount": 10_001}


@pytest.fixture
def picky(make_endpoint):
    return make_endpoint(filters=DOLLARS)


def test_every_predicate_must_hold_and_the_one_that_failed_is_kept(
    picky, publish, receiver, dispatch
):
    receipts = [publish(data=data) for data in (V1, LARGE | {"amount": 10_000}, LARGE)]
    dispatch()
    endpoints.update(OWNER, picky, filters=[])

    assert seen(receiver) == [(1, LARGE)]
    assert [receipt.deliveries for receipt in receipts] == [0, 0, 1]
    assert [stored_events.excluded_by(picky, Event.objects.get(id=r.id)) for r in receipts] == [
        'currency is one of "USD", "CAD"',
        "amount is above 10000",
        None,
    ]


def test_a_predicate_judges_only_the_types_that_have_its_field(make_endpoint, publish):
    make_endpoint(filters=[predicate("failure_code", "eq", "fraud")])

    assert publish().deliveries == 1
    assert publish("payment.failed").deliveries == 0


def test_a_predicate_can_be_confined_to_a_type(make_endpoint, publish):
    make_endpoint(filters=[predicate("metadata.channel", "present", type=TYPE)])

    assert publish().deliveries == 0
    assert publish(data=V1 | {"metadata": {"channel": "web"}}).deliveries == 1
    assert publish("payment.failed").deliveries == 1


@pytest.mark.parametrize(
    ("given", "field", "reason"),
    [
        (predicate("curency", "eq", "EUR"), "field", "The fields are amount, currency"),
        (predicate("amount.value", "gt", 1), "field", "is not in payment.captured v1"),
        (predicate("currency", "gt", 5), "op", "which is string"),
        (predicate("amount", "eq", "many"), "value", "which is integer"),
        (predicate("amount", "gt", 49.99), "value", "minor units"),
        (predicate("amount", "gt", "50.00"), "value", "minor units"),
        (predicate("currency", "in", ["EUR", "EURO"]), "value", '"EURO" cannot be currency'),
        (predicate("amount", "gt", 1, type="refund.*"), "type", "the endpoint's types"),
    ],
)
def test_a_filter_is_checked_against_the_schema(endpoint, given, field, reason):
    with pytest.raises(Invalid, match=reason) as refused:
        endpoints.update(OWNER, endpoint, filters=[DOLLARS[0], given])

    assert refused.value.field == f"filters[1].{field}"
    assert Endpoint.objects.get().filters == []


def test_a_filter_as_typed_is_stored_clean(make_endpoint):
    endpoint = make_endpoint(filters=[predicate(" data.amount ", "GT", " 10000 ", type="")])

    assert endpoint.filters == [DOLLARS[1]]


def test_filters_judge_the_version_that_is_sent_and_must_move_with_it(picky, receiver, dispatch):
    put(2, live=True)
    with pytest.raises(Invalid, match=f"does not fit {TYPE} v2"):
        endpoints.update(OWNER, picky, versions={TYPE: 2})
    nested = [predicate("money.currency", "eq", "EUR")]
    endpoints.update(OWNER, picky, versions={TYPE: 2}, filters=nested)

    publishing.publish("acme", TYPE, versions=BOTH)
    publishing.publish("acme", TYPE, versions={2: V2 | {"money": {"minor": 1, "currency": "USD"}}})
    dispatch()

    assert seen(receiver) == [(2, V2)]


def test_a_trial_judges_by_the_version_that_it_is_on_now(endpoint):
    put(2, live=True)
    publishing.publish("acme", TYPE, versions=BOTH)
    endpoints.update(OWNER, endpoint, versions={TYPE: 2})

    [verdict] = stored_events.try_filters(endpoint, [predicate("money.minor", "gt", 5000)])

    assert (verdict.version, verdict.passes) == (2, False)


def test_only_what_passes_is_held(picky, publish, receiver, dispatch):
    endpoints.disable(OWNER, picky)
    publish(data=V1)
    publish(data=LARGE)
    assert statuses() == {"HELD": 1}

    endpoints.enable(OWNER, picky)
    dispatch()

    assert seen(receiver) == [(1, LARGE)]


def test_replays_pass_the_filters_unless_the_endpoint_is_named(picky, publish):
    since = timezone.now()
    small = Event.objects.get(id=publish(data=V1 | {"currency": "USD"}).id)
    publish(data=V1)

    assert replay.recover(OWNER, picky, since) == 0
    assert replay.redeliver(OWNER, small) == []
    endpoints.update(OWNER, picky, filters=DOLLARS[:1])
    assert replay.recover(OWNER, picky, since) == 1
    endpoints.update(OWNER, picky, filters=DOLLARS)
    assert len(replay.redeliver(OWNER, small, picky)) == 1


def test_a_dead_letter_that_recovery_would_pass_over_is_not_reported(
    endpoint, publish, receiver, dispatch
):
    receiver.answer(410)
    publish(data=V1)
    publish(data=LARGE)
    dispatch()
    endpoints.update(OWNER, endpoint, filters=DOLLARS)

    assert replay.missed(endpoint).count == 1


def test_a_sample_is_made_to_pass_the_filters(picky, receiver):
    more = [predicate("metadata.channel", "present"), predicate("order_id", "absent")]
    endpoints.update(OWNER, picky, filters=DOLLARS + more)

    pings.send_sample(OWNER, picky, TYPE)

    [(_, data)] = seen(receiver)
    del data["payment_id"]
    assert data == {"amount": 10_001, "currency": "USD", "metadata": {"channel": "sample"}}


def test_filters_that_nothing_could_pass_get_no_sample(picky, receiver):
    endpoints.update(OWNER, picky, filters=[*DOLLARS, predicate("amount", "lt", 5)])

    with pytest.raises(Conflict, match="amount is above 10000"):
        pings.send_sample(OWNER, picky, TYPE)
    assert not receiver.requests
