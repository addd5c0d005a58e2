"""One drill's own servers, processes and merchants."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from benchmarks.drills import past
from benchmarks.drills.receiver import Receiver
from benchmarks.lab import POSTGRES_SETTINGS
from testbed import (
    Authority,
    Kafka,
    Mailbox,
    Merchant,
    Outbox,
    Postgres,
    Redis,
    Relay,
    Sentinel,
    Stack,
    production_environment,
    wait_until,
)
from testbed.releases import LAST_RELEASE, check_out
from testbed.stack import CHECKOUT


@dataclass(frozen=True)
class Form:
    name: str
    singles: int  # single events a second, by each route
    batch: int  # events in the one batch that each route also takes a second
    endpoints: int
    steady_seconds: float  # of load before the fault, and again after sending has resumed
    outage_seconds: float
    side_by_side: int
    history: int  # deliveries that the last release has stored before an upgrade


FULL = Form(
    "full",
    singles=240,
    batch=10,
    endpoints=50,
    steady_seconds=5,
    outage_seconds=40,
    side_by_side=1,
    history=5_000_000,
)
SHORT = Form(
    "short",
    singles=15,
    batch=5,
    endpoints=4,
    steady_seconds=2,
    outage_seconds=6,
    side_by_side=2,
    history=10_000,
)


# What a drill needs beside the lone PostgreSQL and Redis.
Extra = Literal[
    "kafka",
    "outbox",
    "standby",
    "lagging standby",
    "relay",
    "sentinel",
    "cluster behind",
    "cluster ahead",
    "last release",
    None,
]


@dataclass(frozen=True)
class Site:
    form: Form
    postgres: Postgres
    redis: Redis
    stack: Stack
    receiver: Receiver
    merchants: list[Merchant]
    extra: Any
    first_day: date
    # The web processes that take turns at the load, as behind a proxy.
    webs: list[str]

    @property
    def own_rows(self) -> str:
        """An SQL condition that leaves out the days of history from before the drill."""
        return f"(day >= '{self.first_day}' OR day = '1970-01-01')"

    def event_ids(self, delivery_status: str) -> set[str]:
        rows = self.stack.query(
            f"SELECT event_id::text FROM webhooks_delivery WHERE status = %s AND {self.own_rows}",
            [delivery_status],
        )
        return {event_id for (event_id,) in rows}


@contextmanager
def open_site(form: Form, kind: Extra) -> Iterator[Site]:
    with ExitStack() as parts:
        today, checkout, settings = datetime.now(UTC).date(), CHECKOUT, {}
        if kind == "last release":
            checkout = check_out(LAST_RELEASE, Path(parts.enter_context(TemporaryDirectory())))
            settings = POSTGRES_SETTINGS
        # The commits' times tell how long each task waited.
        postgres = parts.enter_context(Postgres(settings | {"track_commit_timestamp": "on"}))
        redis = parts.enter_context(Redis())
        ca = parts.enter_context(Authority())
        receiver = parts.enter_context(Receiver(ca))
        environment = production_environment(postgres.create_database(), redis.url(), ca)
        extra = _add(kind, environment, parts.enter_context, postgres, redis, ca)
        stack = parts.enter_context(Stack(environment, checkout))
        stack.release()
        if kind == "last release":
            midnight = datetime.combine(today, time(), UTC)
            extra = past.store(stack, form.history, form.endpoints, midnight, receiver.url("/past"))
        stack.start(release=False)
        if kind in stack.commands:
            stack.add(kind)
        # One endpoint each, so that an event is exactly one request.
        merchants = [stack.platform.create_merchant() for _ in range(form.endpoints)]
        for merchant in merchants:
            merchant.create_endpoint(receiver.url(f"/{merchant.id}"))
        yield Site(form, postgres, redis, stack, receiver, merchants, extra, today, [stack.url])


def _add(
    kind: Extra,
    environment: dict[str, str],
    start: Callable[[Any], Any],
    postgres: Postgres,
    redis: Redis,
    ca: Authority,
) -> Any:
    """Start the extra server, and point `environment` at it."""
    address = f"127.0.0.1:{postgres.port}"
    match kind:
        case "kafka":
            server = start(Kafka(ca))
            topic = server.create_topic(partitions=3)
            environment |= {"KAFKA_BOOTSTRAP_SERVERS": server.address, "KAFKA_TOPICS": topic}
        case "outbox":
            server = Outbox(start(Postgres()))
            environment["WEBHOOKS_OUTBOX_URLS"] = server.url
        case "standby" | "lagging standby":
            server = start(Postgres(standby_of=postgres))
            if kind == "standby":
                postgres.set("synchronous_standby_names", "*")
            # The standby comes first, so that taking the first host that answers would fail.
            address = f"127.0.0.1:{server.port},{address}"
        case "relay":
            server = start(Relay(postgres.port))
            address = f"127.0.0.1:{server.port}"
        case "sentinel":
            start(Redis("--replicaof", "127.0.0.1", redis.port))
            server = start(Sentinel(redis))
            wait_until(server.can_fail_over, "Sentinel to find the replica", timeout=90)
            environment["REDIS_URL"] = server.url()
        case "cluster behind" | "cluster ahead":
            server = start(Postgres())
            (postgres if kind == "cluster behind" else server).skip_transaction_ids()
        case "last release":
            # The history causes emails, which would otherwise be printed into the logs.
            server = start(Mailbox())
            environment["EMAIL_URL"] = server.url
        case None:
            server = None
    environment["DATABASE_URL"] = re.sub("(?<=@)[^/]+", address, environment["DATABASE_URL"])
    return server
