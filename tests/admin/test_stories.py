"""What the pages say about an event, a delivery, an endpoint and the whole service."""

import re
import uuid
from datetime import timedelta

from django.utils import timezone

from testbed import Answer
from tests import steps
from webhooks import endpoints
from webhooks.admin.display import url_of
from webhooks.models import Delivery, Event, Heartbeat
from webhooks.operations import housekeeping


def event_page(staff, receipt):
    return staff.open(Event(id=receipt.id))


def test_an_event_says_when_the_merchant_has_no_endpoint(viewer, publish):
    assert "went nowhere, because Shop acme has no endpoint" in event_page(viewer, publish())


def test_an_event_says_when_it_was_filtered_out(viewer, make_endpoint, publish):
    endpoint = make_endpoint(events=["payment.failed"])
    receipt = publish()
    assert "subscribes to payment.failed, not to payment.captured" in event_page(viewer, receipt)

    endpoints.update(steps.OWNER, endpoint, events=["*"])
    assert "now, but did not at the time" in event_page(viewer, receipt)


def test_an_event_says_when_the_endpoint_came_later(viewer, make_endpoint, publish):
    receipt = publish()
    make_endpoint()

    assert "registered after the event was published" in event_page(viewer, receipt)


def test_an_event_says_why_it_is_held(viewer, endpoint, publish):
    endpoints.disable(steps.STAFF, endpoint, "fraud review")
    steps.suspend(endpoint)

    page = event_page(viewer, publish())

    assert "It is held" in page
    assert "Staff disabled the endpoint (“fraud review”)" in page
    assert "was suspended" in page


def test_a_payload_keeps_its_digits_and_order(support, publish):
    data = '{"payment_id":"p","amount":1,"currency":"EUR","z":10.10,"a":7615917337495251231}'

    assert '"z": 10.10, "a": 7615917337495251231' in event_page(support, publish(data=data)).shown()


def test_a_delivery_shows_each_attempt_and_the_next(support, attempted, receiver, dispatch, clock):
    delivery = attempted(Answer(503, {"Server": "their-proxy"}, b"try later"))
    receiver.answer(403)
    clock.shift(16)
    dispatch()

    page = support.open(delivery).shown()

    assert re.search("Next attempt.*Attempt 2: Refused.*Attempt 1: Error.*Queued", page.text)
    for fact in ("Attempt 2 failed", "A firewall", "try later", "Server: their-proxy", "TLS"):
        assert fact in page
    assert f"X-Webhook-Id: {delivery.event_id}" in page


def test_a_dead_letter_says_why_we_gave_up(viewer, dead_letter):
    assert "We gave up, because a 404 answer ends the retries" in viewer.open(dead_letter)


def test_a_delivery_that_died_while_held_says_so(log_in, attempted, clock):
    delivery = attempted(500)
    steps.suspend(delivery.endpoint)
    for days in (28, 3):
        clock.shift(timedelta(days=days))
        housekeeping.tidy()
    viewer = log_in("viewer")

    assert "held, or waited behind earlier events, for longer than the retention" in viewer.open(
        delivery
    )


def test_what_others_wrote_stays_text(support, attempted, endpoint):
    script = "<script>alert(1)</script>"
    answer = Answer(302, {"Location": script}, script.encode() + b"\0\x1f\x8b\xff")
    delivery = attempted(answer, order_id=script)
    endpoints.update(steps.OWNER, endpoint, description=script)

    for record in (delivery, delivery.event, endpoint, endpoint.merchant, Event, Delivery):
        page = support.open(record).shown()
        assert script in page
        assert script not in page.html


def test_an_endpoint_shows_its_health_and_history(viewer, attempted, endpoint):
    for number, status in enumerate([200, 500, 500, 403]):
        attempted(status, str(number))
    endpoints.update(steps.OWNER, endpoint, rate_limit=7)

    page = viewer.open(endpoint)

    for fact in (
        *("1 delivered, 3 failed", "Success rate 25%", "median about", "Failed events 3 of 50"),
        *("Error on the server 2", "Refused by the server 1", "Pending, under a minute 3"),
        "Endpoint updated a merchant key rate limit: 500 → 7",
    ):
        assert fact in page


def test_each_figure_on_the_front_page_leads_to_that_many_rows(
    viewer, attempted, endpoint, make_endpoint, make_merchant, publish, reject
):
    for number, status in enumerate([200, 404, 404, 500]):
        attempted(status, str(number))
    other = make_merchant("other")
    steps.suspend(make_endpoint(merchant=other))
    steps.publish_many(other, 3)
    reject("task-1")

    page = viewer.open("/admin/")

    tiles = re.findall(r'href="([^"]+)"><span>([^<]+)</span> <b>(\d+)</b>', page.html)
    figures = {label: int(figure) for _, label, figure in tiles}
    assert figures == {
        "Backlog": 1,
        "Held": 3,
        "Dead letters": 2,
        "Paused": 0,
        "Suspended": 1,
        "Rejected": 1,
    }
    for url, label, _ in tiles:
        assert viewer.open(url).html.count("<tr><td>") == figures[label]
    assert "1 delivered 3 failed attempts 25% succeeded" in page
    assert "3 of 4 failed" in page
    assert url_of(endpoint) in page.links()


def test_a_kind_of_failure_leads_to_the_attempts_that_had_it(viewer, attempted, clock):
    refused, failed = attempted(404), attempted(500, "2")

    [url] = viewer.open("/admin/").links("outcome=client_error")

    assert url_of(refused) in viewer.open(url).links()
    assert url_of(failed) not in viewer.open(url).links()
    clock.shift(7200)
    assert "Nothing matches" in viewer.open(viewer.open("/admin/").links("attempt/?since=")[0])


def test_the_front_page_says_which_processes_are_alive(viewer):
    Heartbeat.objects.create(role="dispatcher", process="a", seen_at=timezone.now())
    long_ago = timezone.now() - timedelta(minutes=10, seconds=5)
    Heartbeat.objects.create(role="beat", process="b", seen_at=long_ago)

    page = viewer.open("/admin/")

    for fact in ("Dispatcher alive", "Beat silent for 10 min", "Worker not running"):
        assert fact in page
    assert "replays, emails and enqueued events wait" in page
    assert "nothing is being sent" not in page
    assert re.search("a dispatcher Alive .* b beat Silent", viewer.open(Heartbeat).text)


def test_a_record_that_is_gone_gets_a_page_that_says_so(viewer):
    for url in (url_of(Event(id=uuid.uuid4())), "/admin/webhooks/event/x%00y/change/"):
        page = viewer.open(url)
        assert page.status == 404
        assert "There is no such event" in page
        assert "<h1>" in page.html


def test_a_merchant_with_an_awkward_id_has_a_page(viewer, make_merchant):
    merchant = make_merchant("a_3F ?#%é")

    assert merchant.id in viewer.open(merchant)
