"""What the events of one group do to each other: nothing."""

import pytest

from merchants import api_keys, audit
from testbed import payment
from webhooks.contract.refusals import Conflict, Invalid, Unauthorized
from webhooks.models import Delivery, Event
from webhooks.publishing.submissions import Submission, commit

pytestmark = pytest.mark.usefixtures("endpoint")


def event(**changes):
    return {"merchant": "acme", "type": "payment.captured", "data": payment(), **changes}


def stored():
    return set(Event.objects.values_list("id", flat=True))


def test_each_event_has_its_own_result():
    events = [event(), event(merchant="nobody"), event(data={}), event()]
    group = [Submission([each]) for each in events]

    commit(group)

    first, unknown, unfit, last = (each.results[0] for each in group)
    assert (unknown.field, type(unfit)) == ("merchant", Invalid)
    assert stored() == {first.id, last.id}
    assert Delivery.objects.count() == 2


def test_repeats_of_a_key_in_one_group_make_one_event():
    same = event(idempotency_key="k")
    group = [Submission([each]) for each in (same, same, event(idempotency_key="k"))]

    commit(group)

    first, repeat, different = (each.results[0] for each in group)
    assert (first.repeat, repeat.repeat, repeat.id) == (False, True, first.id)
    assert isinstance(different, Conflict)
    assert Delivery.objects.get().event_id == first.id


def test_a_refused_batch_stores_nothing_and_costs_the_others_nothing():
    before, after = Submission([event()]), Submission([event(), event()], atomic=True)

    commit([before, Submission([event(), event(data={})], atomic=True), after])

    assert stored() == {receipt.id for receipt in [*before.results, *after.results]}


@pytest.mark.parametrize("atomic", [False, True])
def test_a_key_in_a_refused_batch_is_free_for_the_rest_of_the_group(atomic):
    refused = Submission([event(idempotency_key="k"), event(data={})], atomic=True)
    other = Submission([event(idempotency_key="k")], atomic=atomic)

    commit([refused, other])

    assert not other.results[0].repeat
    assert stored() == {other.results[0].id}


def test_a_revoked_key_spoils_only_its_own_submission():
    kept, revoked = (api_keys.issue(audit.SYSTEM, None, name)[0] for name in ("kept", "revoked"))
    api_keys.revoke(audit.SYSTEM, revoked)
    good, bad = (Submission([event()], key_id=key.id) for key in (kept, revoked))

    commit([bad, good])

    assert isinstance(bad.error, Unauthorized)
    assert stored() == {good.results[0].id}
