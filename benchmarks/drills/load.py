"""Publishing on a fixed clock, by every route, with a ledger of what was offered and accepted."""

import itertools
import json
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from typing import Any, Literal

import psycopg2
from celery import Celery
from kombu.exceptions import OperationalError
from redis import RedisError

from benchmarks.drills.site import Site
from testbed import Kafka, Outbox, Sentinel, payment
from testbed.throwaway import Throwaway

Route = Literal["api", "task", "kafka", "outbox"]
THREADS = 100


@dataclass
class Offer:
    """One call to publish, and what came of it."""

    route: Route
    payment_ids: list[str]
    due: float  # `began` is later if every thread of the load was waiting for an answer
    began: float
    ended: float = 0
    web: str = ""  # the URL that was called
    status: int | None = None  # the API's; None if it gave no answer
    accepted_ids: list[str] = field(default_factory=list)
    enqueued: bool = False


class Load(Throwaway):
    """Publishes single events, and one batch a second, by each route.

    No call waits for an earlier one, and none is repeated after a failure.
    """

    def __init__(self, site: Site) -> None:
        super().__init__()
        self.ledger: list[Offer] = []
        self._site = site
        self._merchants = itertools.cycle(site.merchants)
        self._stopping = threading.Event()
        self._calls: list[Future[None]] = []
        self._celery = Celery(broker=site.stack.environment["REDIS_URL"], set_as_current=False)
        self._celery.conf.update(
            task_publish_retry=False,
            broker_pool_limit=THREADS,
            broker_transport_options={
                "max_retries": 0,
                "socket_timeout": 1,
                "master_name": Sentinel.MASTER,
            },
        )
        self._routes: dict[Route, Callable[[Offer, list[dict[str, Any]]], None]] = {
            "api": self._post,
            "task": self._enqueue,
        }
        if isinstance(site.extra, Kafka):
            self._producer = site.extra.producer()
            self._routes["kafka"] = self._produce
        if isinstance(site.extra, Outbox):
            self._connection, self._one_insert = None, threading.Lock()
            self._routes["outbox"] = self._insert

    def _open(self) -> None:
        self._cleanup.callback(self._raise_own_errors)
        # A pool each, so that a route which hangs does not delay the others.
        pools = {
            route: self._cleanup.enter_context(ThreadPoolExecutor(THREADS))
            for route in self._routes
        }
        clock = threading.Thread(target=self._tick, args=[pools])
        clock.start()
        self._cleanup.callback(clock.join)
        self._cleanup.callback(self._stopping.set)

    def _raise_own_errors(self) -> None:
        for call in self._calls:
            call.result()

    def _tick(self, pools: dict[Route, ThreadPoolExecutor]) -> None:
        form, due = self._site.form, time.monotonic()
        sizes = itertools.cycle([form.batch] + [1] * form.singles)
        while not self._stopping.wait(max(0, due - time.monotonic())):
            due += 1 / (form.singles + 1)
            size = next(sizes)
            for route, pool in pools.items():
                events = [self._event() for _ in range(size)]
                self._calls.append(pool.submit(self._offer, route, events, time.time()))

    def _event(self) -> dict[str, Any]:
        return next(self._merchants).event(data=payment(metadata={"note": "x" * 700}))

    def _offer(self, route: Route, events: list[dict[str, Any]], due: float) -> None:
        offer = Offer(route, [event["data"]["payment_id"] for event in events], due, time.time())
        self._routes[route](offer, events)
        offer.ended = time.time()
        self.ledger.append(offer)

    def _post(self, offer: Offer, events: list[dict[str, Any]]) -> None:
        single = len(events) == 1
        path, body = ("/events", events[0]) if single else ("/events/batch", {"events": events})
        # Not `requests`, which costs more than the service takes to deliver the event.
        offer.web = random.choice(self._site.webs.copy())
        headers = {"Authorization": f"Bearer {self._site.stack.platform.key}"}
        with closing(HTTPConnection(offer.web.removeprefix("http://"), timeout=30)) as connection:
            try:
                connection.request("POST", f"/v1/platform{path}", json.dumps(body), headers)
                response = connection.getresponse()
                answer = json.load(response)
            except (OSError, HTTPException):
                return
        offer.status = response.status
        if response.status == 202:
            offer.accepted_ids = [
                each["id"] for each in ([answer] if single else answer["results"])
            ]

    def _enqueue(self, offer: Offer, events: list[dict[str, Any]]) -> None:
        name, arguments = "webhooks.publish_batch", {"events": events}
        if len(events) == 1:
            name, arguments = "webhooks.publish", events[0]
        try:
            self._celery.send_task(name, kwargs=arguments, queue="webhooks")
        except (OperationalError, RedisError):
            return
        offer.enqueued = True

    def _produce(self, offer: Offer, events: list[dict[str, Any]]) -> None:
        topic = self._site.stack.environment["KAFKA_TOPICS"]
        for event in events:
            self._producer.produce(topic, json.dumps(event), event["merchant"])
        offer.enqueued = self._producer.flush(10) == 0

    def _insert(self, offer: Offer, events: list[dict[str, Any]]) -> None:
        """On one connection, since a new one costs more than the service takes for the event."""
        with self._one_insert:
            try:
                self._connection = self._connection or psycopg2.connect(self._site.extra.owner_url)
                with self._connection, self._connection.cursor() as cursor:
                    cursor.execute(Outbox.INSERT, [list(map(json.dumps, events))])
            except psycopg2.Error:
                self._connection = None
                return
        offer.enqueued = True
