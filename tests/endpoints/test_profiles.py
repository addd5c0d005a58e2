"""An endpoint keeps the secret and the signature that its merchant's code already has."""

import base64
import hmac

import pytest
import stripe
from standardwebhooks import Webhook

from testbed import Answer
from tests.api.calls import answer, refusal
from tests.api.conftest import platform, shop
from tests.steps import OWNER, STAFF, attempts, signed_with, statuses, suspend
from webhooks import endpoints
from webhooks.contract import compatibility
from webhooks.contract.signatures import SigningKey
from webhooks.endpoints import rotation
from webhooks.health import pings
from webhooks.models import Delivery, Endpoint
from webhooks.support import jobs

__all__ = ["platform", "shop"]

SECRET = "a secret of their own"


@pytest.fixture
def on_profile(platform, merchant, receiver, loopback):
    def register(profile, secret=SECRET, **options):
        given = {"url": receiver.url(), "secret": secret, "profile": profile, **options}
        return Endpoint.objects.get(
            id=answer(platform.acting_for("acme").post("/endpoints", **given), 201)["id"]
        )

    return register


@pytest.fixture
def sent(publish, dispatch, receiver):
    def sent(**options):
        publish(**options)
        dispatch()
        return receiver.requests[-1]

    return sent


@pytest.mark.parametrize(
    ("secret", "standard_key"),
    [
        (SECRET, SECRET.encode()),
        (
            "whsec_" + base64.b64encode(b"24 bytes, as Svix makes.").decode(),
            b"24 bytes, as Svix makes.",
        ),
        ("whsec_not-base64-at-all", b"whsec_not-base64-at-all"),
    ],
)
def test_an_own_secret_keys_both_of_our_signatures(
    on_profile, sent, receiver, secret, standard_key
):
    on_profile(None, secret)
    receiver.answer(Answer(400, body=f"expected {secret}".encode()))

    request = sent()

    assert signed_with(request, secret)
    Webhook(standard_key).verify(request.body, dict(request.headers))
    assert attempts()[0].response_excerpt == "expected ********"


@pytest.mark.parametrize(
    "secret", ["short", "x" * 257, f"{SECRET},", f" {SECRET}", f"{SECRET}é", 10**20]
)
def test_a_bad_secret_is_refused_and_not_quoted(shop, receiver, secret):
    detail = refusal(shop.post("/endpoints", url=receiver.url(), secret=secret), 400, "secret")

    assert str(secret).strip() not in detail


def test_stripes_own_verifier_accepts_it_with_either_secret_of_a_rotation(on_profile, sent):
    old = "whsec_" + "a1B2" * 8
    new = rotation.rotate(OWNER, on_profile("stripe", old)).key.secret

    request = sent()

    for secret in (old, new):
        assert stripe.WebhookSignature.verify_header(
            request.body.decode(), request.headers["Stripe-Signature"], secret, tolerance=300
        )
    assert signed_with(request, new, old)


def test_githubs_published_example():
    """From "Validating webhook deliveries" in GitHub's documentation."""
    key = SigningKey("", "It's a Secret to Everybody")

    signature, *_ = compatibility.SHIPPED["github"].headers([key], "", "", 0, b"Hello, World!")

    expected = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert signature == f"X-Hub-Signature-256: {expected}"


def test_data_alone_keeps_its_bytes_and_the_deployed_secret_signs_it(on_profile, sent):
    rotation.rotate(OWNER, on_profile("GitHub "))
    data = b'{"payment_id": "p", "amount": 1, "currency": "EUR", "fee": 10.10}'

    request = sent(data=data)

    digest = hmac.digest(SECRET.encode(), data, "sha256").hex()
    assert (request.body, request.headers["X-Hub-Signature-256"]) == (data, f"sha256={digest}")
    assert request.headers["X-GitHub-Delivery"] == request.event_id


def test_a_profile_of_the_operators_own_and_a_change_to_it(platform, on_profile, sent):
    style = {
        "signature_header": "X-Sig",
        "signed_string": "{id}|{body}|{timestamp}",
        "encoding": "base64",
    }
    answer(platform.put("/profiles/legacy", **style), 201)
    on_profile("legacy")
    sent()

    changed = answer(
        platform.put("/profiles/legacy", **style, hash="SHA-512", timestamp_header="X-At")
    )

    request = sent()
    signed = b"|".join([request.event_id.encode(), request.body, request.headers["X-At"].encode()])
    assert base64.b64decode(request.headers["X-Sig"]) == hmac.digest(
        SECRET.encode(), signed, "sha512"
    )
    assert changed["endpoints"] == 1
    refusal(platform.delete("/profiles/legacy"), 409)


@pytest.mark.parametrize(
    ("field", "style"),
    [
        ("id_header", {"body": "data"}),
        ("signature_header", {"signature_header": "X-Webhook-Signature"}),
        ("signed_string", {"signed_string": "{timestamp}"}),
        ("signed_string", {"signed_string": "{body}{secret}"}),
        ("header_value", {"header_value": "{signature}\r\nHost: elsewhere"}),
        ("id_header", {"id_header": "x-sig"}),
        ("hash", {"hash": "md5"}),
    ],
)
def test_a_profile_that_cannot_work_is_refused(platform, field, style):
    refusal(platform.put("/profiles/legacy", **{"signature_header": "X-Sig", **style}), 400, field)


def test_a_merchant_can_leave_a_profile_but_not_join_or_override_one(shop, on_profile):
    path = f"/endpoints/{on_profile('stripe').id}"

    refusal(shop.patch(path, profile="github"), 403, "profile")
    refusal(shop.patch(path, headers={"stripe-signature": "mine"}), 400, "headers")
    assert answer(shop.patch(path, profile=None))["profile"] is None


def test_only_a_test_endpoint_on_a_profile_gets_samples(shop, on_profile, receiver):
    live, test = on_profile("stripe"), on_profile("stripe", mode="test")

    refusal(shop.post(f"/endpoints/{live.id}/test", event_type="payment.captured"), 409)
    assert not receiver.requests
    assert answer(shop.post(f"/endpoints/{test.id}/test", event_type="payment.captured"))["ok"]


@pytest.fixture
def suspended(on_profile, receiver, publish):
    endpoint = on_profile("github")
    suspend(endpoint)
    endpoint.held = [str(publish().id) for _ in range(3)]
    receiver.answer(lambda request: 400 if b"endpoint_id" in request.body else 200)
    return endpoint


@pytest.mark.parametrize("as_a_job", [False, True])
def test_if_it_refuses_the_ping_its_oldest_held_delivery_verifies_it(
    suspended, receiver, dispatch, as_a_job
):
    if as_a_job:
        jobs.verify(STAFF, Endpoint.objects.all())
        jobs.run()
    else:
        assert pings.verify(OWNER, suspended).released == 2
    dispatch()

    _, trial, *rest = (request.event_id for request in receiver.requests)
    assert [trial, *sorted(rest)] == [suspended.held[0], *sorted(suspended.held[1:])]
    assert statuses() == {"DELIVERED": 3}


def test_a_held_delivery_that_fails_too_stays_held(suspended, receiver):
    receiver.answer(404)

    assert pings.verify(OWNER, suspended).status == "SUSPENDED_UNHEALTHY"

    oldest = Delivery.objects.get(event=suspended.held[0])
    assert (oldest.status, oldest.failures) == ("HELD", 0)
    assert [(each.status_code, each.probe) for each in attempts()] == [(404, True)]


@pytest.mark.parametrize("change", [{"enabled": False}, {"profile": None}])
def test_no_payment_goes_to_one_that_is_disabled_or_on_no_profile(suspended, receiver, change):
    endpoints.update(STAFF, suspended, **change)

    pings.verify(OWNER, suspended)

    assert len(receiver.requests) == 1
