import base64
import json
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from webhooks.contract import signatures
from webhooks.contract.message import Message
from webhooks.contract.signatures import SigningKey

VECTORS = json.loads((Path(__file__).parents[2] / "sdks/vectors.json").read_bytes())["signing"]

ID = "6f1c2a9e-3b4d-4c5e-8f70-1a2b3c4d5e6f"
KEY = SigningKey("key_new", "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=")
MESSAGE = Message(ID, "payment.captured", 1, b'{"id":"%b"}' % ID.encode())


def headers(keys, now, message=MESSAGE):
    return dict(line.split(": ", 1) for line in message.headers(tuple(keys), now))


def retiring(at):
    return SigningKey("key_old", signatures.new_secret(), datetime.fromtimestamp(at, UTC))


def test_the_documented_example_has_exactly_these_headers():
    assert headers([KEY], 1726506130.9) == {
        "Content-Type": "application/json; charset=utf-8",
        "User-Agent": "PaymentPlatform-Webhook/2.0",
        "Accept": "*/*",
        "X-Webhook-Id": ID,
        "X-Webhook-Timestamp": "1726506130",
        "X-Webhook-Signature": (
            "t=1726506130,v1=cd41ace14c28188e770229fcedc7ef9d7680ddc502d148c64a07f4eacf6f6988"
        ),
        "X-Webhook-Key-Id": "key_new",
        "X-Webhook-Event": "payment.captured",
        "X-Webhook-Version": "1",
        "webhook-id": ID,
        "webhook-timestamp": "1726506130",
        "webhook-signature": "v1,bgxZMtOoXebAhArKoiIZYyTC20ZcqUCEur8at/UHlA8=",
    }


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])
def test_the_signer_agrees_with_the_vectors_that_every_sdk_verifies(vector):
    keys = [SigningKey("key", secret) for secret in vector["secrets"]]
    message = Message(vector["id"], "payment.captured", 1, vector["body"].encode())

    sent = headers(keys, vector["timestamp"], message)

    assert sent["X-Webhook-Signature"] == vector["signature"]
    assert sent["webhook-signature"] == vector["standard_signature"]


def test_the_stock_library_verifies_either_secret_of_a_rotation_and_no_other():
    old = retiring(time.time() + 3600)
    sent = headers([KEY, old], time.time())

    assert sent["X-Webhook-Key-Id"] == "key_new,key_old"
    for key in (KEY, old):
        assert Webhook(key.secret).verify(MESSAGE.body, sent) == {"id": ID}
    with pytest.raises(WebhookVerificationError):
        Webhook(signatures.new_secret()).verify(MESSAGE.body, sent)


def test_a_retiring_secret_stops_signing_at_the_moment_it_expires():
    keys = [KEY, retiring(1000)]

    assert headers(keys, 999.9)["X-Webhook-Signature"].count("v1=") == 2
    assert headers(keys, 1000) == headers([KEY], 1000)


@pytest.mark.parametrize("keys", [[], [retiring(1000)]])
def test_there_is_no_request_without_a_valid_secret(keys):
    with pytest.raises(ValueError, match="unsigned"):
        headers(keys, 2000)


def test_a_secret_is_32_random_bytes_in_standard_base64():
    prefix, _, encoded = signatures.new_secret().partition("_")

    assert prefix == "whsec"
    assert len(base64.b64decode(encoded, validate=True)) == 32
    assert signatures.new_secret() != signatures.new_secret()


def test_printing_a_key_does_not_show_its_secret():
    assert "whsec" not in f"{KEY} {KEY!r}"
