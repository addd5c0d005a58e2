"""An answer ends early at 8 MiB, and the bodies that it leaves out stay in the database."""

from contextlib import contextmanager

import pytest
from django.db import connection
from django.utils import timezone

from tests.api.calls import answer
from webhooks import publishing
from webhooks.history import lookups
from webhooks.history.paging import Window
from webhooks.models import Attempt, Delivery, EventType
from webhooks.portal import searching
from webhooks.support import search

MIB = 1024 * 1024


def payment(size):
    return {"payment_id": "pay_1", "amount": 1, "currency": "EUR", "note": "é" * (size // 2)}


@contextmanager
def bytes_read():
    """The size of each large value that a query returns."""
    sizes, statements = [], []

    def note(execute, statement, parameters, *rest):
        statements.append((statement, parameters))
        return execute(statement, parameters, *rest)

    with connection.execute_wrapper(note):
        yield sizes
    with connection.cursor() as cursor:
        for statement, parameters in statements:
            if statement.startswith("SELECT"):
                cursor.execute(statement, parameters)
                values = [value for row in cursor.fetchall() for value in row]
                sizes += [len(each) for each in values if isinstance(each, bytes | memoryview)]


def bounded(caller, path, **query):
    with bytes_read() as sizes:
        response = caller.get(path, **query)
    assert len(response.content) <= 8 * MIB
    assert sum(sizes) <= len(response.content)
    return answer(response)


@pytest.fixture(params=["one version", "two versions"])
def large(request, publish, merchant):
    """The ids of 40 events of 250 KB, oldest first. A second version takes nearly all of that."""
    if request.param == "one version":
        return [str(publish(data=payment(250_000)).id) for _ in range(40)]
    EventType.objects.create(name="payment.captured", version=2, schema={}, example={})
    versions = {"1": payment(10), "2": payment(250_000)}
    event = {"merchant": merchant.id, "type": "payment.captured", "versions": versions}
    return [str(publishing.publish_event(event).id) for _ in range(40)]


def test_the_list_of_events_goes_on_in_the_next_page(shop, large):
    pages = [bounded(shop, "/events", limit=250)]
    while pages[-1]["next"]:
        pages.append(bounded(shop, pages[-1]["next"]))

    assert [event["id"] for page in pages for event in page["results"]] == large[::-1]
    assert len(pages) in (2, 3)


def test_the_feed_says_that_there_is_more(shop, large):
    newest = EventType.objects.filter(name="payment.captured").count()
    query = {"limit": 250, "versions": f"payment.captured:{newest}"}

    first = bounded(shop, "/feed", **query)
    second = bounded(shop, "/feed", cursor=first["cursor"], **query)

    assert (first["more"], second["more"]) == (True, False)
    assert [entry["id"] for entry in first["results"] + second["results"]] == large


def test_a_full_page_of_small_events_is_not_cut(shop, publish):
    for _ in range(250):
        publish(data=payment(2000))

    assert len(shop.ids("/events", limit=250)) == len(shop.ids("/feed", limit=250)) == 250


def test_pages_that_show_no_bodies_load_none(merchant, endpoint, large):
    with bytes_read() as sizes:
        assert lookups.events(merchant.id, Window(30))
        assert searching.events(merchant.id, Window(30), q="pay_1", mode=None, type=None)
        search.find(" ".join(str(delivery.id) for delivery in Delivery.objects.all()[:3]))

    assert sizes == []


def test_a_deliverys_earlier_attempts_are_in_further_answers(shop, endpoint, publish):
    publish()
    Delivery.objects.update(attempt_count=100)
    delivery, now = Delivery.objects.get(), timezone.now()
    Attempt.objects.bulk_create(
        Attempt(
            delivery=delivery,
            endpoint=endpoint,
            number=number,
            outcome="server_error",
            started_at=now,
            finished_at=now,
            response_headers=b"",
            response_body=b"\x01" * 16_384,  # JSON spells each of these with six bytes.
        )
        for number in range(1, 101)
    )

    latest = bounded(shop, f"/deliveries/{delivery.id}")["attempts"]
    earlier = bounded(shop, f"/deliveries/{delivery.id}", attempts_before=latest[0]["number"])

    assert [attempt["number"] for attempt in earlier["attempts"] + latest] == [*range(1, 101)]
