import base64
from datetime import UTC, datetime

import pytest
import time_machine

from testbed import Answer
from tests.api.calls import answer, event, refusal


def test_a_delivery_shows_the_request_as_sent_and_the_answer(
    shop, endpoint, receiver, publish, dispatch
):
    receiver.answer(Answer(503, {"X-Trace": "abc"}, b"ok\x00\x1f\x8b\xff<script>"))
    receipt = publish()
    dispatch()

    [listed] = shop.results("/deliveries")
    response = shop.get(f"/deliveries/{listed['id']}")

    [request], [attempt] = receiver.requests, answer(response)["attempts"]
    assert answer(response).items() >= listed.items()
    assert (listed["event_id"], listed["status"]) == (str(receipt.id), "PENDING")
    assert listed["next_attempt_at"] > attempt["started_at"]
    assert request.body in response.content
    assert "X-Webhook-Signature" in attempt["request_headers"]
    assert attempt["request_headers"].items() <= dict(request.headers).items()
    assert (attempt["number"], attempt["status_code"]) == (1, 503)
    assert "503" in attempt["error"]
    assert attempt["response_headers"]["X-Trace"] == "abc"
    assert attempt["response_excerpt"] == "ok\ufffd\x1f\ufffd\ufffd<script>"


def test_deliveries_are_filtered(shop, make_endpoint, publish):
    active, disabled = make_endpoint(), make_endpoint(enabled=False)
    first, second = str(publish().id), str(publish().id)

    def found(**query):
        return [(row["event_id"], row["status"]) for row in shop.results("/deliveries", **query)]

    assert found(endpoint_id=active.id) == [(second, "PENDING"), (first, "PENDING")]
    assert found(status="held") == [(second, "HELD"), (first, "HELD")]
    assert found(event_id=first.upper(), endpoint_id=disabled.id) == [(first, "HELD")]
    assert found(status="DEAD") == []


@pytest.mark.parametrize(
    "query",
    [
        {"type": "payment.failed"},
        {"subject": "50% ' OR 1=1 --"},
        {"payment_id": " pay_x "},
        {"order_id": "A&B"},
    ],
)
def test_events_are_filtered(shop, publish, query):
    data = {"payment_id": "pay_x", "order_id": "A&B", "amount": 1, "currency": "EUR"}
    wanted = publish("payment.failed", data, subject="50% ' OR 1=1 --")
    publish()

    assert shop.ids("/events", **query) == [str(wanted.id)]


@pytest.mark.parametrize("path", ["/events", "/deliveries"])
@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("since=2026-04-17", 2),
        ("until=2026-04-17", 2),
        ("since=2026-04-17&until=2026-04-17", 1),
        ("since=2026-04-17T12:00:00Z", 2),
        ("until=2026-04-17T12:00:00Z", 1),
        ("since=2026-04-17%2012:01", 1),
        ("since=2026-04-17T13:30:00%2B02:00", 2),
        ("since=2026-04-17T13:30:00+02:00", 2),
        ("since=2026-04-17T11:30:00-02:00", 1),
    ],
)
def test_times_are_read_as_people_type_them(shop, endpoint, publish, path, query, count):
    for day in (16, 17, 18):
        with time_machine.travel(datetime(2026, 4, day, 12, tzinfo=UTC), tick=False):
            publish()

    assert len(shop.results(f"{path}?{query}")) == count


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("/events?since=04/05/2026", "since"),
        ("/events?since=1726506130", "since"),
        ("/events?since=", "since"),
        ("/events?since=2026-04-18&until=2026-04-16", "since"),
        ("/events?until=9999-12-31", "until"),
        ("/events?payment_id=a%00b", "payment_id"),
        ("/events?payment_id=", "payment_id"),
        ("/events?paymentId=pay_1", "paymentId"),
        ("/events?type=payment.captrued", "type"),
        ("/events?limit=251", "limit"),
        ("/events?limit=0", "limit"),
        ("/events?cursor=junk", "cursor"),
        ("/events?cursor=é", "cursor"),
        (f"/events?cursor={base64.urlsafe_b64encode(b'2026-04-17|shop-1').decode()}", "cursor"),
        ("/deliveries?status=FAILED", "status"),
        ("/deliveries?status=DEAD&status=HELD", "status"),
        ("/deliveries?event_id=pay_1", "event_id"),
    ],
)
def test_a_filter_that_cannot_be_read_is_named(shop, query, field):
    refusal(shop.get(query), 400, field)


@pytest.mark.parametrize("path", ["/events", "/deliveries"])
@pytest.mark.parametrize("tick", [True, False], ids=["apart", "at one instant"])
def test_each_row_is_paged_once_while_more_arrive(shop, endpoint, publish, path, tick):
    with time_machine.travel(datetime(2026, 4, 17, tzinfo=UTC), tick=tick):
        for _ in range(9):
            publish()
    existing = shop.ids(path)

    pages = [answer(shop.get(path, limit=3))]
    while pages[-1]["next"]:
        publish()
        pages.append(answer(shop.get(pages[-1]["next"])))

    assert [row["id"] for page in pages for row in page["results"]] == existing
    assert [len(page["results"]) for page in pages] == [3, 3, 3]


def test_the_next_page_keeps_the_filters(shop, platform):
    batch = [event(subject=subject) for subject in ["a+b", "other", "a+b"]]
    oldest, _, newest = answer(platform.post("/events/batch", events=batch), 202)["results"]

    page = answer(shop.get("/events", subject="a+b", limit=1))

    assert [page["results"][0]["id"], *shop.ids(page["next"])] == [newest["id"], oldest["id"]]


def test_merchants_are_paged_by_their_text_ids(platform, make_merchant):
    for id in ("a", "é|b"):
        make_merchant(id)

    assert platform.ids(answer(platform.get("/merchants", limit=1))["next"]) == ["a"]


@pytest.mark.parametrize("path", ["/events", "/deliveries", "/endpoints"])
def test_a_list_makes_no_query_per_row(
    shop, make_endpoint, publish, django_assert_max_num_queries, path
):
    for _ in range(10):
        make_endpoint()
        publish()
    shop.get(path)  # A process reads each payload key once a minute.

    with django_assert_max_num_queries(8):
        assert len(shop.results(path)) >= 10
