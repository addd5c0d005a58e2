"""A portal link that staff made is no way around *Show* and the audit log."""

import pytest
from django.db import transaction
from django.test import Client

from merchants import audit
from merchants.models import ApiKey, AuditEntry
from tests import steps
from tests.portal import routes
from tests.portal.visitor import ENDPOINT_FORM, Visitor
from tests.who_saw_what import markers
from tests.who_saw_what.markers import markers_in, recorded
from webhooks.portal import visits
from webhooks.support import parenting


def visitor_by(link):
    visitor = Visitor(Client())
    visitor.client.cookies["portal_session"] = visits.enter(link.url).session
    return visitor


@pytest.fixture
def staffs_visit(operations, merchant):
    def enter(to=merchant, **options):
        return visitor_by(visits.invite(audit.Actor.staff("operations"), to, user="Bo", **options))

    return enter


@pytest.fixture
def walk(marked, endpoint, receiver):
    ids = {"endpoint_id": endpoint.id, "job_id": steps.recovery_job(endpoint)}
    ids |= {"event_id": marked.event.id, "delivery_id": marked.delivery.id}
    form = ENDPOINT_FORM | {"url": receiver.url(), "event_type": "payment.captured", "try": ""}

    def walk(visitor):
        for route in routes.GUARDED:
            send = getattr(visitor.client, route.method)
            with transaction.atomic():
                with recorded() as entries:
                    response = send(
                        route.path(ids), form if route.method == "post" else None, follow=True
                    )
                transaction.set_rollback(True)
            # The page about signatures names the headers too.
            yield route, markers_in(response) - {markers.REQUEST}, entries

    return walk


def test_every_page_that_gives_staff_a_marker_took_a_press_and_is_recorded(walk, staffs_visit):
    reads = set()
    for route, found, entries in walk(staffs_visit()):
        if found:
            assert (route.method, len(entries)) == ("post", 1), route
        for entry in entries:
            assert entry.actor.startswith("operations (portal visit ")
            reads.add(route.name)

    assert reads == {"show_event", "show_delivery", "test", "verify", "add", "edit"}


def test_the_merchants_own_visit_needs_no_press_and_makes_no_entry(walk, merchant, platform):
    key = ApiKey.objects.get(merchant=None)
    pages = list(walk(visitor_by(visits.invite(audit.Actor.key(key), merchant, key))))

    assert {"event", "delivery"} <= {route.name for route, found, _ in pages if found}
    assert [route for route, _, entries in pages if entries] == []


def test_a_read_only_visit_can_show_and_its_reloads_add_nothing(marked, staffs_visit, endpoint):
    visitor = staffs_visit(read_only=True)

    with recorded() as entries:
        before = visitor.open("delivery", marked.delivery)
        visitor.post("show_delivery", marked.delivery)
        reloaded = visitor.open("delivery", marked.delivery)
        other = visitor.open("event", marked.event)

    assert markers_in(before.response) == markers_in(other.response) == set()
    assert {markers.PAYLOAD, markers.ANSWER, markers.REQUEST} <= markers_in(reloaded.response)
    assert [entry.target for entry in entries] == [str(marked.delivery.id)]
    assert visitor.post("disable", endpoint).status == 403
    assert AuditEntry.objects.latest("id").action == "access.refused"


def test_a_childs_event_that_is_shown_to_its_parent_is_recorded_for_the_child(
    staffs_visit, make_merchant, merchant, publish
):
    parenting.set_parent(audit.SYSTEM, merchant, (market := make_merchant("market")).id)
    event = publish()

    with recorded() as entries:
        staffs_visit(market).post("show_event", event)

    assert [entry.merchant_id for entry in entries] == [merchant.id]
