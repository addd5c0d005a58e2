"""The peak, with one endpoint of the platform's that gets every event beside the merchants' own."""

import math
import time

from benchmarks import hosts, ledger
from benchmarks.lab import Lab, Site
from benchmarks.meter import Meter
from benchmarks.publishers import Calls
from benchmarks.scenarios.draining import Figures
from benchmarks.scenarios.peak import beside, offer, start_warm, timeline
from testbed.api import Client

# The most that an endpoint can ask for, which leaves it room to catch up.
RATE_LIMIT = 10_000
# Waiting for its backlog to go out is given up after this long.
LONGEST_SECONDS = 120
_RECORDS = """
SELECT event_id::text, status, date_part('epoch', created_at)::float8 FROM webhooks_delivery
WHERE endpoint_id = %s ORDER BY created_at
"""


class _Consumer:
    """The platform's endpoint. Its server takes 300 ms, or hangs."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._api = Client(f"{site.stack.url}/v1/merchants/webhooks", site.lab.secrets["platform"])
        options = {"children": True, "rate_limit": RATE_LIMIT, "events": ["payment.*"]}
        self._id = self._save("POST", "/endpoints", "everything", **options)

    def move_to(self, path: str) -> None:
        self._save("PATCH", f"/endpoints/{self._id}", path)

    def figures(self, offered: int) -> Figures:
        """Its latency runs from each event's commit. The first fifth, a cold start, is left out."""
        pending = "SELECT 1 FROM webhooks_delivery_queue WHERE endpoint_id = %s LIMIT 1"
        meter, give_up_at = Meter(self._site), time.time() + LONGEST_SECONDS
        while self._site.stack.query(pending, [self._id]) and time.time() < give_up_at:
            meter.watch_for(0.5, lambda: "catching up")
        arrivals = self._site.receivers.arrivals_of_everything()
        times = [
            (created_at, arrivals[id][0] if id in arrivals and status == "DELIVERED" else math.inf)
            for id, status, created_at in self._site.stack.query(_RECORDS, [self._id])
        ]
        arrived = [at for _, at in times if at < math.inf]
        backlog = timeline(times, times[0][0], self._site.lab.options.rate)
        return {
            "deliveries": len(arrived),
            "missing": offered - len(arrived),
            "twice": sum(len(each) - 1 for each in arrivals.values()),
            "latency_ms": ledger.percentiles(
                end - start for start, end in times[len(times) // 5 :]
            ),
            "backlog": backlog["backlog"],
            "backlog_grew": backlog["backlog_grew"],
            "last_after_seconds": round(max(arrived, default=times[-1][0]) - times[-1][0], 1),
        }

    def _save(self, method: str, route: str, path: str, **options: object) -> str:
        url = f"https://shop-0.{hosts.DOMAIN}:{self._site.lab.first_port}/{path}/0"
        body, headers = {"url": url, **options}, {"Merchant-Id": "/platform"}
        return str(self._api.call(method, route, json=body, headers=headers)["id"])


def everything(lab: Lab) -> Figures:
    """The peak, with every event also sent to one endpoint that takes 300 ms."""
    with lab.site() as site:
        start_warm(site)
        consumer = _Consumer(site)
        figures = offer(site, Calls(site), 120)
        return figures | {"consumer": consumer.figures(_offered(figures))}


def everything_down(lab: Lab) -> Figures:
    """The same, but that endpoint hangs for the middle third, and then catches up."""
    third = (lab.options.seconds or 120) // 3
    with lab.site() as site:
        start_warm(site)
        consumer = _Consumer(site)

        def outage() -> None:
            for path in "hanging", "everything":
                time.sleep(third)
                consumer.move_to(path)

        apart = range(third, 2 * third)
        figures = offer(site, Calls(site), 120, around_load=beside(outage), apart=apart)
        return figures | {"consumer": consumer.figures(_offered(figures))}


def _offered(figures: Figures) -> int:
    return int(figures["deliveries"] + figures["missing"])
