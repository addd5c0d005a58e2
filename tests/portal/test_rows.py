"""Rows that look alike can be told apart, and nothing is offered that cannot work."""

import re

import pytest

from merchants import audit
from tests import steps
from tests.admin.conftest import log_in
from tests.portal import routes
from tests.portal.visitor import Visitor
from webhooks.admin.models import DeadLetter
from webhooks.catalogue import editing
from webhooks.models import Attempt, Delivery, Endpoint, Event, EventType
from webhooks.portal import visits
from webhooks.support import event_erasure, jobs, leaving

__all__ = ["log_in"]


@pytest.fixture
def root(log_in):
    return log_in("root")


@pytest.fixture
def twins(make_endpoint, receiver, publish, dispatch):
    """Endpoints at one address, each with a dead letter, by the names that they should have."""
    url = receiver.url()
    made = [
        (f"{url}?…", make_endpoint(f"{url}?shop=secret-eu")),
        (f"{url}?…", make_endpoint(f"{url}?shop=secret-us")),
        (f"{url} · test", make_endpoint(url, mode="test")),
        (url, make_endpoint(url)),
        (url, make_endpoint(url, events=["payment.captured"])),
    ]
    receiver.answer(404)
    publish()
    publish(test=True)
    dispatch()
    return {f"{start} · {endpoint.id.hex[:8]}": endpoint for start, endpoint in made}


def test_endpoints_at_one_address_have_their_own_names_with_no_query(twins, owner, root, merchant):
    event = Event.objects.get(test=False)
    lists = [root.open(where) for where in (Endpoint, Delivery, DeadLetter, Attempt, merchant)]
    lists += [root.open(event), owner.open("event", event), owner.open("deliveries")]

    for page in lists:
        assert [name for name in twins if name not in page] == [], page
        assert "secret-" not in page.html
    for name, endpoint in twins.items():
        assert f">{name}</option>" in lists[-1].html
        assert endpoint.id.hex[:8] in owner.open("endpoints")
        for page in (
            owner.open("delete", endpoint),
            root.open(f"/admin/webhooks/endpoint/{endpoint.id}/do/disable/"),
        ):
            assert name in page
            assert "secret-" not in page.html


def test_a_test_event_has_a_badge_and_its_links_find_it(owner, make_endpoint, publish):
    endpoint = make_endpoint(mode="test")
    event = Event.objects.get(id=publish(test=True).id)
    delivery = owner.open("delivery", Delivery.objects.get())

    for page in (delivery, owner.open("deliveries"), owner.open("endpoint", endpoint)):
        assert "payment.captured Test" in page
    [link] = delivery.links("?q=")
    assert "payment.captured Test" in owner.open(link)
    assert str(event.id) in owner.open("events", q=str(event.id))


def test_a_delivery_behind_an_earlier_one_says_so(
    owner, root, make_endpoint, receiver, publish, dispatch
):
    make_endpoint(ordered=True)
    receiver.answer(500)
    for _ in range(2):
        publish(subject="order-1")
    dispatch()

    for page in (owner.open("deliveries"), owner.open("events"), root.open(Delivery)):
        assert page.text.count("Waiting its turn") == 1


def test_no_endpoint_is_on_a_draft(owner, root, endpoint):
    content = {"schema": {"properties": {"id": {}}}, "example": {}, "description": "Soon."}
    editing.put(steps.STAFF, "refund.made", 1, live=False, **content)

    assert "Draft Soon. 0" in root.open(EventType)
    for page in (owner.open("endpoint", endpoint), root.open(endpoint)):
        assert "payment.captured v1" in page
        assert "refund.made" not in page


def test_a_deleted_merchant_leads_to_its_erasure_and_its_rows_keep_a_name(root, merchant, endpoint):
    job = leaving.delete(steps.STAFF, merchant.id)
    jobs.run()

    assert f"Erased endpoint · {endpoint.id.hex[:8]} Deleted merchant · acme" in root.open(Endpoint)
    assert root.open(merchant).links(f"/bulkjob/{job.id}/")


def test_admin_corrects_a_merchant_and_names_its_export(root, log_in, merchant):
    url = "/admin/merchants/merchant/acme/do/correct/"
    form, stale = root.open(url), root.open(url)

    assert log_in("viewer").open(url).status == 403
    assert "valid email" in form.submit(email="nobody")
    assert "It is saved" in form.submit(name=" Acme, Inc. ", email="ops@example.com")
    assert "Someone else has changed this" in stale.submit(name="Acme")
    merchant.refresh_from_db()
    assert (merchant.name, merchant.email) == ("Acme, Inc.", "ops@example.com")
    export = root.client.post("/admin/merchants/merchant/acme/export/")
    assert re.search(r'"merchant-acme-\d{8}-\d{6}\.jsonl"', export["Content-Disposition"])


@pytest.mark.parametrize("obstacle", ["erased", "too old", "copied"])
def test_redeliver_is_offered_only_where_it_can_work(
    obstacle, owner, root, endpoint, publish, dispatch, settings
):
    event = Event.objects.get(id=publish().id)
    dispatch()
    delivery = Delivery.objects.get()

    def offers():
        pages = owner.open("event", event), owner.open("delivery", delivery), root.open(delivery)
        return ["Redeliver" in page for page in pages]

    assert offers() == [True] * 3
    if obstacle == "erased":
        event_erasure.erase(steps.STAFF, event)
    elif obstacle == "too old":
        settings.WEBHOOKS_RETENTION_DAYS = -1
    else:
        Endpoint.objects.update(copied=True, disabled_by="staff")
    assert offers() == [False] * 3


@pytest.mark.parametrize("state", ["active", "suspended", "disabled"])
def test_a_read_only_session_is_offered_no_form_and_no_link_that_is_refused(
    state, merchant, endpoint, receiver, publish, dispatch, client
):
    receiver.answer(404)
    ids = {"endpoint_id": endpoint.id, "event_id": publish().id}
    dispatch()
    ids |= {"delivery_id": Delivery.objects.get().id, "job_id": steps.recovery_job(endpoint)}
    if state == "suspended":
        steps.suspend(endpoint)
    elif state == "disabled":
        Endpoint.objects.update(disabled_by="merchant")
    link = visits.invite(audit.SYSTEM, merchant, read_only=True).url
    client.cookies["portal_session"] = visits.enter(link).session
    visitor = Visitor(client)

    pages = [visitor.open(route.path(ids)) for route in routes.GUARDED if route.method == "get"]
    pages = [page for page in pages if page.status == 200]

    assert len(pages) > 5
    for page in pages:
        assert 'method="post"' not in page.html.partition("<main")[2], page
    links = {link for page in pages for link in page.links("/portal/")}
    assert [link for link in links if visitor.open(link).status == 403] == []
