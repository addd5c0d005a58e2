"""The client against a real Vault."""

import pytest

from testbed import Vault, wait_until
from testbed.vault import KEY
from webhooks.keys import data_keys, vault
from webhooks.keys.unavailable import VaultUnavailable
from webhooks.operations import checks


def client(server, **login):
    return vault.Vault(vault.Access(server.address, **login))


def approle_client(server, name, **options):
    role_id, secret_id = server.approle(name, **options).values()
    return client(server, role_id=role_id, secret_id=secret_id)


def works(client):
    key, wrapped = client.new_data_key(KEY)
    return client.unwrap(wrapped) == key


def renewals(server, token):
    return server.call("POST", "auth/token/lookup", token=token)["data"].get("last_renewal_time")


def test_an_idle_dispatcher_keeps_its_token_alive(vault, configure, dispatch):
    token = vault.token(period="4s")
    configure(VAULT_TOKEN=token, WEBHOOKS_VAULT_CACHE_SECONDS=1)

    dispatch()

    first = wait_until(lambda: renewals(vault, token))
    wait_until(lambda: renewals(vault, token) > first)
    assert works(data_keys.key_cache().vault)


def test_an_approle_token_is_renewed_and_then_replaced_before_its_maximum_age(server):
    service = approle_client(server, "brief", token_ttl="4s", token_max_ttl="7s")
    first = service.stay_logged_in()

    wait_until(lambda: service.stay_logged_in() == first and renewals(server, first))
    wait_until(lambda: service.stay_logged_in() != first)

    assert works(service)


def test_a_revoked_approle_token_is_replaced_within_the_call(server):
    service = approle_client(server, "revoked")
    server.call("POST", "auth/token/revoke", token=service.stay_logged_in())

    assert works(service)


def test_a_revoked_token_is_named_as_the_cause(server):
    token = server.token()
    service = client(server, token=token)
    assert works(service)
    server.call("POST", "auth/token/revoke", token=token)

    with pytest.raises(VaultUnavailable, match="refuses VAULT_TOKEN"):
        works(service)


def test_a_missing_policy_is_named_and_causes_no_new_login(server):
    service = approle_client(server, "narrow")
    token = service.stay_logged_in()

    with pytest.raises(VaultUnavailable, match="not allow update on transit/datakey/plaintext/b"):
        service.new_data_key("b")
    assert service.stay_logged_in() == token


def test_vaults_certificate_is_checked():
    with Vault(tls=True) as server:
        assert works(client(server, token=server.token(), ca_bundle=server.ca_bundle))
        with pytest.raises(VaultUnavailable, match="VAULT_CACERT"):
            works(client(server, token=server.token()))


def test_the_deploy_check_tries_vault_and_warns_of_each_unsound_login(vault, configure):
    def warnings(**values):
        configure(**values)
        return [(warning.id, warning.msg) for warning in checks.vault()]

    assert warnings(VAULT_TOKEN=vault.token(period="1h")) == []
    assert warnings(VAULT_TOKEN=vault.root_token)[0][0] == "webhooks.W103"
    assert warnings(VAULT_TOKEN=vault.token(renewable=False))[0][0] == "webhooks.W104"
    assert warnings(**vault.approle()) == []
    vault.seal()
    assert warnings() == [("webhooks.W102", "Vault is sealed.")]


@pytest.mark.parametrize(
    "options", [{}, {"ttl": "1h"}, {"period": "1h", "explicit_max_ttl": "24h"}], ids=str
)
def test_the_deploy_check_warns_of_a_renewable_token_with_a_maximum_age(vault, configure, options):
    configure(VAULT_TOKEN=vault.token(**options))

    [warning] = checks.vault()

    assert warning.id == "webhooks.W105"
    assert "maximum age" in warning.msg


@pytest.mark.parametrize(("role", "ids"), [({"token_period": "1h"}, []), ({}, ["webhooks.W105"])])
def test_the_deploy_check_tells_whether_a_tokens_role_makes_it_periodic(
    vault, configure, role, ids
):
    name = f"role-{len(role)}"
    vault.call("POST", f"auth/token/roles/{name}", **role)
    answer = vault.call("POST", f"auth/token/create/{name}", policies=["webhooks"])
    configure(VAULT_TOKEN=answer["auth"]["client_token"])

    assert [warning.id for warning in checks.vault()] == ids
