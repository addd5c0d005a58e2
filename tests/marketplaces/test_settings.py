"""Who may be whose parent, and which endpoints may have `children`."""

import pytest

from merchants.models import PLATFORM, AuditEntry, Merchant
from tests import races
from tests.api.calls import answer, refusal
from tests.steps import STAFF
from webhooks import formats
from webhooks.contract.refusals import Conflict
from webhooks.models import DataFormat, Endpoint
from webhooks.support import parenting

NEW = {"id": "new", "name": "New", "email": "new@example.com"}
DATA_ALONE = {"signature_header": "X-Old", "body": "data", "id_header": "X-Old-Id"}


def test_the_platform_sets_lists_and_removes_a_parent(platform, market):
    assert answer(platform.post("/merchants", **NEW, parent=" market "), 201)["parent"] == "market"
    assert answer(platform.patch("/merchants/new", name="Renamed"))["parent"] == "market"
    answer(platform.patch("/merchants/new", parent="market"))
    assert platform.ids("/merchants", parent="market") == ["new", "acme"]

    assert answer(platform.patch("/merchants/new", parent=None))["parent"] is None

    assert platform.ids("/merchants", parent="market") == ["acme"]
    assert platform.ids("/merchants", parent=PLATFORM) == platform.ids("/merchants")
    refusal(platform.get("/merchants", parent="nobody"), 404)
    logged = AuditEntry.objects.filter(merchant="new", action="merchant.parent_changed")
    assert [entry.detail["parent"] for entry in logged.order_by("id")] == [
        {"from": None, "to": "market"},
        {"from": "market", "to": None},
    ]


def test_a_wrong_parent_is_refused_and_changes_nothing(platform, market, make_merchant):
    make_merchant("other")
    answer(platform.delete(f"/merchants/{make_merchant('gone').id}"), 202)
    before = list(Merchant.objects.order_by("id").values())

    for child, parent, status, reason in (
        ("other", "nobody", 400, "no merchant 'nobody'"),
        ("other", "gone", 400, "no merchant 'gone'"),
        ("other", "other", 400, "itself"),
        ("other", PLATFORM, 400, "a parent of every merchant"),
        ("other", " ", 400, "blank"),
        ("other", "acme", 409, "one level deep"),
        ("market", "other", 409, "one level deep"),
    ):
        refused = platform.patch(f"/merchants/{child}", parent=parent, name="Renamed")
        assert reason in refusal(refused, status, "parent")
    refusal(platform.post("/merchants", **NEW, parent="acme"), 409, "parent")

    assert list(Merchant.objects.order_by("id").values()) == before


@pytest.mark.postgresql
@races.committing
def test_two_changes_at_once_make_no_grandchild(make_merchant):
    first, second, third = map(make_merchant, "abc")

    with races.uncommitted(lambda: parenting.set_parent(STAFF, first, second.id)):
        other = races.elsewhere(lambda: parenting.set_parent(STAFF, second, third.id))
        races.wait_for_a_blocked_connection()

    with pytest.raises(Conflict, match="one level deep"):
        other.result(30)


def test_children_cannot_be_changed(parent, receiver):
    for children in True, False:
        made = answer(parent.post("/endpoints", url=receiver.url(), children=children), 201)
        path = f"/endpoints/{made['id']}"

        refusal(parent.patch(path, children=not children), 409, "children")

        assert answer(parent.patch(path, children=children))["children"] is children


def test_no_way_leads_to_a_data_only_profile(platform, market, receiver, loopback):
    for_market, url = platform.acting_for("market"), receiver.url()
    answer(platform.put("/profiles/bare", **DATA_ALONE), 201)
    answer(platform.put("/profiles/whole", **DATA_ALONE | {"body": "envelope"}), 201)

    refusal(for_market.post("/endpoints", url=url, children=True, profile="bare"), 400, "profile")
    made = answer(for_market.post("/endpoints", url=url, children=True, profile="whole"), 201)
    refusal(for_market.patch(f"/endpoints/{made['id']}", profile="bare"), 400, "profile")
    assert made["id"] in refusal(platform.put("/profiles/whole", **DATA_ALONE), 409)

    assert Endpoint.objects.get().profile.style.body == "envelope"


def test_both_wait_until_an_upgrade_is_finished(platform, shop, make_merchant, receiver):
    make_merchant("market")
    DataFormat.objects.update_or_create(defaults={"number": 2})

    refusal(platform.patch("/merchants/acme", parent="market"), 409, "parent")
    refusal(shop.post("/endpoints", url=receiver.url(), children=True), 409, "children")
    answer(platform.patch("/merchants/acme", parent=None))
    answer(shop.post("/endpoints", url=receiver.url(), children=False), 201)

    formats.raise_to_newest()
    answer(platform.patch("/merchants/acme", parent="market"))
    answer(shop.post("/endpoints", url=receiver.url(), children=True), 201)
