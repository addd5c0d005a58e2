"""Through PgBouncer in transaction mode. `--pgbouncer` does the same for the other tests."""

import base64
import secrets

from testbed import Redis, Stack, payment, production_environment

SEARCH = "from webhooks.support import search; print(search.find('A-1').all)"


def test_release_sending_search_and_reencryption(postgres, pooler, ca, receiver):
    database = pooler.through(postgres.create_database())
    with Redis() as redis, Stack(production_environment(database, redis.url(), ca)) as stack:
        stack.start()
        merchant = stack.platform.create_merchant()
        merchant.create_endpoint(receiver.url())
        event_id = merchant.publish(data=payment(order_id="a-1"))
        receiver.wait_for(1)

        assert event_id in stack.manage("shell", "--command", SEARCH)
        new, old = (
            base64.b64encode(secrets.token_bytes(32)).decode(),
            stack.environment["WEBHOOKS_ENCRYPTION_KEYS"],
        )
        [(before,)] = stack.query("SELECT sealed FROM webhooks_secret")
        stack.environment["WEBHOOKS_ENCRYPTION_KEYS"] = f"{new},{old}"
        stack.manage("reencrypt")
        assert stack.query("SELECT sealed FROM webhooks_secret") != [(before,)]
        # Nothing that one transaction set may reach whoever gets that connection next.
        settings = "SELECT count(*) FROM pg_settings WHERE source = 'session'"
        assert {stack.query(settings)[0] for _ in range(20)} == {(0,)}
