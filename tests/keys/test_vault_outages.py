"""Sending and the API, while a real Vault is well, sealed and frozen."""

import pytest

from merchants import api_keys, audit
from testbed import wait_until
from webhooks.keys import data_key_cache, data_keys, ring
from webhooks.keys import vault as vault_client
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.models import DataKey, Delivery, Endpoint, EndpointState, Secret
from webhooks.operations import alerts

pytestmark = pytest.mark.usefixtures("vault")


def findings():
    [alert] = [alert for alert in alerts.ALERTS if alert.name == "WebhooksKeysUnavailable"]
    return "".join(alert.find().values())


def delivered():
    return Delivery.objects.filter(status="DELIVERED").count()


def counting(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(args) or real(*args))
    return calls


def test_a_value_needs_vault_and_its_own_record_and_no_local_key(db, vault, configure):
    sealed = ring.seal("plain", "record 1")
    configure(WEBHOOKS_ENCRYPTION_KEYS=[])

    assert ring.unseal(sealed, "record 1") == "plain"
    assert DataKey.objects.get().wrapped.startswith("vault:v")
    with pytest.raises(KeyUnavailable, match="belongs to another record"):
        ring.unseal(sealed, "record 2")
    vault.seal()
    configure()
    with pytest.raises(KeyUnavailable, match="Vault is sealed"):
        ring.unseal(sealed, "record 1")


def test_a_cold_start_unwraps_once_for_all_endpoints(
    make_endpoint, publish, dispatch, configure, monkeypatch
):
    for _ in range(20):
        make_endpoint()
    publish()
    configure()
    unwrapped = counting(monkeypatch, vault_client.Vault, "unwrap")

    dispatch()

    assert (delivered(), len(unwrapped)) == (20, 1)


def test_sealing_vault_stops_sending_once_the_cache_ends_and_costs_no_attempt(
    vault, endpoint, receiver, publish, dispatch, configure
):
    configure(WEBHOOKS_VAULT_CACHE_SECONDS=2)
    publish()
    dispatch()
    assert (delivered(), findings()) == (1, "")

    vault.seal()
    wait_until(lambda: data_keys.key_cache().lost)
    publish()
    dispatch()
    publish()
    dispatch()

    assert len(receiver.requests) == 1
    assert sorted(Delivery.objects.values_list("attempt_count", flat=True)) == [0, 0, 1]
    assert EndpointState.objects.get().failing_since is None
    assert "Vault is sealed." in findings()

    vault.unseal()
    wait_until(lambda: [dispatch()] and delivered() == 3, interval=0.1)
    assert set(Delivery.objects.values_list("attempt_count", "failures")) == {(1, 0)}
    assert findings() == ""


def test_a_frozen_vault_holds_up_only_endpoints_whose_key_is_not_in_memory(
    vault, endpoint, make_endpoint, publish, dispatch, monkeypatch
):
    # Whoever waited for Vault would now outlast the test.
    monkeypatch.setattr(vault_client, "TIMEOUT_SECONDS", 3600)
    monkeypatch.setattr(data_key_cache, "WAIT_SECONDS", 3600)
    dispatch()
    vault.process.freeze()
    new, cold = make_endpoint(), make_endpoint()
    DataKey.objects.create(id="cold", transit_key="another", wrapped="vault:v1:abc")
    Secret.objects.filter(endpoint=cold).update(sealed="vault:cold:abcd")
    publish()

    dispatch()

    statuses = dict(Delivery.objects.values_list("endpoint_id", "status"))
    assert statuses == {endpoint.id: "DELIVERED", new.id: "DELIVERED", cold.id: "PENDING"}


def test_a_key_is_forgotten_on_time_though_its_thread_is_stuck(db, vault, configure, monkeypatch):
    monkeypatch.setattr(vault_client, "TIMEOUT_SECONDS", 3600)
    configure(WEBHOOKS_VAULT_CACHE_SECONDS=1)
    sealed = ring.seal("plain", "record")
    vault.process.freeze()

    def refused():
        try:
            with data_keys.without_waiting():
                ring.unseal(sealed, "record")
        except KeyUnavailable:
            return True

    assert wait_until(refused)


def test_the_api_answers_503_where_it_needs_a_key_and_changes_nothing(
    vault, client, merchant, endpoint, receiver, configure
):
    def post(path, **body):
        url, headers = f"/v1/merchants/webhooks{path}", {"Authorization": f"Bearer {key}"}
        return client.post(url, body, "application/json", headers=headers)

    _, key = api_keys.issue(audit.SYSTEM, merchant)
    before = list(Secret.objects.values())
    vault.seal()
    configure()

    for answer in (
        post("/endpoints", url=receiver.url()),
        post(f"/endpoints/{endpoint.id}/rotate-secret", overlap_seconds=0),
        post("/verify"),
    ):
        assert (answer.status_code, answer["Content-Type"]) == (503, "application/problem+json")
        assert int(answer["Retry-After"]) > 0
        assert "Vault" not in answer.text
    assert (Endpoint.objects.count(), list(Secret.objects.values())) == (1, before)


def test_a_lost_ring_key_raises_the_same_alert(make_endpoint, publish, dispatch, configure, clock):
    configure(WEBHOOKS_KEY_SERVICE="ring")
    make_endpoint()
    configure(WEBHOOKS_ENCRYPTION_KEYS=[bytes(32)])
    publish()

    dispatch()
    assert findings() == ""
    clock.shift(3)
    dispatch()
    dispatch()

    assert "WEBHOOKS_ENCRYPTION_KEYS lacks" in findings()
