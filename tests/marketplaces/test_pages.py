"""What staff and a marketplace see and press."""

from merchants.models import Merchant
from tests.admin.conftest import _quick_passwords, log_in, operations, support
from tests.marketplaces.conftest import arrived
from tests.portal.visitor import Visitor
from webhooks.models import Delivery, Endpoint, Event

__all__ = ["_quick_passwords", "log_in", "operations", "support"]


def can_redeliver(page):
    return "/redeliver/" in page.html


def test_operations_set_a_parent_and_support_cannot(operations, support, merchant, make_merchant):
    market = make_merchant("market")
    assert support.press(merchant, "set_parent", parent="market").status == 403
    assert "cannot be the merchant itself" in operations.press(
        merchant, "set_parent", parent="acme"
    )

    page = operations.press(merchant, "set_parent", parent="Shop market")

    assert "Parent Shop market" in page
    [children] = support.open(market).links("parent=market")
    listed = support.open(children)
    assert "acme@example.com" in listed
    assert "market@example.com" not in listed
    operations.press(merchant, "set_parent", parent="")
    assert Merchant.objects.get(id="acme").parent is None


def test_staff_see_where_an_event_went_at_every_parent(
    support, ledger, for_children, endpoint, receiver, publish, dispatch
):
    theirs = for_children()
    publish()
    dispatch()

    page = support.open(Event.objects.get())

    assert f"/market · with children · {theirs.id.hex[:8]} of its parent Shop market" in page
    assert "of its parent The platform" in page
    assert support.open(Delivery).text.count("· of acme") == 2
    assert "Its children's events" in support.open(theirs)
    listed = support.open(Endpoint, children="True")
    assert "/ledger" in listed
    assert endpoint.url not in listed
    support.press(theirs.deliveries.get(), "redeliver")
    support.press(Event.objects.get(), "redeliver")
    dispatch()
    assert [len(receiver.received(path)) for path in ("/market", "/webhooks", "/ledger")] == [
        2,
        2,
        1,
    ]


def test_a_marketplace_adds_an_endpoint_and_follows_a_sellers_payment(
    market, merchant, move, loopback, receiver, publish, dispatch
):
    visitor = Visitor.of(market)
    assert "children" not in Visitor.of(merchant).open("add")
    form = visitor.open("add")
    assert "Also send my children's events" in form
    assert form.submit(url=receiver.url("/market"), children="on").status == 201
    endpoint = Endpoint.objects.get()
    assert visitor.open("edit", endpoint).submit(description="Sellers").status == 200
    assert "With children" in visitor.open("endpoint", endpoint)
    publish()
    dispatch()

    found = visitor.open("deliveries", q="pay_1")
    assert "acme · pay_1" in found
    delivery = visitor.open("delivery", endpoint.deliveries.get())
    assert "Merchant acme" in delivery
    assert "merchantid" in delivery
    assert can_redeliver(delivery)
    visitor.post("redeliver", Event.objects.get(), endpoint)
    dispatch()
    assert arrived(receiver, "/market") == [("acme", "pay_1")] * 2

    visitor.post("redeliver", Event.objects.get(), endpoint)
    move(merchant, None)
    cancelled = visitor.open("delivery", endpoint.deliveries.latest("created_at"))
    assert "left this parent" in cancelled
    assert not can_redeliver(cancelled)
    assert not can_redeliver(visitor.open("event", Event.objects.get()))
