import ast
import io
import os

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command

from merchants import audit
from merchants.models import AuditEntry
from testbed.stack import CHECKOUT
from testbed.vault import KEY
from webhooks.http import stored_answers
from webhooks.inbound import keyring
from webhooks.inbound.models import Key, Provider
from webhooks.keys import data_keys, key_pairs, reencryption, ring
from webhooks.keys.columns import COLUMNS
from webhooks.models import DataKey, Delivery, KeyPair, Secret
from webhooks.staff import second_factor


def reencrypt(*arguments):
    output = io.StringIO()
    call_command("reencrypt", *arguments, stdout=output, stderr=output)
    return output.getvalue()


def opened():
    """It leaves out the key pairs that `reencrypt` has added."""
    added = list(KeyPair.objects.order_by("created_at"))[1:]
    values = {
        column: {
            row.pk: ring.unseal(row.sealed, column.owner(row))
            for row in column.rows()
            if row not in added
        }
        for column in COLUMNS
    }
    assert all(values.values()), "Have `fill` store a value in every column."
    return values


@pytest.fixture
def fill(make_endpoint):
    def fill():
        make_endpoint(headers={"X-Api-Key": "their key"}, jwt=True)
        provider = Provider.objects.create(name="bank", scheme="stripe")
        for secret in ("whsec_" + "erased" * 6, "whsec_" + "current" * 6):
            keyring.add(provider, secret, audit.SYSTEM, overlap_hours=0)
        call = stored_answers.Call("id", "fingerprint", "acme", answer_is_secret=True)
        key_pairs.ensure()
        second_factor.propose(User.objects.create(username="sam"))
        stored_answers.once(call, lambda: stored_answers.Answer(201, "{}"), atomic=True)
        return opened()

    return fill


@pytest.fixture
def new_ring_key(settings, configure):
    def add():
        keys = [os.urandom(32), *settings.WEBHOOKS_ENCRYPTION_KEYS]
        configure(WEBHOOKS_ENCRYPTION_KEYS=keys)
        return keys[0]

    return add


def test_every_sealed_column_is_listed():
    found = {
        (model._meta.label, field.name)
        for model in apps.get_models()
        for field in model._meta.local_fields
        if "sealed" in field.name
    }

    assert found == {(column.model, "sealed") for column in COLUMNS}


def test_whatever_is_sealed_goes_into_a_column_of_that_name():
    calls, stored = set(), set()
    for path in (CHECKOUT / "webhooks").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            match node:
                case ast.Call(func=ast.Attribute(attr="seal") | ast.Name(id="seal")):
                    calls.add((path, node.lineno))
                case ast.Assign([ast.Attribute(attr="sealed")]) | ast.keyword(arg="sealed"):
                    stored.add((path, node.value.lineno))

    assert calls
    assert calls - stored == set()


def test_to_a_new_ring_key(fill, new_ring_key, configure):
    before, key = fill(), new_ring_key()
    assert "key 2 of WEBHOOKS_ENCRYPTION_KEYS" in reencrypt("--status")

    assert "7/7" in reencrypt()

    configure(WEBHOOKS_ENCRYPTION_KEYS=[key])
    assert opened() == before
    assert AuditEntry.objects.get(action="secrets.reencrypted").detail == {"count": 7}


def test_from_the_ring_to_vault(vault, fill, configure):
    configure(WEBHOOKS_KEY_SERVICE="ring")
    before = fill()
    configure(WEBHOOKS_KEY_SERVICE="vault")

    reencrypt()

    configure(WEBHOOKS_ENCRYPTION_KEYS=[])
    assert opened() == before
    assert reencrypt("--status").count(f"Vault, {KEY} v") == len(COLUMNS)


def test_from_vault_to_the_ring(vault, fill, configure):
    before = fill()
    configure(WEBHOOKS_KEY_SERVICE="ring")

    reencrypt()

    configure(VAULT_ADDR="")
    data_keys.preload()
    assert opened() == before
    assert data_keys.running_cache() is None


def test_to_a_new_version_of_the_transit_key(vault, fill, configure):
    before, version = fill(), vault.rotate()

    assert f"Re-encrypted 7 under Vault, {KEY} v{version}" in reencrypt()
    assert "Re-encrypted 0" in reencrypt()

    vault.refuse_versions_below(version)
    configure()
    data_keys.preload(wait=True)
    assert opened() == before
    assert (DataKey.objects.count(), data_keys.key_cache().trouble()) == (2, "")


def test_to_another_transit_key(vault, fill, configure):
    before = fill()
    vault.call("POST", "transit/keys/second")
    configure(WEBHOOKS_VAULT_KEY="second", VAULT_TOKEN=vault.root_token)

    reencrypt()

    vault.refuse_versions_below(vault.rotate())
    configure()
    assert opened() == before


def test_a_run_that_was_stopped_leaves_all_working_and_the_next_does_the_rest(
    make_endpoint, new_ring_key, publish, dispatch, monkeypatch
):
    monkeypatch.setattr(reencryption, "BATCH", 2)
    for _ in range(7):
        make_endpoint()
    new_ring_key()
    steps = reencryption.move_all(reencryption.prepare())
    next(steps), next(steps)

    publish()
    dispatch()

    assert Delivery.objects.filter(status="DELIVERED").count() == 7
    assert "Re-encrypted 6 " in reencrypt()


def test_a_sealed_vault_stops_the_run_with_the_reason(vault, endpoint, configure):
    vault.seal()
    configure(WEBHOOKS_KEY_SERVICE="ring")

    with pytest.raises(CommandError, match=r"Vault is sealed\. Nothing is lost"):
        reencrypt()
    assert DataKey.objects.get().retired_at is None


def test_a_value_copied_from_another_record_is_reported_and_not_adopted(
    make_endpoint, new_ring_key
):
    victim, thief = make_endpoint(), make_endpoint()
    copied = victim.secrets.get().sealed
    thief.secrets.update(sealed=copied)
    new_ring_key()

    with pytest.raises(CommandError, match=f"1 could not be opened.*\nendpoint {thief.id}"):
        reencrypt()

    assert thief.secrets.get().sealed == copied != victim.secrets.get().sealed


def test_a_key_that_is_erased_during_the_run_stays_erased(fill, new_ring_key, monkeypatch):
    def erase_then_seal(plain, owner):
        if owner.startswith("inbound"):
            keyring.retire(Key.objects.get(expires_at=None), audit.SYSTEM)
        return seal(plain, owner)

    fill()
    new_ring_key()
    seal = ring.seal
    monkeypatch.setattr(ring, "seal", erase_then_seal)

    reencrypt()

    assert set(Key.objects.values_list("sealed", flat=True)) == {""}


def test_a_process_with_the_old_settings_is_noticed(endpoint, new_ring_key, monkeypatch):
    def move_all(label):
        yield from real(label)
        Secret.objects.update(sealed=old)

    old, real = Secret.objects.get().sealed, reencryption.move_all
    new_ring_key()
    monkeypatch.setattr(reencryption, "move_all", move_all)

    with pytest.raises(CommandError, match="Give every process these settings"):
        reencrypt()
