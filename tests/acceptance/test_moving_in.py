"""The commands of three guides, run as they are written, against the Procfile's processes."""

import hmac
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import requests
from payment_webhooks import verify
from payment_webhooks.client import PlatformClient

from testbed import Redis, wait_until
from testbed.stack import CHECKOUT

API = 'api() { curl -sS --fail-with-body -H "Authorization: Bearer $PLATFORM_KEY" "$API$@"; }'


@pytest.fixture(scope="module")
def stack(open_stack):
    """One of its own, since the catalogue and the platform's account are everyone's."""
    with Redis() as broker, open_stack(broker, WEBHOOKS_ALLOW_TLS_1_2="true") as stack:
        stack.query("UPDATE django_celery_beat_intervalschedule SET every = 1 WHERE every = 10")
        stack.start(release=False)
        yield stack


@pytest.fixture
def run(stack, receiver, tmp_path):
    (tmp_path / "manage.py").symlink_to(CHECKOUT / "manage.py")
    variables = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "API": f"{stack.url}/v1/platform",
        "PLATFORM_KEY": stack.platform.key,
        "SHOP_URL": receiver.url("/shop"),
        "OPS_URL": receiver.url("/ops"),
    }

    def run(*blocks):
        command = ["bash", "-e", "-o", "pipefail", "-c", "\n".join([API, *blocks])]
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=stack.environment | variables,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def blocks_of(page):
    return re.findall(r"(?s)```sh\n(.*?)```", (CHECKOUT / "docs" / page).read_text())


def test_a_platform_moves_in_and_its_merchant_changes_nothing(run, receiver):
    *up_to_publishing, check, leave_the_profile, raise_a_limit = blocks_of("moving-in.md")

    run(*up_to_publishing)

    [request] = receiver.wait_for(1, "/shop")
    signed = f"{request.headers['X-Shop-Timestamp']}:".encode() + request.body
    expected = hmac.digest(b"the-secret-that-they-have", signed, "sha256").hex()
    assert (request.headers["X-Shop-Signature"], request.json()) == (
        expected,
        {"payment_id": "pay_1042"},
    )
    assert request.headers["X-Shop-Event-Id"] == "0c9f6a52-7d1e-4b38-a4c7-3e5b8d2f1a60"
    wait_until(lambda: run(check).split() == ['"DELIVERED"', "[]", "[]"], interval=0.5)
    assert run(leave_the_profile) == "null\n"
    assert run(raise_a_limit).endswith("\n50\n")


def test_an_old_receiver_gets_time_and_is_held_after_it(run, stack, make_receiver):
    old = make_receiver(tls12_only=True)
    merchant = stack.platform.create_merchant()
    id = merchant.create_endpoint(old.url())["id"]
    [allow] = blocks_of("tls-1-2.md")
    run(f"MERCHANT={merchant.id} ENDPOINT={id}", allow)
    merchant.publish()
    assert old.wait_for(1)[0].tls_version == "TLSv1.2"

    merchant.patch(f"/endpoints/{id}", tls_1_2_until=None)
    merchant.publish()

    wait_until(lambda: merchant.get("/deliveries?status=HELD")["results"], interval=0.2)
    assert merchant.get(f"/endpoints/{id}")["suspended_for"] == "no_tls_1_3"
    wait_until(lambda: old.open_connections == 0)
    old.enable_tls13()
    stack.query("UPDATE webhooks_endpointstate SET tls_check_at = NULL")
    _, ping, held = old.wait_for(3)
    assert [(each.json()["type"], each.tls_version) for each in (ping, held)] == [
        ("webhook.ping", "TLSv1.3"),
        ("payment.captured", "TLSv1.3"),
    ]


def test_a_platform_runs_its_business(run, stack, receiver, tmp_path):
    *first, register, leave = blocks_of("platform-operations.md")
    with PlatformClient(stack.platform.key, stack.url) as platform:
        platform.create_merchant("shop-1", name="Corner Shop", email="dev@shop.example")
        endpoint = platform.for_merchant("shop-1").create_endpoint(receiver.url("/gone"))
        receiver.answer(410, path="/gone")
        secret = json.loads(run(*first, register).splitlines()[-1])
        data = {"payment_id": "pay_1", "amount": 1, "currency": "EUR"}

        id = platform.publish_event("shop-1", "payment.captured", data)["id"]

        [told] = receiver.wait_for(1, "/ops")
        died = {"merchant_id": "shop-1", "endpoint_id": endpoint["id"], "count": 1}
        assert verify(told.body, told.headers, secret)["data"] == {"items": [died]}
        assert [letter["event_id"] for letter in platform.list_dead_letters()] == [id]
        exported = list(platform.export_merchant("shop-1"))
        assert [record["id"] for record in exported if record["kind"] == "event"] == [id]

        run(leave)

        wait_until(lambda: platform.get_erasure("shop-1")["erased"] == 1, interval=0.2)
        assert (tmp_path / "shop-1.jsonl").read_text().endswith('{"kind":"end"}\n')


def test_a_key_without_the_scope_cannot_publish_ahead_of_django(stack):
    key = stack.manage("create_platform_key", "prometheus", "--scope", "metrics").strip()
    headers = {"Authorization": f"Bearer {key}"}

    assert requests.get(f"{stack.url}/metrics", headers=headers, timeout=10).status_code == 200
    refused = requests.post(f"{stack.url}/v1/platform/events", headers=headers, json={}, timeout=10)
    assert refused.status_code == 403
