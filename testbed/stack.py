"""The service as production runs it: the Procfile's own lines, each as a real process."""

import base64
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import requests

from testbed.api import Platform
from testbed.authority import Authority
from testbed.ports import free_port
from testbed.postgres import query
from testbed.process import Process
from testbed.throwaway import Throwaway
from testbed.waiting import wait_until

CHECKOUT = Path(__file__).resolve().parent.parent


def production_environment(database_url: str, redis_url: str, ca: Authority) -> dict[str, str]:
    """What production requires, plus leave to reach loopback receivers certified by `ca`."""
    return {
        "DATABASE_URL": database_url,
        "REDIS_URL": redis_url,
        "SECRET_KEY": secrets.token_urlsafe(48),
        "WEBHOOKS_ENCRYPTION_KEYS": base64.b64encode(secrets.token_bytes(32)).decode(),
        "WEBHOOKS_ALLOWED_NETWORKS": "127.0.0.0/8",
        "WEBHOOKS_CA_BUNDLE": str(ca.bundle),
    }


class Stack(Throwaway):
    """Runs nothing until `start` or `add`.

    The processes see `environment` and none of the caller's variables. They listen on a free
    loopback port and keep their data in a temporary folder, unless `environment` says otherwise;
    a value of None leaves a variable unset.
    """

    def __init__(self, environment: Mapping[str, str | None], checkout: Path = CHECKOUT) -> None:
        super().__init__()
        self.checkout = checkout
        self.processes: list[Process] = []
        self._given = environment
        self._web_urls: dict[Process, str] = {}
        lines = (checkout / "Procfile").read_text().splitlines()
        entries = (line.partition(":") for line in lines if line and not line.startswith("#"))
        self.procfile = {name: command.strip() for name, _, command in entries}
        # Commands that `add` can start, besides the Procfile's lines.
        self.commands = {name: f"python manage.py start {name}" for name in ("kafka", "outbox")}

    def __getitem__(self, name: str) -> Process:
        """The newest process of that name."""
        return {process.name: process for process in self.processes}[name]

    def release(self) -> None:
        process = self.add("release", wait=False)
        if process.wait(timeout=300) != 0:
            raise RuntimeError(f"The release step failed.\n{process.tail()}")
        process.kill()

    def start(self, *names: str, release: bool = True) -> None:
        """Run `release`, then the named lines (by default all) and wait until they are ready."""
        if release:
            self.release()
        names = names or tuple(name for name in self.procfile if name != "release")
        for process in [self.add(name, wait=False) for name in names]:
            self.wait_ready(process)

    def add(self, name: str, *, wait: bool = True, **variables: str) -> Process:
        """Start one more process from the line `name`, with `variables` for it alone."""
        environment = self.environment | variables
        process = Process(
            name,
            ["sh", "-c", f"exec {(self.procfile | self.commands)[name]}"],
            self.folder / f"{len(self.processes)}-{name}.log",
            cwd=self.checkout,
            env=environment,
        )
        self.processes.append(process)
        self._web_urls[process] = _url(environment)
        self._cleanup.callback(process.kill)
        if wait:
            self.wait_ready(process)
        return process

    def wait_ready(self, process: Process) -> None:
        if process.name == "web":
            process.wait_ready(lambda: _answers(self._web_urls[process]))
        else:
            banner = "beat: Starting" if process.name == "beat" else " ready."
            process.wait_ready(lambda: banner in process.log())

    def manage(self, *arguments: str) -> str:
        """Run `manage.py` and return its standard output."""
        result = subprocess.run(
            [sys.executable, "manage.py", *arguments],
            cwd=self.checkout,
            env=self.environment,
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode != 0:
            raise RuntimeError(f"manage.py {' '.join(arguments)} failed.\n{result.stderr}")
        return result.stdout

    @cached_property
    def platform(self) -> Platform:
        return Platform(self.url, self.manage("create_platform_key", "testbed").strip())

    def use_platform_key(self, key: str) -> None:
        """Use a key that the database already holds, instead of making one."""
        self.platform = Platform(self.url, key)

    def query(self, sql: str, parameters: Sequence[object] | None = None) -> list[tuple[Any, ...]]:
        """Run one statement on the stack's PostgreSQL database."""
        return query(self.environment["DATABASE_URL"], sql, parameters)

    @contextmanager
    def slow_commits(self, seconds: float = 1) -> Iterator[None]:
        """Make each transaction that has stored events rest before it commits."""
        self.query(
            "CREATE OR REPLACE FUNCTION rest() RETURNS trigger LANGUAGE plpgsql AS"
            f" 'BEGIN PERFORM pg_sleep({seconds}); RETURN NULL; END';"
            "CREATE TRIGGER rest AFTER INSERT ON webhooks_acceptance EXECUTE FUNCTION rest()"
        )
        try:
            yield
        finally:
            self.query("DROP TRIGGER rest ON webhooks_acceptance")

    def wait_for_slow_commit(self, name: str) -> Process:
        """Return that process once it has written events and not committed them."""

        def resting() -> set[int]:
            ports = {c.laddr.port for each in self[name].family() for c in each.net_connections()}
            # PgBouncer puts its own client's address at the end of the application's name.
            asleep = (
                "SELECT coalesce(substring(application_name FROM ':([0-9]+)$')::int, client_port)"
                " FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
            )
            return ports & {port for (port,) in self.query(asleep)}

        wait_until(resting, f"{name} to be in the middle of a commit")
        return self[name]

    def logs(self, lines: int = 40) -> str:
        return "\n".join(each.tail(lines) for each in self.processes if each.name != "release")

    def _open(self) -> None:
        self.folder = self._make_folder()
        variables = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
            "HOME": str(self.folder),
            "PYTHONUNBUFFERED": "1",
            "HOST": "127.0.0.1",
            "PORT": str(free_port()),
            "WEBHOOKS_DATA_DIR": str(self.folder / "var"),
            **self._given,
        }
        self.environment = {name: value for name, value in variables.items() if value is not None}
        self.url = _url(self.environment)


def _url(environment: Mapping[str, str]) -> str:
    return f"http://127.0.0.1:{environment.get('PORT', 8000)}"


def _answers(url: str) -> bool:
    try:
        with requests.Session() as session:
            session.trust_env = False
            return session.get(f"{url}/healthz", timeout=5).ok
    except requests.RequestException:
        return False
