"""Outages that heal by themselves, with the Procfile's processes and default settings."""

import pytest

from testbed import Close, Redis, wait_until
from tests.acceptance.deliveries import POLL_SECONDS, wait_for_count


@pytest.fixture(scope="module")
def default_stack(open_stack, mail_server):
    variables = {"EMAIL_URL": mail_server.url, "WEBHOOKS_OPS_EMAILS": "oncall@platform.example"}
    with Redis() as redis, open_stack(redis, WEBHOOKS_STALL_SECONDS="20", **variables) as stack:
        stack.start(release=False)
        yield stack


def test_a_receivers_deploy_pauses_it_and_it_catches_up(default_stack, mail_server, receiver):
    merchant = default_stack.platform.create_merchant()
    path = f"/endpoints/{merchant.create_endpoint(receiver.url())['id']}"
    receiver.answer(503)
    first = merchant.publish_many(50)
    wait_until(lambda: merchant.get(path)["paused_since"], interval=POLL_SECONDS)
    later = merchant.publish_many(100)
    # A probe may have gone out before these were published.
    probe, *_ = wait_until(lambda: [each for each in receiver.requests if each.event_id in later])
    assert probe.event_id == later[-1]
    assert merchant.get(path)["status"] == "ACTIVE"

    accepted = []
    receiver.answer(lambda request: accepted.append(request.event_id) or 200)

    wait_for_count(merchant, "DELIVERED", 150)
    assert sorted(accepted) == sorted(first + later)
    assert merchant.get(path)["paused_since"] is None
    assert mail_server.messages(merchant.email) == []


def test_our_own_outage_blames_nobody_and_alerts_operators(default_stack, mail_server, receiver):
    stack = default_stack
    merchants = [stack.platform.create_merchant() for _ in range(20)]
    for merchant in merchants:
        merchant.create_endpoint(receiver.url(f"/{merchant.id}"))

    def publish(each):
        stack.platform.publish_batch(m.event() for m in merchants for _ in range(each))

    def deliveries():
        return stack.query(
            "SELECT status, failures, count(*) FROM webhooks_delivery WHERE endpoint_id IN"
            " (SELECT id FROM webhooks_endpoint WHERE merchant_id = ANY(%s)) GROUP BY 1, 2",
            [[merchant.id for merchant in merchants]],
        )

    def alerts():
        subjects = [mail["Subject"] for mail in mail_server.messages("oncall@platform.example")]
        return [subject for subject in subjects if "outage" in subject.lower()]

    publish(1)
    wait_until(lambda: deliveries() == [("DELIVERED", 0, 20)], interval=POLL_SECONDS)
    receiver.answer(Close())
    publish(25)
    publish(25)
    wait_until(alerts, timeout=60)

    receiver.answer(200)

    wait_until(lambda: deliveries() == [("DELIVERED", 0, 1020)], timeout=60, explain=deliveries)
    assert stack.query("SELECT DISTINCT status FROM webhooks_endpoint") == [("ACTIVE",)]
    assert not any(mail_server.messages(merchant.email) for merchant in merchants)
