from functools import partial

import pytest
from django.utils import timezone

from tests.steps import OWNER, PAYMENT, publish_many
from webhooks import endpoints
from webhooks.contract.refusals import NotFound
from webhooks.history import lookups
from webhooks.history.paging import Window
from webhooks.models import Delivery, Event

pytestmark = pytest.mark.django_db

LISTS = pytest.mark.parametrize(
    ("read", "model", "time"),
    [(lookups.events, Event, "accepted_at"), (lookups.deliveries, Delivery, "created_at")],
    ids=["events", "deliveries"],
)


def walk(read, time, between_pages=lambda: None, **bounds):
    rows, after = [], None
    while page := read(Window(7, after, **bounds)):
        assert len(page) <= 7
        rows += page
        after = getattr(page[-1], time), page[-1].pk
        between_pages()
    return rows


@LISTS
@pytest.mark.parametrize("one_instant", [False, True])
def test_each_row_is_seen_once_while_rows_arrive_and_change(
    merchant, make_endpoint, publish, read, model, time, one_instant
):
    *_, last = [make_endpoint() for _ in range(12)]
    publish_many(merchant, 9)
    if one_instant:
        model.objects.update(**{time: timezone.now()})
    existing = list(model.objects.order_by(f"-{time}", "-pk"))

    def meanwhile():
        publish()
        endpoints.update(OWNER, last, enabled=not last.enabled)

    assert walk(partial(read, merchant.id), time, meanwhile) == existing


@LISTS
def test_a_window_includes_its_start_but_not_its_end(merchant, endpoint, read, model, time):
    publish_many(merchant, 20)
    rows = list(model.objects.order_by(f"-{time}"))
    since, until = getattr(rows[17], time), getattr(rows[2], time)

    assert walk(partial(read, merchant.id), time, since=since, until=until) == rows[3:18]


def test_events_are_filtered_by_what_a_merchant_knows_of_them(merchant, publish):
    publish_many(merchant, 2)
    data = PAYMENT | {"payment_id": "p'%", "order_id": "o"}
    wanted = publish(type="payment.failed", data=data, subject="s")

    for equal in (
        {"type": "payment.failed"},
        {"payment_id": "p'%"},
        {"order_id": "o", "subject": "s"},
    ):
        assert [e.id for e in lookups.events(merchant.id, Window(10), **equal)] == [wanted.id]


def test_deliveries_are_filtered_by_event_endpoint_and_status(merchant, make_endpoint):
    active, deleted = make_endpoint(), make_endpoint()
    first, second = publish_many(merchant, 2)
    endpoints.delete(OWNER, deleted)

    def found(**filters):
        rows = lookups.deliveries(merchant.id, Window(10), **filters)
        return {(row.event_id, row.endpoint) for row in rows}

    assert found(event_id=first) == {(first, active), (first, deleted)}
    assert found(endpoint_id=deleted.id) == {(first, deleted), (second, deleted)}
    assert found(status="PENDING") == {(first, active), (second, active)}
    assert found(event_id=second, status="CANCELLED") == {(second, deleted)}
    assert found(endpoint_id=active.id, status="CANCELLED") == set()


def test_another_merchant_sees_none_of_it(merchant, endpoint, publish, make_merchant):
    outsider = make_merchant("outsider").id
    event_id, delivery = publish().id, Delivery.objects.get()

    assert lookups.events(outsider, Window(10)) == []
    for filters in {}, {"event_id": event_id}, {"endpoint_id": endpoint.id}:
        assert lookups.deliveries(outsider, Window(10), **filters) == []
    for find, id in (lookups.find_event, event_id), (lookups.find_delivery, delivery.id):
        assert find(merchant.id, id).id == id
        with pytest.raises(NotFound):
            find(outsider, id)
