"""The Python client against the running service."""

import re
import sqlite3
import sys
import uuid
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from payment_webhooks import client as api
from payment_webhooks import verify

from testbed import Process, payment, wait_until
from testbed.stack import CHECKOUT


@pytest.fixture
def platform(stack):
    with api.PlatformClient(stack.platform.key, stack.url) as client:
        yield client


@pytest.fixture
def shop(stack, merchant):
    with api.MerchantClient(merchant.key, stack.url) as client:
        yield client


def test_listing_and_withdrawing_events(platform, merchant):
    since = datetime.now(UTC)
    polled = merchant.publish()
    merchant.get("/feed")
    unread = merchant.publish()
    scope = {"since": since, "until": datetime.now(UTC), "merchant": merchant.id}

    listed = platform.list_platform_events(since=since, merchant_id=merchant.id, page_size=1)
    assert [event["id"] for event in listed] == [unread, polled]
    preview = platform.create_withdrawal(ids=[uuid.UUID(polled)], dry_run=True)
    assert (preview["events"], preview["in_feed"]) == (1, 1)
    with pytest.raises(api.ConflictError):
        platform.create_withdrawal(reason="Wrong", expected=1, **scope)
    id = platform.create_withdrawal(reason="Wrong", expected=2, **scope)["id"]
    wait_until(lambda: platform.get_withdrawal(id)["finished_at"])

    assert next(platform.list_withdrawals())["withdrawn"] == 2
    _, row = platform.export_withdrawal_recipients(id).splitlines()
    assert polled in row


def test_merchants_keys_and_portal_links(stack, platform):
    id = f"café #{uuid.uuid4()} 50%?"
    platform.create_merchant(id, name="Café", email="a@shop.example")
    with pytest.raises(api.ConflictError):
        platform.create_merchant(id, name="Café", email="a@shop.example")
    assert platform.update_merchant(id, name="Bar") == platform.get_merchant(id)
    assert next(platform.list_merchants())["name"] == "Bar"
    assert "/portal/" in platform.create_portal_link(id, user="dev@shop.example")["url"]

    issued = platform.create_merchant_key(id, name="checkout")
    assert [key["name"] for key in platform.list_merchant_keys(id)] == ["checkout"]
    with api.MerchantClient(issued["key"], stack.url) as shop:
        assert list(shop.list_endpoints()) == []
        platform.revoke_merchant_key(id, issued["id"])
        with pytest.raises(api.AuthenticationError):
            list(shop.list_endpoints())

    stack.manage("create_platform_key", "spare")
    platform.revoke_platform_key(next(platform.list_platform_keys())["id"])
    assert next(platform.list_platform_keys())["revoked_at"]


def test_publishing_keeps_digits_and_order_and_lists_follow_their_pages(platform, merchant, shop):
    data = payment(z=Decimal("10.10"), payload={"payload": '"payload":'})
    first = platform.publish_event(merchant.id, "payment.captured", data, idempotency_key="k")
    again = platform.publish_event(merchant.id, "payment.captured", data, idempotency_key="k")
    rest = platform.publish_events(merchant.event(subject="s") for _ in range(4))
    ids = [receipt["id"] for receipt in [first, *rest]]

    assert again == first
    assert str(shop.get_event(first["id"])["payload"]["data"]) == str(data)
    an_hour_ago = datetime.now(UTC) - timedelta(hours=1)
    assert [one["id"] for one in shop.list_events(page_size=2, since=an_hour_ago)] == ids[::-1]
    assert len(list(shop.list_events(page_size=3, subject="s"))) == 4
    entries = shop.read_feed()["results"]
    assert [entry["body"][7:43] for entry in entries] == ids
    assert '"z":10.10' in entries[0]["body"]
    with pytest.raises(api.ApiError) as raised:
        platform.publish_events([merchant.event(), merchant.event(data={})])
    assert raised.value.field.startswith("events[1].data")


def test_an_endpoint_from_registration_to_deletion(merchant, shop, receiver):
    made = shop.create_endpoint(receiver.url(), headers={"X-Team": "pay"}, jwt=True)
    id, event_id = made["id"], merchant.publish()
    [request] = receiver.wait_for(1)
    assert verify(request.body, request.headers, made["secret"])["id"] == event_id
    assert shop.get_jwks()["keys"]
    assert shop.get_source_addresses() == {"addresses": []}

    [delivery] = wait_until(lambda: list(shop.list_deliveries(status="DELIVERED")), interval=0.1)
    assert shop.get_delivery(delivery["id"])["attempts"][0]["status_code"] == 200
    assert shop.get_endpoint_stats(id)["success_rate"] == 1
    assert shop.update_endpoint(id, headers=None)["header_names"] == []
    assert shop.rotate_secret(id)["key_id"] == shop.get_endpoint(id)["key_id"] != made["key_id"]
    shop.delete_endpoint(id)
    with pytest.raises(api.NotFoundError):
        shop.get_endpoint(id)


def test_a_new_version_reaches_those_who_ask_for_it(platform, merchant, shop):
    name = "payout.sent"
    for number, field in enumerate(["amount", "total"], 1):
        schema = {"type": "object", "required": [field], "properties": {field: {"type": "integer"}}}
        platform.put_event_type_version(
            name, number, schema=schema, example={field: 1}, description="A payout.", live=True
        )
    platform.publish_event(merchant.id, name, versions={1: {"amount": 5}, 2: {"total": 5}})

    assert list(platform.list_platform_event_types()) == list(shop.list_event_types())
    assert shop.read_feed()["results"][0]["payload"]["data"] == {"amount": 5}
    assert shop.read_feed(versions={name: 2})["results"][0]["payload"]["data"] == {"total": 5}
    assert shop.add_feed_sample(name, version=2)["payload"]["data"] == {"total": 1}


def test_the_guides_poller_resumes_where_it_stopped(stack, merchant, shop, tmp_path):
    guide = (CHECKOUT / "docs" / "feed.md").read_text()
    [program] = [b for b in re.findall(r"```python\n(.*?)```", guide, re.S) if "follow_feed" in b]
    variables = {
        "PYTHONPATH": str(CHECKOUT / "sdks" / "python" / "src"),
        "PAYMENT_WEBHOOKS_URL": stack.url,
        "PAYMENT_WEBHOOKS_KEY": merchant.key,
    }

    def paid():
        with closing(sqlite3.connect(tmp_path / "shop.db")) as db, suppress(sqlite3.Error):
            return [id for (id,) in db.execute("SELECT payment_id FROM paid ORDER BY rowid")]
        return []

    def run_until(payment_id):
        merchant.publish(data=payment(payment_id=payment_id))
        command = [sys.executable, "-c", program]
        poller = Process("poller", command, tmp_path / "log", cwd=tmp_path, env=variables)
        try:
            poller.wait_ready(lambda: payment_id in paid())
        finally:
            poller.kill()

    shop.add_feed_sample("payment.captured")
    run_until("pay_1")
    run_until("pay_2")

    assert paid() == ["pay_1", "pay_2"]
