"""An outage is logged as its start and its end. For Kafka, see `kafka/test_faults.py`."""

from celery import Celery

from testbed import Mailbox, Redis, free_port, wait_until
from tests.acceptance.faults import warnings_in

STORE = "from webhooks.messaging import notices; notices.store('one', None, 'Subject', 'Body')"


def test_of_redis(open_stack):
    with Redis() as redis, open_stack(redis) as stack:
        stack.start("worker", release=False)
        redis.command("REPLICAOF", "127.0.0.1", free_port())
        wait_until(
            lambda: (
                redis.command("INFO", "errorstats").get("errorstat_READONLY", {"count": 0})["count"]
                > 8
            )
        )
        redis.command("REPLICAOF", "NO", "ONE")
        stack["worker"].wait_ready(lambda: "is back" in stack["worker"].log())
        stack["worker"].stop()

        assert warnings_in(stack["worker"].log()) == ["Redis is unavailable", "Redis is back after"]


def test_of_the_mail_server(open_stack):
    with (
        Mailbox() as mail,
        Redis() as redis,
        open_stack(redis, EMAIL_URL=mail.url, WEBHOOKS_OPS_EMAILS="ops@example.com") as stack,
    ):
        mail.stop()
        stack.manage("shell", "-c", STORE)
        stack.start("worker", release=False)

        def tries():
            stack.query("UPDATE webhooks_notice SET due_at = now() WHERE last_error <> ''")
            jobs.send_task("webhooks.send_notices", queue="webhooks.jobs")
            return stack.query("SELECT max(tries) FROM webhooks_notice")[0][0]

        with Celery(broker=redis.url(), set_as_current=False, fixups=[]) as jobs:
            wait_until(lambda: tries() >= 3)
            mail.start()
            wait_until(lambda: tries() and mail.messages())
        stack["worker"].wait_ready(lambda: "is back" in stack["worker"].log())

        assert warnings_in(stack["worker"].log()) == [
            "The mail server is unavailable",
            "The mail server is back after",
        ]
