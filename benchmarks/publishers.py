"""The ways of publishing single events, each cheap enough to share two cores with the service."""

import base64
import json
import selectors
import socket
import threading
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

import psycopg2
from celery import Celery

from benchmarks import events
from benchmarks.lab import Site
from testbed import Kafka, Outbox


class Publisher(Protocol):
    errors: Counter[str]

    def send(self, numbers: range) -> None:
        """Start publishing these, without waiting for an answer."""

    def wait(self, seconds: float) -> bool:
        """Read answers for about that long, and say whether any are still awaited."""


class Calls:
    """`POST /events` over kept-alive connections. An event waits if all of them are in use."""

    def __init__(
        self,
        site: Site,
        connections: int = 128,
        batch: int = 1,
        encode: Callable[[int], str] = events.as_json,
    ) -> None:
        self.errors: Counter[str] = Counter()
        self._encode = encode
        self._batch, self._connections = batch, connections
        self._head = (
            f"POST /v1/platform/events{'/batch' * (batch > 1)} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
            f"Authorization: Bearer {site.lab.secrets['platform']}\r\n"
            "Content-Type: application/json\r\nContent-Length: "
        )
        self._selector = selectors.DefaultSelector()
        self._idle: deque[socket.socket] = deque()
        self._unsent: deque[int] = deque()
        for _ in range(connections):
            peer = socket.create_connection(("127.0.0.1", int(site.stack.environment["PORT"])))
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._selector.register(peer, selectors.EVENT_READ, bytearray())
            self._idle.append(peer)

    def send(self, numbers: range) -> None:
        self._unsent.extend(numbers)
        while self._unsent and self._idle:
            count = min(self._batch, len(self._unsent))
            body = ",".join(self._encode(self._unsent.popleft()) for _ in range(count))
            body = f'{{"events":[{body}]}}' if self._batch > 1 else body
            self._post(self._idle.popleft(), body)

    def wait(self, seconds: float) -> bool:
        for key, _ in self._selector.select(seconds):
            peer, answer = key.fileobj, key.data
            answer += (received := peer.recv(65_536))
            if not received:
                raise ConnectionError("The service closed a connection.")
            head, ended, body = answer.partition(b"\r\n\r\n")
            length = head.lower().partition(b"content-length: ")[2].partition(b"\r")[0]
            if ended and len(body) == int(length):
                self._note_answer(peer, head[9:12].decode(), body)
                answer.clear()
                self._idle.append(peer)
        self.send(range(0))
        return len(self._idle) < self._connections

    def _post(self, peer: socket.socket, body: str) -> None:
        peer.sendall(f"{self._head}{len(body)}\r\n\r\n{body}".encode())

    def _note_answer(self, peer: socket.socket, status: str, body: bytes) -> None:
        if status != "202":
            self.errors[f"{status} {body[:200].decode()}"] += 1


class Tasks:
    """`webhooks.publish` tasks. Each is a stock Celery app's message, with its own id and event.

    Celery takes longer to encode a task than we take to deliver it, and a real publisher does that
    on a machine of its own.
    """

    def __init__(self, site: Site) -> None:
        self.errors: Counter[str] = Counter()
        self._redis = site.lab.redis.client()
        # The client's pool and retries would take more of the shared cores than the command does.
        self._connection = self._redis.connection_pool.get_connection()
        with Celery(broker=site.lab.redis.url(), set_as_current=False, fixups=[]) as app:
            sample = json.loads(events.as_json(0))
            self._id = app.send_task("webhooks.publish", kwargs=sample, queue="sample").id
        self._message = self._redis.rpop("sample").decode().replace('"sample"', '"webhooks"')
        self._body = json.loads(self._message)["body"]
        self._workflow = json.dumps(json.loads(base64.b64decode(self._body))[2])

    def send(self, numbers: range) -> None:
        self._connection.send_command("LPUSH", "webhooks", *map(self._encode, numbers))
        self._connection.read_response()

    def wait(self, seconds: float) -> bool:
        time.sleep(seconds)
        return False

    def _encode(self, number: int) -> str:
        body = base64.b64encode(f"[[], {events.as_json(number)}, {self._workflow}]".encode())
        return self._message.replace(self._id, str(uuid.uuid4())).replace(self._body, body.decode())


class Records:
    """Kafka records, keyed by merchant."""

    def __init__(self, broker: Kafka, topic: str) -> None:
        self.errors: Counter[str] = Counter()
        self._topic = topic
        reports = {"delivery.report.only.error": True, "on_delivery": self._note_failure}
        self._producer = broker.producer(reports)

    def send(self, numbers: range) -> None:
        for number in numbers:
            self._producer.produce(self._topic, events.as_json(number), events.merchant_of(number))

    def wait(self, seconds: float) -> bool:
        self._producer.poll(0)
        time.sleep(seconds)
        return len(self._producer) > 0

    def _note_failure(self, error: object, record: object) -> None:
        self.errors[str(error)] += 1


class Rows:
    """Rows of an outbox, each in a transaction of its own, over up to 16 connections."""

    def __init__(self, outbox: Outbox) -> None:
        self.errors: Counter[str] = Counter()
        self._url, self._own = outbox.owner_url, threading.local()
        self._threads = ThreadPoolExecutor(16, initializer=self._connect)
        self._inserts: deque[Future[None]] = deque()

    def send(self, numbers: range) -> None:
        self._inserts.extend(self._threads.submit(self._insert, number) for number in numbers)

    def wait(self, seconds: float) -> bool:
        time.sleep(seconds)
        while self._inserts and self._inserts[0].done():
            if error := self._inserts.popleft().exception():
                self.errors[str(error)] += 1
        return bool(self._inserts)

    def _connect(self) -> None:
        connection = psycopg2.connect(self._url)
        connection.autocommit = True
        self._own.cursor = connection.cursor()

    def _insert(self, number: int) -> None:
        insert = "INSERT INTO webhook_outbox (event) VALUES (%s)"
        self._own.cursor.execute(insert, [events.as_json(number)])
