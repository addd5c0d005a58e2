"""One drill's own servers, processes and merchants."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import psutil
import psycopg2

from benchmarks.drills.receiver import Receiver
from testbed import Authority, Merchant, Postgres, Redis, Stack, production_environment, wait_until


@dataclass(frozen=True)
class Form:
    name: str
    batch: int  # events in each batch that the load publishes
    endpoints: int
    steady_seconds: float  # of load before the fault, and again after sending has resumed
    outage_seconds: float
    side_by_side: int


FULL = Form("full", batch=124, endpoints=50, steady_seconds=5, outage_seconds=40, side_by_side=1)
SHORT = Form("short", batch=9, endpoints=4, steady_seconds=2, outage_seconds=6, side_by_side=4)


@dataclass(frozen=True)
class Site:
    form: Form
    postgres: Postgres
    redis: Redis
    stack: Stack
    receiver: Receiver
    merchants: list[Merchant]

    def event_ids(self, delivery_status: str) -> set[str]:
        rows = self.stack.query(
            "SELECT event_id::text FROM webhooks_delivery WHERE status = %s", [delivery_status]
        )
        return {event_id for (event_id,) in rows}

    @contextmanager
    def events_locked(self) -> Iterator[None]:
        with closing(psycopg2.connect(self.stack.environment["DATABASE_URL"])) as connection:
            connection.cursor().execute("LOCK TABLE webhooks_event IN SHARE MODE")
            yield

    def wait_for_blocked_worker(self) -> None:
        def blocked() -> set[int]:
            waiting = "SELECT client_port FROM pg_stat_activity WHERE wait_event = 'relation'"
            worker = psutil.Process(self.stack["worker"].pid)
            ports = {connection.laddr.port for connection in worker.net_connections()}
            return ports & {port for (port,) in self.stack.query(waiting)}

        wait_until(blocked, "the worker to take a task")


@contextmanager
def open_site(form: Form) -> Iterator[Site]:
    with ExitStack() as parts:
        postgres, redis = parts.enter_context(Postgres()), parts.enter_context(Redis())
        ca = parts.enter_context(Authority())
        receiver = parts.enter_context(Receiver(ca))
        environment = production_environment(postgres.create_database(), redis.url(), ca)
        stack = parts.enter_context(Stack(environment))
        stack.start()
        # One endpoint each, so that an event is exactly one request.
        merchants = [stack.platform.create_merchant() for _ in range(form.endpoints)]
        for merchant in merchants:
            merchant.create_endpoint(receiver.url(f"/{merchant.id}"))
        yield Site(form, postgres, redis, stack, receiver, merchants)
