"""A throwaway Redis server."""

import os
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from testbed import conda
from testbed.ports import free_port
from testbed.process import Process
from testbed.programs import find_program
from testbed.throwaway import Throwaway


class Redis(Throwaway):
    """Keeps nothing on disk, so a restart comes back empty: the worst case for the service."""

    process: Process

    def __init__(self, *options: object, package: str | None = None) -> None:
        """`options` are further arguments of `redis-server`.

        `package` is like `redis-server=6.2` or `valkey-server=9`. By default it is the one in the
        variable TESTBED_REDIS, or else the machine's own.
        """
        super().__init__()
        self._package = package or os.environ.get("TESTBED_REDIS")
        self.port, self._options = free_port(), [*map(str, options)]

    def url(self, database: int = 0) -> str:
        return f"redis://127.0.0.1:{self.port}/{database}"

    def client(self, database: int = 0) -> redis.Redis:
        return redis.Redis(
            "127.0.0.1", self.port, database, socket_timeout=10, retry=Retry(NoBackoff(), 0)
        )

    def start(self) -> None:
        """Start, or come back on the same port."""
        command = [
            self._program,
            *self._arguments(),
            "--bind",
            "127.0.0.1",
            "--port",
            str(self.port),
        ]
        self.process = Process("redis", command, self.folder / "redis.log", cwd=self.folder)
        self._cleanup.callback(self.process.kill)
        self.process.wait_ready(self._answers)

    def command(self, *words: object) -> Any:
        with self.client() as client:
            return client.execute_command(*words)

    def flush(self) -> None:
        with self.client() as client:
            client.flushall()

    def kill(self) -> None:
        self.process.kill()

    def freeze(self) -> None:
        """Connections stay open and new ones are accepted, but nothing is answered."""
        self.process.freeze()

    def thaw(self) -> None:
        self.process.thaw()

    def restart(self) -> None:
        self.kill()
        self.start()

    def _arguments(self) -> list[str]:
        return ["--save", "", "--repl-diskless-sync-delay", "0", *self._options]

    def _open(self) -> None:
        if self._package:
            self._program = conda.fetch(self._package) / self._package.partition("=")[0]
        else:
            self._program = find_program("redis-server", "redis-server")
        self.folder = self._make_folder()
        self.start()

    def _answers(self) -> bool:
        try:
            with self.client() as client:
                return bool(client.ping())
        except redis.ConnectionError:
            return False


class Sentinel(Redis):
    """One Sentinel, which alone decides to promote a replica of `primary`."""

    MASTER = "mymaster"

    def __init__(self, primary: Redis) -> None:
        super().__init__()
        self._primary = primary

    def url(self, database: int = 0) -> str:
        """With an address before its own at which nothing listens, as if that one were down."""
        return ";".join(
            f"sentinel://127.0.0.1:{port}/{database}" for port in (free_port(), self.port)
        )

    def primary_port(self) -> int:
        with self.client() as client:
            return client.sentinel_master(self.MASTER)["port"]

    def can_fail_over(self) -> bool:
        with self.client() as client:
            replicas = client.sentinel_slaves(self.MASTER)
        return any(each["master-link-status"] == "ok" for each in replicas)

    def _arguments(self) -> list[str]:
        file = self.folder / "sentinel.conf"
        file.write_text(
            f"sentinel monitor {self.MASTER} 127.0.0.1 {self._primary.port} 1\n"
            f"sentinel down-after-milliseconds {self.MASTER} 5000\n"
            f"sentinel failover-timeout {self.MASTER} 10000\n"
        )
        return [str(file), "--sentinel"]
