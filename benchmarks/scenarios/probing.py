"""Finding out, before a cut-over, which endpoints of an export cannot be reached."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable

from benchmarks import hosts
from benchmarks.lab import Lab, Site
from benchmarks.options import PORTS
from benchmarks.scenarios.draining import Figures


def probe(lab: Lab) -> Figures:
    """`import_endpoints --probe` on 2,800 hosts, of which a tenth hang, and then all."""
    # It never accepts, so a handshake with it waits for its whole 5 s.
    with lab.site() as site, socket.create_server((hosts.ADDRESS, 0), backlog=4096) as silent:
        hanging = silent.getsockname()[1]
        some = (hanging if number % 10 == 0 else lab.first_port + number for number in range(PORTS))
        return {
            "a_tenth_hang": _measure(site, some),
            "all_hang": _measure(site, [hanging] * PORTS),
            "requests": site.receivers.logged(),
        }


def _measure(site: Site, ports: Iterable[int]) -> Figures:
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as file:
        file.write("merchant,name,email,url,secret\n")
        for number, port in enumerate(ports):
            url = f"https://{hosts.name_of(number)}:{port}/new"
            file.write(f"new-{number},Shop,dev@shop.example,{url},an-imported-secret-{number}\n")
        file.flush()
        started, cpu_before = time.monotonic(), _cpu_of_children()
        report = subprocess.run(
            [sys.executable, "manage.py", "import_endpoints", file.name, "--probe", "--dry-run"],
            cwd=site.lab.checkout,
            env=site.stack.environment,
            capture_output=True,
            text=True,
            check=False,
        )
    if not (reached := re.search(r"Reached ([\d,]+) of", report.stdout)):
        raise RuntimeError(report.stderr)
    return {
        "seconds": round(time.monotonic() - started, 1),
        "cpu_seconds": round(_cpu_of_children() - cpu_before, 1),
        "reached": int(reached[1].replace(",", "")),
        "timed_out": report.stdout.count("Timed out"),
        "reported": len(re.findall(r"(?m)^Line ", report.stdout)),
    }


def _cpu_of_children() -> float:
    """It counts only those that have ended, so not the servers."""
    times = os.times()
    return times.children_user + times.children_system
