import pytest
from celery import Celery

from testbed import Stack, payment, production_environment, wait_until
from tests.migrated import MIGRATED

pytestmark = pytest.mark.acceptance

OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"


def enqueue(stack, count):
    with Celery(broker=stack.environment["REDIS_URL"], set_as_current=False, fixups=[]) as app:
        for _ in range(count):
            event = {"merchant": "shop", "type": "payment.captured", "data": payment()}
            app.send_task("webhooks.publish", kwargs=event, queue="webhooks")


def await_events(stack, count):
    stored = "SELECT count(*) FROM webhooks_event"
    wait_until(lambda: stack.query(stored) == [(count,)], explain=stack.logs, timeout=35)


def add_merchant(stack):
    stack.query(
        "INSERT INTO merchants_merchant (id, name, email, created_at) "
        "VALUES ('shop', 'Shop', 'webhooks@shop.example', now())"
    )


def test_the_worker_keeps_its_database_connections_and_replaces_dead_ones(
    postgres, redis_server, ca
):
    environment = production_environment(postgres.create_database(MIGRATED), redis_server.url(), ca)
    with Stack(environment) as stack:
        add_merchant(stack)
        worker = stack.add("worker")
        enqueue(stack, 20)
        await_events(stack, 20)
        first = set(stack.query(f"SELECT pid {OTHERS} AND query NOT LIKE '%count(*)%'"))
        enqueue(stack, 20)
        await_events(stack, 40)
        assert first
        assert first <= set(stack.query(f"SELECT pid {OTHERS}"))

        stack.query(f"SELECT pg_terminate_backend(pid, 10000) {OTHERS}")
        enqueue(stack, 20)
        await_events(stack, 60)
        assert "Publishing failed" not in worker.log()
        assert worker.stop() == 0


def test_processes_started_before_their_servers_wait_for_them(own_postgres, redis_server, ca):
    with Stack(production_environment(own_postgres.url(MIGRATED), redis_server.url(), ca)) as stack:
        add_merchant(stack)
        stack.query("UPDATE django_celery_beat_intervalschedule SET every = 1")
        own_postgres.stop()
        redis_server.kill()
        complaints = {
            "dispatcher": "Redis is unavailable",
            "worker": "Redis is unavailable",
            "beat": "The database is unavailable",
        }
        processes = [stack.add(name, wait=False) for name in complaints]
        for process in processes:
            process.wait_ready(lambda p=process: complaints[p.name] in p.log())

        own_postgres.start()
        redis_server.start()
        enqueue(stack, 1)
        await_events(stack, 1)
        stack.wait_ready(stack["dispatcher"])
        assert stack["worker"].stop() == 0
        with redis_server.client() as client:
            wait_until(lambda: client.llen("webhooks.jobs"), explain=stack.logs, timeout=35)
        assert stack["beat"].stop() == 0
        assert stack["dispatcher"].stop() == 0
