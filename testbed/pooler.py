"""PgBouncer in transaction mode, in front of a `Postgres`."""

from pathlib import Path

from testbed.ports import free_port
from testbed.postgres import Postgres, answers, unprivileged
from testbed.process import Process
from testbed.programs import find_program
from testbed.throwaway import Throwaway

# Taking server connections in turn shows up anything that relies on getting the same one again.
# The last two settings are those that docs/high-availability.md asks for.
_CONFIGURATION = """
[databases]
* = host=127.0.0.1 port={server} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
min_pool_size = 2
max_client_conn = 1000
server_idle_timeout = 20
application_name_add_host = {show_clients:d}
query_wait_timeout = 5
server_login_retry = 1
"""


class Pooler(Throwaway):
    def __init__(self, postgres: Postgres, *, show_clients: bool = False) -> None:
        """`show_clients` sets each session's `application_name` to its client's address."""
        super().__init__()
        self._postgres, self._show_clients, self.port = postgres, show_clients, free_port()

    def through(self, url: str) -> str:
        return url.replace(f":{self._postgres.port}/", f":{self.port}/")

    def _open(self) -> None:
        program = find_program("pgbouncer", "pgbouncer", [Path("/usr/sbin")])
        folder = self._make_folder()
        file = folder / "pgbouncer.ini"
        file.write_text(
            _CONFIGURATION.format(
                server=self._postgres.port, port=self.port, show_clients=self._show_clients
            )
        )
        process = Process("pgbouncer", [program, file], folder / "log", **unprivileged(folder))
        self._cleanup.callback(process.kill)
        process.wait_ready(lambda: answers(self.through(self._postgres.url())))
