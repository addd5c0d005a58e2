import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from merchants.models import AuditEntry, Merchant
from tests import steps
from webhooks.admin.display import list_url
from webhooks.admin.models import DeadLetter
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.models import Delivery, Endpoint, Event


@pytest.fixture
def traffic(merchant, make_merchant, make_endpoint):
    """Deliveries in every status, over more endpoints than a page has rows."""
    shops = [merchant, *(make_merchant(f"shop-{number}") for number in range(5))]
    for shop in [*shops, merchant]:
        make_endpoint(merchant=shop)
    for shop in shops * 3:
        steps.publish_many(shop, 1)
    for index, delivery in enumerate(Delivery.objects.order_by("id")):
        if status := (None, "DELIVERED", "DEAD", None, "HELD")[index % 5]:
            Delivery.objects.filter(id=delivery.id).update(status=status, due_at=None)


@pytest.fixture
def short_pages(monkeypatch):
    monkeypatch.setattr(RecordAdmin, "list_per_page", 3)


def listed(staff, model, between_pages=lambda: None, **filters):
    """The id in each row's first link, over all pages."""
    ids, page = [], staff.open(model, **filters)
    while True:
        ids += re.findall(r'<tr><td>(?:<div[^>]*>)?<a href="[^"]*/([^/]+)/change/"', page.html)
        older = [link for link in page.links("after=") if link.startswith("?")]
        if not older:
            return ids
        between_pages()
        page = staff.open(page.path + older[0])


def ids_of(rows, *order):
    ids = [str(id) for id in rows.order_by(*order).values_list("pk", flat=True)]
    assert ids
    return ids


def test_deliveries_are_listed_newest_first_under_every_filter(viewer, traffic, short_pages):
    endpoint = Endpoint.objects.filter(merchant="acme").first()
    middle = Delivery.objects.order_by("id")[9].created_at
    cases = [
        *(({"status": s}, {"status": s}) for s in ("PENDING", "DELIVERED", "DEAD", "HELD")),
        ({}, {}),
        ({"merchant": " Shop ACME "}, {"endpoint__merchant": "acme"}),
        ({"endpoint": f" {endpoint.id.hex.upper()}"}, {"endpoint": endpoint}),
        ({"since": middle.isoformat()}, {"created_at__gte": middle}),
        (
            {"until": middle.isoformat(), "status": "PENDING"},
            {"created_at__lt": middle, "status": "PENDING"},
        ),
    ]
    for filters, lookups in cases:
        expected = ids_of(Delivery.objects.filter(**lookups), "-created_at")
        assert listed(viewer, Delivery, **filters) == expected, filters


def test_rows_that_arrive_while_someone_pages_shift_nothing(viewer, traffic, short_pages, merchant):
    expected = ids_of(Event.objects, "-accepted_at")

    assert listed(viewer, Event, lambda: steps.publish_many(merchant, 1)) == expected


def test_the_other_lists_page_to_their_end(viewer, traffic, short_pages):
    assert listed(viewer, Merchant) == ids_of(Merchant.objects, "-created_at")
    assert listed(viewer, AuditEntry) == ids_of(AuditEntry.objects, "-id")


def test_a_bare_date_as_the_end_includes_that_day(viewer, publish):
    day = Event.objects.get(id=publish().id).accepted_at.date()

    assert len(listed(viewer, Event, since=day, until=day)) == 1
    assert listed(viewer, Event, until=day - timedelta(days=1)) == []


@pytest.mark.parametrize(
    ("model", "filters", "cause"),
    [
        (Event, {"since": "01/02/2026"}, "“From” must be a date or time such as"),
        (Event, {"since": "2026-02-02", "until": "2026-02-01 10:00"}, "must be after the start"),
        (Event, {"order_id": "a\0b"}, "“Order” must be one line of text"),
        (Delivery, {"merchant": "nobody"}, "No merchant has the id, name or email “nobody”"),
        (DeadLetter, {"endpoint": "1234"}, "“Endpoint” must be a whole id"),
        (Delivery, {"after": "junk"}, "link to a further page"),
    ],
)
def test_a_bad_filter_names_its_cause_and_lists_nothing(
    viewer, endpoint, publish, model, filters, cause
):
    publish()
    page = viewer.open(model, **filters)

    assert cause in page
    assert "<tr><td>" not in page.html


def test_times_at_the_ends_of_the_calendar_are_understood(viewer, traffic):
    everything = listed(viewer, Delivery, since="0001-01-01", until="9999-12-30")

    assert len(everything) == Delivery.objects.count()
    assert listed(viewer, Delivery, since=f"{timezone.now().year + 1}-01-01") == []


def test_no_list_counts_rows_asks_row_by_row_or_names_every_merchant(root, traffic):
    root.open("/admin/")  # The pages are registered when the URLs are first read.
    for model, page in desk._registry.items():
        if isinstance(page, RecordAdmin):
            with CaptureQueriesContext(connection) as queries:
                html = root.open(list_url(model)).html
            assert len(queries) <= 14, model
            assert not [query for query in queries if "COUNT(" in query["sql"].upper()]
            assert not re.search("<option[^>]*>Shop", html)


def test_a_list_has_its_own_title(viewer):
    assert "<h1>Deliveries " in viewer.open(Delivery).html
