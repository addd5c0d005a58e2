"""The Procfile's processes with a real Vault and no local key, set up by the guide's commands."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import standardwebhooks

from testbed import Redis, Vault, wait_until
from testbed.stack import CHECKOUT
from tests.acceptance.deliveries import wait_for_count, wait_for_delivery

SET_UP, VARIABLES, _, ROTATE = re.findall(
    r"```sh\n(.*?)```", (CHECKOUT / "docs" / "keys.md").read_text(), re.S
)
ONCALL = "oncall@example.com"


def as_administrator(vault, commands, environment=None):
    environment = environment or {"PATH": os.environ["PATH"]}
    login = {"VAULT_ADDR": vault.address, "VAULT_TOKEN": vault.root_token}
    result = subprocess.run(
        ["sh", "-ec", commands],
        cwd=CHECKOUT,
        env=environment | login | {"VAULT_CACERT": vault.ca_bundle},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def vault():
    with Vault(tls=True, empty=True) as vault:
        as_administrator(vault, SET_UP)
        yield vault


@pytest.fixture(scope="module")
def stack(open_stack, vault, mail_server):
    exported = as_administrator(vault, f"{VARIABLES}\nenv")
    variables = dict(re.findall(r"^(\w+)=(.*)$", exported, re.M))
    variables = {name: variables[name] for name in re.findall(r"export (\w+)", VARIABLES)} | {
        "VAULT_ADDR": vault.address,
        "VAULT_CACERT": vault.ca_bundle,
        "WEBHOOKS_ENCRYPTION_KEYS": None,
        "WEBHOOKS_VAULT_CACHE_SECONDS": "4",
        "WEBHOOKS_STALL_SECONDS": "4",
        "WEBHOOKS_OPS_EMAILS": ONCALL,
        "EMAIL_URL": mail_server.url,
    }
    with Redis() as redis, open_stack(redis, **variables) as stack:
        stack.start("web", "dispatcher", release=False)
        yield stack


def key_faults(stack):
    metrics = stack.platform.request("GET", f"{stack.url}/metrics").text
    return float(re.findall(r"^webhooks_key_faults (.*)", metrics, re.M)[0])


def verify_all(receiver, endpoint):
    for request in receiver.requests:
        standardwebhooks.Webhook(endpoint["secret"]).verify(request.body, dict(request.headers))


def test_deliveries_wait_out_a_sealed_vault_and_operators_are_told(
    stack, vault, mail_server, merchant, receiver
):
    def emails():
        return [each for each in mail_server.messages(to=ONCALL) if "Vault" in each["Subject"]]

    def refused():
        return merchant.request("POST", "/endpoints", json=spare).status_code == 503

    endpoint = merchant.create_endpoint(receiver.url())
    spare = {"url": receiver.url(), "enabled": False, "events": ["payment.failed"]}
    wait_for_delivery(merchant, merchant.publish(), status="DELIVERED")

    vault.seal()
    wait_until(refused, interval=0.5)
    stack["dispatcher"].stop()
    stack.add("dispatcher")
    waiting = merchant.publish()
    [email] = wait_until(emails, interval=0.1)
    wait_until(lambda: "could not be signed" in stack["dispatcher"].log())

    assert "Vault is sealed." in email.get_content()
    assert key_faults(stack) >= 1
    [delivery] = merchant.deliveries(event_id=waiting)
    assert (delivery["attempt_count"], len(receiver.requests)) == (0, 1)
    read = partial(merchant.request, "GET", f"/deliveries/{delivery['id']}")
    assert read().status_code == 503

    vault.unseal()
    wait_until(lambda: read().ok, interval=0.5)
    assert len(wait_for_delivery(merchant, waiting, status="DELIVERED")["attempts"]) == 1
    verify_all(receiver, endpoint)
    for private in (stack.environment["VAULT_SECRET_ID"], "hvs.", endpoint["secret"]):
        assert private not in stack.logs(10_000)


def test_the_transit_key_is_rotated_while_sending_continues(stack, vault, merchant, receiver):
    def send_one():
        sent.append(wait_for_delivery(merchant, merchant.publish(), status="DELIVERED"))

    url, sent = {"url": receiver.url(), "jwt": True, "headers": {"X-Api-Key": "their key"}}, []
    wait_until(lambda: merchant.request("POST", "/endpoints", json=url).ok, interval=0.5)
    [endpoint] = merchant.all("/endpoints")
    endpoint = merchant.post(f"/endpoints/{endpoint['id']}/rotate-secret", overlap_seconds=0)

    with ThreadPoolExecutor() as pool:
        rotation = pool.submit(as_administrator, vault, ROTATE, stack.environment)
        wait_until(lambda: send_one() or rotation.done(), timeout=120)
    assert "No secret needs any other key." in rotation.result()
    stack["dispatcher"].stop()
    stack.add("dispatcher")
    send_one()

    wait_for_count(merchant, "DELIVERED", len(sent))
    assert [request.headers["X-Api-Key"] for request in receiver.requests] == (
        ["their key"] * len(sent)
    )
    verify_all(receiver, endpoint)
