"""The operations guide's own backup and restore commands."""

import hmac
import re
import subprocess

from testbed import Postgres, Stack, find_program
from testbed.postgres import programs
from testbed.stack import CHECKOUT

GUIDE = (CHECKOUT / "docs" / "operations.md").read_text()


def run_from_guide(program, stack, folder, guide=GUIDE):
    """Runs the one block of commands that uses `program`."""
    [block] = [block for block in re.findall(r"```sh\n(.*?)```", guide, re.S) if program in block]
    script = block.replace("manage.py", f"'{CHECKOUT}/manage.py'")
    # `pg_dump` refuses a server that is newer than itself.
    environment = stack.environment | {"PATH": f"{programs()}:{stack.environment['PATH']}"}
    subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, check=True)


def leave_one_pending(stack, receiver):
    stack.start("web", release=False)
    merchant = stack.platform.create_merchant()
    return merchant.create_endpoint(receiver.url())["secret"], merchant.publish()


def assert_sent_and_signed(stack, receiver, secret, event_id):
    stack.start("dispatcher", release=False)
    [request] = receiver.wait_for(1)
    signed = f"t={request.headers['X-Webhook-Timestamp']}.".encode() + request.body
    assert request.event_id == event_id
    assert (
        hmac.digest(secret.encode(), signed, "sha256").hex()
        in request.headers["X-Webhook-Signature"]
    )


def test_postgresql_is_restored_with_its_secrets_and_what_was_pending(
    open_stack, redis_server, postgres, receiver, tmp_path
):
    with open_stack(redis_server) as original:
        pending = leave_one_pending(original, receiver)
        run_from_guide("pg_dump", original, tmp_path)
    redis_server.flush()

    with Stack(original.environment | {"DATABASE_URL": postgres.create_database()}) as restored:
        run_from_guide("pg_restore", restored, tmp_path)
        assert_sent_and_signed(restored, receiver, *pending)


def test_the_data_folder_is_restored_with_its_keys(open_embedded_stack, ca, receiver, tmp_path):
    find_program("sqlite3", "sqlite3")
    variables = {"WEBHOOKS_ALLOWED_NETWORKS": "127.0.0.0/8", "WEBHOOKS_CA_BUNDLE": str(ca.bundle)}
    with open_embedded_stack(**variables) as original:
        pending = leave_one_pending(original, receiver)
        run_from_guide("sqlite3", original, tmp_path)

    with Stack(variables | {"WEBHOOKS_DATA_DIR": str(tmp_path / "webhooks-backup")}) as restored:
        assert_sent_and_signed(restored, receiver, *pending)


def test_a_feeds_cursor_outlives_a_restore_to_another_server(open_stack, redis_server, tmp_path):
    """The new server's transaction ids start afresh, and the cursor is newer than the dump."""

    def poll(**query):
        page = merchant.get("/feed", **query)
        return [entry["id"] for entry in page["results"]], page["cursor"]

    with open_stack(redis_server) as original:
        original.start("web", release=False)
        merchant = original.platform.create_merchant()
        merchant.publish_many(3)
        _, earlier = poll()
        dumped = merchant.publish_many(2)
        run_from_guide("pg_dump", original, tmp_path)
        merchant.publish_many(20)
        _, later = poll(cursor=earlier)

    with (
        Postgres({"fsync": "off"}) as server,
        Stack(original.environment | {"DATABASE_URL": server.create_database()}) as restored,
    ):
        run_from_guide("pg_restore", restored, tmp_path)
        restored.start("web", release=False)
        new = merchant.publish_many(2)

        assert poll(cursor=earlier)[0] == poll(cursor=later)[0] == dumped + new


def test_an_event_that_a_restore_lost_gets_its_id_again(
    open_stack, redis_server, postgres, tmp_path
):
    with open_stack(redis_server) as original:
        original.start("web", release=False)
        merchant = original.platform.create_merchant()
        run_from_guide("pg_dump", original, tmp_path)
        event = merchant.event(idempotency_key="capture-1")
        lost = original.platform.post("/events", **event)["id"]

    with Stack(original.environment | {"DATABASE_URL": postgres.create_database()}) as restored:
        run_from_guide("pg_restore", restored, tmp_path)
        restored.start("web", release=False)
        assert merchant.all("/events") == []

        assert merchant.platform.post("/events", **event)["id"] == lost
