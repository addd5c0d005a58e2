import json

import pytest

from merchants.models import Merchant
from tests.admin.pages import order
from webhooks.admin.display import url_of
from webhooks.contract.refusals import TooLarge
from webhooks.history import references
from webhooks.models import Delivery, Event, RejectedPublish
from webhooks.support import search


@pytest.fixture
def event(endpoint, publish):
    publish(data=order("12345"))
    return Event.objects.get(id=publish(data=order("1234")).id)


def misses(pastes, record):
    return [pasted for pasted in pastes if search.find(pasted).all != [record]]


def events(pasted):
    return [each.id for each in search.find(pasted).all if isinstance(each, Event)]


def test_an_order_or_payment_is_found_as_people_paste_it(event):
    pastes = [
        *("1234", " 1234\r\n", "#1234", "Order #1234.", "order:1234", "order_id=1234"),
        *('"order_id": "1234",', "“1234”", "`1234`", "\u200b1234\u00a0", "\ufeff1234", "１２３４"),
        *("We never got the webhook for order 1234!", "pay_1234", "PAY_1234", "(pay_1234)"),
        *("no.1234", "No. 1234", "Nr.1234", "№1234", "1234/1235", "pay_1233/pay_1234"),
        *("order-1234", "Order1234", "ref—1234", "*1234*", "_1234_", "1234's", "1234…", "1234%20"),
        *("注文1234の件", "заказ1234", "Bestellnr.:1234", "a,1234,b", "77;1234", "x\t1234\ty"),
        *("https://shop.test/orders/1234?tab=1", "<td>1234</td>", "data.payment_id='pay_1234'"),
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


def test_a_named_merchants_order_comes_first_however_many_share_its_number(
    event, make_merchant, publish, monkeypatch
):
    monkeypatch.setattr(search, "MOST", 3)
    other = make_merchant("other")
    newer = [publish(data=order("1234"), merchant=other).id for _ in range(4)]

    assert events("order 1234") == newer[:0:-1]
    assert events("acme@example.com order 1234") == [event.id, newer[3], newer[2]]


def test_a_common_number_does_not_crowd_out_a_rare_one(event, publish, monkeypatch):
    monkeypatch.setattr(search, "MOST", 3)
    monkeypatch.setattr(references, "_ROWS_READ", 4)
    for id in ("2027", "9") * 5:
        publish(data=order(id))

    assert events("order 1234 of 9 January 2027")[0] == event.id
    assert search.find("order 1234 of 9 January 2027").unmatched == []


@pytest.mark.parametrize("pasted", ["", "%", "_%_", "a\0b", "[::", "a.b(*", "http://[", "\ud800"])
def test_odd_text_finds_nothing(event, pasted):
    assert search.find(pasted).all == []


def test_too_much_text_is_refused_and_not_half_searched(viewer):
    with pytest.raises(TooLarge):
        search.find("-".join(map(str, range(3000))))
    assert "Paste only the part with the id" in viewer.search("x" * 30_000)


def test_a_record_opens_only_if_the_whole_text_is_its_id(viewer, event, merchant):
    for pasted in ("1234", " #1234\n", "PAY_1234", str(event.id)):
        assert viewer.search(pasted).path == url_of(event)
    assert viewer.search("acme").path == url_of(merchant)
    for pasted in ("order 1234", f"event {event.id}", "acme@example.com", "1234, 12345"):
        assert viewer.search(pasted).path == "/admin/search/"
    assert "Shop acme: payment.captured · 1234" in viewer.open(event)


def test_a_date_is_not_taken_for_the_order(viewer, endpoint, publish):
    publish(data=order("2027"))

    page = viewer.search("order 99999 from 2 January 2027")

    assert "Nothing has the id 99999, 2." in page
    assert "2027 Shop acme payment.captured · 2027" in page


@pytest.mark.parametrize(
    ("pasted", "unmatched"),
    [
        ("1234/1235", ["1235"]),
        ("pay_1234 and pay_999, #77.", ["pay_999", "77"]),
        ("1234 and x1234y", ["x1234y"]),
        ("1234 " + (UUID := "00000000-1234-4000-8000-000000000000"), [UUID]),
    ],
)
def test_the_ids_that_matched_nothing_are_named(event, pasted, unmatched):
    assert search.find(pasted).unmatched == unmatched


def test_a_whole_email_is_searched_and_stays_out_of_the_url(viewer, event):
    words = " ".join(f"word{'s' * (n % 50)} and so on," for n in range(300))
    email = (
        f"From: Jo <acme@example.com>\r\n\r\n{words} orders 1234 and 4321. whsec_AB12 {words[:99]}"
    )

    page = viewer.search(email)

    assert url_of(event) in page.links()
    assert "Nothing has the id 4321." in page
    [(url, _)] = page.response.redirect_chain
    assert len(url) < 200
    assert "AB12" not in url + page.html
    assert viewer.search(f"{words} 1234").path == "/admin/search/"


@pytest.mark.parametrize(
    "typed",
    [
        *({"order_id": each} for each in ("#1234", "Order 1234.", "１２３４")),
        *({"payment_id": "PAY_1234"}, {"q": "“pay_1234”", "merchant": "<ACME@example.com>"}),
    ],
)
def test_the_filters_of_events_find_what_search_finds(viewer, event, typed):
    assert viewer.open(Event, **typed).links("/change/")[0] == url_of(event)
    assert "1 in all" in viewer.open(Event, **typed)


def test_the_endpoint_filter_takes_an_id_with_its_label(viewer, event, endpoint):
    assert "2 in all" in viewer.open(Delivery, endpoint=f'"endpoint_id": "{endpoint.id}",')


def test_the_merchant_filter_takes_a_short_name_but_no_part(viewer, merchant, broken_shop):
    assert "No merchant" not in viewer.open(Event, merchant="broken shop")
    assert "No merchant has" in viewer.open(Event, merchant="acme-2")


def test_what_was_typed_stays_text(viewer):
    page = viewer.search('"><script>alert(1)</script>')

    assert "Nothing matches" in page
    assert "<script>alert" not in page.html


def test_an_order_that_we_rejected_is_found_and_explained(viewer, reject):
    rejected = reject("R-900")
    reject("R-901")

    page = viewer.search("we never got the webhook for order r-900.")

    assert url_of(rejected) in page.links()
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

    page = viewer.search("shop-24@example.com order 999")

    assert "Nothing has the id 999." in page
    assert url_of(merchant) in page.links()


@pytest.fixture
def broken_shop(db):
    return Merchant.objects.create(id="m-77", name="Broken Shop, Inc.", email="it@broken.example")


@pytest.mark.parametrize(
    "pasted",
    [
        "Broken Shop Inc order 1234",
        "Broken Shop order 1234",
        "order 1234 of BROKEN SHOP, INC.'s",
        "1234 (M-77)",
        "broken.example: #1234",
    ],
)
def test_a_named_merchant_is_told_apart_from_those_who_have_the_order(
    viewer, event, broken_shop, publish, pasted
):
    page = viewer.search(pasted)

    assert "No order, payment or event of Broken Shop, Inc. matches" in page
    assert "1234 Shop acme payment.captured" in page
    own = publish(data=order("1234"), merchant=broken_shop)
    publish(data=order("1234"))
    assert events(pasted)[0] == own.id


def test_a_longer_name_comes_before_one_inside_it(event, merchant, broken_shop, publish):
    Merchant.objects.filter(id=merchant.id).update(name="Shop")
    own = publish(data=order("1234"), merchant=broken_shop)
    publish(data=order("1234"))

    assert events("Broken Shop Inc order 1234")[0] == own.id


def test_a_number_that_is_a_merchant_and_an_order_gives_both(event, make_merchant):
    assert {*search.find("order 1234").all} == {event}
    numbered = make_merchant("1234")
    assert {*search.find("order 1234").all} == {event, numbered}


def test_an_id_is_found_in_any_case_and_with_its_own_punctuation(event, publish):
    mixed, spaced = publish(data=order("AbC-77")), publish(data=order("INV 99"))

    assert [found.id for found in search.find("abc-77").all] == [mixed.id]
    assert events("Shop acme inv 99") == [spaced.id]
    hashed = publish(data=order("#1001"))
    assert events("Order:#1001!") == [hashed.id]
