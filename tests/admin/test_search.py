import json

import pytest

from merchants.models import Merchant
from tests.admin.pages import order
from webhooks.admin.display import url_of
from webhooks.contract.refusals import TooLarge
from webhooks.models import Event, RejectedPublish
from webhooks.support import search


@pytest.fixture
def event(endpoint, publish):
    publish(data=order("12345"))
    return Event.objects.get(id=publish(data=order("1234")).id)


def misses(pastes, record):
    return [pasted for pasted in pastes if search.find(pasted).all != [record]]


def test_an_order_or_payment_is_found_as_people_paste_it(event):
    pastes = [
        *("1234", " 1234\r\n", "#1234", "Order #1234.", "order:1234", "order_id=1234"),
        *('"order_id": "1234",', "“1234”", "`1234`", "\u200b1234\u00a0", "\ufeff1234", "１２３４"),
        *("We never got the webhook for order 1234!", "pay_1234", "PAY_1234", "(pay_1234)"),
        *("no.1234", "No. 1234", "Nr.1234", "№1234", "1234/1235", "pay_1233/pay_1234"),
    ]
    assert misses(pastes, event) == []


def test_an_id_is_found_however_it_is_spelt(event, endpoint):
    for record in (event, event.deliveries.get(), endpoint):
        id = record.id
        pastes = [
            *(str(id), str(id).upper(), id.hex, f"{{{id}}}", f"X-Webhook-Id: {id}", id.urn),
            *(
                f'{{"id":"{id}"',
                str(id).replace("-", "\u2011"),
                f"https://desk.test{url_of(record)}",
            ),
        ]
        assert misses(pastes, record) == []


def test_a_merchant_is_found_by_id_name_or_email(merchant, make_merchant):
    make_merchant("other")
    pastes = [
        *("acme", "ACME", "shop acme", "acme@example.com", "Acme@Example.COM,"),
        *("mailto:acme@example.com", "From: Accounts <acme@example.com>"),
    ]
    assert misses(pastes, merchant) == []


def test_an_endpoint_is_found_by_its_host_and_not_by_a_similar_one(make_endpoint):
    wanted = make_endpoint("https://hooks.münchen.example/in?x=1")
    make_endpoint("https://nothooks.test/xn--mnchen-3ya.example")
    make_endpoint("https://hooks.münchen.example.test/")
    pastes = [
        *("hooks.münchen.example", "HOOKS.xn--mnchen-3ya.example:443", "münchen.example."),
        *("https://hooks.münchen.example/other", "www.münchen.example"),
    ]
    assert misses(pastes, wanted) == []


def test_an_id_with_a_space_in_it_is_not_taken_apart(event, publish):
    spaced = publish(data=order("INV 1234"))

    assert [found.id for found in search.find("INV 1234").all] == [spaced.id]


def test_naming_the_merchant_picks_theirs_from_orders_with_one_number(
    event, make_merchant, publish
):
    publish(data=order("1234"), merchant=make_merchant("other"))

    assert len(search.find("1234").events) == 2
    assert search.find("acme@example.com order 1234").events == [event]


@pytest.mark.parametrize("pasted", ["", "%", "_%_", "a\0b", "[::", "a.b(*", "http://[", "\ud800"])
def test_odd_text_finds_nothing(event, pasted):
    assert search.find(pasted).all == []


def test_too_much_text_is_refused_and_not_half_searched(viewer):
    with pytest.raises(TooLarge):
        search.find(" ".join(f"w{number}" for number in range(100)))
    assert "Paste only the part with the id" in viewer.search("x" * 3000)


def test_one_match_opens_its_page_and_several_are_listed(viewer, event):
    assert viewer.search("1234").path == url_of(event)
    assert len(viewer.search("1234, 12345").links("/event/")) == 1 + 2


def test_what_was_typed_stays_text(viewer):
    page = viewer.search('"><script>alert(1)</script>')

    assert "Nothing matches" in page
    assert "<script>alert" not in page.html


def test_an_order_that_we_rejected_is_found_and_explained(viewer, reject):
    rejected = reject("R-900")
    reject("R-901")

    page = viewer.search("we never got the webhook for order r-900.")

    assert page.path == url_of(rejected)
    assert "the merchant never got it" in page
    assert "payment.captured · R-901 newcomer" in viewer.open(RejectedPublish)


def test_a_rejected_order_is_listed_beside_another_merchants(viewer, event, reject):
    rejected = reject("1234")

    assert {url_of(event), url_of(rejected)} <= set(viewer.search("1234").links())


@pytest.mark.parametrize(
    "payload",
    [
        "not JSON",
        "[1234]",
        json.dumps({"type": "\ud800", "merchant": ["1234"], "data": "1234"}),
        json.dumps({"data": {"metadata": {"order_id": "1234"}}}),
    ],
)
def test_a_rejected_publish_of_any_shape_is_listed_by_its_task(viewer, payload):
    RejectedPublish.objects.create(task_id="task-1", position=0, payload=payload, reason="No.")

    assert "task-1[0]" in viewer.open(RejectedPublish)
    assert "Nothing matches" in viewer.search("1234")


def test_finding_only_the_merchant_does_not_hide_that_the_order_is_unknown(viewer, make_merchant):
    merchant = make_merchant("shop-24")

    assert "Shop shop-24 has no such order" in viewer.search("shop-24@example.com order 999")
    assert viewer.search("From: shop-24@example.com").path == url_of(merchant)


@pytest.fixture
def broken_shop(db):
    return Merchant.objects.create(id="m-77", name="Broken Shop, Inc.", email="it@broken.example")


@pytest.mark.parametrize(
    "pasted",
    [
        "Broken Shop Inc order 1234",
        "order 1234 of BROKEN SHOP, INC.'s",
        "1234 (M-77)",
        "broken.example: #1234",
    ],
)
def test_a_named_merchant_is_never_answered_with_anothers_order(
    viewer, event, broken_shop, publish, pasted
):
    page = viewer.search(pasted)

    assert "Broken Shop, Inc. has no such order" in page
    assert "Another merchant has 1234" in page
    assert url_of(event) not in page.links()
    own = publish(data=order("1234"), merchant=broken_shop)
    assert [found.id for found in search.find(pasted).events] == [own.id]


def test_anothers_ids_and_rejected_publishes_are_no_answer_either(event, broken_shop, reject):
    reject("R-1")
    for id in (event.id, event.deliveries.get().id, event.deliveries.get().endpoint_id, "R-1"):
        assert search.find(f"m-77 {id}").all == [broken_shop]


def test_a_name_inside_a_longer_one_does_not_count(event, merchant, broken_shop):
    Merchant.objects.filter(id=merchant.id).update(name="Shop")

    assert search.find("Broken Shop Inc order 1234").all == [broken_shop]


def test_a_number_that_is_a_merchant_and_an_order_gives_both(event, make_merchant):
    assert {*search.find("order 1234").all} == {event}
    numbered = make_merchant("1234")
    assert {*search.find("order 1234").all} == {event, numbered}


def test_an_id_is_found_in_any_case_and_only_a_list_is_split_at_its_slashes(event, publish):
    mixed, spaced = publish(data=order("AbC-77")), publish(data=order("INV 99"))

    assert [found.id for found in search.find("abc-77").all] == [mixed.id]
    assert [found.id for found in search.find("Shop acme inv 99").events] == [spaced.id]
    assert search.find("INV/2026/1234").all == []
