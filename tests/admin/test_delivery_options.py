"""An endpoint's options for high-trust receivers, and the keys that sign their JWTs."""

from datetime import timedelta

import jwt
import pytest
from django.utils import timezone

from testbed import Authority
from tests.admin.pages import last_change
from tests.certificates import pem, root_pem
from webhooks.models import Delivery, TokenKey


@pytest.fixture
def jwt_key(make_endpoint):
    make_endpoint(jwt=True)
    return TokenKey.objects.get()


@pytest.fixture
def signing_key_id(publish, dispatch, receiver):
    def signing_key_id():
        publish()
        dispatch()
        token = receiver.requests[-1].headers["Authorization"].removeprefix("Bearer ")
        return jwt.get_unverified_header(token)["kid"]

    return signing_key_id


def test_a_plain_endpoint_has_no_options(viewer, endpoint):
    assert (
        "Content type application/json JWT Not sent Custom headers None Client certificate None "
        "Trusted roots The public ones"
    ) in viewer.open(endpoint)


def test_options_are_shown_without_their_secrets(
    root, make_receiver, make_endpoint, publish, dispatch
):
    bank = Authority()
    identity = pem(bank.root.issue_cert("client.test", common_name="<b>Payments</b>"))
    receiver = make_receiver(bank.issue(), client_ca=bank.root)
    endpoint = make_endpoint(
        receiver.url(),
        headers={"X-Tenant": "their-password"},
        client_certificate=identity,
        trusted_root=root_pem(bank),
        jwt=True,
        content_type="application/cloudevents+json",
    )
    publish()
    dispatch()

    page = root.open(endpoint)
    delivery = root.open(Delivery.objects.get(status="DELIVERED")).shown()

    for fact in ("cloudevents+json", "JWT Sent", "Custom headers X-Tenant", r"CN=\<b\>Payments"):
        assert fact in page
    assert page.text.count("Expires on") == 2
    assert "X-Tenant:" in delivery
    token = receiver.requests[0].headers["Authorization"].removeprefix("Bearer ")
    for secret in ("their-password", token, identity["private_key"].splitlines()[1]):
        assert secret not in page.html + delivery.html


def test_a_certificate_stands_out_as_it_expires(viewer, log_in, make_endpoint, clock):
    end = timezone.now() + timedelta(days=3)
    leaf = Authority().root.issue_cert("client.test", not_after=end)
    endpoint = make_endpoint(client_certificate=pem(leaf))

    assert f'warn">Expires on {end:%Y-%m-%d}' in viewer.open(endpoint).html
    clock.shift(timedelta(days=4))
    assert f'bad">Expired on {end:%Y-%m-%d}' in log_in("support").open(endpoint).html


def test_a_rotated_key_is_published_first_and_signs_later(
    operations, jwt_key, signing_key_id, clock
):
    [rotate] = operations.open(TokenKey).links("/rotate/")

    page = operations.post(rotate)

    new = TokenKey.objects.first()
    assert f"{new} Next" in page
    assert f"{jwt_key} Signing" in page
    assert last_change() == ("operations", "jwt_key.rotated", new.id)
    assert "Wait for it" in operations.post(rotate)
    assert signing_key_id() == jwt_key.id
    clock.shift(3601)
    assert signing_key_id() == new.id
    assert f"{jwt_key} Replaced" in operations.open(TokenKey)


def test_a_leaked_key_is_withdrawn_at_once(operations, jwt_key, signing_key_id):
    page = operations.press(jwt_key, "replace")

    assert jwt_key.id not in page
    assert f"{signing_key_id()} Signing" in page


def test_only_operations_see_the_keys_and_only_their_public_halves(operations, support, jwt_key):
    page = operations.open(jwt_key)

    assert jwt_key.public["x"] in page
    assert jwt_key.sealed not in page.html
    assert support.open(TokenKey).status == support.press(jwt_key, "rotate").status == 403


def test_what_an_oauth_client_asks_for_is_shown_without_its_secret(viewer, make_endpoint):
    client = {"token_url": "https://login.test/", "client_id": "a", "client_secret": "their-secret"}

    page = viewer.open(make_endpoint(oauth=client | {"scope": "hooks", "resource": "urn:shop"}))

    assert "OAuth2 scope hooks OAuth2 resource urn:shop Custom headers" in page
    assert "their-secret" not in page
