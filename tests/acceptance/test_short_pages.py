"""The Python client and `pwh` when answers end early at 8 MiB."""

import json

from click.testing import CliRunner
from payment_webhooks.cli import pwh
from payment_webhooks.client import MerchantClient

from testbed import payment, wait_until


def test_the_client_and_listen_get_every_large_event_once(stack, merchant):
    ids = [merchant.publish(data=payment(note="x" * 250_000)) for _ in range(40)]
    variables = {"PAYMENT_WEBHOOKS_URL": stack.url, "PAYMENT_WEBHOOKS_KEY": merchant.key}

    with MerchantClient(merchant.key, stack.url) as shop:
        assert len(shop.read_feed()["results"]) < len(ids)
        assert [event["id"] for event in shop.list_events()] == ids[::-1]
    arguments = ["listen", "--since", "1h", "--count", str(len(ids)), "--json"]
    listened = CliRunner().invoke(pwh, arguments, env=variables, catch_exceptions=False)

    assert [json.loads(line)["id"] for line in listened.stdout.splitlines()] == ids


def test_a_delivery_is_shown_with_attempts_that_take_several_answers(stack, merchant, receiver):
    merchant.create_endpoint(receiver.url())
    receiver.answer(410)
    merchant.publish()
    [delivery] = wait_until(lambda: merchant.deliveries(status="DEAD"))
    # JSON spells each byte of these bodies with six, so a hundred of them pass 8 MiB.
    stack.query(
        "INSERT INTO webhooks_attempt SELECT (jsonb_populate_record(first, jsonb_build_object("
        "  'id', -number, 'number', number, 'response_body', '\\x' || repeat('01', 16384),"
        "  'request_headers', '', 'response_headers', ''))).*"
        " FROM (SELECT a AS first FROM webhooks_attempt a WHERE delivery_id = %s) one,"
        " generate_series(2, 100) number",
        [delivery["id"]],
    )
    stack.query("UPDATE webhooks_delivery SET attempt_count = 100 WHERE id = %s", [delivery["id"]])
    variables = {"PAYMENT_WEBHOOKS_URL": stack.url, "PAYMENT_WEBHOOKS_KEY": merchant.key}

    shown = CliRunner().invoke(pwh, ["deliveries", "show", delivery["id"], "--json"], env=variables)

    assert len(merchant.get(f"/deliveries/{delivery['id']}")["attempts"]) < 100
    assert [one["number"] for one in json.loads(shown.stdout)["attempts"]] == [*range(1, 101)]
