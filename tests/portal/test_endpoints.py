import re

import pytest

from merchants import accounts, audit
from merchants.models import AuditEntry
from testbed import Answer
from tests.portal.visitor import ENDPOINT_FORM
from tests.steps import STAFF, signed_with, statuses
from webhooks import endpoints
from webhooks.models import Endpoint
from webhooks.models.stored_answer import StoredAnswer


def secret_on(page):
    return re.search(r"whsec_\S{44}", page.text)[0]


@pytest.fixture
def add(owner, receiver):
    return lambda **typed: owner.post("add", **{"url": receiver.url(), **ENDPOINT_FORM, **typed})


@pytest.fixture
def edit(owner):
    def edit(endpoint, **typed):
        return owner.post("edit", endpoint, **{"url": endpoint.url, **ENDPOINT_FORM, **typed})

    return edit


@pytest.fixture
def sample(owner, receiver):
    def sample(endpoint):
        owner.post("test", endpoint, event_type="payment.captured")
        return receiver.requests[-1]

    return sample


def test_the_secret_signs_and_is_shown_once_even_if_the_receiver_repeats_it(add, owner, receiver):
    secret = secret_on(add(description=" Orders ", events=["payment.failed"]))
    endpoint = Endpoint.objects.get()
    assert (endpoint.description, endpoint.events) == ("Orders", ["payment.failed"])
    receiver.answer(Answer(400, body=f"expected {secret}".encode()))

    tested = owner.post("test", endpoint, event_type="payment.failed")

    assert signed_with(receiver.requests[0], secret)
    assert "verify the raw body" in tested
    for page in (tested, *(owner.open(name, endpoint) for name in ("endpoint", "edit", "rotate"))):
        assert secret not in page


@pytest.mark.parametrize(
    ("field", "typed", "reason"),
    [
        ("url", "shop.example/hook", "must start with https://"),
        ("url", "https://shop.example/?token=1", "query parameter named 'token'"),
        ("description", "x" * 1001, "the limit is 1,000"),
        ("description", "a\0b", "Null characters"),
        ("events", [], "Choose at least one"),
        ("rate_limit", "0", "from 1 to 10,000"),
        ("rate_limit", "1.000", "digits only"),
        ("headers", "Host: elsewhere", "a header that we set"),
        ("headers", "A: 1\r\n\r\nB 2", "Line 3 has no colon"),
        ("headers", "A: 1\r\nA: 2", "Line 2 repeats"),
        ("client_certificate", "junk", "certificates in PEM"),
    ],
)
def test_a_refusal_stands_beside_its_field_and_what_was_typed_stays(add, field, typed, reason):
    page = add(**{"trusted_root": "", "description": "Keep me", field: typed})

    assert page.status == 400
    assert reason in page.response.context["form"].errors[field][0]
    assert reason in page
    assert field == "description" or 'value="Keep me"' in page.html
    assert not Endpoint.objects.exists()


def test_sending_the_form_twice_adds_one_endpoint_and_shows_its_secret(owner, receiver, clock):
    form = owner.open("add")

    first, again = (form.submit(url=receiver.url(), events=["*"]) for _ in range(2))

    assert secret_on(first) == secret_on(again)
    assert secret_on(first) not in str(list(StoredAnswer.objects.values()))
    clock.shift(120)
    assert "has been sent already" in form.submit(url=receiver.url(), events=["*"])
    assert Endpoint.objects.count() == 1
    assert owner.open("add").submit(url=receiver.url(), events=["*"]).status == 201


def test_the_limit_on_endpoints_is_the_apis(add, owner, merchant):
    accounts.update(audit.SYSTEM, merchant, endpoint_limit=1)
    assert add().status == 201
    assert "can have 1 endpoint. Delete one first" in add()
    assert "You can have up to 1." in owner.open("endpoints")


def test_an_edit_logs_only_what_changed(edit, endpoint):
    assert "Saved" in edit(endpoint, rate_limit=" 20 ")
    assert AuditEntry.objects.latest("id").detail == {"rate_limit": {"from": 500, "to": 20}}


def test_custom_headers_are_sent_kept_and_removed_but_never_shown(add, edit, owner, sample):
    add(headers="X-Team: payments-only\r\n\r\n X-Url : https://a.example:1 \r\n")
    endpoint = Endpoint.objects.get()
    assert "payments-only" not in owner.open("edit", endpoint).html

    edit(endpoint, description="Renamed")
    headers = sample(endpoint).headers
    assert (headers["X-Team"], headers["X-Url"]) == ("payments-only", "https://a.example:1")
    assert "must be given again" in edit(endpoint, url="https://shop.example/")

    edit(endpoint, headers="X-New: 1\nx-url: changed", remove_headers=[])
    headers = sample(endpoint).headers
    assert (headers["X-Team"], headers["x-url"], headers["X-New"]) == (
        "payments-only",
        "changed",
        "1",
    )
    # What stays must not follow the URL to another host.
    assert "must be given again" in edit(endpoint, url="https://shop.example/", headers="X-New: 2")

    edit(endpoint, remove_headers=["X-Team"])
    assert {"X-Team", "X-New"} & set(sample(endpoint).headers) == {"X-New"}


def test_a_pasted_certificate_and_key_get_through_to_a_server_that_demands_them(
    add, owner, make_receiver, ca
):
    bank = make_receiver(client_ca=ca.root)
    pem = ca.issue("client.test").private_key_and_cert_chain_pem.bytes().decode()
    add(url=bank.url(), client_certificate=pem.replace("\n", "\r\n"))
    endpoint = Endpoint.objects.get()

    assert "200 Delivered" in owner.post("test", endpoint, event_type="payment.captured")
    assert bank.requests[0].client_certificate
    assert "PRIVATE KEY" not in owner.open("edit", endpoint).html


def test_a_rotation_overlaps_and_then_only_a_leak_can_follow(owner, endpoint, sample):
    def rotate(overlap):
        key_id = owner.open("rotate", endpoint).hidden("key_id")
        return owner.post("rotate", endpoint, key_id=key_id, overlap_seconds=overlap)

    new = secret_on(rotate(7200))
    assert signed_with(sample(endpoint), new, endpoint.secret)
    end = endpoint.secrets.exclude(expires_at=None).get().expires_at
    assert f"signs until {end:%Y-%m-%d %H:%M:%S} UTC" in owner.open("endpoint", endpoint)

    assert rotate(7200).status == 400
    newest = secret_on(rotate(0))
    assert signed_with(sample(endpoint), newest)


def test_sending_the_rotation_form_twice_keeps_the_secret_that_was_shown(owner, endpoint, sample):
    form = {"key_id": owner.open("rotate", endpoint).hidden("key_id"), "overlap_seconds": 0}
    shown = secret_on(owner.post("rotate", endpoint, **form))

    again = owner.post("rotate", endpoint, **form)

    assert "has been rotated since" in again
    assert again.hidden("key_id") != form["key_id"]
    assert signed_with(sample(endpoint), shown)


def test_disabling_holds_and_enabling_releases(owner, endpoint, publish):
    publish()
    assert "We are holding 1 event for it" in owner.post("disable", endpoint)
    assert statuses() == {"HELD": 1}
    owner.post("enable", endpoint)
    assert statuses() == {"PENDING": 1}


def test_a_disable_by_staff_stands_and_their_note_stays_theirs(owner, endpoint, publish):
    endpoints.disable(STAFF, endpoint, "suspected fraud")
    event = publish()

    assert owner.post("enable", endpoint).status == 409
    assert "Ask support to enable it" in owner.open("endpoint", endpoint)
    for page in (("endpoint", endpoint), ("event", event), ("delivery", endpoint.deliveries.get())):
        assert "fraud" not in owner.open(*page)


def test_deleting_warns_of_what_waits_and_keeps_the_log(owner, endpoint, publish):
    publish()
    assert "1 waiting event will never be sent" in owner.open("delete", endpoint)

    assert "The endpoint is deleted" in owner.post("delete", endpoint)

    assert owner.open("endpoint", endpoint).status == 404
    assert "Cancelled" in owner.open("delivery", endpoint.deliveries.get())
