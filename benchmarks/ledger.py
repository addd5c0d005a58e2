"""Holding what was offered against the receivers' log and the service's own records."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass

from benchmarks import events
from benchmarks.lab import Site
from benchmarks.options import PORTS

# How long the last deliveries are waited for.
_RECORDING_SECONDS = 20
_RECORDS = """
SELECT order_id, event.id::text, delivery.status, split_part(url, '/', 5)::int
FROM webhooks_event AS event
JOIN webhooks_delivery AS delivery ON delivery.event_id = event.id
JOIN webhooks_endpoint AS endpoint ON endpoint.id = delivery.endpoint_id
WHERE event.order_id BETWEEN %s AND %s AND endpoint.merchant_id = event.merchant_id
"""
_PLATFORMS_ENDPOINTS = "SELECT id::text FROM webhooks_endpoint WHERE merchant_id = '/platform'"


@dataclass(frozen=True)
class Ledger:
    offered: int
    delivered: dict[int, float]  # When each event that counts arrived, by its number.
    twice: int

    def figures(self) -> dict[str, int]:
        missing = self.offered - len(self.delivered)
        return {
            "deliveries": len(self.delivered),
            "missing": missing,
            "twice": self.twice,
        }


def audit(site: Site, numbers: range, only: Iterable[int] | None = None) -> Ledger:
    """An event counts once its own endpoint's port has logged it and we have recorded that."""
    rows = site.stack.query(_RECORDS, [events.order_id(numbers[0]), events.order_id(numbers[-1])])
    arrivals = site.receivers.arrivals()
    wanted = set(numbers if only is None else only)
    delivered: dict[int, float] = {}
    twice = 0
    for order, event_id, status, endpoint in rows:
        number = int(order.removeprefix("ord_"))
        times = arrivals.get((event_id, endpoint % PORTS), [])
        if number in wanted and times:
            twice += len(times) - 1 + (number in delivered)
            if status == "DELIVERED":
                delivered[number] = times[0]
    return Ledger(len(wanted), delivered, twice)


def wait_until_recorded(site: Site, except_for: Iterable[int] = ()) -> float:
    """Return the time by which nothing was pending, or at which waiting was given up."""
    ignored = [str(events.endpoint_id(number)) for number in except_for]
    # A scenario that has an endpoint for every merchant's events waits for that one itself.
    ignored += [id for (id,) in site.stack.query(_PLATFORMS_ENDPOINTS)]
    deadline = time.time() + _RECORDING_SECONDS
    while time.time() < deadline and site.stack.query(
        """SELECT 1 FROM webhooks_delivery
           WHERE status = 'PENDING' AND endpoint_id <> ALL (%s::uuid[]) LIMIT 1""",
        [ignored],
    ):
        time.sleep(0.02)
    return time.time()


def percentiles(seconds: Iterable[float]) -> dict[str, float | None]:
    """In milliseconds, by nearest rank. None stands for what never arrived."""
    ordered = sorted(seconds)
    ranks = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1}
    values = {
        name: ordered[math.ceil(rank * len(ordered)) - 1] if ordered else math.inf
        for name, rank in ranks.items()
    }
    return {name: None if math.isinf(s) else round(s * 1000, 1) for name, s in values.items()}
