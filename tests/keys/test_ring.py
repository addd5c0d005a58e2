import base64
import os

import pytest

from webhooks.keys import ring
from webhooks.keys.unavailable import KeyUnavailable


def test_a_value_opens_for_its_owner_alone():
    sealed = ring.seal("plain", "record 1")

    assert ring.unseal(sealed, "record 1") == "plain"
    with pytest.raises(KeyUnavailable, match="belongs to another record"):
        ring.unseal(sealed, "record 2")


def test_sealing_never_repeats_itself():
    assert ring.seal("plain", "record") != ring.seal("plain", "record")


def test_a_change_to_any_byte_is_noticed():
    label, _, encoded = ring.seal("plain", "record").rpartition(":")
    box = base64.b64decode(encoded)

    for index in range(len(box)):
        altered = box[:index] + bytes([box[index] ^ 1]) + box[index + 1 :]
        with pytest.raises(KeyUnavailable, match="was altered"):
            ring.unseal(f"{label}:{base64.b64encode(altered).decode()}", "record")


@pytest.mark.parametrize("stored", ["", "whsec_plain", "ring:a", "ring:a:b:c"])
def test_a_value_that_was_never_sealed_is_not_passed_through(stored):
    with pytest.raises(KeyUnavailable):
        ring.unseal(stored, "record")


def test_the_first_key_seals_and_any_key_opens(settings):
    old, new = os.urandom(32), os.urandom(32)
    settings.WEBHOOKS_ENCRYPTION_KEYS = [old]
    earlier = ring.seal("earlier", "record")

    settings.WEBHOOKS_ENCRYPTION_KEYS = [new, old]
    later = ring.seal("later", "record")
    assert ring.unseal(earlier, "record") == "earlier"

    settings.WEBHOOKS_ENCRYPTION_KEYS = [new]
    assert ring.unseal(later, "record") == "later"
    with pytest.raises(KeyUnavailable, match="WEBHOOKS_ENCRYPTION_KEYS lacks"):
        ring.unseal(earlier, "record")
