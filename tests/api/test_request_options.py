from datetime import UTC, datetime, timedelta
from ipaddress import ip_network

import pytest

from merchants.models import AuditEntry
from testbed import Authority
from tests.api.calls import answer, refusal
from tests.certificates import pem, root_pem
from webhooks.endpoints import request_options
from webhooks.models import Credential, Endpoint, Notice

URL = "https://shop.test/webhooks"


def test_secrets_go_in_and_are_never_shown_or_stored_in_the_clear(shop, ca):
    identity = pem(ca.issue("shop.test"))
    options = {"headers": {" X-Key ": " gateway-key-1234\n"}, "client_certificate": identity}

    created = shop.post("/endpoints", url=URL, **options)

    shown = answer(shop.get(f"/endpoints/{answer(created, 201)['id']}"))
    assert shown["header_names"] == ["X-Key"]
    assert shown["client_certificate"]["expires_at"]
    rows = [list(model.objects.values()) for model in (Endpoint, Credential, AuditEntry)]
    everything = repr([created.content, shown, rows])
    assert "gateway-key-1234" not in everything
    assert identity["private_key"].splitlines()[1] not in everything


@pytest.mark.parametrize(
    "name",
    ["X-Webhook-Signature", "WEBHOOK-ID", "Content-Length", "transfer-encoding", "Host", "Sunset"],
)
def test_our_headers_and_framing_headers_cannot_be_replaced(shop, name):
    refusal(shop.post("/endpoints", url=URL, headers={name: "x"}), field=f"headers.{name}")


@pytest.mark.parametrize(
    "headers",
    [
        {"X_Webhook_Id": "hunter2"},
        {"X-Key:": "hunter2"},
        {"X-Key": "hunter2\r\nHost: other"},
        {"X-Key": "hunter2é"},
        {"X-Key": "hunter2" * 300},
        {"X-Key": ["hunter2"]},
        {"X-Key": "hunter2", "x-key": "hunter2"},
        {f"X-{number}": "hunter2" for number in range(11)},
    ],
)
def test_a_bad_header_is_refused_without_quoting_its_value(shop, headers):
    response = shop.post("/endpoints", url=URL, headers=headers)

    assert response.status_code == 400
    assert response.json()["field"].startswith("headers")
    assert b"hunter2" not in response.content


def test_headers_do_not_follow_the_url_to_another_host(shop):
    created = answer(shop.post("/endpoints", url=URL, headers={"X-Key": "hunter2"}), 201)
    path = f"/endpoints/{created['id']}"

    assert answer(shop.patch(path, url=f"{URL}/2"))["header_names"] == ["X-Key"]
    refusal(shop.patch(path, url="https://other.test/"), field="headers")
    assert answer(shop.patch(path, url="https://other.test/", headers=None))["header_names"] == []


def test_a_jwt_and_a_custom_authorization_header_exclude_each_other(shop):
    response = shop.post("/endpoints", url=URL, jwt=True, headers={"authorization": "Basic x"})

    refusal(response, field="jwt")
    assert not Endpoint.objects.exists()


def test_an_unusable_client_certificate_is_refused_with_the_reason(shop, ca):
    good, other = pem(ca.issue()), pem(ca.issue())

    for identity, part, words in [
        (pem(ca.expired()), "certificate", "expired on"),
        (good | {"certificate": "MIIB"}, "certificate", "in PEM"),
        (good | {"private_key": other["private_key"]}, "private_key", "not the key of"),
        (good | {"private_key": good["certificate"]}, "private_key", "private key in PEM"),
    ]:
        response = shop.post("/endpoints", url=URL, client_certificate=identity)
        assert words in refusal(response, field=f"client_certificate.{part}")


def test_pem_is_taken_as_people_paste_it(shop):
    bank = Authority()
    identity = pem(bank.issue())
    pasted = f"Bag Attributes\n{root_pem(bank)}\n{identity['private_key']}".replace("\n", "\r\n")

    created = answer(shop.post("/endpoints", url=URL, trusted_root=pasted), 201)

    assert created["trusted_root"] == root_pem(bank)


def test_a_merchant_is_warned_30_days_7_days_and_1_day_before_expiry(shop, ca, clock):
    leaf = ca.root.issue_cert("shop.test", not_after=datetime.now(UTC) + timedelta(days=31))
    answer(shop.post("/endpoints", url=URL, client_certificate=pem(leaf)), 201)

    warnings = []
    for days in (0, 2, 10, 13, 5.5, 2):
        clock.shift(timedelta(days=days))
        request_options.warn_of_expiring_certificates()
        warnings.append(Notice.objects.count())

    assert warnings == [0, 1, 1, 2, 3, 3]


def test_the_source_addresses_are_published(shop, settings):
    settings.WEBHOOKS_SOURCE_ADDRESSES = [ip_network("203.0.113.16/29")]

    assert answer(shop.get("/source-addresses")) == {"addresses": ["203.0.113.16/29"]}


def test_an_oauth_client_can_name_a_resource(shop):
    client = {"token_url": "https://login.test/", "client_id": "a", "client_secret": "b"}
    created = answer(shop.post("/endpoints", url=URL, oauth=client), 201)

    changed = shop.patch(f"/endpoints/{created['id']}", oauth=client | {"resource": "urn:shop"})

    assert (created["oauth"]["resource"], answer(changed)["oauth"]["resource"]) == ("", "urn:shop")
