"""Two tabs with one form, a form that is sent twice, and addresses as people type them."""

from decimal import Decimal

import pytest
from django.test import Client

from merchants.models import Merchant
from testbed import payment
from tests import steps
from tests.admin.pages import Page
from webhooks import endpoints
from webhooks.catalogue import editing
from webhooks.contract.refusals import Conflict
from webhooks.models import Delivery, Event

EUR = {"field": "currency", "op": "eq", "value": "EUR"}
LARGE = {"field": "amount", "op": "gt", "value": 1000}


def test_a_second_save_shows_the_new_url_and_filters_and_then_keeps_them(owner, endpoint, receiver):
    form = owner.open("edit", endpoint)
    endpoints.update(steps.OWNER, endpoint, url=receiver.url("/new"), filters=[EUR])

    conflict = form.submit(description="Orders")

    assert f"Endpoint URL: {receiver.url()} → {receiver.url('/new')}" in conflict
    assert "Value of condition 1: nothing → EUR" in conflict
    assert "Saved" in conflict.submit()
    endpoint.refresh_from_db()
    assert (endpoint.description, endpoint.url, endpoint.filters) == (
        "Orders",
        receiver.url("/new"),
        [EUR],
    )


def test_typed_conditions_are_not_mixed_with_someone_elses(owner, endpoint):
    endpoints.update(steps.OWNER, endpoint, filters=[EUR, LARGE])
    form = owner.open("edit", endpoint)
    endpoints.update(steps.OWNER, endpoint, filters=[LARGE])

    form.submit(**{"filter1-value": "GBP"}).submit()

    endpoint.refresh_from_db()
    assert endpoint.filters == [EUR | {"value": "GBP"}, LARGE]


def test_a_change_between_the_check_and_the_save_is_not_undone(endpoint):
    revision = endpoint.revision
    endpoints.update(steps.OWNER, endpoint, description="First")

    with pytest.raises(Conflict):
        endpoints.update(steps.OWNER, endpoint, revision=revision, description="Second")


def test_notice_addresses_are_not_saved_over(owner):
    first, second = owner.open("notices"), owner.open("notices")
    first.submit(addresses="a@shop.example")

    assert "nothing → a@shop.example" in second.submit(addresses="b@shop.example")
    assert Merchant.objects.get().notice_addresses == ["a@shop.example"]


def test_a_double_click_redelivers_once(owner, endpoint, publish):
    event = Event.objects.get(id=publish().id)
    form = owner.open("event", event).fields

    first, again = (owner.post("redeliver", event, endpoint, **form) for _ in range(2))

    assert (first.path, Delivery.objects.count()) == (again.path, 2)


def test_a_recovery_gives_its_true_count_first(
    owner, make_endpoint, receiver, publish, dispatch, clock
):
    endpoint = make_endpoint(events=["payment.captured"])
    receiver.answer(404)
    publish()
    dispatch()
    for _ in range(5):
        publish("payment.failed")
    endpoints.update(steps.OWNER, endpoint, events=["*"])

    question = owner.open("recover", endpoint)
    endpoints.update(steps.OWNER, endpoint, events=["payment.captured"])
    publish("payment.failed")
    endpoints.update(steps.OWNER, endpoint, events=["*"])
    narrowed = question.submit(type="payment.captured")

    assert "Recover 6 events" in question
    assert ("Recover 1 event" in narrowed, steps.statuses()) == (True, {"DEAD": 1})
    assert "6 events queued" in question.submit()


def test_the_lists_give_their_totals(owner, endpoint, merchant, publish):
    steps.publish_many(merchant, 34)
    publish(data=payment(order_id="AbC-77"))

    for name in ("events", "deliveries"):
        assert "35 in all" in owner.open(name)
        assert "1 in all" in owner.open(name, q="no.9 abc-77")


def test_a_fraction_keeps_its_digits(owner, endpoint, shop):
    schema = {"type": "object", "properties": {"rate": {"type": "number"}}}
    editing.put(
        steps.STAFF,
        "rate.set",
        1,
        schema=schema,
        example={"rate": Decimal("1.50")},
        description="A rate.",
    )

    page = owner.open("edit", endpoint).submit(
        **{"filter1-field": "rate", "filter1-op": "gt", "filter1-value": "10.50"}
    )

    assert "rate is above 10.50" in page
    assert owner.open("edit", endpoint).fields["filter1-value"] == "10.50"
    assert '"value":10.50' in shop.get(f"/endpoints/{endpoint.id}").text
    assert '"rate": 1.50' in owner.open("catalogue")


def test_a_wrong_method_gets_a_page_and_a_missing_slash_is_added(owner, endpoint):
    wrong = owner.open("verify", endpoint)

    assert (wrong.status, wrong.response["Allow"]) == (405, "POST, OPTIONS")
    assert "Go to your endpoints" in wrong
    assert owner.open("/portal/deliveries?q=1").response.redirect_chain == [
        ("/portal/deliveries/?q=1", 302)
    ]
    assert "Open the portal" in Page(Client().get("/portal/enter", follow=True))
