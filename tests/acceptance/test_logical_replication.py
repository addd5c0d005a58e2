"""The guide's commands move a database in use to PostgreSQL 18."""

from testbed import Postgres, Stack, production_environment, wait_until
from testbed.postgres import query
from testbed.stack import CHECKOUT
from tests.acceptance.deliveries import wait_for_count
from tests.acceptance.test_restoring import run_from_guide
from tests.migrated import WITH_A_KEY

GUIDE = (CHECKOUT / "docs" / "high-availability.md").read_text()
DROP_TODAY = """
from django.utils import timezone
from webhooks.history import partitions
partitions.drop(timezone.now().date())
"""
ROWS = (
    "SELECT tableoid::regclass::text, id, status,"
    " (SELECT count(*) FROM webhooks_attempt WHERE delivery_id = d.id)"
    " FROM webhooks_delivery d ORDER BY id"
)


def test_a_subscriber_gets_later_days_and_takes_over(
    own_postgres, platform_key, redis_server, ca, receiver, tmp_path
):
    query(own_postgres.url(), "ALTER SYSTEM SET wal_level = logical")
    own_postgres.restart()
    with Postgres({"fsync": "off"}, version=18) as subscriber:
        old, new = own_postgres.url(WITH_A_KEY), subscriber.create_database()
        variables = {"OLD": old, "NEW": new, "WEBHOOKS_RETRY_DELAYS": "0.1"}
        with Stack(production_environment(old, redis_server.url(), ca) | variables) as stack:
            stack.use_platform_key(platform_key)
            # Today's partitions stand for those that are made after the subscription.
            stack.manage("shell", "--command", DROP_TODAY)
            run_from_guide("CREATE SUBSCRIPTION", stack, tmp_path, GUIDE)
            stack.start("web", "dispatcher")
            run_from_guide("REFRESH", stack, tmp_path, GUIDE)
            copying = "SELECT FROM pg_subscription_rel WHERE srsubstate <> 'r'"
            wait_until(lambda: not query(new, copying), timeout=120, interval=0.2)

            merchant = stack.platform.create_merchant()
            merchant.create_endpoint(receiver.url())
            receiver.answer(500, 200)
            merchant.publish_many(2)
            wait_for_count(merchant, "DELIVERED", 2)
            for process in stack.processes:
                process.stop()
            wait_until(lambda: query(new, ROWS) == query(old, ROWS), interval=0.2)
            run_from_guide("DROP SUBSCRIPTION", stack, tmp_path, GUIDE)

            stack.environment["DATABASE_URL"] = new
            stack.start("web", "dispatcher", release=False)
            merchant.publish()

            wait_for_count(merchant, "DELIVERED", 3)
            assert not [table for table, *_ in query(new, ROWS) if "undated" in table]
