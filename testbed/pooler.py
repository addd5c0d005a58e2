"""PgBouncer in transaction mode, in front of a `Postgres`."""

from pathlib import Path

import psycopg2

from testbed.ports import free_port
from testbed.postgres import Postgres, query, unprivileged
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
application_name_add_host = 1
query_wait_timeout = 5
server_login_retry = 1
"""


class Pooler(Throwaway):
    def __init__(self, postgres: Postgres) -> None:
        super().__init__()
        self._postgres, self.port = postgres, free_port()

    def through(self, url: str) -> str:
        return url.replace(f":{self._postgres.port}/", f":{self.port}/")

    def _open(self) -> None:
        program = find_program("pgbouncer", "pgbouncer", [Path("/usr/sbin")])
        folder = self._make_folder()
        file = folder / "pgbouncer.ini"
        file.write_text(_CONFIGURATION.format(server=self._postgres.port, port=self.port))
        process = Process("pgbouncer", [program, file], folder / "log", **unprivileged(folder))
        self._cleanup.callback(process.kill)
        process.wait_ready(self._answers)

    def _answers(self) -> bool:
        try:
            return bool(query(self.through(self._postgres.url()), "SELECT 1"))
        except psycopg2.OperationalError:
            return False
