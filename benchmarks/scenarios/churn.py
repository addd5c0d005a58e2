"""Whether a dispatcher's memory levels off while its connections are replaced."""

from statistics import median

from benchmarks import nginx
from benchmarks.lab import Lab
from benchmarks.options import PORTS
from benchmarks.publishers import Calls
from benchmarks.scenarios.draining import Figures
from benchmarks.scenarios.peak import offer, start_warm

# Each endpoint gets an event every 70 s, which is before nginx would close its idle connection.
RATE = 40
# The memory is given for this many equal parts of the run.
PARTS = 12


def churn(lab: Lab) -> Figures:
    """40 events a second for an hour, to receivers that close a connection after 2 requests."""
    with lab.site(answer=nginx.CLOSING_AFTER_TWO) as site:
        start_warm(site)
        figures = offer(site, Calls(site), 3600, rate=RATE)
        opened = site.receivers.connections_opened()
    replaced = [max(opened[port] - 1, 0) for port in range(PORTS)]
    memory = figures["dispatcher_mb_series"]
    parts = [
        memory[len(memory) * n // PARTS : len(memory) * (n + 1) // PARTS] for n in range(PARTS)
    ]
    return figures | {
        "times_replaced": {"least": min(replaced), "median": round(median(replaced))},
        # The most, since the connections close at about the same time and memory dips when they do.
        "dispatcher_mb_by_part": [max(part) for part in parts if part],
    }
