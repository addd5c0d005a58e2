"""Profiles for other systems' receivers, each judged by that system's own library."""

import hmac
import json
from datetime import datetime

import pytest
import svix
from payment_webhooks import IdMismatchError, verify
from shopify_app import ShopifyApp
from square.utils.webhooks_helper import verify_signature

from tests.api.calls import answer, refusal
from tests.api.conftest import platform, shop
from tests.endpoints.test_profiles import SECRET, on_profile, sent
from tests.steps import OWNER, STAFF
from webhooks import endpoints
from webhooks.endpoints import profiles, rotation
from webhooks.health import pings
from webhooks.models import DataFormat, Event, Profile
from webhooks.processes import upgrading

__all__ = ["on_profile", "platform", "sent", "shop"]

HEX = "00ff" * 12
SVIX_SECRET = "whsec_" + "a1B2" * 8


def test_svix_accepts_it_with_either_secret_of_a_rotation(on_profile, sent):
    new = rotation.rotate(OWNER, on_profile("svix", SVIX_SECRET)).key.secret

    request = sent()

    # The library would fall back on the `webhook-` headers, which every request has.
    headers = {name: value for name, value in request.headers.items() if name.startswith("svix-")}
    for secret in (SVIX_SECRET, new):
        svix.Webhook(secret).verify(request.body, headers)
    assert "payment_id" in json.loads(request.body)


def test_shopify_accepts_it(on_profile, sent):
    on_profile("shopify")

    request = sent()

    seen = {"method": "POST", "headers": dict(request.headers), "body": request.body.decode()}
    assert ShopifyApp("id", SECRET).verify_webhook_req(seen).ok
    assert not ShopifyApp("id", "another secret").verify_webhook_req(seen).ok
    assert request.headers["X-Shopify-Topic"] == "payment.captured"


def test_square_accepts_it_for_the_whole_url(on_profile, sent, receiver):
    url = receiver.url("/square?shop=caf%C3%A9")
    on_profile("square", url=url)

    request = sent()

    assert verify_signature(
        request_body=request.body.decode(),
        signature_header=request.headers["x-square-hmacsha256-signature"],
        signature_key=SECRET,
        notification_url=url,
    )


@pytest.mark.parametrize(
    ("format", "seconds_of"),
    [
        ("milliseconds", lambda text: int(text) // 1000),
        ("ISO 8601", lambda text: datetime.fromisoformat(text).timestamp()),
    ],
)
def test_a_timestamp_is_sent_and_signed_in_its_format(
    platform, on_profile, sent, format, seconds_of
):
    style = {"signature_header": "X-Sig", "signed_string": "{timestamp}.{body}"}
    answer(
        platform.put("/profiles/old", **style, timestamp_header="X-At", timestamp_format=format),
        201,
    )
    on_profile("old")

    request = sent()

    at = request.headers["X-At"]
    assert seconds_of(at) == int(request.headers["X-Webhook-Timestamp"])
    signed = b"%b.%b" % (at.encode(), request.body)
    assert request.headers["X-Sig"] == hmac.digest(SECRET.encode(), signed, "sha256").hex()


@pytest.fixture
def hexed(platform):
    answer(platform.put("/profiles/hexed", signature_header="X-Sig", key="hex", separator=","), 201)
    return "hexed"


def test_a_hex_key_is_decoded_and_a_rotation_gives_another(hexed, on_profile, sent):
    new = rotation.rotate(OWNER, on_profile(hexed, HEX.upper())).key.secret

    request = sent()

    digests = [hmac.digest(bytes.fromhex(key), request.body, "sha256").hex() for key in (new, HEX)]
    assert request.headers["X-Sig"] == ",".join(digests)


def test_a_secret_that_is_not_hex_cannot_come_under_a_hex_key(hexed, platform, on_profile):
    endpoint, acme = on_profile("github"), platform.acting_for("acme")

    refusal(acme.post("/endpoints", url=endpoint.url, secret=SECRET, profile=hexed), 400, "secret")
    refusal(acme.patch(f"/endpoints/{endpoint.id}", profile=hexed), 400, "secret")
    changed = platform.put("/profiles/github", signature_header="X-Sig", key="hex")
    assert str(endpoint.id) in refusal(changed, 409)


def test_the_url_cannot_be_put_in_a_header(platform):
    style = {"signature_header": "X-Sig", "header_value": "{url} {signature}"}
    refusal(platform.put("/profiles/old", **style), 400, "header_value")


def test_what_format_2_cannot_sign_waits_for_the_upgrade(platform):
    Profile.objects.all().delete()
    DataFormat.objects.create(number=2)
    profiles.install()

    assert not [each for each in Profile.objects.all() if "timestamp_format" in each.settings]
    assert not Profile.objects.filter(name="square").exists()
    refusal(platform.put("/profiles/old", signature_header="X-Sig", key="hex"), 409)
    upgrading.finish()
    assert Profile.objects.filter(name="square").exists()


def test_our_verifier_reads_the_same_event_on_a_profile_and_off_it(on_profile, sent, receiver):
    endpoint = on_profile("svix", SVIX_SECRET, ed25519=True)
    data = '{"payment_id": "p", "amount": 1, "currency": "EUR", "fee": 10.10, "to": "Zoë"}'.encode()

    request = sent(data=data, subject='"data":é')

    assert request.body == data
    stored = json.loads(Event.objects.get().bodies[1], parse_float=str)
    for secret in (SVIX_SECRET, endpoint.public_key):
        event = verify(request.body, request.headers, secret)
        assert json.loads(json.dumps(event, default=str)) == stored
    swapped = dict(request.headers) | {"X-Webhook-Id": str(endpoint.id)}
    with pytest.raises(IdMismatchError):
        verify(request.body, swapped, SVIX_SECRET)

    pings.verify(OWNER, endpoint)
    endpoints.update(STAFF, endpoint, profile=None)
    ping, whole = receiver.requests[-1], sent()
    assert verify(ping.body, ping.headers, SVIX_SECRET)["test"] is True
    assert verify(whole.body, whole.headers, SVIX_SECRET)["id"] == whole.event_id
    assert "X-Webhook-Envelope" not in whole.headers
