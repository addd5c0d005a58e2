"""`start outbox` as a real process. Each test has its own publisher's database and merchant."""

import pytest

from testbed import Outbox, wait_until


@pytest.fixture
def outbox(postgres):
    return Outbox(postgres)


@pytest.fixture
def start_reader(stack):
    started = []

    def start(*urls):
        started.append(stack.add("outbox", WEBHOOKS_OUTBOX_URLS=",".join(urls)))
        return started[-1]

    yield start
    for reader in started:
        reader.kill()
    # Otherwise the stack, which other tests share, would go on expecting a reader.
    stack.query(
        "DELETE FROM webhooks_heartbeat WHERE role = 'outbox'; DELETE FROM webhooks_outbox;"
        "DELETE FROM webhooks_unreadsource WHERE kind = 'outbox'"
    )


@pytest.fixture
def accepted(stack, merchant):
    """Waits for that many events, and returns their subjects in the order of acceptance."""

    def subjects():
        stored = "SELECT subject FROM webhooks_event WHERE merchant_id = %s ORDER BY accepted_at"
        return [subject for (subject,) in stack.query(stored, [merchant.id])]

    def wait(count):
        wait_until(lambda: len(subjects()) >= count, timeout=60, interval=0.2, explain=stack.logs)
        return subjects()

    return wait
