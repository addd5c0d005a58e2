"""A value stays with its row and its key, through rollbacks and changes of key."""

import os
from contextlib import nullcontext
from decimal import Decimal
from itertools import combinations

import pytest
from django.db import connection, transaction
from hypothesis import given
from hypothesis import strategies as st

from merchants import audit
from testbed import Answer
from tests.api.calls import answer, event, refusal
from tests.encryption.conftest import reencrypt
from tests.races import committing, elsewhere, uncommitted
from webhooks.adoption import copies
from webhooks.contract import payloads
from webhooks.deliveries import first_success
from webhooks.keys import data_digests, key_pairs, payload_keys
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.models import (
    Attempt,
    Delivery,
    Endpoint,
    Event,
    KeyPair,
    PayloadKey,
    RejectedPublish,
    compression,
)
from webhooks.publishing.submissions import Submission, commit


def stored_history():
    return [
        list(model.objects.order_by("pk").values_list()) for model in (Event, Delivery, Attempt)
    ]


def bodies():
    payload_keys.forget_all()
    return [each.body for each in Event.objects.order_by("accepted_at")]


@pytest.mark.parametrize("with_the_pair", [False, True])
def test_a_key_whose_row_was_rolled_back_is_stored_again(publish, with_the_pair):
    if not with_the_pair:
        key_pairs.ensure()
    with transaction.atomic():
        publish()
        transaction.set_rollback(True)
    assert not PayloadKey.objects.exists()

    publish()
    publish()

    assert PayloadKey.objects.count() == 1
    assert len(bodies()) == 2


def test_a_row_that_is_saved_again_after_a_rollback_has_its_key(db):
    row = RejectedPublish(task_id="t", position=0, payload="{}")
    with transaction.atomic():
        row.save()
        transaction.set_rollback(True)

    row.save()

    payload_keys.forget_all()
    assert RejectedPublish.objects.get().payload == "{}"


@pytest.mark.postgresql
@committing
def test_an_open_transaction_that_stored_the_key_holds_up_no_other(publish):
    key_pairs.ensure()
    group = Submission([event()])

    with uncommitted(publish):
        elsewhere(lambda: commit([group])).result()
        assert len(bodies()) == 1

    assert len(bodies()) == 2


def test_a_process_takes_a_new_key_each_day(publish, monkeypatch):
    monkeypatch.setattr(payload_keys, "WRITING_SECONDS", 0)

    publish()
    publish()

    assert len({payload_keys.key_id_of(each.stored_body) for each in Event.objects.all()}) == 2
    assert len(bodies()) == 2


def test_a_body_that_is_copied_to_another_event_is_neither_shown_nor_sent(
    endpoint, receiver, publish, dispatch, shop
):
    own, other = publish().id, publish().id
    Event.objects.filter(id=other).update(body=Event.objects.get(id=own).stored_body)

    dispatch()

    assert [request.event_id for request in receiver.requests] == [str(own)]
    assert Delivery.objects.get(event=other).attempt_count == 0
    refusal(shop.get(f"/events/{other}"), 503)


@pytest.mark.parametrize("change", ["another endpoint", "another path"])
def test_a_query_opens_only_at_its_own_endpoint_and_address(make_endpoint, receiver, change):
    own, other = (make_endpoint(receiver.url("/hook?code=1")) for _ in range(2))
    stored = own.stored_url
    if change == "another path":
        other, stored = own, stored.replace("/hook", "/evil")
    Endpoint.objects.filter(id=other.id).update(url=stored)

    with pytest.raises(KeyUnavailable, match="belongs to another row"):
        _ = Endpoint.objects.get(id=other.id).url


def test_values_that_look_encrypted_or_are_as_long_as_allowed_come_back(
    shop, receiver, publish, dispatch
):
    url = receiver.url("/?encrypted:/2VuMQ==")
    url += os.urandom(1024).hex()[: 2048 - len(url)]
    receiver.answer(Answer(500, body=b"\xffen1 and so on"))
    id = answer(shop.post("/endpoints", url=url), 201)["id"]
    publish()
    dispatch()

    assert answer(shop.get(f"/endpoints/{id}"))["url"] == Attempt.objects.get().url == url
    assert Attempt.objects.get().response_body == b"\xffen1 and so on"


@pytest.mark.parametrize("to", ["a new ring key", "Vault"])
def test_changing_the_key_rewrites_no_history(
    request, to, settings, configure, make_endpoint, receiver, publish, dispatch, shop
):
    receiver.answer(500, path="/failing")
    make_endpoint(receiver.url("/?code=1"))
    make_endpoint(receiver.url("/failing"))
    publish()
    dispatch()
    paths = [f"/deliveries/{id}" for id in shop.ids("/deliveries")]
    stored, read = stored_history(), [answer(shop.get(path)) for path in paths]
    old_pair, new = KeyPair.objects.get(), [] if to == "Vault" else [os.urandom(32)]
    configure(WEBHOOKS_ENCRYPTION_KEYS=[*new, *settings.WEBHOOKS_ENCRYPTION_KEYS])
    if to == "Vault":
        request.getfixturevalue("vault")

    reencrypt()

    configure(WEBHOOKS_ENCRYPTION_KEYS=new)
    assert stored_history() == stored
    assert [answer(shop.get(path)) for path in paths] == read
    # The old key may have leaked with a dump, so nothing new may open with the pair that it sealed.
    key_id = payload_keys.key_id_of(Event.objects.get(id=publish().id).stored_body)
    assert PayloadKey.objects.get(key_id=key_id).pair != old_pair
    assert len(bodies()) == 2


def test_a_delivery_takes_at_most_100_more_bytes(endpoint, receiver, publish, dispatch):
    publish()
    dispatch()
    with connection.cursor() as cursor:
        cursor.execute("SELECT body FROM webhooks_event")
        [body] = cursor.fetchone()
    delivery = Delivery.objects.get()

    compressed = compression.compress_all([delivery.body])[0]
    [packed] = payload_keys.decrypt_all(
        [delivery.first_success], [first_success.owner(delivery.id)]
    )
    compressed += compression.compress_all([packed])[0]
    assert len(body) + len(delivery.first_success) - len(compressed) == 92


def test_a_digest_keeps_its_stored_form_and_needs_secret_key(settings):
    value = payloads.parse(
        '{"z": [10.10, 1e2, -0.0, 12345678901234567890123], "a": "é\\n"}'.encode()
    )
    canonical = '{"a":"é\\n","z":[101e-1,100,0,12345678901234567890123]}'.encode()
    assert payloads.canonical(value) == canonical

    settings.SECRET_KEY = "one"
    assert data_digests.of(canonical, b"row").hex() == "d6df2044df69a52d4fc65e49"
    settings.SECRET_KEY = "another"
    assert (
        data_digests.matches(bytes.fromhex("d6df2044df69a52d4fc65e49"), canonical, b"row") is None
    )


_NUMBERS = st.builds(
    lambda digits, power: Decimal(f"{digits}e{power}"),
    st.sampled_from(
        ["0", "-0", "1", "10", "-10", "100", "101", "1" + "0" * 30, "1" + "0" * 29 + "1"]
    ),
    st.sampled_from([-30, -2, -1, 0, 1, 2, 30]),
)
_VALUES = st.recursive(
    _NUMBERS | st.sampled_from([0, 1, -1, 10, 100, 10**30, True, False, None, "1", ""]),
    lambda inner: st.lists(inner, max_size=1) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=2,
)


@given(st.lists(_VALUES, min_size=20, max_size=20))
def test_digests_tell_values_apart_exactly_as_a_comparison_does(values):
    for one, other in combinations(values, 2):
        same = payloads.canonical(one) == payloads.canonical(other)
        assert same == payloads.same_value(one, other)


@pytest.mark.parametrize("with_the_originals_key", [False, True])
def test_a_copy_keeps_no_query_and_encrypts_under_a_pair_of_its_own(
    settings, configure, make_endpoint, receiver, publish, with_the_originals_key
):
    make_endpoint(receiver.url("/hook?code=1"))
    old, originals = publish().id, KeyPair.objects.get()
    configure(
        WEBHOOKS_ENCRYPTION_KEYS=[
            os.urandom(32),
            *settings.WEBHOOKS_ENCRYPTION_KEYS * with_the_originals_key,
        ]
    )

    copies.adopt(audit.COMMAND_LINE, "https://original.example")

    assert Endpoint.objects.get().url == receiver.url("/hook")
    assert b"pay_2" in Event.objects.get(id=publish().id).body
    assert key_pairs.current() != originals
    assert "No secret needs any other key" in reencrypt()
    key_pairs.check()
    with nullcontext() if with_the_originals_key else pytest.raises(KeyUnavailable):
        assert b"pay_1" in Event.objects.get(id=old).body
