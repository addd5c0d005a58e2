"""Watching a measurement: its progress, each process's CPU, and the dispatchers' memory."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import psutil

from benchmarks.lab import Site, say
from testbed import Process
from testbed.postgres import query

_STALLED_SECONDS = 45
# The processes whose CPU is the service's own cost, unlike that of the receivers and the load.
_SERVICE = ("web", "worker", "beat", "dispatcher", "kafka", "outbox", "postgres", "redis")
_CONNECTIONS = """
SELECT count(*) FROM pg_stat_activity
WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
"""


class Meter:
    """Measures from when it is made until `stop`."""

    def __init__(self, site: Site) -> None:
        self._site = site
        if site.lab.statements:
            query(site.lab.postgres.url(), "SELECT pg_stat_statements_reset()")
        self._cpu = self._cpu_so_far()
        self._machine, self._stolen = _machine_cpu(), psutil.cpu_times().steal
        self._memory: list[int] = []
        self._started = self._sampled = self._told = time.monotonic()
        self._logged_before = self._logged_when_told = site.receivers.logged()

    def watch(self, done: Callable[[], object], remark: Callable[[], str] = str) -> None:
        """Sample and show progress until `done`."""
        while not done():
            time.sleep(0.02)
            now = time.monotonic()
            if now - self._sampled >= 1:
                self._sample()
            if now - self._told >= 5:
                logged = self._site.receivers.logged()
                rate = (logged - self._logged_when_told) / (now - self._told)
                say(f"  {logged:9,} arrived {rate:7,.0f}/s {self._memory[-1]:4} MB  {remark()}")
                self._told, self._logged_when_told = now, logged

    def watch_for(self, seconds: float, remark: Callable[[], str] = str) -> None:
        until = time.monotonic() + seconds
        self.watch(lambda: time.monotonic() >= until, remark)

    def watch_arrivals(self, count: int) -> None:
        """Until `count` requests have arrived, or they have stopped coming."""
        last = {"count": -1, "at": 0.0}

        def done() -> bool:
            logged, now = self._site.receivers.logged(), time.monotonic()
            if logged != last["count"]:
                last.update(count=logged, at=now)
            return logged >= count or now - last["at"] > _STALLED_SECONDS

        self.watch(done)

    def stop(self) -> dict[str, Any]:
        self._sample()
        used = self._cpu_so_far() - self._cpu
        used["everything else"] = max(0, _machine_cpu() - self._machine - sum(used.values()))
        requests = max(1, self._site.receivers.logged() - self._logged_before)
        seconds = time.monotonic() - self._started
        figures = {
            "cpu_us_per_delivery": {name: round(s / requests * 1e6) for name, s in used.items()},
            "service_cpu_us": round(sum(used[name] for name in _SERVICE) / requests * 1e6),
            "cores_busy": round(sum(used.values()) / seconds, 2),
            # What a virtual machine's host gave to other guests while this one had work.
            "cores_stolen": round((psutil.cpu_times().steal - self._stolen) / seconds, 2),
            "database_connections": self._site.stack.query(_CONNECTIONS)[0][0],
            "dispatcher_peak_mb": max(self._memory),
            "service_pss_mb": {p.name: _pss_mb(p) for p in self._site.stack.processes if p.running},
            "dispatcher_mb_series": self._memory,
        }
        if self._site.lab.statements:
            self._show_statements()
        return figures

    def _sample(self) -> None:
        self._sampled = time.monotonic()
        for process in self._site.processes():
            if not process.running:
                raise RuntimeError(f"{process.name} exited.\n{process.tail()}")
        self._memory.append(max(map(_resident_mb, self._site.senders), default=0))

    def _cpu_so_far(self) -> Counter[str]:
        seconds: Any = Counter({"load generator": time.process_time()})
        for process in self._site.processes():
            for member in process.family():
                with contextlib.suppress(psutil.NoSuchProcess):
                    # User and system time, its own and that of its children that have exited.
                    seconds[process.name] += sum(member.cpu_times()[:4])
        return seconds

    def _show_statements(self) -> None:
        for total, calls, rows, text in query(
            self._site.lab.postgres.url(),
            """SELECT total_exec_time, calls, rows, query FROM pg_stat_statements
               ORDER BY total_exec_time DESC LIMIT 12""",
        ):
            words = " ".join(line.partition("--")[0] for line in text.splitlines()).split()
            say(f"  {total:8,.0f} ms {calls:7,} calls {rows:9,} rows  {' '.join(words)[:110]}")


def _resident_mb(process: Process) -> int:
    total = 0
    for member in process.family():
        with contextlib.suppress(psutil.NoSuchProcess):
            total += member.memory_info().rss
    return round(total / 1e6)


def _pss_mb(process: Process) -> int:
    """Memory that several processes share is divided among them."""
    return round(sum(member.memory_full_info().pss for member in process.family()) / 1e6)


def _machine_cpu() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.irq + times.softirq
