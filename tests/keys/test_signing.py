import pytest

from merchants.models import AuditEntry
from tests.steps import OWNER
from webhooks import endpoints
from webhooks.keys import signing
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.models import Secret

pytestmark = pytest.mark.django_db


def test_the_secret_that_was_shown_signs_and_is_stored_only_sealed(merchant, receiver, loopback):
    endpoint, key = endpoints.register(OWNER, merchant.id, url=receiver.url())

    assert signing.keys_of(endpoint) == (key,)
    stored = f"{list(Secret.objects.values())}{list(AuditEntry.objects.values())}"
    assert key.secret.removeprefix("whsec_") not in stored


def test_a_secret_moved_to_another_endpoint_does_not_open_there(make_endpoint):
    one, other = make_endpoint(), make_endpoint()
    other.secrets.all().delete()
    one.secrets.update(endpoint=other)

    with pytest.raises(KeyUnavailable, match="belongs to another record"):
        signing.keys_of(other)
    with pytest.raises(KeyUnavailable, match="has no secret"):
        signing.keys_of(one)
