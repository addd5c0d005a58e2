"""Publishing on a fixed clock: a slow answer never delays the next request."""

import http.client
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from celery import Celery

from benchmarks import events
from benchmarks.lab import Site, say

Publish = Callable[[range], None]


class Refused(Exception):
    pass


class Api:
    """The platform API, on one kept-alive connection for each thread."""

    def __init__(self, site: Site) -> None:
        self._port = int(site.stack.environment["PORT"])
        self._headers = {
            "Authorization": f"Bearer {site.lab.secrets['platform']}",
            "Content-Type": "application/json",
        }
        self._thread = threading.local()

    def batch(self, numbers: range) -> None:
        self._post(
            "/events/batch",
            '{"events":[' + ",".join(map(events.as_json, numbers)) + "]}",
        )

    def single(self, numbers: range) -> None:
        for number in numbers:
            self._post("/events", events.as_json(number))

    def _post(self, path: str, body: str) -> None:
        mine = self._thread
        if not hasattr(mine, "connection"):
            mine.connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=60)
        elif time.monotonic() - mine.used_at > 1:
            mine.connection.close()  # The server may be about to. The next request reconnects.
        mine.used_at = 0
        mine.connection.request("POST", f"/v1/platform{path}", body.encode(), self._headers)
        response = mine.connection.getresponse()
        answer = response.read()
        mine.used_at = time.monotonic()
        if response.status != 202:
            raise Refused(f"{response.status} {answer[:200]!r}")


class Tasks:
    """A platform service's Celery app, which has none of our code."""

    def __init__(self, site: Site, key_prefix: str = "") -> None:
        self._app = Celery(broker=site.lab.redis.url(), set_as_current=False, fixups=[])
        self._app.conf.broker_transport_options = {"global_keyprefix": key_prefix}

    def batch(self, numbers: range) -> None:
        self._send("webhooks.publish_batch", {"events": [*map(events.as_arguments, numbers)]})

    def single(self, numbers: range) -> None:
        for number in numbers:
            self._send("webhooks.publish", events.as_arguments(number))

    def _send(self, task: str, keywords: dict[str, object]) -> None:
        self._app.send_task(task, kwargs=keywords, kwargsrepr="…", queue="webhooks")


class StagedTasks:
    """The same messages, encoded beforehand, since a publisher does that on its own machine."""

    def __init__(self, site: Site, numbers: range) -> None:
        say(f"encoding {len(numbers):,} events as tasks")
        tasks, size = Tasks(site, key_prefix="staged:"), site.lab.options.batch
        for index in range(0, len(numbers), size):
            tasks.batch(numbers[index : index + size])
        self._redis = site.lab.redis.client()

    def batch(self, numbers: range) -> None:
        # In a script, so that the message is not sent back to us.
        move = "return redis.call('RPOPLPUSH', KEYS[1], KEYS[2]) and 1"
        if not self._redis.eval(move, 2, "staged:webhooks", "webhooks"):
            raise Refused("No message was left to enqueue.")


class Load:
    """Offers `numbers` at `rate` a second, `batch` at a time. A refusal is never retried."""

    def __init__(self, publish: Publish, numbers: range, rate: float, batch: int) -> None:
        self._publish, self._numbers, self._rate, self._batch = (
            publish,
            numbers,
            rate,
            batch,
        )
        self.offered = numbers[:0]
        self.errors: Counter[str] = Counter()
        self._ending = threading.Event()
        self._clock = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> "Load":
        self.started_at = time.time() + 0.1
        self._clock.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self._clock.join()

    @property
    def running(self) -> bool:
        return self._clock.is_alive()

    def planned(self, number: int) -> float:
        index = number - self._numbers.start
        return self.started_at + (index - index % self._batch) / self._rate

    def _run(self) -> None:
        with ThreadPoolExecutor(32) as publishers:
            for index in range(0, len(self._numbers), self._batch):
                batch = self._numbers[index : index + self._batch]
                if self._ending.wait(self.planned(batch.start) - time.time()):
                    break
                publishers.submit(self._publish, batch).add_done_callback(self._note)
                self.offered = self._numbers[: index + self._batch]

    def _note(self, call: Future[None]) -> None:
        if error := call.exception():
            self.errors[repr(error)[:250]] += 1
