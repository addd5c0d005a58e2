import pytest

from tests.steps import PAYMENT, event_for
from webhooks.contract.refusals import Conflict
from webhooks.models import Event
from webhooks.publishing import publish_event

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("key", ["k", "k" * 255])
@pytest.mark.parametrize("test_first", [True, False])
def test_test_and_real_events_never_repeat_each_other(merchant, key, test_first):
    event = event_for(merchant, idempotency_key=key)

    first = publish_event(event | {"test": test_first})
    other = publish_event(event | {"test": not test_first})

    assert not other.repeat
    assert other.id != first.id
    assert publish_event(event | {"test": test_first}).id == first.id
    assert (b'"test"' in bytes(Event.objects.get(id=first.id).body)) == test_first
    with pytest.raises(Conflict):
        publish_event(event | {"data": PAYMENT | {"amount": 1}} | {"test": test_first})
