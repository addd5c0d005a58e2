"""One payment's whole way, on a client and a database that the other tests do not use together."""

from standardwebhooks import Webhook

from testbed import Postgres, Redis, Stack, production_environment
from testbed.stock_clients import StockClient
from tests.acceptance.deliveries import wait_for_delivery
from tests.steps import signed_with

STORED_IN = """
SELECT tableoid::regclass::text, to_char(accepted_at AT TIME ZONE 'UTC', 'YYYYMMDD')
FROM webhooks_event
"""


def test_a_payment_from_java_is_stored_in_its_days_partition_and_verified(ca, receiver):
    with (
        Postgres({"fsync": "off"}, version=18) as postgres,
        Redis() as redis,
        Stack(production_environment(postgres.create_database(), redis.url(), ca)) as stack,
        StockClient("java", ca) as java,
    ):
        stack.start()
        assert stack.query("SHOW server_version_num")[0][0].startswith("18")
        merchant = stack.platform.create_merchant()
        secret = merchant.create_endpoint(receiver.url())["secret"]
        event = merchant.event()

        status, receipt = java.call(stack.platform, "POST", "/events", event)

        assert (status, receipt.get("deliveries")) == (202, 1)
        [(table, day)] = stack.query(STORED_IN)
        assert table == f"webhooks_event_{day}"
        wait_for_delivery(merchant, receipt["id"], status="DELIVERED")
        [request] = receiver.requests
        verified = Webhook(secret).verify(request.body, dict(request.headers))
        assert (verified["id"], verified["data"]) == (receipt["id"], event["data"])
        assert signed_with(request, secret)
