"""The audit log files a parent's delivery under the child, whose export must still not name it."""

import json

import pytest

from merchants import accounts, audit
from merchants.models import PLATFORM, AuditEntry
from tests.api.calls import answer
from tests.who_saw_what.test_portal import visitor_by
from webhooks.models import Delivery
from webhooks.portal import visits
from webhooks.support import parenting


@pytest.fixture(params=["market", PLATFORM])
def parents_delivery(request, merchant, make_merchant, make_endpoint, receiver, publish, dispatch):
    parenting.set_parent(audit.SYSTEM, merchant, make_merchant("market").id)
    make_endpoint(receiver.url(), accounts.find(request.param), children=True)
    publish()
    dispatch()
    return Delivery.objects.get()


def entries_in(export, ending):
    records = map(json.loads, export.splitlines())
    return [each for each in records if each.get("action", "").endswith(ending)]


def test_it_tells_of_each_read_of_its_event_and_not_of_the_delivery(
    parents_delivery, platform, operations, root
):
    parent = parents_delivery.endpoint.merchant
    answer(platform.acting_for(parent.id).get(f"/deliveries/{parents_delivery.id}"))
    root.open(parents_delivery).shown()
    link = visits.invite(audit.Actor.staff("operations"), parent, user="Bo")
    visitor_by(link).post("show_delivery", parents_delivery)

    export = platform.get("/merchants/acme/export").getvalue().decode()

    shown = [entry["detail"]["events"] for entry in entries_in(export, "payload.read")]
    assert shown == [[str(parents_delivery.event_id)]] * 3
    assert str(parents_delivery.id) not in export
    assert AuditEntry.objects.filter(target=parents_delivery.id).count() == 3


def test_it_leaves_out_what_staff_searched_for(parents_delivery, platform, root):
    delivery_id, endpoint_id = str(parents_delivery.id), str(parents_delivery.endpoint_id)
    for path, filters in {
        "merchants/auditentry": {"target": delivery_id},
        "webhooks/delivery": {"endpoint": endpoint_id},
    }.items():
        root.client.get(f"/admin/{path}/export/", {"merchant": "acme", **filters}).getvalue()

    export = platform.get("/merchants/acme/export").getvalue().decode()

    actions = {entry["action"] for entry in entries_in(export, ".exported")}
    assert actions == {"audit_log.exported", "deliveries.exported", "merchant.exported"}
    assert delivery_id not in export
    assert endpoint_id not in export
