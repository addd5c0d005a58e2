"""Each scheme against its specification's samples, and against what its library can produce."""

import base64
import hashlib
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import http_sf
import pytest

from tests.inbound.conftest import add_key
from tests.inbound.senders import payment_intent
from webhooks.inbound.models import Receipt
from webhooks.inbound.rejections import Rejected
from webhooks.inbound.schemes import SCHEMES, Incoming, Signature
from webhooks.inbound.schemes.http_signatures import signature_base

VECTORS = json.loads((Path(__file__).parents[2] / "sdks" / "vectors.json").read_text())
REASONS = {
    None: None,
    "malformed_body": None,
    "timestamp_out_of_range": None,
    "signature_mismatch": "bad_signature",
    "id_mismatch": "id_mismatch",
    "malformed_header": "malformed_header",
}


@pytest.mark.parametrize(
    "vector",
    [
        v
        for v in VECTORS["verifying"]
        if v["error"] in REASONS and not v["name"].startswith(("ed25519", "data"))
        # A provider's key is refused without its whsec_, which such a secret lacks.
        if "from another system" not in v["name"]
    ],
    ids=lambda v: v["name"],
)
def test_our_scheme_agrees_with_the_verifiers(vector):
    scheme = SCHEMES["payment-webhooks"]
    headers = {name.lower(): value for name, value in vector["headers"].items()}
    request = Incoming("POST", "", headers, vector["body"].encode())
    live = [
        s for s in vector["secrets"] if s["expires_at"] is None or vector["now"] < s["expires_at"]
    ]
    keys = [scheme.read_key(secret["value"].strip()) for secret in live]
    try:
        signed = scheme.read(request).signatures
        if not signed:
            reason = "malformed_header"  # Only a version that we do not know.
        elif any(scheme.matches(signed[0], key) for key in keys):
            reason = scheme.check_body(request)
        else:
            reason = "bad_signature"
    except Rejected as rejected:
        reason = rejected.reason
    assert reason == REASONS[vector["error"]]


def test_rfc_9421_appendix_b_2_6_verifies():
    headers = {
        "date": "Tue, 20 Apr 2021 02:07:55 GMT",
        "content-type": "application/json",
        "content-length": "18",
    }
    request = Incoming("POST", "https://example.com/foo?param=Value&Pet=dog", headers, b"")
    [member] = http_sf.parse(
        b'("date" "@method" "@path" "@authority" "content-type" "content-length")'
        b';created=1618884473;keyid="test-key-ed25519"',
        tltype="list",
    )
    value = base64.b64decode(
        "wqcAqbmYJ2ji2glfAMaRy4gruYYnx2nEFN2HN6jrnDnQCK1u02Gb04v9EDgwUPiu4A0w6vuQv5lIp5WPpBKRCw=="
    )
    scheme = SCHEMES["rfc9421-ed25519"]
    key = scheme.read_key("JrQLj5P_89iXES9-vFgrIy29clF9CC_oPPsw3c5D0bs")
    assert scheme.matches(Signature(signature_base(request, member), [value], 1618884473), key)


@pytest.fixture(params=["rfc9421-hmac", "rfc9421-ed25519"])
def bank(request, make_sender):
    return make_sender(request.param)


def digest_of(event, name="sha-256"):
    body = json.dumps(event, separators=(",", ":")).encode()
    return (
        f"{name}=:{base64.b64encode(hashlib.new(name.replace('-', ''), body).digest()).decode()}:"
    )


@pytest.mark.parametrize(
    "covered",
    [
        ("@target-uri", "content-digest"),
        ("@method", "content-digest"),
        ("@method", "@path", "content-digest"),
        ("@method", "@authority", "content-digest"),
        ("@method", "@target-uri"),
        ("@method", "@target-uri", '"content-digest";key="sha-256"'),
    ],
)
def test_rfc_9421_must_cover_method_target_and_digest(bank, rejection, covered):
    event = payment_intent()
    headers = {"Content-Digest": digest_of(event)}
    delivery = bank.sign(event, headers=headers, covered_component_ids=covered)
    assert rejection(delivery) == "incomplete_coverage"


def test_rfc_9421_takes_other_spellings_of_the_target_and_more_components(bank):
    event = payment_intent()
    delivery = bank.sign(
        event,
        headers={"Content-Digest": digest_of(event, "sha-512"), "X-Account": "7"},
        covered_component_ids=("@method", "@authority", "@path", "x-account", "content-digest"),
        include_alg=False,
        nonce="n",
        tag="payments",
    )
    assert delivery.send().status_code == 200


def test_rfc_9421_rejects_a_new_body_with_its_own_digest(bank, rejection):
    other = bank.sign()
    swapped = bank.sign().but({"Content-Digest": other.headers["Content-Digest"]}, body=other.body)
    assert rejection(swapped) == "bad_signature"


def test_rfc_9421_rejects_a_weak_digest(bank, rejection):
    event = payment_intent()
    delivery = bank.sign(event).but({"Content-Digest": digest_of(event, "md5")})
    assert rejection(delivery) == "malformed_header"


def test_rfc_9421_rejects_a_signature_made_for_another_site(bank, rejection, settings):
    settings.ALLOWED_HOSTS = ["*"]
    delivery = bank.sign(origin="http://staging.example").but({"Host": "staging.example"})
    assert rejection(delivery) == "bad_signature"


def test_rfc_9421_honours_expires(bank, rejection):
    expired = bank.sign(age=60, expires=datetime.now(UTC) - timedelta(seconds=30))
    assert rejection(expired) == "late"


def test_rfc_9421_finds_the_usable_signature_among_several(bank):
    event, new = payment_intent(), bank.with_new_key("second")
    add_key(new, overlap_hours=0)
    both = {"append_if_signature_exists": True}
    headers = bank.sign(event).headers
    proxy = bank.with_new_key("proxy")
    headers = proxy.sign(
        event, headers=headers, label="p", covered_component_ids=["@method"], **both
    ).headers
    assert new.sign(event, headers=headers, label="new", **both).send().status_code == 200
    assert Receipt.objects.get().key_id == "second"


def test_a_public_key_is_never_used_as_a_shared_secret(make_sender, rejection):
    bank = make_sender("rfc9421-ed25519")
    public = SCHEMES[bank.scheme].read_key(bank.secret)
    forger = replace(bank, scheme="rfc9421-hmac", key=public)
    assert rejection(forger.sign()) == "unknown_version"
    assert rejection(forger.sign(include_alg=False)) == "bad_signature"


@pytest.mark.parametrize(
    ("scheme", "name", "before"),
    [
        ("stripe", "Stripe-Signature", f"v1={'0' * 64},v1=,v1=é,"),
        ("payment-webhooks", "X-Webhook-Signature", f"v1={'0' * 64},v1=,v1=é,"),
        ("standard-webhooks", "webhook-signature", f"v1,{'A' * 43}= v1, v1,é "),
    ],
)
def test_any_matching_value_passes_but_not_among_a_thousand(
    make_sender, rejection, scheme, name, before
):
    delivery = make_sender(scheme).sign()
    assert (
        rejection(delivery.but({name: before * 1000 + delivery.headers[name]}))
        == "malformed_header"
    )
    assert delivery.but({name: before + delivery.headers[name]}).send().status_code == 200


def test_a_standard_webhooks_id_may_not_hold_the_separator(make_sender, rejection):
    delivery = make_sender("standard-webhooks").sign(payment_intent("msg.1"))
    assert rejection(delivery) == "malformed_header"
