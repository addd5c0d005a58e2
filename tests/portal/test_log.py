import re

import pytest

from testbed import Answer, payment
from tests.steps import publish_many
from webhooks.models import Delivery
from webhooks.portal.views.log import ROWS


def listed(page):
    return re.findall(r'<td class="main"><a href="/portal/\w+/\w+/([^/]+)/"', page.html)


@pytest.mark.parametrize(
    "typed",
    ["A-17", " a-17\t", "#A-17", "order: “A‑17”.", "pay_17", "cart/9", "{event}", "{EVENT}"],
)
def test_both_lists_find_an_event_by_any_id_as_people_paste_it(owner, endpoint, publish, typed):
    publish()
    event = publish(data=payment(payment_id="pay_17", order_id="A-17"), subject="cart/9")
    q = typed.format(event=event.id, EVENT=event.id.hex.upper())

    assert listed(owner.open("events", q=q)) == [str(event.id)]
    assert listed(owner.open("deliveries", q=q)) == [str(Delivery.objects.get(event=event.id))]


@pytest.mark.parametrize("q", ["", "A-17"])
def test_filters_narrow_the_log_with_or_without_a_search(
    owner, make_endpoint, publish, dispatch, receiver, q
):
    make_endpoint(receiver.url("/good"))
    bad = make_endpoint(receiver.url("/bad"))
    receiver.answer(410, path="/bad")
    publish(data=payment(order_id="A-17"))
    dispatch()
    dead = bad.deliveries.get()
    day = dead.created_at.date()

    assert len(listed(owner.open("deliveries", q=q, since=day, until=day))) == 2
    assert listed(owner.open("deliveries", q=q, status="DEAD")) == [str(dead)]
    assert listed(owner.open("deliveries", q=q, endpoint=bad.id)) == [str(dead)]
    assert listed(owner.open("deliveries", q=dead.id)) == [str(dead)]
    assert "No delivery matches" in owner.open("deliveries", q=q, until="2020-01-01")
    assert "No event matches" in owner.open("events", q=q, type="payment.failed")


@pytest.mark.parametrize("name", ["deliveries", "events"])
@pytest.mark.parametrize("q", ["", "pay_1"])
def test_paging_shows_each_row_once_while_more_arrive(owner, merchant, endpoint, name, q):
    publish_many(merchant, ROWS + 3)
    first = owner.open(name, q=q)
    publish_many(merchant, 2)

    [older] = first.links("cursor=")
    second = owner.open(first.path + older)

    assert len({*listed(first), *listed(second)}) == ROWS + 3
    assert (len(listed(second)), second.links("cursor=")) == (3, [])


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ({"since": "01/02/2026"}, "such as 2026-04-17"),
        ({"since": "2026-02-02", "until": "2026-02-01"}, "must be after the start"),
        ({"q": "x" * 30_000}, "over 20,000 characters"),
        ({"q": "a\0"}, "Null characters"),
        ({"cursor": "junk"}, "not whole"),
    ],
)
def test_a_bad_filter_is_explained_and_lists_nothing(owner, endpoint, publish, query, reason):
    publish()
    for name in ("deliveries", "events"):
        page = owner.open(name, **query)
        assert (page.status, reason in page, listed(page)) == (400, True, [])


def test_a_delivery_shows_the_request_as_sent_and_any_response(
    owner, endpoint, publish, dispatch, receiver
):
    receiver.answer(Answer(503, {"X-Trace": "t-1"}, b"down\x00\xff"))
    publish(data='{"payment_id":"p","amount":1,"currency":"EUR","fee":10.10}')
    dispatch()

    page = owner.open("delivery", Delivery.objects.get())

    [request] = receiver.requests
    for shown in (request.headers["X-Webhook-Signature"], request.body.decode(), "X-Trace: t-1"):
        assert shown in page
    assert "down��" in page
    assert "The next attempt is in" in page


def test_redelivering_sends_the_same_body_to_that_endpoint_alone(
    owner, make_endpoint, publish, dispatch, receiver
):
    chosen, _ = make_endpoint(receiver.url("/chosen")), make_endpoint(receiver.url("/other"))
    event = publish()
    dispatch()

    assert "This is a new delivery" in owner.post("redeliver", event, chosen)
    dispatch()

    first, again = receiver.received("/chosen")
    assert (again.body, len(receiver.received("/other"))) == (first.body, 1)


def test_an_event_that_went_nowhere_says_why(owner, make_endpoint, publish):
    make_endpoint(events=["payment.failed"])
    assert "not to payment.captured" in owner.open("event", publish())
