"""One drill's own servers, processes and merchants."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from benchmarks.drills.receiver import Receiver
from testbed import (
    Authority,
    Kafka,
    Merchant,
    Postgres,
    Redis,
    Stack,
    production_environment,
)


@dataclass(frozen=True)
class Form:
    name: str
    singles: int  # single events a second, by each route
    batch: int  # events in the one batch that each route also takes a second
    endpoints: int
    steady_seconds: float  # of load before the fault, and again after sending has resumed
    outage_seconds: float
    side_by_side: int


FULL = Form(
    "full", singles=240, batch=10, endpoints=50, steady_seconds=5, outage_seconds=40, side_by_side=1
)
SHORT = Form(
    "short", singles=15, batch=5, endpoints=4, steady_seconds=2, outage_seconds=6, side_by_side=4
)


@dataclass(frozen=True)
class Site:
    form: Form
    postgres: Postgres
    redis: Redis
    stack: Stack
    receiver: Receiver
    merchants: list[Merchant]
    kafka: Kafka | None

    def event_ids(self, delivery_status: str) -> set[str]:
        rows = self.stack.query(
            "SELECT event_id::text FROM webhooks_delivery WHERE status = %s", [delivery_status]
        )
        return {event_id for (event_id,) in rows}


@contextmanager
def open_site(form: Form, *, with_kafka: bool) -> Iterator[Site]:
    with ExitStack() as parts:
        postgres, redis = parts.enter_context(Postgres()), parts.enter_context(Redis())
        ca = parts.enter_context(Authority())
        receiver = parts.enter_context(Receiver(ca))
        environment = production_environment(postgres.create_database(), redis.url(), ca)
        kafka = parts.enter_context(Kafka(ca)) if with_kafka else None
        if kafka:
            topic = kafka.create_topic(partitions=3)
            environment |= {"KAFKA_BOOTSTRAP_SERVERS": kafka.address, "KAFKA_TOPICS": topic}
        stack = parts.enter_context(Stack(environment))
        stack.start()
        if kafka:
            stack.add("kafka")
        # One endpoint each, so that an event is exactly one request.
        merchants = [stack.platform.create_merchant() for _ in range(form.endpoints)]
        for merchant in merchants:
            merchant.create_endpoint(receiver.url(f"/{merchant.id}"))
        yield Site(form, postgres, redis, stack, receiver, merchants, kafka)
