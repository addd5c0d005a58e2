"""The merchants' servers: one nginx worker on 2,800 TLS 1.3 loopback ports."""

import resource
import socket
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from benchmarks import hosts
from benchmarks.options import PORTS
from testbed import Authority, MissingProgramError, Process, find_program
from testbed.throwaway import Throwaway

PROMPT = "return 204;"
CLOSING = "keepalive_timeout 0; return 204;"
CLOSING_AFTER_TWO = "keepalive_requests 2; return 204;"
SLOW = "echo_read_request_body; echo_sleep 0.3; echo ok;"
ONE_SECOND = "echo_read_request_body; echo_sleep 1; echo ok;"
# Twice an attempt's 5 s. These are left out of the log, since they are never delivered.
_HANGING = "access_log off; echo_read_request_body; echo_sleep 10; echo late;"

# On every port, two paths stand for the one server that gets all merchants' events.
_EVERYTHING = (
    f"location /everything/ {{ access_log everything.log arrival buffer=256k flush=50ms; {SLOW} }}"
    f" location /hanging/ {{ {_HANGING} }}"
)

_ECHO_MODULE = Path("/usr/lib/nginx/modules/ngx_http_echo_module.so")
_LINE_BYTES = len("1776429296.789 20000 6f1c2a9e-3b4d-4c5e-8f70-1a2b3c4d5e6f\n")

_CONFIGURATION = """
load_module {module};
daemon off;
pid nginx.pid;
error_log stderr warn;
worker_processes 1;
worker_rlimit_nofile {files};
events {{ worker_connections {files}; }}
http {{
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    log_format arrival '$msec $server_port $http_x_webhook_id';
    access_log arrivals.log arrival buffer=256k flush=50ms;
    map $connection_requests $is_first {{ 1 1; default 0; }}
    log_format port '$server_port';
    access_log connections.log port buffer=64k flush=50ms if=$is_first;
    ssl_protocols TLSv1.3;
    ssl_certificate certificate.pem;
    ssl_certificate_key certificate.pem;
    {servers}
}}
"""


def reserve_ports() -> tuple[int, socket.socket]:
    """The first port of a block, and a socket just past it that keeps other runs off the block."""
    for first in range(20_000, 32_000, 3000):
        try:
            return first, socket.create_server(("127.0.0.1", first + PORTS))
        except OSError:
            continue
    raise RuntimeError("Other benchmarks hold every block of ports from 20000 to 32000.")


class Nginx(Throwaway):
    """Answers as `answer` says, except on the last `hanging` ports."""

    def __init__(self, ca: Authority, first_port: int, answer: str, hanging: int) -> None:
        super().__init__()
        self._ca = ca
        self._ports = range(first_port, first_port + PORTS)
        self._answer, self._healthy = answer, PORTS - hanging

    def logged(self) -> int:
        """How many requests have arrived. Lines are of one length, so nothing need be read."""
        return self._log.stat().st_size // _LINE_BYTES

    def arrivals(self) -> dict[tuple[str, int], list[float]]:
        """When each event reached each port, by event id and the port's place in the block."""
        times = defaultdict(list)
        for line in self._log.read_text().split("\n")[:-1]:
            moment, port, event_id = line.split()
            times[event_id, int(port) - self._ports.start].append(float(moment))
        return dict(times)

    def arrivals_of_everything(self) -> dict[str, list[float]]:
        """When each event reached the path `/everything/`, by its id."""
        times = defaultdict(list)
        for line in self._log.with_name("everything.log").read_text().split("\n")[:-1]:
            moment, _, event_id = line.split()
            times[event_id].append(float(moment))
        return dict(times)

    def connections_opened(self) -> Counter[int]:
        """How many connections have carried a request, by the port's place in the block."""
        ports = self._log.with_name("connections.log").read_text().split("\n")[:-1]
        return Counter(int(port) - self._ports.start for port in ports)

    def _open(self) -> None:
        program = find_program("nginx", "nginx")
        if not _ECHO_MODULE.exists():
            raise MissingProgramError(
                "nginx's echo module is missing: sudo apt-get install libnginx-mod-http-echo"
            )
        folder = self._make_folder()
        self._log = folder / "arrivals.log"
        certificate = self._ca.issue(f"*.{hosts.DOMAIN}").private_key_and_cert_chain_pem
        certificate.write_to_path(str(folder / "certificate.pem"))
        servers = _server(self._ports[: self._healthy], self._answer)
        if hanging := self._ports[self._healthy :]:
            servers += _server(hanging, _HANGING)
        _, files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
        (folder / "nginx.conf").write_text(
            _CONFIGURATION.format(module=_ECHO_MODULE, files=min(files, 65_536), servers=servers)
        )
        command = [program, "-p", folder, "-c", "nginx.conf"]
        self.process = Process("nginx", command, folder / "nginx.log")
        self._cleanup.callback(self.process.stop)
        self.process.wait_ready(lambda: len(self.process.family()) > 1)


def _server(ports: Iterable[int], answer: str) -> str:
    listen = "".join(f"listen {hosts.ADDRESS}:{port} ssl;\n" for port in ports)
    return f"server {{\n{listen} location / {{ {answer} }} {_EVERYTHING} }}\n"
