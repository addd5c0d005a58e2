"""Secrets that another system made, against the Standard Webhooks library."""

import base64
import hmac
import time

import pytest
from standardwebhooks import Webhook

from webhooks.contract import signatures
from webhooks.contract.compatibility import Style
from webhooks.contract.signatures import SigningKey

BODY = b"{}"
PADDED = base64.b64encode(bytes(range(224, 256))).decode()
BASE64 = [
    PADDED,
    PADDED.rstrip("="),
    "whsec_" + PADDED.rstrip("="),
    "AAECAwQFBgcICQoLDA0ODw=",
    # To the libraries, hexadecimal digits are base64 like any other letters.
    "0123456789abcdef" * 2,
]
TEXT = [
    "0123456789abcdef0",
    "the-secret-that-they-have",
    "whsec_not-base64-at-all",
    "AAECAwQFBgcI CQoLDA0O",
    "AAECAwQFBgcICQoLDA0ODw==AAEC",
    PADDED.replace("+", "-").replace("/", "_"),
    "=" * 16,
]


def standard_headers(secret):
    now = int(time.time())
    signature = signatures.standard_signature([SigningKey("", secret)], "id", now, BODY)
    return {"webhook-id": "id", "webhook-timestamp": str(now), "webhook-signature": signature}


@pytest.mark.parametrize("secret", BASE64)
def test_the_library_verifies_with_a_base64_secret_as_it_is_written(secret):
    assert Webhook(secret).verify(BODY, standard_headers(secret)) == {}


@pytest.mark.parametrize("secret", TEXT)
def test_no_character_is_dropped_to_make_a_secret_base64(secret):
    assert Webhook(secret.encode()).verify(BODY, standard_headers(secret)) == {}


@pytest.mark.parametrize("secret", BASE64)
def test_our_own_signature_is_keyed_with_the_text(secret):
    digest = hmac.digest(secret.encode(), b"t=1.{}", "sha256").hex()

    assert signatures.signature([SigningKey("", secret)], 1, BODY) == f"t=1,v1={digest}"


@pytest.mark.parametrize(
    ("key", "expected"), [("base64", bytes(range(224, 256))), ("text", PADDED.encode())]
)
def test_a_profile_decodes_it_only_if_its_key_is_base64(key, expected):
    [header] = Style("X-Sig", key=key).headers([SigningKey("", PADDED)], "", "", 0, BODY)

    assert header == f"X-Sig: {hmac.digest(expected, BODY, 'sha256').hex()}"
