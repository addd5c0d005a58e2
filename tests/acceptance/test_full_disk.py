"""A database that cannot store events, under every line of the Procfile."""

import secrets

import pytest

from testbed import payment, wait_until
from testbed.disk import CannotMountError, Disk
from testbed.postgres import query
from tests.acceptance.test_monitoring import get

SUBJECT = "[Webhooks] The database cannot store events"


@pytest.fixture
def disk():
    try:
        with Disk(64) as disk:
            yield disk
    except CannotMountError as error:
        pytest.skip(str(error))


@pytest.fixture
def alerting(mailbox):
    return {
        "EMAIL_URL": mailbox.url,
        "WEBHOOKS_OPS_EMAILS": "oncall@example.com",
        "WEBHOOKS_STALL_SECONDS": "2",
        "LOG_LEVEL": "DEBUG",
    }


@pytest.fixture
def on_postgresql(open_stack, redis_server, postgres, disk, alerting):
    with (
        open_stack(redis_server, **alerting) as stack,
        postgres.moved(stack.environment["DATABASE_URL"], disk.folder / "postgresql"),
    ):
        stack.start(release=False)
        yield stack
        stack.close()


@pytest.fixture
def on_sqlite(open_embedded_stack, ca, disk, alerting):
    variables = {
        "WEBHOOKS_DATA_DIR": str(disk.folder / "var"),
        "WEBHOOKS_ALLOWED_NETWORKS": "127.0.0.0/8",
        "WEBHOOKS_CA_BUNDLE": str(ca.bundle),
    }
    with open_embedded_stack(**variables, **alerting) as stack:
        stack.start(release=False)
        yield stack


def alerts(mailbox):
    return [mail for mail in mailbox.messages() if mail["Subject"] == SUBJECT]


def metrics(stack):
    return stack.platform.request("GET", f"{stack.url}/metrics").text


def wait_for_more_looks(stack):
    """Each watchdog has seen the fault often enough to have sent a second email."""

    def looks():
        return [stack[name].log().count("cannot store events") for name in ("worker", "dispatcher")]

    enough = max(looks()) + 4
    wait_until(lambda: min(looks()) >= enough, interval=0.2, explain=stack.logs)


@pytest.mark.parametrize("database", ["on_postgresql", "on_sqlite"])
def test_a_full_disk_is_a_503_and_one_email_until_there_is_room(
    database, request, disk, mailbox, receiver
):
    def publish():
        # Random text, so that compression cannot fit it into a half-empty page.
        event = merchant.event(data=payment(order_id="1", padding=secrets.token_urlsafe(150_000)))
        response = stack.platform.request("POST", "/events", json=event)
        if response.status_code == 202:
            accepted.add(response.json()["id"])
        return response.status_code

    stack, accepted = request.getfixturevalue(database), set()
    merchant = stack.platform.create_merchant()
    merchant.create_endpoint(receiver.url())
    assert (publish(), get(f"{stack.url}/readyz").status_code) == (202, 200)

    disk.fill()
    # SQLite goes on for as long as it can reuse its write-ahead log.
    assert next(status for status in (publish() for _ in range(50)) if status != 202) == 503
    readiness = get(f"{stack.url}/readyz")
    assert readiness.status_code == 503
    assert "disk is full" in readiness.json()["detail"]
    wait_until(lambda: alerts(mailbox), explain=stack.logs)
    wait_for_more_looks(stack)
    [mail] = alerts(mailbox)
    assert "disk is full" in mail.get_content()
    assert "webhooks_database_writable 0.0" in metrics(stack)

    disk.make_room()
    assert (publish(), get(f"{stack.url}/readyz").status_code) == (202, 200)
    wait_until(
        lambda: {each.event_id for each in receiver.requests} == accepted,
        timeout=90,
        explain=stack.logs,
    )
    # A worker's heartbeat shows that beat and the broker are back too.
    wait_until(
        lambda: 'webhooks_processes{role="worker"} 1.0' in metrics(stack),
        timeout=60,
        interval=0.2,
        explain=stack.logs,
    )
    assert all(each.running for each in stack.processes)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("SET default_transaction_read_only = on", "read-only"),
        ("ALLOW_CONNECTIONS false", "does not answer"),
    ],
)
def test_other_reasons_for_storing_nothing_are_told_alike(
    open_stack, redis_server, postgres, alerting, mailbox, change, cause
):
    with open_stack(redis_server, **alerting) as stack:
        name = stack.environment["DATABASE_URL"].rpartition("/")[2]
        query(postgres.url(), f"ALTER DATABASE {name} {change}")
        stack.start("web", "worker", release=False)

        readiness = get(f"{stack.url}/readyz")
        assert readiness.status_code == 503
        assert cause in readiness.json()["detail"]
        [mail] = wait_until(lambda: alerts(mailbox), explain=stack.logs)
        assert cause in mail.get_content()
