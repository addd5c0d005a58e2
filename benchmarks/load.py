"""Publishing on a fixed clock: a slow answer never delays the next event."""

import threading
import time

from benchmarks.publishers import Publisher


class Load:
    """Offers `numbers` at `rate` a second. A refusal is never retried."""

    def __init__(self, publisher: Publisher, numbers: range, rate: float) -> None:
        self._publisher, self._numbers, self._rate = publisher, numbers, rate
        self.offered = numbers[:0]
        self.errors = publisher.errors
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
        return self.started_at + (number - self._numbers.start) / self._rate

    def _run(self) -> None:
        while len(self.offered) < len(self._numbers) and not self._ending.is_set():
            now = time.time()
            due = int((now - self.started_at) * self._rate + 1) if now >= self.started_at else 0
            if fresh := self._numbers[len(self.offered) : due]:
                self._publisher.send(fresh)
                self.offered = self._numbers[:due]
            self._publisher.wait(max(self.planned(self.offered.stop) - time.time(), 0))
        while self._publisher.wait(0.01):
            pass
