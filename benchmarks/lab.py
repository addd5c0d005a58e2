"""The servers that a whole run shares, and the deployment that each scenario gets."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from benchmarks import events, hosts, nginx
from benchmarks.hosts import Hosts
from benchmarks.nginx import Nginx
from benchmarks.options import PORTS, Options
from testbed import Authority, Postgres, Process, Redis, Stack, production_environment
from testbed.postgres import query
from testbed.stack import CHECKOUT
from testbed.throwaway import Throwaway

# All else is as PostgreSQL ships, fsync and synchronous_commit included.
POSTGRES_SETTINGS = {"shared_buffers": "2GB", "min_wal_size": "2GB", "max_wal_size": "8GB"}
# The 16 MB files of write-ahead log that are made beforehand. Two minutes of the peak fill 45.
SPARE_WAL_FILES = 64
# This counts nothing until `compute_query_id` is turned on.
_PROFILER = {"shared_preload_libraries": "pg_stat_statements"}

_STARTED = time.monotonic()


def say(message: str) -> None:
    minutes, seconds = divmod(int(time.monotonic() - _STARTED), 60)
    print(f"[{minutes:2}:{seconds:02}] {message}", flush=True)


def make_partitions(stack: Stack, start: datetime, end: datetime) -> None:
    days = f"map(datetime.date.fromordinal, range({start.toordinal()}, {end.toordinal() + 1}))"
    stack.manage(
        "shell", "-c", f"import datetime, webhooks.history.partitions as p; p.make({days})"
    )


def run_seed(checkout: Path, environment: dict[str, str], first_port: int, numbers: range) -> str:
    """Run that checkout's own `benchmarks.seed`, and return what it prints."""
    arguments = map(str, [first_port, numbers.start, numbers.stop])
    return subprocess.check_output(
        [sys.executable, "-m", "benchmarks.seed", *arguments],
        cwd=checkout,
        env=environment | {"DJANGO_SETTINGS_MODULE": "config.settings"},
        text=True,
    )


@dataclass
class Site:
    """The service on one database, with its merchants' servers. Nothing runs until `start`."""

    lab: "Lab"
    database: str
    stack: Stack
    receivers: Nginx
    other_servers: list[Process] = field(default_factory=list)
    senders: list[Process] = field(default_factory=list)

    def start(self, *names: str) -> None:
        """Start these lines of the Procfile, all at once."""
        started = [self.stack.add(name, wait=False) for name in names]
        self.senders += [process for process in started if process.name == "dispatcher"]
        for process in started:
            self.stack.wait_ready(process)
        say("started " + ", ".join(f"{process.name} (pid {process.pid})" for process in started))

    def start_all(self) -> None:
        self.start("web", "worker", "beat", *["dispatcher"] * self.lab.options.dispatchers)

    def processes(self) -> list[Process]:
        servers = [
            self.lab.postgres.process,
            self.lab.redis.process,
            self.receivers.process,
        ]
        return [*self.stack.processes, *servers, *self.other_servers]


class Lab(Throwaway):
    """`logs` is where the processes' logs are left. The flags are the command's own."""

    def __init__(
        self,
        options: Options,
        logs: Path,
        *,
        statements: bool = False,
        pause: bool = False,
        checkout: Path = CHECKOUT,
    ) -> None:
        super().__init__()
        self.options, self.logs, self.checkout = options, logs, checkout
        self.statements, self.pause = statements, pause
        self.scenario = ""
        self.history: str | None = None  # The URL of the one database that scenarios share.
        self._next_number = 0

    def numbers(self, count: int) -> range:
        """Event numbers that have not been used. The first is merchant 0's."""
        first = self._next_number
        self._next_number += -(-count // PORTS) * PORTS
        return range(first, first + count)

    def new_database(self) -> str:
        """A migrated database with 2,800 merchants and their endpoints."""
        return self.postgres.create_database(self._template)

    def migrate(self, database: str) -> None:
        with Stack(self._environment(database), self.checkout) as stack:
            stack.release()

    def make_partitions(self, database: str, start: datetime, end: datetime) -> None:
        with Stack(self._environment(database), self.checkout) as stack:
            make_partitions(stack, start, end)

    def register(self, database: str, numbers: range) -> str:
        """Each checkout registers endpoints with its own models. They get their names here."""
        output = run_seed(self.checkout, self._environment(database), self.first_port, numbers)
        self.hosts.add(numbers)
        query(
            database,
            """UPDATE webhooks_endpoint
               SET url = replace(url, '127.0.0.1', 'shop-' || split_part(url, '/', 5) || '.' || %s)
               WHERE starts_with(url, 'https://127.0.0.1:')""",
            [hosts.DOMAIN],
        )
        return output

    @contextmanager
    def counting_statements(self) -> Iterator[None]:
        """Have `pg_stat_statements` count, as it does throughout a run with `--statements`."""
        self.postgres.set("compute_query_id", "on")
        try:
            yield
        finally:
            self.postgres.set("compute_query_id", "on" if self.statements else "off")

    @contextmanager
    def site(
        self,
        database: str | None = None,
        *,
        answer: str = nginx.PROMPT,
        hanging: int = 0,
        **variables: str,
    ) -> Iterator[Site]:
        """A deployment on `database`, or on a new one that is dropped afterwards."""
        url = database or self.new_database()
        self.redis.flush()
        with (
            Nginx(self.ca, self.first_port, answer, hanging) as receivers,
            Stack(self._environment(url) | variables, self.checkout) as stack,
        ):
            try:
                yield Site(self, url, stack, receivers)
            finally:
                self.logs.mkdir(parents=True, exist_ok=True)
                for process in [
                    *stack.processes,
                    receivers.process,
                    self.postgres.process,
                ]:
                    log = process.log_path
                    shutil.copy(log, self.logs / f"{self.scenario}-{log.name}")
        if not database:
            query(
                self.postgres.url(),
                f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)",
            )

    def _environment(self, database: str) -> dict[str, str]:
        return self._variables | self.hosts.variables() | {"DATABASE_URL": database}

    def _open(self) -> None:
        say(f"starting PostgreSQL and Redis, and registering {PORTS:,} endpoints")
        enter = self._cleanup.enter_context
        self.first_port, reservation = nginx.reserve_ports()
        enter(reservation)
        self.hosts = enter(Hosts())
        self.hosts.add(events.LARGE_ENDPOINTS)
        self.postgres = enter(Postgres(POSTGRES_SETTINGS | _PROFILER))
        self.redis = enter(Redis())
        self.ca = enter(Authority())
        query(self.postgres.url(), "CREATE EXTENSION pg_stat_statements")
        self.postgres.set("compute_query_id", "on" if self.statements else "off")
        self._template = self.postgres.create_database()
        self._variables = production_environment(self._template, self.redis.url(), self.ca)
        self.migrate(self._template)
        self.secrets, samples = json.loads(self.register(self._template, range(PORTS)))
        self.samples = {name: bytes.fromhex(value) for name, value in samples.items()}
        query(
            self._template,
            "VACUUM ANALYZE merchants_merchant, webhooks_endpoint, webhooks_secret",
        )
        query(self._template, "ANALYZE webhooks_endpointstate")
        self._make_spare_wal_files()

    def _make_spare_wal_files(self) -> None:
        """A server that has run for a while reuses old files. A new one would have to make each.

        Every commit waits for about 50 ms while it does, which at the peak is every 3 s.
        """
        for _ in range(SPARE_WAL_FILES):
            query(self.postgres.url(), "SELECT pg_logical_emit_message(true, '', '')")
            query(self.postgres.url(), "SELECT pg_switch_wal()")
        query(self.postgres.url(), "CHECKPOINT")
