"""A throwaway PostgreSQL server."""

import itertools
import os
import pwd
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg2

from testbed import conda
from testbed.ports import free_port
from testbed.process import Process
from testbed.programs import find_program
from testbed.throwaway import Throwaway
from testbed.waiting import wait_until


class Postgres(Throwaway):
    """Stock settings, fsync included, apart from `settings`. User `postgres`, no password.

    It starts empty, as a standby of another server, or from a folder that `stop_and_copy` wrote.
    `version` is a major version, such as 18. By default it is the one in the variable
    TESTBED_POSTGRESQL, or else the machine's own.
    """

    process: Process

    def __init__(
        self,
        settings: Mapping[str, object] | None = None,
        standby_of: "Postgres | None" = None,
        copy_of: Path | None = None,
        version: int | None = None,
    ) -> None:
        super().__init__()
        self._version = version
        self._primary, self._original = standby_of, copy_of
        self.port = free_port()
        self._settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            **(settings or {}),
        }
        self._numbers = itertools.count(1)

    def url(self, database: str = "postgres") -> str:
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}"

    def create_database(self, template: str = "template1", name: str = "") -> str:
        """Return the URL of a new database. `template` is the name or URL of one to copy."""
        name = name or f"webhooks_{next(self._numbers)}"
        source = template.rpartition("/")[2]
        query(self.url(), f'CREATE DATABASE {name} TEMPLATE "{source}"')
        return self.url(name)

    @contextmanager
    def moved(self, url: str, folder: Path) -> Iterator[None]:
        """Keep the files of the database at `url` in a new `folder`, and then drop it."""
        name = url.rpartition("/")[2]
        folder.mkdir()
        os.chown(folder, self._owner.get("user", -1), self._owner.get("group", -1))
        query(self.url(), f"CREATE TABLESPACE {name} LOCATION %s", [str(folder)])
        try:
            query(self.url(), f"ALTER DATABASE {name} SET TABLESPACE {name}")
            yield
        finally:
            query(self.url(), f"DROP DATABASE {name} WITH (FORCE)")
            query(self.url(), f"DROP TABLESPACE {name}")

    def start(self) -> None:
        """Start, or come back on the same port with the same data."""
        options = [f"--{name}={value}" for name, value in self._settings.items()]
        self.process = self._run("postgres", *options)
        self.process.wait_ready(lambda: answers(self.url()))

    def stop(self) -> None:
        self.process.stop(signal.SIGINT)  # PostgreSQL's "fast" shutdown

    def stop_and_copy(self, folder: Path) -> None:
        self.stop()
        _copy(self.folder / "data", folder)

    def crash(self) -> None:
        """`kill -9` every server process. The next start recovers from the write-ahead log."""
        self.process.kill()

    def set(self, name: str, value: str) -> None:
        """Change a setting of the running server, for the open connections too."""
        query(self.url(), f"ALTER SYSTEM SET {name} = %s", [value])
        query(self.url(), "SELECT pg_reload_conf()")
        wait_until(lambda: query(self.url(), f"SHOW {name}") == [(value,)])

    def promote(self) -> None:
        query(self.url(), "SELECT pg_promote()")

    def restart(self, **settings: object) -> None:
        """These settings replace those that it was started with."""
        self._settings |= settings
        self.stop()
        self.start()

    def skip_transaction_ids(self) -> None:
        """Restart 2**32 transactions on, as a cluster is after long use."""
        self.stop()
        self._complete("pg_resetwal", "--epoch=1")
        self.start()

    def _open(self) -> None:
        self.programs = programs(self._version)
        self.folder = self._make_folder()
        self._owner = unprivileged(self.folder)
        self._cleanup.callback(self._discard)
        if self._original:
            _copy(self._original, self.folder / "data")
        else:
            self._make_data_folder()
        self.start()

    def _make_data_folder(self) -> None:
        if self._primary:
            source = f"--dbname={self._primary.url()}"
            copying = ("--write-recovery-conf", "--checkpoint=fast", "--no-sync")
            self._complete("pg_basebackup", source, *copying)
        else:
            self._complete(
                "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync"
            )

    def _complete(self, program: str, *options: str) -> None:
        self.process = self._run(program, *options)
        if self.process.wait(timeout=120) != 0:
            raise RuntimeError(f"{program} failed.\n{self.process.tail()}")
        self.process.kill()

    def _discard(self) -> None:
        if hasattr(self, "process"):
            self.process.stop(signal.SIGQUIT)  # frees shared memory and skips the checkpoint

    def _run(self, program: str, *options: str) -> Process:
        return Process(
            program,
            [self.programs / program, "-D", self.folder / "data", *options],
            self.folder / "postgres.log",
            cwd=self.folder,
            env={"LC_ALL": "C.UTF-8", "TZ": "UTC"},
            **self._owner,
        )


def programs(version: int | None = None) -> Path:
    """The folder that holds `postgres`, `pg_dump` and the others of a major version."""
    if wanted := version or os.environ.get("TESTBED_POSTGRESQL"):
        return conda.fetch(f"postgresql={wanted}")
    # Debian keeps the server's programs off PATH.
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return find_program("initdb", "postgresql", installed).resolve().parent


def _copy(source: Path, target: Path) -> None:
    # Unlike `shutil.copytree`, this keeps the files' owner, which PostgreSQL checks.
    subprocess.run(["cp", "--archive", source, target], check=True)


def unprivileged(folder: Path) -> dict[str, Any]:
    """Options for a `Process` that refuses to run as root. It is given `folder`."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def query(url: str, sql: str, parameters: Sequence[object] | None = None) -> list[tuple[Any, ...]]:
    """Run one statement on a connection of its own, and return its rows."""
    among = {"target_session_attrs": "primary"} if "," in url else {}
    with closing(psycopg2.connect(url, connect_timeout=10, **among)) as connection:
        connection.autocommit = True
        with connection.cursor() as cursor:
            cursor.execute(sql, parameters)
            return cursor.fetchall() if cursor.description else []


def answers(url: str) -> bool:
    try:
        return bool(query(url, "SELECT 1"))
    except psycopg2.OperationalError:
        return False
