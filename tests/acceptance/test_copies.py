"""A real backup under another URL, with the guides' own commands and real processes."""

import shutil
from contextlib import contextmanager

import pytest

from testbed import Redis, Stack, find_program, production_environment, wait_until
from testbed.api import Merchant
from testbed.releases import FORMAT_1, check_out
from testbed.stack import CHECKOUT
from tests.acceptance.test_restoring import run_from_guide

GUIDE = (CHECKOUT / "docs" / "staging.md").read_text()
PRODUCTION, STAGING = "https://webhooks.example.com", "https://staging.example.com"
QUEUE_AN_EMAIL = """
from merchants.models import Merchant
from webhooks.messaging import notices
notices.store("waiting", Merchant.objects.get(), "Waiting", "")
"""


@pytest.fixture
def open_pair(open_stack, open_embedded_stack, postgres, redis_server, ca, mailbox):
    """Production, released, and staging with an empty database and keys of its own."""

    @contextmanager
    def open_pair(database="postgresql"):
        with Redis() as redis:
            own = production_environment(postgres.create_database(), redis.url(), ca)
            if database == "postgresql":
                original = open_stack(redis_server, WEBHOOKS_PUBLIC_URL=PRODUCTION)
            else:
                own = {k: own[k] for k in ("WEBHOOKS_ALLOWED_NETWORKS", "WEBHOOKS_CA_BUNDLE")}
                original = open_embedded_stack(**own, WEBHOOKS_PUBLIC_URL=PRODUCTION)
            own |= {"WEBHOOKS_PUBLIC_URL": STAGING, "EMAIL_URL": mailbox.url}
            with original as production, Stack(own) as staging:
                production.release()
                yield production, staging

    return open_pair


def leave_one_pending(production, receiver):
    production.start("web", release=False)
    merchant = production.platform.create_merchant()
    endpoint = merchant.create_endpoint(receiver.url("/real"))
    merchant.publish()
    return merchant, endpoint


def copy_over(production, staging, folder):
    if "DATABASE_URL" in production.environment:
        run_from_guide("pg_dump", production, folder)
        run_from_guide("pg_restore", staging, folder, GUIDE)
    else:
        find_program("sqlite3", "sqlite3")
        run_from_guide("sqlite3", production, folder)
        (staging.folder / "var").mkdir()
        shutil.copy(folder / "webhooks-backup" / "webhooks.sqlite3", staging.folder / "var")


@pytest.mark.parametrize("database", ["postgresql", "sqlite"])
def test_a_copy_is_refused_until_it_is_adopted_and_then_reaches_nobody_real(
    open_pair, database, receiver, mailbox, tmp_path
):
    with open_pair(database) as (production, staging):
        real, endpoint = leave_one_pending(production, receiver)
        production.manage("shell", "--command", QUEUE_AN_EMAIL)
        copy_over(production, staging, tmp_path)

        for process in [
            staging.add(name, wait=False) for name in staging.procfile | staging.commands
        ]:
            assert process.wait(timeout=90) == 1
            assert "adopt_database --moved" in process.log()
            assert "adopt_database --copy" in process.log()
        run_from_guide("adopt_database", staging, tmp_path, GUIDE)
        staging.start()

        with_copied_key = Merchant(staging.platform, real.id, "", real.key)
        assert with_copied_key.request("GET", "/endpoints").status_code == 401
        key = staging.platform.post(f"/merchants/{real.id}/keys")["key"]
        merchant = Merchant(staging.platform, real.id, "", key)
        ping = merchant.request("POST", "/verify", json={"endpoint_id": endpoint["id"]})
        assert ping.status_code == 409
        merchant.create_endpoint(receiver.url("/new"))
        merchant.publish()
        wait_until(lambda: merchant.deliveries(status="DELIVERED"), interval=0.1)
        assert [each["status"] for each in merchant.deliveries()] == ["DELIVERED", "CANCELLED"]
        assert receiver.received("/real") == mailbox.messages() == []


def test_production_is_not_taken_for_a_copy_and_can_move_while_it_runs(open_pair, receiver):
    with open_pair() as (production, staging):
        production.start("dispatcher", release=False)
        merchant, _ = leave_one_pending(production, receiver)
        staging.environment["DATABASE_URL"] = production.environment["DATABASE_URL"]

        with pytest.raises(RuntimeError, match="is in use: the dispatcher"):
            staging.manage("adopt_database", "--copy", "--from", PRODUCTION)

        staging.manage("adopt_database", "--moved")
        staging.release()
        production.query(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        event = merchant.event()
        wait_until(lambda: production.platform.request("POST", "/events", json=event).ok)
        receiver.wait_for(2)


def test_a_process_that_reaches_a_copy_after_its_start_leaves_it_alone(
    open_pair, postgres, receiver, tmp_path
):
    with open_pair() as (production, staging):
        leave_one_pending(production, receiver)
        copy_over(production, staging, tmp_path)
        name = staging.environment["DATABASE_URL"].rpartition("/")[2]
        staging.environment["DATABASE_URL"] = postgres.url(f"{name}_late")
        staging.start("web", "dispatcher", release=False)

        production.query(f'ALTER DATABASE "{name}" RENAME TO "{name}_late"')

        wait_until(lambda: "adopt_database" in staging["dispatcher"].log())
        staging.use_platform_key(production.platform.key)
        assert staging.platform.request("GET", "/merchants").status_code == 503
        assert "adopt_database" in staging["web"].log()
        assert receiver.received() == []


def test_a_restore_under_the_same_url_needs_no_step_and_can_revoke_its_keys(
    open_pair, receiver, tmp_path
):
    with open_pair() as (production, staging):
        merchant, _ = leave_one_pending(production, receiver)
        run_from_guide("pg_dump", production, tmp_path)
        production["web"].stop()
        production.environment["DATABASE_URL"] = staging.environment["DATABASE_URL"]

        run_from_guide("pg_restore", production, tmp_path)
        run_from_guide("revoke_access", production, tmp_path)
        production.start("web", "dispatcher", release=False)

        receiver.wait_for(1)
        assert merchant.request("GET", "/endpoints").status_code == 401


def test_an_older_backup_is_migrated_and_adopted(postgres, redis_server, ca, receiver, tmp_path):
    def environment():
        return production_environment(postgres.create_database(), redis_server.url(), ca)

    with (
        Stack(environment(), check_out(FORMAT_1, tmp_path / "old")) as production,
        Stack(environment() | {"WEBHOOKS_PUBLIC_URL": STAGING}) as staging,
    ):
        production.release()
        leave_one_pending(production, receiver)
        copy_over(production, staging, tmp_path)

        run_from_guide("adopt_database", staging, tmp_path, GUIDE)

        assert staging.query("SELECT status FROM webhooks_delivery") == [("CANCELLED",)]
        assert staging.query("SELECT public_url FROM webhooks_installation") == [(STAGING,)]
